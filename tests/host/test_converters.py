"""What today's converters emit, beyond the single nodes of the conformance grids."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from flatbuffers import flexbuffers

import cases
import compiled
import expected
import litegpu
from distributions import assert_distribution, normal
from litegpu.comparison import judge
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner
from support import SHARED, WAYS, assert_right, delegate, dispatches, floats, on_device

FOLDER = SHARED / "cases/converters"
# With no device LiteRT runs these by itself, and also quantises their activations.
HYBRID = {"hadamard_custom_op"}


def runner_for(content, way, backend):
    if way == "strict":
        return on_device(content, backend)
    if way == "CompiledModel":
        return compiled.Compiled(content, compiled.environment(backend))
    return Runner(content, delegate(backend, **WAYS[way]))


@pytest.mark.parametrize("way", ["strict", "default", "no device", "CompiledModel"])
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.tflite")), ids=lambda path: path.stem)
def test_shared_case(path, way, backend):
    content, data = path.read_bytes(), np.load(path.with_suffix(".npz"))
    values, wanted = ([data[k] for k in sorted(data) if k.startswith(side)] for side in "io")
    runner = runner_for(content, way, backend)
    if way == "no device" and path.stem in HYBRID:
        wanted = Runner(content)(values)
    for actual, right in zip(runner(values), wanted, strict=True):
        verdict = judge({"name": path.stem, "quantization": (0, 0)}, actual, right, "fp32")
        assert verdict.right, verdict


def test_the_noise_of_the_shared_case(backend):
    """Its own factor is too small to show it."""
    path = FOLDER / "flex_random_normal.tflite"
    if not path.exists():
        pytest.skip("../shared is absent")
    content, tiny = path.read_bytes(), np.float32(1e-9).tobytes()
    assert content.count(tiny) == 1
    runner = on_device(content.replace(tiny, np.float32(1).tobytes()), backend)
    assert_distribution([runner([np.zeros((2, 16), np.float32)]) for _ in range(100)], normal)


def test_the_definition_of_moe_is_xnnpacks():
    found = [case for case in cases.by_op()["moe"] if not case.directives.keys() - {"full"}]
    assert {case.nodes[0]["attributes"]["weight_type"] for case in found} == {
        "fp32",
        "int8",
        "int4",
    }
    for case in found:
        values = case.input_values()
        if values[0].size:
            hosts = Runner(case.model(), cpu=Cpu.XNNPACK)(values)
            expected.assert_same(case, hosts, expected.of(case, [values]).calls[0], 0)


def test_the_definition_of_a_rotation_is_the_hosts():
    model, values = ModelBuilder(), floats(3, 512)
    options = bytes(flexbuffers.Dumps({"hadamard_size": 256, "random_binary_vector": [1] * 256}))
    content = model.build(model.op("aeq.hadamard_rotation", model.input([3, 512]), custom=options))
    np.testing.assert_allclose(
        on_device(content, "reference")([values]), Runner(content)([values]), atol=1e-6
    )


def test_a_token_reads_only_its_experts():
    model, experts = ModelBuilder(), 16
    sizes = {"num_experts": experts, "num_active_experts": 2, "model_dim": 64, "hidden_dim": 64}
    routes = [model.input([1, 1, 64]), model.input([1, 1, 2]), model.input([1, 1, 2], "int32")]
    layers = [floats(64, experts, 1, 64, seed=seed) for seed in range(3)]
    options = bytes(flexbuffers.Dumps(sizes | {"weight_type": "fp32"}))
    content = model.build(model.op("moe", *routes, *layers, floats(experts), custom=options))
    runner = on_device(content, "vulkan")
    runner([floats(1, 1, 64), floats(1, 1, 2), np.int32([[[3, 9]]])])
    moved = sum(one["bytes"] for one in dispatches(runner))
    assert 1 <= moved / (3 * layers[0].nbytes * 2 / experts) < 1.1


@pytest.mark.parametrize(("dtype", "bits"), [("int2", 2), ("uint4", 4)])
def test_narrow_weights_stay_packed(dtype, bits):
    model, size = ModelBuilder(), 256 * 512 * bits // 8
    data = np.random.default_rng(0).bytes(size)
    weights = model.tensor([256, 512], dtype, Quantization([0.5] * 256, [1]), data=data)
    result = model.op("FULLY_CONNECTED", model.input([1, 512]), weights, None, shape=[1, 256])
    content = model.build(result)
    runner = on_device(content, "vulkan")
    assert_right(content, runner)
    (dispatch,) = dispatches(runner)
    assert size < dispatch["bytes"] < 1.2 * size


@pytest.mark.parametrize(
    "spec", [{"spec": "a later one", "act_dilation": 0.0}, {"spec": "", "a later key": 1}]
)
def test_an_unknown_quant_spec_is_declined(spec):
    model = ModelBuilder()
    weights = model.tensor([4, 32], "int2", Quantization([0.5] * 4), data=bytes(range(32)))
    options = {"quant_spec": list(flexbuffers.Dumps(spec)), "version": 15, "shape": [1, 4]}
    content = model.build(
        model.op("FULLY_CONNECTED", model.input([1, 32]), weights, None, **options)
    )
    plugin = delegate("reference")
    with pytest.raises((RuntimeError, ValueError)):
        Runner(content, plugin)([floats(1, 32)])
    (node,) = litegpu.report(plugin)["subgraphs"][0]["nodes"]
    assert "quant_spec" in node["reason"]


def test_external_weights(tmp_path, capfd):
    model, weights, values = ModelBuilder(), floats(16, 32), floats(2, 32, seed=1)
    stored = model.tensor([16, 32], name="far away")
    buffer, group = schema.ExternalBufferT(), schema.ExternalBufferGroupT()
    buffer.id = model.graph.tensors[stored].externalBuffer = 2**31 + 1
    buffer.length, buffer.packing, group.name = weights.nbytes, "", "weights.bin"
    model.model.externalBuffers, model.model.externalBufferGroups = [buffer], [group]
    result = model.op("FULLY_CONNECTED", model.input([2, 32]), stored, None, shape=[2, 16])
    (tmp_path / "model.tflite").write_bytes(model.build(result))
    weights.tofile(tmp_path / group.name)

    def run(accelerators):
        loaded = CompiledModel.from_file(
            str(tmp_path / "model.tflite"),
            environment=compiled.environment("vulkan"),
            hardware_accel=accelerators,
        )
        inputs, outputs = loaded.create_input_buffers(0), loaded.create_output_buffers(0)
        inputs[0].write(values)
        loaded.run_by_index(0, inputs, outputs)
        assert loaded.is_fully_accelerated()
        return compiled.read(outputs[0])

    np.testing.assert_allclose(run(compiled.GPU_AND_CPU), values @ weights.T, atol=1e-5)
    assert not compiled.lines(capfd)
    with pytest.raises(RuntimeError):
        run(HardwareAccelerator.GPU)
    (line,) = compiled.lines(capfd)
    assert "'far away'" in line and "HardwareAccelerator.GPU | HardwareAccelerator.CPU" in line


@pytest.mark.parametrize("way", ["default", "no device"])
def test_the_error_lists_all_that_a_model_lacks(way):
    def flex(builder, op, *inputs, **attributes):
        return builder.op(op, *inputs, custom=cases.flex_options(op, attributes))

    model = ModelBuilder()
    x = flex(model, "FlexLgamma", flex(model, "FlexAbs", model.input([1, 2, 2, 4])))
    x = flex(model, "FlexDepthToSpace", flex(model, "FlexLgamma", x), data_format="NCHW")
    x = model.op("mine\n%s", x, custom=b"")
    other = ModelBuilder(model)
    other.finish(flex(other, "FlexZeta", flex(other, "FlexAbs", other.input([3]))), signature="b")
    with pytest.raises(RuntimeError) as failure:
        runner = Runner(
            model.build(x, signature="a"), delegate("vulkan", **WAYS[way]), signature="a"
        )
        runner([floats(1, 2, 2, 4)])
    listed = "FlexDepthToSpace (the data format is not NHWC), FlexLgamma, FlexZeta, mine\\n%s"
    assert f"unresolved custom ops: {listed}" in str(failure.value)
