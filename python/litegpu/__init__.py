"""A GPU delegate for LiteRT, on OpenCL and Vulkan."""

import importlib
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
    from litegpu.language.model import LanguageModel

    __version__: str

__all__ = [
    "LanguageModel",
    "LitegpuError",
    "cancel",
    "devices",
    "environment",
    "for_frames",
    "library_path",
    "load_delegate",
    "report",
]
_MODULES = {"LanguageModel": "litegpu.language.model", "for_frames": "litegpu.frames"}


def __getattr__(name: str) -> Any:
    """These load the library, or LiteRT's schema, which some hosts lack."""
    if name == "__version__":
        return _library.version()
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
