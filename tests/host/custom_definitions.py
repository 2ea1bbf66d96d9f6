"""In NumPy, the ops of conformance/grids/custom.grid that the host has no kernels for."""

import numpy as np

import selection_definitions
from definitions import BUILTIN, average_pool, convolve, max_pool, reduce, softmax
from flex_definitions import FLEX
from language_definitions import LANGUAGE
from list_definitions import LISTS


def _layer(filter_of):
    def layer(
        x, weights, padding, strides, data_format="NHWC", explicit_paddings=(), dilations=None
    ):
        order = [0, 2, 3, 1] if data_format == "NCHW" else list(range(x.ndim))
        if padding == "EXPLICIT":
            x = np.pad(x, np.reshape(explicit_paddings, (-1, 2)))
        steps = np.take(strides, order)[1:-1]
        result = convolve(x.transpose(order), filter_of(weights), None, padding, steps, dilations)
        return result.transpose(np.argsort(order))

    return layer


def _broadcast_gradient_args(*shapes):
    rank, same = max(map(len, shapes)), np.array_equal(*shapes)
    aligned = ([1] * (rank - len(shape)) + list(shape) for shape in shapes)
    return tuple([] if same else np.flatnonzero(np.equal(shape, 1)) for shape in aligned)


def _log_softmax(x):
    x = x - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def _batch_matmul(a, b, adj_x, adj_y):
    return (a.mT if adj_x else a) @ (b.mT if adj_y else b)


