"""A model of its own that turns tokens into embeddings, which stay on the device."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from litegpu._library import LitegpuError
from litegpu.language.signature import Signature, Source, compiled
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Details


class _Lookup(Signature):
    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, name)
        if len(self.inputs) != 1 or len(self.outputs) != 1:
            raise LitegpuError(f"the embedder's signature {name!r} needs one input and one output")
        ((self._port, tokens),) = self.input_details.items()
        (self.details,), (self.buffer,) = self.output_details.values(), self.outputs.values()
        self.size = math.prod(tokens["shape"])

    def embed(self, tokens: Sequence[int]) -> None:
        self.write(self._port, np.pad(tokens, (0, self.size - len(tokens))))
        self.run()


class _RowByRow:
    """Collects the results of a lookup of one token in a larger buffer, in place."""

    def __init__(self, lookup: _Lookup, wanted: Details, environment: Any) -> None:
        model, shape, dtype = ModelBuilder(), wanted["shape"], wanted["dtype"]
        rows = model.input(shape, dtype)
        row = model.input(lookup.details["shape"], dtype)
        starts = model.input([len(shape)], "int32")
        row_shape = [1, 1, *shape[2:]]
        row = model.op("RESHAPE", row, row_shape, shape=row_shape, dtype=dtype)
        updated = model.op("DYNAMIC_UPDATE_SLICE", rows, row, starts, dtype=dtype)
        content = model.build(updated, signature="collect")
        self._lookup, self._rank = lookup, len(shape)
        self._collect = Signature(
            compiled(content, environment), "collect", {"inputs1": lookup.buffer}
        )
        self.buffer = self._collect.outputs["outputs0"] = self._collect.inputs["inputs0"]
        self._collect.write("inputs0", np.zeros(shape))

    def embed(self, tokens: Sequence[int]) -> None:
        for index, token in enumerate(tokens):
            self._lookup.embed([token])
            self._collect.write("inputs2", np.pad([0, index], (0, self._rank - 2)))
            self._collect.run()


class Embedder:
    def __init__(self, source: Source, environment: Any) -> None:
        model = compiled(source, environment)
        lookups = (_Lookup(model, name) for name in model.get_signature_list())
        self._by_size = {lookup.size: lookup for lookup in lookups}
        self._environment = environment

    def feeding(self, port: str, wanted: Details) -> _Lookup | _RowByRow:
        """What fills a buffer for an input of the shape [1, token, ...]."""
        count, width = wanted["shape"][1], math.prod(wanted["shape"][2:])
        lookup = self._by_size.get(count) or self._by_size.get(1)
        if (
            lookup is None
            or lookup.details["dtype"] != wanted["dtype"]
            or math.prod(lookup.details["shape"]) != lookup.size * width
        ):
            raise LitegpuError(f"no result of the embedder fits the input {port} {wanted['shape']}")
        return lookup if lookup.size == count else _RowByRow(lookup, wanted, self._environment)
