"""Text from the language models that litert-torch exports."""

import importlib
from typing import Any

from litegpu._library import LitegpuError


def library(module: str) -> Any:
    """A module that only language models need."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LitegpuError("a .litertlm bundle needs `pip install 'litegpu[llm]'`") from None
