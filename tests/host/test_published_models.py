"""The models and reported patterns in ../shared, where that folder is present."""

import numpy as np
import pytest
from PIL import Image

import litegpu
from compiled import CompiledRunner, environment
from litegpu import comparison, inputs, model_file
from litegpu.check import oracle
from litegpu.layout import ImageLayout
from litegpu.runner import Cpu, Runner, signatures_of
from published import CPU_ONLY, assert_whole, five_calls, remembering_oracle
from support import (
    FAULTY,
    ORACLES,
    SHARED,
    STRICT,
    assert_as_on_the_cpu,
    assert_right,
    delegate,
    dispatches,
    partitions,
)

pytestmark = [
    pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent"),
    pytest.mark.extended,
]


def files(*folders):
    paths = [path for folder in folders for path in sorted((SHARED / folder).glob("*.tflite"))]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@pytest.fixture
def remember_oracle(monkeypatch):
    return lambda model: monkeypatch.setattr(oracle, "results", remembering_oracle(model))


def chosen_by_top_k(content):
    model, chosen = model_file.unpack(content), set()
    for node in model.subgraphs[0].operators:
        if model_file.op_name(model, node) == "TOPK_V2" or chosen & set(node.inputs):
            chosen |= set(node.outputs)
    return chosen


def before_post_processing(content):
    model = model_file.unpack(content)
    last = model.subgraphs[0].operators[-1]
    if model_file.op_name(model, last) != "TFLite_Detection_PostProcess":
        return content
    return model_file.with_outputs(model, [int(t) for t in last.inputs[:2]], nodes=-1)


def assert_right_but_for_ties(content, runner, signature, calls, precision):
    """What a top-k chooses among near ties may differ in fp16, but must be finite."""
    verdicts = comparison.compare(content, runner, signature, calls, precision, ORACLES)
    tied = chosen_by_top_k(content) if precision == "fp16" else set()
    for verdict, tensor in zip(verdicts, runner.outputs, strict=True):
        assert verdict.right or (tensor["index"] in tied and np.isfinite(verdict.error)), verdict


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@files("models")
def test_model(path, backend, precision, remember_oracle):
    content = before_post_processing(path.read_bytes())
    remember_oracle(content)
    for signature in signatures_of(content):
        runner = Runner(content, delegate(backend, precision=precision), signature=signature)
        assert_right_but_for_ties(content, runner, signature, five_calls(runner), precision)
        assert_whole(runner)
    if path.stem == "yolox_nano_fp16":
        assert len(dispatches(runner)) <= 140


@files("models")
def test_model_through_the_accelerator(path, backend, remember_oracle):
    content = before_post_processing(path.read_bytes())
    remember_oracle(content)
    for signature in signatures_of(content):
        try:
            on_the_cpu = CompiledRunner(content, None, signature)
            on_the_cpu(five_calls(on_the_cpu)[0])
        except RuntimeError as error:
            pytest.skip(f"CompiledModel cannot run it on the CPU: {error}")
        runner = CompiledRunner(content, environment(backend), signature)
        assert_right(content, runner, five_calls(runner), signature)


@pytest.mark.parametrize("profile", ["h100", "mali-g610", "adreno-740", "v3d"])
@files("models")
def test_model_with_a_gpus_kernels(path, profile, remember_oracle):
    """Meant for lavapipe 26, which VK_ICD_FILENAMES selects; 22 takes ten times as long."""
    content = path.read_bytes()
    remember_oracle(content)
    for signature in signatures_of(content):
        runner = Runner(content, delegate("vulkan", defaults=profile), signature=signature)
        assert_right(content, runner, five_calls(runner), signature)
        # V3D has no int64, which is the type of DeepLab's classes.
        wide = profile == "v3d" and path.stem.startswith("deeplabv3")
        assert_whole(runner, CPU_ONLY | {"ARG_MAX"} if wide else CPU_ONLY)


def photographs(path, runner):
    """The cat and a dark copy of it, if the model takes one picture in floats."""
    tensor, *others = runner.inputs
    layout = ImageLayout.of_input(tensor)
    if others or not layout or not layout.is_fixed or tensor["dtype"] != np.float32:
        return []
    cat = Image.open(SHARED / "inputs/cat.png").resize(layout.size).convert("RGBA")
    pixels = np.asarray(cat, np.float32)[..., : layout.channels]
    pixels = np.resize(pixels.transpose(2, 0, 1) if layout.planar else pixels, tensor["shape"])
    white = 255 if path.stem.startswith("yolox") else 1
    return [[pixels * np.float32(white / 255 / dimming)] for dimming in (1, 12)]


