"""Which tensor of a decomposition is which operand or result of its composite."""

import numpy as np

from compiled import Compiled, environment
from litegpu.inputs import random_inputs
from litegpu.model_builder import ModelBuilder
from support import assert_right, floats, on_device, partitions, reasons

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


def beside_a_constant(count, decompose):
    """The constant leads to the model's file. The decomposition's tensors have no telling names."""
    model = ModelBuilder()
    operands = [model.op("MUL", model.input(SHAPE), [1.0 + i]) for i in range(count)]
    outputs = composite(model, "some.op", operands, decompose)
    for tensor in model.model.subgraphs[1].tensors:
        tensor.name = "tensor"
    return model.build(*outputs)


def test_operands_and_results_that_look_alike_are_in_the_files_order():
    content = beside_a_constant(3, backwards((0, 2), (1, 2), (2, 0)))
    runner = on_device(content, "vulkan")
    assert_right(content, runner)
    compiled = Compiled(content, environment("vulkan"))
    values = random_inputs(runner.inputs, 0)
    np.testing.assert_array_equal(compiled(values), runner(values))
    assert len(partitions(runner)) == len(partitions(compiled)) == 1


def test_a_result_may_be_an_operand_a_constant_or_another_result():
    def decompose(body, x, y):
        difference = body.op("SUB", x, y)
        return y, difference, body.constant(floats(*SHAPE)), difference

    # The host's own kernel leaves one of two equal results unwritten.
    x, y = floats(*SHAPE, seed=1), floats(*SHAPE, seed=2)
    results = on_device(beside_a_constant(2, decompose), "vulkan")([x, y])
    np.testing.assert_array_equal(results, [2 * y, x - 2 * y, floats(*SHAPE), x - 2 * y])


def test_with_no_file_results_that_look_alike_are_not_guessed():
    content = alone("some.op", 3, backwards((0, 2), (1, 2)))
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
