"""In NumPy, the ops that the host has no kernels for, and those that it lacks for some operands."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LARGEST = float(np.finfo(np.float32).max)


def _windows(x, sizes, strides, padding, fill, rates=None):
    rates = rates or [1] * x.ndim
    spans = [(size - 1) * rate + 1 for size, rate in zip(sizes, rates, strict=True)]
    if padding == "SAME":
        totals = np.maximum((-(-np.array(x.shape) // strides) - 1) * strides + spans - x.shape, 0)
        x = np.pad(x, [(total // 2, total - total // 2) for total in totals], constant_values=fill)
    return sliding_window_view(x, spans)[tuple(slice(None, None, s) for s in [*strides, *rates])]


def max_pool(x, ksize, strides, padding, data_format=None):
    windows = _windows(x, ksize, strides, padding, -np.inf)
    return np.fmax.reduce(windows, axis=tuple(range(x.ndim, 2 * x.ndim)), initial=-np.inf)


def average_pool(x, ksize, strides, padding, data_format=None):
    def sums(values):
        return _windows(values, ksize, strides, padding, 0).sum(tuple(range(x.ndim, 2 * x.ndim)))

    return sums(x) / sums(np.ones_like(x))


def convolve(x, weights, bias, padding, strides, rates=None):
    """`weights` is [filter..., in_channels / groups, out_channels]."""
    *sizes, depth, channels = weights.shape
    if len(x) == 0:
        return convolve(np.zeros((1, *x.shape[1:])), weights, bias, padding, strides)[:0]
    windows = _windows(x, [1, *sizes, 1], [1, *strides, 1], padding, 0, rates)
    taps = windows.reshape(*windows.shape[: x.ndim - 1], -1, depth, math.prod(sizes))
    kernels = weights.reshape(-1, depth, x.shape[-1] // depth, channels * depth // x.shape[-1])
    sums = np.einsum("...gdt,tdgo->...go", taps, kernels)
    return sums.reshape(*sums.shape[:-2], channels) + (0 if bias is None else bias)


def _space_to_batch(x, block, pads):
    x = np.pad(x, [(0, 0), *pads, (0, 0)])
    return np.concatenate([x[:, y :: block[0], col :: block[1]] for y, col in np.ndindex(*block)])


def _batch_to_space(x, block, crops):
    parts = x.reshape(*block, -1, *x.shape[1:]).transpose(2, 3, 0, 4, 1, 5)
    whole = parts.reshape(len(parts), x.shape[1] * block[0], x.shape[2] * block[1], -1)
    (top, bottom), (left, right) = crops
    return whole[:, top : whole.shape[1] - bottom, left : whole.shape[2] - right]


def _slice(x, begin, size):
    return x[tuple(slice(b, None if n < 0 else b + n) for b, n in zip(begin, size, strict=True))]


def reduce(function, **start):
    return lambda x, axes, keep_dims=0: function(x, tuple(axes), keepdims=bool(keep_dims), **start)


def softmax(x, beta):
    powers = np.exp(beta * (x - x.max(-1, keepdims=True)))
    return powers / powers.sum(-1, keepdims=True)


def _top_k(x, k):
    order = np.argsort(-x.astype(float), -1, stable=True)[..., :k]
    return np.take_along_axis(x, order, -1), order


def _floor_divide(a, b):
    return np.floor(a / b) if a.dtype.kind == "f" else a // b


def _divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _patches(x, ksizes, strides, rates, padding):
    windows = _windows(x, ksizes, strides, padding, 0, rates)[..., 0, :, :, 0]
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(*windows.shape[:3], -1)


def _blend(x, axis, taps, weights):
    """Each row of `taps` and `weights` makes one output, which no other pixel reaches."""
    picked = np.moveaxis(x, axis, -1).take(taps, -1, mode="clip")
    return np.moveaxis((picked * weights).sum(-1), -1, axis)


def _linear(x, axis, points):
    low = np.maximum(np.floor(points), 0)
    taps = np.stack([low, np.ceil(points)], 1).astype(int)
    return _blend(x, axis, taps, np.stack([1 - (points - low), points - low], 1))


def _resize(nearest):
    def resize(x, size, align_corners, half_pixel_centers):
        for axis, length in enumerate(size, 1):
            corner, half = int(align_corners and length > 1), 0.5 * half_pixel_centers
            points = (np.arange(length) + half) * (x.shape[axis] - corner) / (length - corner)
            if nearest:
                x = x.take(np.floor(points + 0.5 * align_corners).astype(int), axis, mode="clip")
            else:
                x = _linear(x, axis, points - half)
        return x

    return resize


def _bicubic(x, size, align_corners=0, half_pixel_centers=0):
    a = -0.5 if half_pixel_centers else -0.75
    for axis, length in enumerate(size, 1):
        old, corner = x.shape[axis], int(align_corners and length > 1)
        half = 0.5 * half_pixel_centers
        centres = (np.arange(length) + half) * (old - corner) / (length - corner) - half
        positions = np.arange(-2, old + 2)
        d = np.abs(np.round(centres * 1024)[:, None] / 1024 - positions)
        near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
        weights = np.select([d <= 1, d < 2], [near, far])
        if half_pixel_centers:
            weights *= (positions >= 0) & (positions < old)
        weights /= weights.sum(1, keepdims=True)
        taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
        x = _blend(x, axis, taps, np.take_along_axis(weights, taps + 2, 1))
    return x


def _crop_and_resize(images, boxes, sources, size, method, extrapolation_value):
    crops = []
    for box, source in zip(boxes, sources, strict=True):
        crop, inside = images[source], []
        for axis, length in enumerate(size):
            last, ends = images.shape[axis + 1] - 1, box[axis::2]
            points = last * (np.linspace(*ends, length) if length > 1 else ends.mean(keepdims=True))
            inside.append((points >= 0) & (points <= last))
            if method == "nearest":
                crop = crop.take(np.round(points).astype(int), axis, mode="clip")
            else:
                crop = _linear(crop, axis, points)
        crops.append(np.where(np.outer(*inside)[..., None], crop, extrapolation_value))
    return np.stack(crops)


def _batch_norm(x, scale, offset, mean, variance, data_format, epsilon, is_training):
    axis = data_format.index("C")
    normal = (np.moveaxis(x, axis, -1) - mean) / np.sqrt(variance + epsilon)
    return np.moveaxis(normal * scale + offset, -1, axis)


def _response_norm(x, radius, bias, alpha, beta):
    squares = np.pad(x * x, [(0, 0)] * (x.ndim - 1) + [(radius, radius)])
    return x * (bias + alpha * sliding_window_view(squares, 2 * radius + 1, -1).sum(-1)) ** -beta


def _strided_slice(x, begin, end, strides, begin_mask, end_mask):
    def bound(values, mask):
        return [None if mask >> axis & 1 else value for axis, value in enumerate(values)]

    return x[tuple(map(slice, bound(begin, begin_mask), bound(end, end_mask), strides))]


# XNNPACK has its own encoding of positions, so the host checks these two only as a pair.
def _pool_with_positions(x, padding, filter_w, filter_h, stride_w, stride_h):
    windows = _windows(x, [1, filter_h, filter_w, 1], [1, stride_h, stride_w, 1], padding, -np.inf)
    taps = windows.reshape(*windows.shape[:4], -1)
    taps = np.where(np.isnan(taps), -np.inf, taps)
    return taps.max(-1), taps.argmax(-1)


def _unpool(x, positions, padding, filter_w, filter_h, stride_w, stride_h):
    *outer, height, width, channels = x.shape
    result = np.zeros((*outer, height * stride_h, width * stride_w, channels))
    for (*image, y, col, channel), tap in np.ndenumerate(positions.astype(int)):
        at = (y * stride_h + tap // filter_w, col * stride_w + tap % filter_w)
        result[(*image, *at, channel)] = x[(*image, y, col, channel)]
    return result


CUSTOM = {
    "FlexAvgPool3D": average_pool,
    "FlexComplex": np.vectorize(complex),
    "FlexCropAndResize": _crop_and_resize,
    "FlexErf": np.vectorize(math.erf, otypes=[float]),
    "FlexExtractImagePatches": _patches,
    "FlexFloorDiv": _floor_divide,
    "FlexFusedBatchNormV3": _batch_norm,
    "FlexMaxPool3D": max_pool,
    "FlexMod": np.fmod,
    "FlexResizeBicubic": _bicubic,
    "FlexStridedSlice": _strided_slice,
    "FlexTranspose": np.transpose,
    "MaxPoolingWithArgmax2D": _pool_with_positions,
    "MaxUnpooling2D": _unpool,
}

# For types, ranks and empty tensors that the host's kernels refuse, and sums that drift in them.
BUILTIN = {
    "ABS": np.abs,
    "ADD": np.add,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "CAST": np.asarray,
    "CONCATENATION": lambda *parts, axis: np.concatenate(parts, axis),
    "CONV_2D": lambda x, w, bias, padding, stride_w, stride_h: convolve(
        x, np.moveaxis(w, 0, -1), bias, padding, [stride_h, stride_w]
    ),
    "CONV_3D": lambda x, w, bias, padding, stride_d, stride_w, stride_h: convolve(
        x, w, bias, padding, [stride_d, stride_h, stride_w]
    ),
    "DEPTHWISE_CONV_2D": lambda x, w, bias, padding, stride_w, stride_h, **_: convolve(
        x, np.moveaxis(w, 0, -2), bias, padding, [stride_h, stride_w]
    ),
    "DIV": _divide,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "EQUAL": np.equal,
    "EXP": np.exp,
    "FLOOR_DIV": _floor_divide,
    "FLOOR_MOD": np.mod,
    "FULLY_CONNECTED": lambda x, w, _, keep_num_dims: x @ w.T,
    "LOCAL_RESPONSE_NORMALIZATION": _response_norm,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "MAXIMUM": lambda a, b: np.where(a > b, a, b),
    "MAX_POOL_2D": lambda x, padding, filter_w, stride_w, **_: max_pool(
        x, *([1] * (x.ndim - 2) + [n, 1] for n in (filter_w, stride_w)), padding
    ),
    "MEAN": reduce(np.mean),
    "MINIMUM": lambda a, b: np.where(a < b, a, b),
    "MIRROR_PAD": lambda x, amounts, mode: np.pad(x, amounts, mode.lower()),
    "MUL": np.multiply,
    "PAD": np.pad,
    "POW": np.power,
    "PRELU": lambda x, alpha: np.where(x >= 0, x, x * alpha),
    "QUANTIZE": lambda x: np.where(np.isnan(x), np.inf, x),
    "REDUCE_MAX": reduce(np.max, initial=-LARGEST),
    "REDUCE_MIN": reduce(np.min, initial=LARGEST),
    "REDUCE_PROD": reduce(np.prod),
    "RELU": lambda x: np.maximum(x, 0),
    "RESIZE_BILINEAR": _resize(nearest=False),
    "RESIZE_NEAREST_NEIGHBOR": _resize(nearest=True),
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGN": np.sign,
    "SLICE": _slice,
    "SOFTMAX": softmax,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SQUARE": np.square,
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "SUB": np.subtract,
    "SUM": reduce(np.sum),
    "TILE": np.tile,
    "TOPK_V2": _top_k,
    "TRANSPOSE": np.transpose,
    "UNPACK": lambda x, num, axis: tuple(np.moveaxis(x, axis, 0)),
}
