"""Gives a model metadata, laid out as TFLite Support and Ultralytics write it."""

import io
import json
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from litegpu import model_file


def _table(builder, fields):
    """By position: bytes are strings, lists are vectors of tables, and dictionaries are tables."""

    def offset(value):
        if isinstance(value, bytes):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, dict):
            return _table(builder, value)
        tables = [_table(builder, item) for item in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    offsets = {slot: offset(v) for slot, v in fields.items() if not isinstance(v, int)}
    builder.StartObject(max(fields, default=0) + 1)
    for slot, value in fields.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependUint32Slot(slot, value, 0)
    return builder.EndObject()


def _with_file(content, name, text):
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(name, text)
    return file.getvalue()


def with_metadata(content, *, mean=None, std=None, labels=None, sample_rate=None, name="names.txt"):
    first_input = {}
    if mean:
        first_input[4] = [{0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}]
    if sample_rate:
        first_input[3] = {0: 4, 1: {0: sample_rate}}
    first_output = {6: [{0: name.encode(), 2: 2}]} if labels else {}
    builder = flatbuffers.Builder()
    builder.Finish(_table(builder, {3: [{2: [first_input], 3: [first_output]}]}), b"M001")

    model = model_file.unpack(content)
    model.metadata = [schema.MetadataT()]
    model.metadata[0].name, model.metadata[0].buffer = "TFLITE_METADATA", len(model.buffers)
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.frombuffer(builder.Output(), np.uint8)
    return _with_file(model_file.pack(model), name, "\n".join(labels or []))


def as_from_ultralytics(content, task, names, older=False):
    description = {"task": task, "names": dict(enumerate(names))}
    if older:
        literal = str({"description": "Ultralytics' model", "nms": False} | description)
        return with_metadata(content, labels=[literal], name="temp_meta.txt")
    return _with_file(content, "metadata.json", json.dumps(description))
