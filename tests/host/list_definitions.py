"""TensorFlow's lists of tensors, as Python lists with None for an element that was never set."""

import numpy as np


def _filled(items, shape):
    like = next((item for item in items if item is not None), None)
    zeros = np.zeros(shape) if like is None else np.zeros_like(like)
    return [zeros if item is None else item for item in items]


def _resized(items, length):
    return (items + [None] * int(length))[: int(length)]


def _scattered(items, rows, indices):
    items = _resized(items, max(len(items), max(indices) + 1))
    for index, row in zip(indices, rows, strict=True):
        items[index] = row
    return items


def _gathered(items, indices, shape):
    return np.stack(_filled(items, shape))[indices]


def _concatenated(items, shape, _leading):
    items = _filled(items, shape)
    return np.concatenate(items), np.array([len(item) for item in items])


LISTS = {
    "EmptyTensorList": lambda *_, **__: [],
    "TensorListConcatV2": _concatenated,
    "TensorListFromTensor": lambda rows, _: list(rows),
    "TensorListGather": _gathered,
    "TensorListGetItem": _gathered,
    "TensorListLength": len,
    "TensorListPopBack": lambda items, _: (items[:-1], items[-1]),
    "TensorListPushBack": lambda items, item: [*items, item],
    "TensorListReserve": lambda _, length, **__: _resized([], length),
    "TensorListResize": _resized,
    "TensorListScatterIntoExistingList": _scattered,
    "TensorListScatterV2": lambda rows, at, _, n: _scattered([None] * int(n), rows, at),
    "TensorListSetItem": lambda items, at, item, **_: _scattered(items, [item], [int(at)]),
    "TensorListStack": lambda items, shape, **_: np.stack(_filled(items, shape)),
}
