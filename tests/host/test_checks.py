"""`verify` and the benchmarks can fail: each is shown wrong answers."""

import importlib.util
import json
import math
import os

import numpy as np
import pytest

from bench import benchmark, networks, peers
from bench.to_tflite import to_tflite
from litegpu import cli, comparison, model_file
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner
from support import ORACLES, SHARED, floats, on_device, python

TENSOR = {"name": "t", "quantization": (0.0, 0)}


def too_large(runner, outputs):
    def scaled(x):
        limits = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
        return (x * 1.05).clip(limits.min, limits.max).astype(x.dtype)

    return [scaled(x) for x in outputs]


def constant(runner, outputs):
    return [np.full_like(x, np.median(x)) for x in outputs]


def previous(runner, outputs):
    stale, runner.last = getattr(runner, "last", outputs), outputs
    return stale


FAULTS = pytest.mark.parametrize("fault", [None, too_large, constant, previous])


@pytest.fixture
def plant(monkeypatch):
    """Changes what every runner with a delegate gives."""

    def planted(fault):
        call = Runner.__call__

        def faulty(runner, inputs):
            outputs = call(runner, inputs)
            return fault(runner, outputs) if fault and runner.delegate else outputs

        monkeypatch.setattr(Runner, "__call__", faulty)

    return planted


def tiny(batch=1):
    net = networks.Network([batch, 8, 8, 3])
    # The host's reference int8 SOFTMAX aborts on over 511 equal logits, which a fault may give it.
    return net.classifier(net.convolution(0, 16, 3, 1, "RELU6"), classes=200)


def ending_in_dequantize(content):
    """Its probabilities are a step or two, so that 5% is far less than a step."""
    builder = ModelBuilder.editing(model_file.unpack(content))
    builder.model.signatureDefs = []
    return builder.build(builder.op("DEQUANTIZE", builder.graph.outputs[0]))


MODELS = {
    "fp32": (lambda: to_tflite(tiny()), "fp32"),
    "fp16": (lambda: to_tflite(tiny()), "fp16"),
    "int8": (lambda: to_tflite(tiny(), int8=True), "fp32"),
    "int8_dequantized": (lambda: ending_in_dequantize(to_tflite(tiny(), int8=True)), "fp32"),
}


@FAULTS
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("command", ["verify", "bench"])
def test_the_commands_catch_a_planted_fault(command, model, fault, plant, tmp_path, capfd):
    make, precision = MODELS[model]
    (tmp_path / "m").write_bytes(make())
    plant(fault)
    flags = ["--calls=2"] if command == "verify" else ["--seconds=0.001"]
    status = cli.main(
        [command, str(tmp_path / "m"), "--backend=vulkan", f"--precision={precision}", *flags]
    )
    assert (status != 0) == bool(fault)
    assert ("wrong" in "".join(capfd.readouterr()).lower()) == bool(fault)


@FAULTS
@pytest.mark.extended
@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
def test_verify_catches_a_planted_fault_in_int8_mobilenet(fault, plant, litegpu, tmp_path):
    content = (SHARED / "models/mobilenet_v2_224_int8.tflite").read_bytes()
    (tmp_path / "m").write_bytes(ending_in_dequantize(content))
    plant(fault)
    litegpu("verify", "m", "--backend=vulkan", "--calls=2", status=1 if fault else 0)


@pytest.fixture
def run_benchmark(monkeypatch, tmp_path):
    monkeypatch.setitem(networks.NETWORKS, "tiny", tiny)

    def run(*words):
        flags = ["--peer=XNNPACK", "--seconds=0", "--json", str(tmp_path / "rows")]
        status = benchmark.main([*words, *flags])
        return status, json.loads((tmp_path / "rows").read_text())[0]

    return run


@FAULTS
@pytest.mark.parametrize("row", ["tiny", "tiny:fp16", "tiny:int8"])
def test_the_benchmark_catches_a_planted_fault(row, fault, plant, run_benchmark):
    plant(fault)
    status, result = run_benchmark(row, "--backend=vulkan")
    assert (status, result["failed"]) == ((1, ["litegpu vulkan"]) if fault else (0, []))
    assert ("litegpu vulkan" in result["milliseconds"]) == (not fault)
    assert result["precisions"]["XNNPACK"] == ("int8" if "int8" in row else "fp32")


