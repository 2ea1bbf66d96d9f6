"""Which tensor of a decomposition is which operand or result of its composite."""

import pytest

from litegpu.model_builder import ModelBuilder
from support import assert_right, on_device, partitions, reasons

SHAPE = [2, 8]


def composite(model, name, operands, decompose):
    body = ModelBuilder(model)
    ports = [body.input(model.shape(x), name=f"f_arg{i}") for i, x in enumerate(operands)]
    results = decompose(body, *ports)
    body.finish(*results)
    outputs = [model.tensor(body.shape(result)) for result in results]
    model.node(
        "STABLEHLO_COMPOSITE",
        operands,
        outputs,
        name=name,
        composite_attributes=[0],
        decomposition_subgraph_index=body.index,
    )
    return outputs


def alone(name, count, decompose):
    model = ModelBuilder()
    operands = [model.input(SHAPE) for _ in range(count)]
    return model.build(*composite(model, name, operands, decompose))


def assert_whole(content):
    runner = on_device(content, "vulkan")
    assert_right(content, runner)


def backwards(*sources):
    """A decomposition that computes its last result first. Each subtracts these operands."""

    def decompose(body, *ports):
        results = [body.op("SUB", ports[a], ports[b]) for a, b in reversed(sources)]
        return results[::-1]

    return decompose


def test_an_operand_may_go_unused():
    assert_whole(alone("some.op", 12, backwards((11, 1))))


def test_results_of_different_shapes_may_be_computed_in_any_order():
    def decompose(body, x):
        sums = body.op("SUM", x, [1], shape=[2])
        return body.op("NEG", x), sums

    assert_whole(alone("some.op", 1, decompose))


@pytest.mark.parametrize(
    ("name", "count", "sources"),
    [
        ("odml.cache_update", 7, [(0, 3), (1, 4)]),
        ("odml.fused_sdpa_cache_update", 7, [(0, 1), (1, 3), (2, 4)]),
        ("odml.qkv_norm_rope", 4, [(0, 2), (0, 3), (0, 1)]),
        ("odml.short_conv_step", 3, [(0, 2), (0, 1)]),
    ],
)
def test_a_known_name_tells_results_that_look_alike_apart(name, count, sources):
    assert_whole(alone(name, count, backwards(*sources)))


@pytest.mark.parametrize(
    ("name", "sources"), [("some.op", [(0, 2), (1, 2)]), ("odml.cache_update", [(0, 1), (0, 2)])]
)
def test_results_that_cannot_be_told_apart_are_not_guessed(name, sources):
    content = alone(name, 3, backwards(*sources))
    runner = on_device(content, "vulkan", left=["STABLEHLO_COMPOSITE"])
    assert_right(content, runner)
    assert "results is not certain" in reasons(runner)[0]


def test_a_composite_within_another_joins_the_same_partition():
    def decompose(body, *ports):
        return composite(body, "inner.op", ports, backwards((1, 0)))

    content = alone("outer.op", 2, decompose)
    runner = on_device(content, "vulkan")
    assert_right(content, runner)
    assert len(partitions(runner)) == 1
