"""The four outputs of a detector that ends in its own post-processing, as SSD does."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from litegpu import model_file
from litegpu.results import Detections
from litegpu.runner import Array


def fits(outputs: list[Array]) -> bool:
    """Whether they are a count, classes, scores and boxes, which converters put in any order."""
    match sorted((value.shape for value in outputs), key=len):
        case [(1,), (1, classes), (1, scores), (1, boxes, 4)]:
            return bool(classes == scores == boxes)
    return False


def class_count(model: Any, subgraph: int) -> int | None:
    for node in model.subgraphs[subgraph].operators:
        if model_file.op_name(model, node) == "TFLite_Detection_PostProcess":
            return int(flexbuffers.Loads(bytes(node.customOptions))["num_classes"])
    return None


def decode(outputs: list[Array], threshold: float) -> Detections:
    count, *rest = sorted(outputs, key=np.ndim)
    classes, scores, boxes = (value[0, : int(np.nan_to_num(count[0]))] for value in rest)
    if not np.array_equal(classes, classes.round()) or np.any(scores > 1):
        classes, scores = scores, classes
    best = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= threshold]
    top, left, bottom, right = boxes[best].T
    return Detections(np.stack([left, top, right, bottom], 1), classes[best], scores[best])
