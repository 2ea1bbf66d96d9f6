"""The host leaves the rows past a detector's count as it finds them, and litegpu clears them."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from litegpu import model_file
from litegpu.model_builder import ModelBuilder

_OP = "TFLite_Detection_PostProcess"


def with_unused_detections_cleared(content: bytes) -> bytes:
    """The model with nodes that put zeros in those rows."""
    if _OP.encode() not in content:
        return content
    model = model_file.editable(model_file.unpack(content))
    for index, graph in enumerate(model.subgraphs):
        builder = ModelBuilder.editing(model, index)
        nodes, graph.operators = graph.operators, []
        for node in nodes:
            graph.operators.append(node)
            if model_file.op_name(model, node) == _OP:
                _clear_behind(builder, node)
    return model_file.repack(model)


def _detection_of_each_row(options: dict[str, Any]) -> np.ndarray:
    """A row that no detection fills has infinity."""
    listed = options["max_classes_per_detection"]
    rows = np.arange(options["max_detections"] * listed, dtype=np.float32)
    if options.get("use_regular_nms"):
        return rows
    return np.where(rows % listed < options["num_classes"], rows // listed, np.float32(np.inf))


def _clear_behind(builder: ModelBuilder, node: Any) -> None:
    detections = _detection_of_each_row(flexbuffers.Loads(bytes(node.customOptions)))
    *lists, count = map(int, node.outputs)

    for position, output in enumerate(lists):
        node.outputs[position] = found = builder.tensor()
        rows = detections.reshape((1, -1, 1) if position == 0 else (1, -1))
        used = builder.op("LESS", rows, count, shape=rows.shape, dtype="bool")
        builder.node("SELECT_V2", [used, found, np.float32(0)], [output])
