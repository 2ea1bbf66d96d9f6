"""For conformance/grids/flex.grid: the builtin twin of each op, or else the op in NumPy."""

import functools
import math
import re

import numpy as np

from definitions import BUILTIN, convolve, reduce

_SAME_WORDS = (
    "ArgMax ArgMin Bitcast BitwiseXor BroadcastArgs Bucketize ComplexAbs DepthToSpace Gather Imag "
    "LogicalAnd LogicalNot LogicalOr MatrixDiag MatrixSetDiag OneHot Range Rank Real "
    "ResizeBilinear ResizeNearestNeighbor ReverseSequence RightShift ScatterNd SegmentSum Shape "
    "SpaceToDepth SparseToDense Unique UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd "
    "UnsortedSegmentSum Where"
)
TWINS = {
    **{f"Flex{name}": re.sub(r"\B(?=[A-Z])", "_", name).upper() for name in _SAME_WORDS.split()},
    "FlexAll": "REDUCE_ALL",
    "FlexAny": "REDUCE_ANY",
    "FlexBatchMatMulV3": "BATCH_MATMUL",
    "FlexBatchToSpaceND": "BATCH_TO_SPACE_ND",
    "FlexFakeQuantWithMinMaxArgs": "FAKE_QUANT",
    "FlexRFFT2D": "RFFT2D",
    "FlexRint": "ROUND",
    "FlexSpaceToBatchND": "SPACE_TO_BATCH_ND",
    "FlexTopKV2": "TOPK_V2",
    "FlexXlaDynamicUpdateSlice": "DYNAMIC_UPDATE_SLICE",
}


def _backprop_input(size, weights, gradient, padding, strides):
    """By the Jacobian of the convolution."""
    spatial = size if len(size) < gradient.ndim else size[1:-1]
    shape = (*spatial, weights.shape[-2])
    units = np.eye(math.prod(shape)).reshape(-1, *shape)
    jacobian = convolve(units, weights, None, padding, strides[1:-1]).reshape(len(units), -1)
    terms = gradient.reshape(len(gradient), 1, -1) * jacobian
    return terms.sum(-1, where=jacobian != 0).reshape(-1, *shape)


def _set_diagonal(x, diagonal, _=0):
    x, places = x.copy(), np.arange(diagonal.shape[-1])
    x[..., places, places] = diagonal
    return x


def _diagonal(x, _, rows, cols, fill):
    size = [x.shape[-1] if n < 0 else n for n in (rows, cols)]
    return _set_diagonal(np.full((*x.shape[:-1], *size), fill), x)


def _band(x, below, above):
    x = x if below < 0 else np.triu(x, -below)
    return x if above < 0 else np.tril(x, above)


def _scatter(x, coordinates, updates, keep):
    x, at = x.copy(), tuple(coordinates.T)
    x[at] = x[at] * keep + updates
    return x


def _overlap(a, b):
    low, high = (end(np.reshape([a, b], (2, 2, 2)), 1) for end in (np.min, np.max))
    common = np.maximum(high.min(0) - low.max(0), 0).prod()
    return common / ((high - low).prod(1).sum() - common)


def _suppress(boxes, scores, most, limit, least, sigma=0, pad_to_max_output_size=0):
    left, picks = {i: score for i, score in enumerate(scores) if score > least}, {}
    while left and len(picks) < most:
        best = max(left, key=left.get)
        picks[best] = left.pop(best)
        for i in list(left):
            overlap = _overlap(boxes[best], boxes[i])
            left[i] *= math.exp(-0.5 / sigma * overlap**2) if sigma else 1
            if left[i] <= least or (not sigma and overlap > limit):
                del left[i]
    padding = [0] * (most - len(picks)) * pad_to_max_output_size
    return [*picks, *padding], [*picks.values(), *padding], len(picks)


def philox(counter, key):
    for _ in range(10):
        first, second = counter[0] * 0xD2511F53, counter[2] * 0xCD9E8D57
        words = (
            second >> 32 ^ counter[1] ^ key[0],
            second,
            first >> 32 ^ counter[3] ^ key[1],
            first,
        )
        counter, key = [word % 2**32 for word in words], (key[0] + 0x9E3779B9, key[1] + 0xBB67AE85)
    return counter


