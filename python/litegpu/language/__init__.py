"""Text from the language models that litert-torch exports."""

import importlib
from typing import Any

from litegpu._library import LitegpuError


def library(module: str) -> Any:
    """A module that only language models need."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LitegpuError("a language model's bundle needs `pip install 'litegpu[llm]'`") from None


def messages(name: str) -> Any:
    """One of LiteRT-LM's modules of protocol buffers."""
    return library(f"litert_lm_builder.runtime.proto.{name}_pb2")
