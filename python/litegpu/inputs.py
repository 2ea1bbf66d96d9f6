"""A model's inputs, from files or from a seed."""

import re
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from litegpu import media
from litegpu._library import LitegpuError
from litegpu.layout import ImageLayout
from litegpu.runner import Array, Details, Runner


def random_inputs(details: list[Details], seed: int) -> list[Array]:
    generator = np.random.default_rng(seed)
    values = []
    for tensor in details:
        dtype: np.dtype[Any] = np.dtype(tensor["dtype"])
        shape = tuple(tensor["shape"])
        value: Array
        if dtype.kind in "fc":
            value = generator.uniform(-1, 1, shape)
        elif dtype.kind in "iu" and tensor["quantization"][0]:
            value = generator.integers(
                np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True
            )
        elif dtype.kind in "iub":
            # Plain integers are mostly indices, and small ones are valid.
            value = generator.integers(0, 2 if dtype.kind == "b" else 4, shape)
        else:
            raise LitegpuError(f"input {tensor['name']!r} has type {dtype}; give it with --input")
        values.append(np.asarray(value).astype(dtype))
    return values


def positions_by_name(runner: Runner) -> dict[str, int]:
    """An input is known by its tensor's name, its name in the signature, and as in0, in1, ..."""
    details = runner.inputs
    positions = {f"in{i}": i for i in range(len(details))}
    positions |= {tensor["name"]: i for i, tensor in enumerate(details)}
    return positions | {name: i for i, name in enumerate(runner.input_names)}


def with_shapes(runner: Runner, text: str) -> list[Details]:
    """The runner's inputs, with the shapes of `--shape`: [NAME=]1x2x3, with commas between."""
    tensors, positions = runner.inputs, positions_by_name(runner)
    for place, part in enumerate(text.split(",") if text else []):
        name, _, sizes = part.strip().rpartition("=")
        if not re.fullmatch(r"\d+(x\d+)*", sizes):
            raise LitegpuError(f"--shape has {part!r}, which is not of the form 1x320x320x3")
        position = positions.get(name or f"in{place}")
        if position is None:
            names = [tensor["name"] for tensor in tensors]
            raise LitegpuError(f"--shape has {part!r}, but the model's inputs are {names}")
        shape = [int(size) for size in sizes.split("x")]
        if len(shape) != len(tensors[position]["shape"]):
            raise LitegpuError(
                f"--shape has {part!r}, but input {tensors[position]['name']!r} has "
                f"{len(tensors[position]['shape'])} axes"
            )
        tensors[position]["shape"] = shape
    return tensors


def assign(runner: Runner, files: list[str]) -> dict[int, Array | list[Path]]:
    """Each input's array, or its files of pictures or sound. A file is PATH or NAME=PATH."""
    details, positions = runner.inputs, positions_by_name(runner)
    given: dict[int, Array | list[Path]] = {}
    for file in files:
        name, _, rest = file.partition("=")
        named = positions.get(name) if rest else None
        path = Path(file if named is None else rest).expanduser()
        too_many = LitegpuError(
            f"{file!r} is one value too many for the model's {len(details)} inputs"
        )
        if path.suffix.lower() in (".npy", ".npz"):
            for key, value in _read(path, positions).items():
                free = [i for i in range(len(details)) if i not in given]
                position = positions.get(key, next(iter(free), None)) if named is None else named
                if position is None or position not in free:
                    raise too_many
                given[position] = fit(value, details[position], path)
            continue
        paths = media.files_of(path)
        position = _place_for(paths[0], details, given) if named is None else named
        if position is None or not isinstance(taken := given.setdefault(position, []), list):
            raise too_many
        taken += paths
    return given


def _place_for(
    path: Path, details: list[Details], given: dict[int, Array | list[Path]]
) -> int | None:
    """A free input that can take the file, or else the one whose frames it goes on with."""
    free = [i for i in range(len(details)) if i not in given]
    fitting = [i for i in free if ImageLayout.of_input(details[i]) and not media.is_sound(path)]
    streams = [i for i, source in given.items() if isinstance(source, list)]
    return next(iter(fitting + streams + free), None)


def _read(path: Path, names: dict[str, int]) -> dict[str, Array]:
    """The arrays of a file, by name."""
    try:
        loaded = np.load(path)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        # An archive that names inputs may hold other arrays too.
        return {key: loaded[key] for key in [key for key in loaded if key in names] or loaded}
    except (ValueError, EOFError, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise LitegpuError(f"{str(path)!r} is not a NumPy file of numbers") from error


def fit(value: Array, tensor: Details, path: Path) -> Array:
    """The value in the input's type, quantised if need be."""
    shape = tensor["shape"].tolist()
    dtype: np.dtype[Any] = np.dtype(tensor["dtype"])
    if value.ndim + 1 == len(shape) and shape[0] == 1:
        value = value[None]
    wanted = tensor["shape_signature"].tolist() or shape
    if len(wanted) != value.ndim or any(
        size not in (-1, given) for size, given in zip(wanted, value.shape, strict=True)
    ):
        raise LitegpuError(
            f"input {tensor['name']!r} has shape {wanted}, "
            f"but {str(path)!r} has {list(value.shape)}"
        )
    scale, zero_point = tensor["quantization"]
    if scale and value.dtype.kind == "f" and dtype.kind in "iu":
        value = np.clip(
            np.round(value / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max
        )
    if value.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf") and dtype.kind in "biufc":
        raise LitegpuError(
            f"input {tensor['name']!r} has type {dtype}, but {str(path)!r} has {value.dtype}"
        )
    with np.errstate(invalid="ignore"):
        converted = np.array(value, dtype, order="C")
    if dtype.kind in "biu" and not np.array_equal(converted, value):
        raise LitegpuError(
            f"input {tensor['name']!r} has type {dtype}, "
            f"which cannot hold the values of {str(path)!r}"
        )
    return converted


def real_values(tensor: Details, value: Array) -> Array:
    """What a quantised tensor's integers stand for."""
    scale, zero_point = tensor["quantization"]
    is_quantised = scale and value.dtype.kind in "iu"
    return (value.astype(np.float32) - zero_point) * np.float32(scale) if is_quantised else value