@FAULTS
def test_the_benchmark_takes_a_file_with_several_inputs(fault, plant, run_benchmark, tmp_path):
    model = ModelBuilder()
    x = model.op("ADD", model.input([4, 16]), model.input([4, 16]))
    (file := tmp_path / "a:b.tflite").write_bytes(model.build(x, model.op("EXP", x)))
    plant(fault)
    status, result = run_benchmark(f"{file}:fp16", "--backend=vulkan")
    assert (status, result["failed"]) == ((1, ["litegpu vulkan"]) if fault else (0, []))
    assert "XNNPACK" in result["milliseconds"]


def test_a_checkpoint_that_cannot_be_had_is_named(monkeypatch, run_benchmark):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    status, result = run_benchmark("minilm")
    assert (status, *result["missing"].values()) == (1, "huggingface_hub is not installed")


def test_one_failing_backend_fails_the_benchmark(monkeypatch, run_benchmark):
    ours = peers.ours

    def broken_opencl(*arguments, backend, **options):
        if backend == "opencl":
            raise RuntimeError("a kernel does not compile")
        return ours(*arguments, backend=backend, **options)

    monkeypatch.setattr(peers, "ours", broken_opencl)
    status, result = run_benchmark("tiny")
    assert (status, result["failed"]) == (1, ["litegpu opencl"])


def test_a_peer_that_crashes_loses_only_its_own_time(monkeypatch, run_benchmark):
    monkeypatch.setattr(benchmark, "_gpu_peers", lambda *_: {"ncnn": (os._exit, 1)})
    status, result = run_benchmark("tiny", "--backend=vulkan", "--tuning=off", "--profile")
    assert (status, list(result["missing"])) == (0, ["ncnn"])
    assert list(result["milliseconds"]) == ["litegpu vulkan, untuned", "XNNPACK"]
    assert min(d["seconds"] for d in result["dispatches"]["litegpu vulkan, untuned"]) > 0


@pytest.mark.extended
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize(("row", "columns"), [("tiny", 2), ("tiny:fp16", 1)])
def test_pytorch_is_rehearsed_on_the_cpu(row, columns, run_benchmark):
    _, result = run_benchmark(row, "--backend=vulkan", "--peer=PyTorch", "--torch-device=cpu")
    assert sum(name.startswith("PyTorch") for name in result["milliseconds"]) == columns


def test_importing_the_benchmark_runs_nothing():
    result = python("-c", "import bench.__main__, bench.costs")
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize("expected", [math.nan, math.inf, -math.inf, 1])
@pytest.mark.parametrize("actual", [math.nan, math.inf, -math.inf, 1])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_nan_and_the_infinities_are_told_apart(actual, expected, dtype):
    pair = (np.array([2, value], dtype) for value in (actual, expected))
    assert comparison.judge(TENSOR, *pair, "fp32").right == (str(actual) == str(expected))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(("size", "masked"), [(4, 1), (1000, 1), (1000, 500), (1000, 990)])
@pytest.mark.parametrize("outlier", [-1e4, -1e9, -3.4e38])
def test_no_outlier_hides_the_other_elements(size, masked, outlier, precision):
    for error, right in ((1e-6, True), (0.05, False)):
        expected = floats(size) * 20
        actual = expected * np.float32(1 + error)
        actual[:masked] = expected[:masked] = outlier
        assert comparison.judge(TENSOR, actual, expected, precision).right == right


def verdict_on(content):
    runner = on_device(content, "vulkan")
    calls = [[floats(*runner.inputs[0]["shape"], seed=seed)] for seed in range(2)]
    (verdict,) = comparison.compare(content, runner, None, calls, "fp32", ORACLES)
    return verdict


