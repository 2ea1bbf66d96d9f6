"""llama.cpp's Vulkan backend, on the same weights as the model that litegpu is given."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.decoding import CHECKED, PROMPT, TIMED_TOKEN, Step
from bench.llama import BLOCK, NORM_EPSILON, ROTARY_BASE, Llama, Matrix, Storage
from bench.llama_tflite import CACHE_LENGTH, PREFILL_LENGTH
from bench.peers import UnavailableError
from litegpu.runner import Array

# It times a run of tokens, which is placed around the one that the other engines repeat.
_TOKENS_TIMED = 8
_REPETITIONS = 3


def _blocks(matrix: Matrix, storage: Storage) -> Array:
    """The rows in Q8_0 or Q4_0: for each 32 weights, their scale and then their steps."""
    rows = len(matrix.steps)
    steps = matrix.steps.reshape(rows, -1, BLOCK)
    if storage is Storage.INT4:
        low, high = np.split((steps + 8).view(np.uint8), 2, axis=2)
        steps = low | high << 4
    scales = np.broadcast_to(matrix.scales, steps.shape[:2]).copy()[..., None]
    return np.concatenate([scales.view(np.uint8), steps.view(np.uint8)], 2).reshape(rows, -1)


def _paired(matrix: Matrix, depth: int) -> Matrix:
    """llama.cpp turns neighbours in a head together, where the export pairs its two halves."""
    order = np.arange(len(matrix.steps)).reshape(-1, 2, depth // 2).swapaxes(1, 2).ravel()
    return Matrix(matrix.steps[order], matrix.scales[order])


def write_gguf(llama: Llama, path: Path) -> None:
    if importlib.util.find_spec("gguf") is None:
        raise UnavailableError("gguf is not installed")
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(CACHE_LENGTH)
    writer.add_embedding_length(llama.width)
    writer.add_block_count(llama.layers)
    writer.add_feed_forward_length(llama.hidden)
    writer.add_head_count(llama.heads)
    writer.add_head_count_kv(llama.key_heads)
    writer.add_layer_norm_rms_eps(NORM_EPSILON)
    writer.add_rope_freq_base(ROTARY_BASE)

    # Each byte of a prompt becomes the token with its number.
    spare = range(256, llama.words)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*(f"<0x{byte:02X}>" for byte in range(256)), *map("w{}".format, spare)])
    writer.add_token_types([gguf.TokenType.BYTE] * 256 + [gguf.TokenType.UNUSED] * len(spare))
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)

    kinds = gguf.GGMLQuantizationType
    kind = {Storage.INT8: kinds.Q8_0, Storage.INT4: kinds.Q4_0}[llama.storage]
    for name in llama.matrix_names():
        matrix = llama.matrix(name)
        if name.endswith(("attn_q", "attn_k")):
            matrix = _paired(matrix, llama.depth)
        writer.add_tensor(f"{name}.weight", _blocks(matrix, llama.storage), raw_dtype=kind)
    for name in llama.gain_names():
        writer.add_tensor(f"{name}.weight", llama.gain(name))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def require_programs() -> None:
    for program in ("llama-bench", "llama-debug"):
        if shutil.which(program) is None:
            raise UnavailableError(f"{program} is not on the PATH")


class LlamaCpp:
    """Its own programs do the work, with their defaults, on the Vulkan device that ours uses."""

    def __init__(self, path: Path, our_device: str, threads: int) -> None:
        self._path, self._peak_bytes = path, 0
        # It hides a software device unless it is named.
        if "software device" in our_device:
            os.environ.setdefault("GGML_VK_VISIBLE_DEVICES", "0")
        listed = re.findall(
            r"(Vulkan\d+): (.*) \(\d+ MiB", self._run("llama-bench", "--list-devices")
        )
        found = [(key, name) for key, name in listed if our_device.startswith(name)]
        if not found:
            raise UnavailableError("it does not see litegpu's Vulkan device")
        key, self._device = found[0]
        self._flags = ["-m", path, "-dev", key, "-ngl", 99, "-t", threads]

    def device(self) -> str:
        return str(self._device)

    def logits(self) -> list[Array]:
        """The row for the first of `CHECKED`."""
        prompt = bytes(PROMPT[: CHECKED.start]).decode()
        with tempfile.TemporaryDirectory() as folder:
            saving = ["--save-logits", "--logits-output-dir", folder, "--no-warmup"]
            self._run("llama-debug", *self._flags, "-p", prompt, *saving)
            return [np.fromfile(f"{folder}/llamacpp-{self._path.stem}.bin", np.float32)]

    def seconds(self, step: Step) -> list[float]:
        count = 1 if step is Step.PREFILL else _TOKENS_TIMED
        job = {
            Step.PREFILL: ["-p", PREFILL_LENGTH, "-n", 0],
            Step.TOKEN: ["-p", 0, "-n", count, "-d", TIMED_TOKEN - count // 2],
        }[step]
        (result,) = json.loads(
            self._run("llama-bench", *self._flags, *job, "-r", _REPETITIONS, "-o", "json")
        )
        return [nanoseconds / 1e9 / count for nanoseconds in result["samples_ns"]]

    def peak_bytes(self) -> int:
        return self._peak_bytes

    def _run(self, program: str, *arguments: object) -> str:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
            child = subprocess.Popen([program, *map(str, arguments)], stdout=out, stderr=log)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            if child.returncode:
                log.seek(0)
                raise RuntimeError(f"{program} failed: {' '.join(log.read().splitlines()[-1:])}")
            if program == "llama-bench":
                self._peak_bytes = max(self._peak_bytes, usage.ru_maxrss * 1024)
            out.seek(0)
            return out.read()