def _random(make):
    """`make` takes a function that draws words of a given shape, and the op's own inputs."""

    def definition(*inputs, seed, seed2):
        *inputs, stream = inputs
        key = (seed, seed >> 32) if seed or seed2 else stream[1:].tolist()
        counter = [word % 2**32 for word in (int(stream[0]), seed2, seed2 >> 32)]

        def draw(*shape):
            count = math.prod(shape)
            blocks = [philox([block, *counter], key) for block in range(count // 4 + 1)]
            return np.array(blocks, np.uint32).ravel()[:count].reshape(shape)

        return make(draw, *inputs), np.add(stream, [1, 0, 0])

    return definition


def _uniform(words):
    return words % 2**23 / 2**23


def _normal(draw, shape):
    count = math.prod(shape)
    first, second = _uniform(draw((count + 1) // 2, 2)).T
    points = np.sqrt(-2 * np.log(np.maximum(first, 1e-7))) * np.exp(2j * np.pi * second)
    return np.stack([points.imag, points.real], 1).ravel()[:count].reshape(shape)


def _truncated(draw, shape):
    tries = _normal(draw, [*shape, 6])
    return np.take_along_axis(tries, (np.abs(tries) < 2).argmax(-1)[..., None], -1)[..., 0]


def _integers(draw, shape, least, end):
    bits = draw(*shape, least.itemsize // 4).view(f"u{least.itemsize}")[..., 0]
    return (bits % (int(end) - int(least))).astype(np.int64) + least


def _multinomial(draw, logits, count):
    noise = _uniform(draw(len(logits), int(count), logits.shape[1])) + 2**-24
    logits = np.where(np.isfinite(logits), logits, -np.inf)
    logits = logits - logits.max(-1, keepdims=True)
    return (logits[:, None] - np.log(-np.log1p(-noise))).argmax(-1)


def _along_last(transform, axes):
    def definition(x, lengths=None):
        result = transform(x, lengths, range(-axes, 0))
        if transform is not np.fft.irfftn:
            return result
        # NumPy's factoring spares some samples what is not finite, which in a sum reaches all.
        used = x[(..., *map(slice, [*lengths[:-1], lengths[-1] // 2 + 1]))]
        return np.where(
            np.isfinite(used).all(tuple(range(-axes, 0)), keepdims=True), result, np.nan
        )

    return definition


_NUMPY_NAMES = (
    "Angle:angle BitwiseAnd:bitwise_and BitwiseOr:bitwise_or Conj:conj "
    "Expm1:expm1 Identity:asarray Invert:invert IsFinite:isfinite IsInf:isinf IsNan:isnan "
    "LeftShift:left_shift Log1p:log1p OnesLike:ones_like PreventGradient:asarray "
    "Reciprocal:reciprocal Size:size Snapshot:asarray StopGradient:asarray Tan:tan"
)
FLEX = {
    **{name: getattr(np, own) for name, own in (pair.split(":") for pair in _NUMPY_NAMES.split())},
    **{
        f"{kind}{axes}D".removesuffix("1D"): _along_last(getattr(np.fft, f"{kind.lower()}n"), axes)
        for kind in ("FFT", "IFFT", "RFFT", "IRFFT")
        for axes in (1, 2, 3)
    },
    "ClipByValue": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "Conv2DBackpropInput": _backprop_input,
    "Conv3DBackpropInputV2": _backprop_input,
    "DivNoNan": lambda a, b: np.where(b == 0, 0, a / b),
    "Einsum": lambda *operands, equation: np.einsum(equation, *operands),
    "Erfc": np.vectorize(math.erfc),
    "IdentityN": lambda *tensors: tensors,
    "LRN": lambda x, depth_radius, **rest: BUILTIN["LOCAL_RESPONSE_NORMALIZATION"](
        x, depth_radius, **rest
    ),
    "MatrixBandPart": _band,
    "MatrixDiagV2": _diagonal,
    "MatrixDiagV3": _diagonal,
    "MatrixInverse": lambda x, adjoint=0: np.linalg.inv(x.mT if adjoint else x),
    "MatrixSetDiagV2": _set_diagonal,
    "MatrixSetDiagV3": _set_diagonal,
    "Max": reduce(np.max, initial=-np.inf),
    "Min": reduce(np.min, initial=np.inf),
    "Multinomial": _random(_multinomial),
    "NonMaxSuppressionV3": lambda *inputs: _suppress(*inputs)[0],
    "NonMaxSuppressionV4": lambda *inputs, **options: _suppress(*inputs, **options)[::2],
    "NonMaxSuppressionV5": _suppress,
    "RandomShuffle": _random(lambda draw, x: x[np.argsort(draw(len(x)).view(np.int32))[::-1]]),
    "RandomStandardNormal": _random(_normal),
    "RandomUniform": _random(lambda draw, shape: _uniform(draw(*shape))),
    "RandomUniformInt": _random(_integers),
    "ResizeBilinear": lambda x, *rest, **options: BUILTIN["RESIZE_BILINEAR"](
        x.astype(float), *rest, **options
    ),
    "Selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "Shape": lambda x: list(x.shape),
    "ShapeN": lambda *tensors: tuple(list(x.shape) for x in tensors),
    "Softplus": lambda x: np.logaddexp(0, x),
    "TensorScatterAdd": functools.partial(_scatter, keep=1),
    "TensorScatterUpdate": functools.partial(_scatter, keep=0),
    "TruncatedNormal": _random(_truncated),
    "Where": np.argwhere,
}