@pytest.mark.parametrize("factor", [1, 1.001])
def test_a_wide_limit_needs_every_node_to_be_right(factor, monkeypatch):
    """The output is 0.1% off, and the host's paths 5%. Nodes are `factor` times too large."""
    call = Runner.__call__

    def run(runner, inputs):
        outputs = call(runner, inputs)
        if runner.delegate:
            return [x * np.float32(1.001 if len(outputs) == 1 else factor) for x in outputs]
        spread = runner.path is Cpu.XNNPACK and len(outputs) == 1
        return too_large(runner, outputs) if spread else outputs

    def remember_path(runner, *arguments, cpu=Cpu.XNNPACK, **keywords):
        initialize(runner, *arguments, cpu=cpu, **keywords)
        runner.path = cpu

    initialize = Runner.__init__
    monkeypatch.setattr(Runner, "__init__", remember_path)
    monkeypatch.setattr(Runner, "__call__", run)
    model = ModelBuilder()
    verdict = verdict_on(model.build(model.op("EXP", model.op("NEG", model.input([16])))))
    assert verdict.error == pytest.approx(1e-3, rel=0.01)
    assert verdict.right == (factor == 1)
    assert ("CPU paths" if factor == 1 else "node 0 (NEG)") in verdict.note


def test_an_index_may_differ_only_at_a_near_tie(plant):
    model = ModelBuilder()
    x = model.op("NEG", model.input([4, 16]))
    content = model.build(
        model.op("ARG_MAX", x, np.int32(1), shape=[4], dtype="int32", output_type=2)
    )
    assert verdict_on(content).right
    plant(lambda _, outputs: [x + 1 if x.dtype.kind == "i" else x for x in outputs])
    verdict = verdict_on(content)
    assert not verdict.right and "ARG_MAX" in verdict.note


def test_locate_names_the_wrong_node(plant, tmp_path, capfd):
    model = ModelBuilder()
    x = model.op("EXP", model.op("NEG", model.input([16])))
    (tmp_path / "m").write_bytes(model.build(model.op("SIN", x)))
    plant(
        lambda runner, outputs: [
            value * np.float32(1.05 if tensor["index"] >= x else 1)
            for tensor, value in zip(runner.outputs, outputs, strict=True)
        ]
    )
    assert cli.main(["verify", str(tmp_path / "m"), "--backend=vulkan", "--locate", "--json"]) == 1
    found = json.loads(capfd.readouterr().out)["first_departure"]
    assert (found["node"], found["op"]) == (1, "EXP")


def test_locate_bisects_to_a_fault_that_only_fused_nodes_have(plant, tmp_path, capfd):
    model = ModelBuilder()
    x = model.op("EXP", model.op("NEG", model.input([16])))
    (tmp_path / "m").write_bytes(model.build(model.op("SIN", x)))

    def when_fused(runner, outputs):
        fused = len(outputs) == 1 and runner.outputs[0]["index"] >= x
        return too_large(runner, outputs) if fused else outputs

    plant(when_fused)
    assert cli.main(["verify", str(tmp_path / "m"), "--backend=vulkan", "--locate", "--json"]) == 1
    assert json.loads(capfd.readouterr().out)["first_departure"]["op"] == "EXP"


# Not ru_maxrss, which starts at the peak of the process that ran this one.
PEAK = """
import sys
from litegpu import cli
assert cli.main([*sys.argv[1:], "--backend=vulkan", "--device=any"]) == 0
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.extended
def test_verify_takes_at_most_three_times_the_memory_of_a_run(tmp_path):
    model, generator = ModelBuilder(), np.random.default_rng(0)
    x = model.input([1, 2048])
    for _ in range(64):
        data = generator.bytes(2048 * 2048 // 2)
        weights = model.tensor([2048, 2048], "int4", Quantization([0.0047] * 2048), data=data)
        x = model.op("TANH", model.op("FULLY_CONNECTED", x, weights, None))
    (tmp_path / "m").write_bytes(model.build(x))
    run, verify = (
        int(python("-c", PEAK, *words, tmp_path / "m").stdout.split()[-1])
        for words in (["run"], ["verify", "--calls=2", "--nodes"])
    )
    assert verify <= 3 * run, (verify, run)
