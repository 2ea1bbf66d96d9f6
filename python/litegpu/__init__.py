"""A GPU delegate for LiteRT, on OpenCL and Vulkan."""

from typing import TYPE_CHECKING, Any

from litegpu._library import LitegpuError, devices, environment, library_path, load_delegate, report

if TYPE_CHECKING:
    from litegpu.frames import for_frames

__all__ = [
    "LitegpuError",
    "devices",
    "environment",
    "for_frames",
    "library_path",
    "load_delegate",
    "report",
]


def __getattr__(name: str) -> Any:
    """`for_frames` needs LiteRT's schema, which a host that only loads the library may lack."""
    if name != "for_frames":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from litegpu.frames import for_frames

    return for_frames