def _dot_product_attention(queries, keys, values, mask, scale):
    keys, values = (x.repeat(queries.shape[2] // x.shape[2], 2) for x in (keys, values))
    scores = np.einsum("bqhd,bkhd->bhqk", queries, keys) * (scale or queries.shape[3] ** -0.5)
    return np.einsum("bhqk,bkhd->bqhd", softmax(scores + mask, 1), values)


def _update_rolling_cache(positions, keys, values, cache, first):
    """`cache` holds the keys and the values from the position `first` on."""
    cache, rows, count = cache.copy(), cache.shape[1], len(positions)
    shift = max(positions[0] + count - first[0] - rows, 0)
    if 0 < shift < rows:
        cache[:, :-shift] = cache[:, shift:].copy()
    row = positions[0] - first[0] - shift
    cache[:, row : row + count] = np.concatenate([keys, values])
    return cache[:1], cache[1:], cache, first + shift


def _update_caches(keys, values, positions, new_keys, new_values):
    keys, values = keys.copy(), values.copy()
    for i, position in enumerate(positions):
        if i > 0 and position < positions[i - 1]:
            break
        keys[:, position], values[:, position] = new_keys[:, i], new_values[:, i]
    return keys, values


def _landmark_frame(landmarks, subset_idxs, left_rotation_idx, right_rotation_idx, **crop):
    """With points as complex numbers."""
    points = landmarks[0, :, 0] + 1j * landmarks[0, :, 1]
    line = points[right_rotation_idx] - points[left_rotation_idx]
    turn = np.exp(1j * (crop["target_rotation_radians"] - np.angle(line)))
    turned = points[subset_idxs] * turn
    low, high = (complex(end(turned.real), end(turned.imag)) for end in (np.min, np.max))
    across = (high - low).real * crop["scale_x"] / crop["output_width"] / turn
    down = 1j * (high - low).imag * crop["scale_y"] / crop["output_height"] / turn
    origin = (
        (low + high) / turn - across * crop["output_width"] - down * crop["output_height"]
    ) / 2
    top = np.array([across, down, 0, origin])
    return np.array([[top.real, top.imag, [0, 0, 1, 0], [0, 0, 0, 1]]])


def _sample(image, x, y):
    height, width, channels = image.shape
    if not (-1 < x < width and -1 < y < height):
        return np.zeros(channels)
    col, row = int(np.floor(x)), int(np.floor(y))
    corners = np.pad(image, [(1, 1), (1, 1), (0, 0)])[row + 1 : row + 3, col + 1 : col + 3]
    weights = np.outer([row + 1 - y, y - row], [col + 1 - x, x - col])
    return (corners * weights[..., None]).sum((0, 1))


def _resample(images, warps):
    pairs = zip(images, warps, strict=True)
    return np.array(
        [[[_sample(image, *at) for at in row] for row in warp] for image, warp in pairs]
    )


def _warp(images, matrix, output_height, output_width):
    y, x = np.mgrid[:output_height, :output_width] + 0.5
    points = np.stack([x, y, 0 * x, 1 + 0 * x], -1) @ matrix[0, :2].T - 0.5
    inside = ((points >= 0) & (points <= np.subtract(images.shape[2:0:-1], 1))).all(-1)
    return np.where(inside[..., None], _resample(images, points[None]), 0)


def _transform_landmarks(landmarks, matrix):
    moved = (landmarks[..., None, :2] * matrix[0, :2, :2]).sum(-1) + matrix[0, :2, 3]
    return np.concatenate([moved, landmarks[..., 2:]], -1)


def _flat_unpool(x, positions, padding, filter_w, filter_h, stride_w, stride_h):
    size = np.multiply(x.shape[1:3], [stride_h, stride_w])
    if padding == "VALID":
        size += [filter_h - stride_h, filter_w - stride_w]
    result = np.zeros((len(x), *size, x.shape[3]))
    for at, position in np.ndenumerate(positions):
        result[at[0]].flat[position] = x[at]
    return result


_NUMPY_NAMES = (
    "Abs:abs Add:add AddN:add AddV2:add Atan2:arctan2 BroadcastTo:broadcast_to Cast:asarray "
    "Ceil:ceil Cos:cos Div:divide Equal:equal Exp:exp Fill:full Floor:floor FloorMod:mod "
    "Greater:greater GreaterEqual:greater_equal Less:less LessEqual:less_equal Log:log "
    "Maximum:maximum Minimum:minimum Mul:multiply Neg:negative NotEqual:not_equal Pad:pad "
    "Pow:power RealDiv:divide Reshape:reshape Round:round Select:where SelectV2:where "
    "Sign:sign Sin:sin Sqrt:sqrt Square:square "
    "Sub:subtract Tanh:tanh Tile:tile ZerosLike:zeros_like"
)
_FLEX = {
    **{name: getattr(np, own) for name, own in (pair.split(":") for pair in _NUMPY_NAMES.split())},
    "AvgPool": average_pool,
    "BatchMatMul": _batch_matmul,
    "BatchMatMulV2": _batch_matmul,
    "BiasAdd": lambda x, b, data_format: x + (b if data_format == "NHWC" else b[:, None, None]),
    "BroadcastGradientArgs": _broadcast_gradient_args,
    "ConcatV2": lambda *parts: np.concatenate(parts[:-1], int(parts[-1])),
    "Conv2D": _layer(np.asarray),
    "Conv3D": _layer(np.asarray),
    "Cumsum": lambda x, axis: np.cumsum(x, int(axis)),
    "DepthwiseConv2dNative": _layer(lambda w: w.reshape(*w.shape[:2], 1, -1)),
    "Elu": BUILTIN["ELU"],
    "ExpandDims": lambda x, axis: np.expand_dims(x, int(axis)),
    "GatherNd": lambda x, at: x[tuple(at)],
    "GatherV2": lambda x, indices, axis: x.take(indices, int(axis)),
    "LeakyRelu": BUILTIN["PRELU"],
    "LogSoftmax": _log_softmax,
    "MatMul": lambda a, b, transpose_a, transpose_b: _batch_matmul(a, b, transpose_a, transpose_b),
    "MaxPool": max_pool,
    "Mean": reduce(np.mean),
    "MirrorPad": lambda x, amounts, mode: np.pad(x, amounts, mode.lower()),
    "Pack": lambda *parts, axis: np.stack(parts, axis),
    "PadV2": lambda x, amounts, fill: np.pad(x, amounts, constant_values=fill),
    "Prod": reduce(np.prod),
    "Relu": BUILTIN["RELU"],
    "Relu6": lambda x: np.clip(x, 0, 6),
    "Relu6Grad": lambda gradient, x: gradient * ((x > 0) & (x < 6)),
    "ReluGrad": lambda gradient, x: gradient * (x > 0),
    "ReverseV2": lambda x, axes: np.flip(x, tuple(axes)),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "SigmoidGrad": lambda y, gradient: gradient * y * (1 - y),
    "Slice": BUILTIN["SLICE"],
    "Softmax": lambda x: softmax(x, 1),
    "Split": lambda axis, x: tuple(np.split(x, 2, int(axis))),
    "SplitV": lambda x, sizes, axis: tuple(np.split(x, np.cumsum(sizes)[:-1], int(axis))),
    "SquaredDifference": BUILTIN["SQUARED_DIFFERENCE"],
    "Squeeze": lambda x, squeeze_dims: x.squeeze(tuple(squeeze_dims)),
    "Sum": reduce(np.sum),
    "TanhGrad": lambda y, gradient: gradient * (1 - y * y),
    "Unpack": BUILTIN["UNPACK"],
}

CUSTOM = {
    **LANGUAGE,
    "FlexCombinedNonMaxSuppression": selection_definitions.combined_suppression,
    **{f"Flex{name}": definition for name, definition in (_FLEX | FLEX | LISTS).items()},
    "Landmarks2TransformMatrix": _landmark_frame,
    "LiteRtMaxUnpooling2D": _flat_unpool,
    "Resampler": _resample,
    "TransformLandmarks": _transform_landmarks,
    "TransformTensorBilinear": _warp,
    "odml.scaled_dot_product_attention": _dot_product_attention,
    "odml.update_external_kv_cache": _update_caches,
    "odml.update_kv_cache": _update_rolling_cache,
}