@pytest.mark.parametrize("profile", ["navi21", "h100", "adreno-740"])
@files("models")
def test_model_in_fp16_with_a_gpus_kernels(path, profile, remember_oracle):
    """On noise and on photographs. It is meant for lavapipe 26 too, which has tensor cores."""
    content = before_post_processing(path.read_bytes())
    remember_oracle(content)
    for signature in signatures_of(content):
        plugin = delegate("vulkan", defaults=profile, precision="fp16")
        runner = Runner(content, plugin, signature=signature)
        calls = five_calls(runner) + photographs(path, runner)
        assert_right_but_for_ties(content, runner, signature, calls, "fp16")
        assert_whole(runner)


def assert_each_element(actual, expected, precision):
    """Integers are exact. A float may be off by a share of itself or of the typical element."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    sizes = np.sort(np.abs(expected[np.isfinite(expected)]))
    typical = float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0
    limit = comparison.FLOAT_LIMITS[precision]
    np.testing.assert_allclose(actual, expected, limit, limit * typical, equal_nan=True)


@pytest.mark.parametrize("profile", ["auto", "h100", "mali-g610"])
@files("cases/values", "cases/fp16", "cases/int16")
def test_hard_case(path, profile, backend):
    content, precision = path.read_bytes(), "fp16" if path.parent.name == "fp16" else "fp32"
    runner = Runner(content, delegate(backend, defaults=profile, precision=precision))
    if path.with_suffix(".npz").exists():
        data = np.load(path.with_suffix(".npz"))
        # The second call meets what the first has left, such as a guard that has failed.
        calls = [[data[f"in{i}"] for i in range(len(runner.inputs))]] * 2
        expected = [[data[f"out{i}"] for i in range(len(runner.outputs))]] * 2
    else:
        calls = five_calls(runner)
        expected = comparison.cpu_results(content, None, calls, [Cpu.REFERENCE])
    for values, wanted in zip(calls, expected, strict=True):
        for actual, one in zip(runner(values), wanted, strict=True):
            assert_each_element(actual, one, precision)
    assert_whole(runner)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@files("cases")
def test_case(path, backend, precision):
    runner = Runner(path.read_bytes(), delegate(backend, precision=precision))
    data = np.load(path.with_suffix(".npz"))
    values = [data[f"in{i}"] for i in range(len(runner.inputs))]
    for i, (actual, tensor) in enumerate(zip(runner(values), runner.outputs, strict=True)):
        verdict = comparison.judge(tensor, actual, data[f"out{i}"], precision)
        assert verdict.right, verdict
    assert_whole(runner)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_detectors_tail_keeps_one_plan(backend, precision):
    path = SHARED / "cases/control/where_nms_unique_tail.tflite"
    content, data = path.read_bytes(), np.load(path.with_suffix(".npz"))
    runner = Runner(content, delegate(backend, precision=precision))
    boxes, logits = data["in0"], data["in1"]
    for i, actual in enumerate(runner([boxes, logits])):
        assert_each_element(actual, data[f"out{i}"], precision)
    calls = [[boxes, logits + shift] for shift in (-99, 2, -1)]
    wanted = comparison.cpu_results(content, None, calls, [Cpu.REFERENCE])
    for values, outputs in zip(calls, wanted, strict=True):
        for actual, one in zip(runner(values), outputs, strict=True):
            assert_each_element(actual, one, precision)
    assert_whole(runner, set())
    assert [(p["plans_made"], len(p["stages"])) for p in partitions(runner)] == [(1, 1)]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_quantised_detectors_results_are_the_hosts(backend, precision):
    """Its scores have 8 bits, so many are equal."""
    content = (SHARED / "models/ssd_mobilenet_v1_coco_uint8.tflite").read_bytes()
    runner = Runner(content, delegate(backend, precision=precision))
    assert_as_on_the_cpu(content, runner, five_calls(runner)[:2])
    assert_whole(runner, set())


@files("cases/ops")
@pytest.mark.parametrize("where", ["vulkan", "opencl", "no device"])
def test_op_case(path, where):
    plugin = litegpu.load_delegate(device="none such") if where == "no device" else delegate(where)
    runner, data = Runner(path.read_bytes(), plugin), np.load(path.with_suffix(".npz"))
    limit = 5e-3 if path.stem == "flex_mixed_float16" else 1e-4
    if where == "no device" and path.stem == "int2_fully_connected":
        pytest.skip("the host runs it alone, and quantises its activations")
    for i, actual in enumerate(runner([data[f"in{i}"] for i in range(len(runner.inputs))])):
        wanted = data[f"out{i}"]
        np.testing.assert_allclose(actual, wanted, limit, limit * np.abs(wanted).max(), strict=True)
    if where != "no device":
        assert_whole(runner, {"CALL_ONCE"})


@pytest.mark.parametrize("name", ["control/flex_tensorlist_lstm", "flex_combined_nms"])
@pytest.mark.parametrize("device", ["none such", "any"])
def test_select_tf_with_no_device_or_one_that_fails(name, device, faults):
    path = SHARED / f"cases/{name}.tflite"
    runner = Runner(path.read_bytes(), delegate("vulkan", FAULTY, fallback="cpu", device=device))
    data = np.load(path.with_suffix(".npz"))
    faults.litegpu_test_drop_submission(0)
    for i, actual in enumerate(runner([data[f"in{i}"] for i in range(len(runner.inputs))])):
        assert_each_element(actual, data[f"out{i}"], "fp32")
    assert not any(partition["stages"] for partition in partitions(runner))


@pytest.mark.parametrize(
    "name",
    [
        "cases/control/streaming_resource_variables",
        "models/microwakeword_okay_nabu_v2",
        "models/lyra_gan_decoder",
    ],
)
def test_streaming_model(name, backend, faults):
    """Two interpreters take turns for 100 calls each, and their device fails at the 60th."""
    content = (SHARED / f"{name}.tflite").read_bytes()
    plugin = delegate(backend, FAULTY, fallback="cpu")
    # So that the fallback rounds as the oracle does.
    runners = [Runner(content, plugin, cpu=Cpu.REFERENCE) for _ in range(2)]
    hosts = [Runner(content, cpu=Cpu.REFERENCE) for _ in runners]
    for call in range(200):
        runner, host = runners[call % 2], hosts[call % 2]
        if call == 120:
            assert_whole(runner, {"CALL_ONCE"})
            assert [len(p["stages"]) for p in partitions(runner)] == [1, 1]
            faults.litegpu_test_drop_submission(0)
        values = inputs.random_inputs(runner.inputs, call)
        for tensor, *results in zip(runner.outputs, runner(values), host(values), strict=True):
            verdict = comparison.judge(tensor, *results, "fp32")
            assert verdict.right, (call, verdict)
    assert partitions(runner)[0]["fallback"]


@pytest.fixture
def on_the_cat(litegpu, backend):
    def run(name, *words):
        flags = [f"--{key}={value}" for key, value in STRICT.items()] + [f"--backend={backend}"]
        model, cat = SHARED / f"models/{name}.tflite", SHARED / "inputs/cat.png"
        return litegpu("run", str(model), str(cat), "--json", *flags, *words)

    return run


def test_the_cat_is_egyptian(on_the_cat):
    labels = f"--labels={SHARED / 'inputs/imagenet_labels.txt'}"
    assert on_the_cat("mobilenet_v1_025_224_fp32", labels)["top"][0]["label"] == "Egyptian cat"
    assert on_the_cat("mobilenet_v2_224_int8")["top"][0]["label"] == "Egyptian cat"


@pytest.mark.parametrize(
    ("name", "cat"), [("ssd_mobilenet_v1_coco_uint8", 16), ("yolox_nano_fp16", 15)]
)
def test_the_cat_is_boxed(on_the_cat, name, cat):
    (found,) = on_the_cat(name)["boxes"]
    assert found["index"] == cat
    np.testing.assert_allclose(found["box"], [0, 0, 420, 300], atol=35)


def test_the_cat_is_masked(on_the_cat):
    largest = on_the_cat("deeplabv3_mnv2_dm05_uint8")["mask"][0]
    assert largest["index"] == 8 and 0.7 < largest["score"] < 0.9
