"""A GPU delegate for LiteRT, on OpenCL and Vulkan."""

from typing import TYPE_CHECKING, Any

from litegpu import _library
from litegpu._library import (
    LitegpuError,
    cancel,
    devices,
    environment,
    library_path,
    load_delegate,
    report,
)

if TYPE_CHECKING:
    from litegpu.frames import for_frames

    __version__: str

__all__ = [
    "LitegpuError",
    "cancel",
    "devices",
    "environment",
    "for_frames",
    "library_path",
    "load_delegate",
    "report",
]


def __getattr__(name: str) -> Any:
    """These load the library, or LiteRT's schema, which some hosts lack."""
    if name == "__version__":
        return _library.version()
    if name != "for_frames":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from litegpu.frames import for_frames

    return for_frames
