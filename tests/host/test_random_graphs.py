import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from litegpu.runner import Cpu, Runner
from streams import Stateful
from support import SAME, delegate, floats, left_by_report, through_the_cpu

SHAPE = [2, 4, 4, 4]


def by_unique_values(model, x, _):
    """The identity, through a size that depends on data."""
    flat = model.op("RESHAPE", x, [-1], shape=[128])
    values, positions = model.tensor([-1]), model.tensor([128], "int32")
    model.node("UNIQUE", [flat], [values, positions], idx_out_type=2)
    return model.op(
        "RESHAPE", model.op("GATHER", values, positions, shape=[128]), SHAPE, shape=SHAPE
    )


def exchange(model, x, _):
    """What a variable held, which now holds `x`."""
    before = model.read("last", SHAPE)
    model.assign("last", x)
    return before


STEPS = [
    lambda m, x, y: m.op("ADD", x, y),
    lambda m, x, y: m.op("MUL", x, m.op("LOGISTIC", y)),
    lambda m, x, y: m.op("SUB", x, m.op("MEAN", y, [1, 2], keep_dims=True, shape=[2, 1, 1, 4])),
    lambda m, x, _: m.op("TRANSPOSE", x, [0, 3, 1, 2]),
    lambda m, x, _: m.op("CONV_2D", x, floats(4, 3, 3, 4) / 4, floats(4), **SAME),
    lambda m, x, y: m.op(
        "SLICE",
        m.op("CONCATENATION", x, y, axis=3, shape=[2, 4, 4, 8]),
        [0, 0, 0, 2],
        SHAPE,
        shape=SHAPE,
    ),
    exchange,
    by_unique_values,
    lambda m, x, _: through_the_cpu(m, x),
]


@settings(
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(0, 2), st.integers(0, 5), st.booleans()),
        min_size=1,
        max_size=6,
    )
)
def test_random_graphs_match_the_host(backend, steps):
    model = Stateful()
    if any(step is exchange for step, *_ in steps):
        model.initialize(last=floats(*SHAPE))
    tensors, outputs = [model.input(SHAPE), model.input(SHAPE)], []
    for step, first, second, is_output in steps:
        tensors.append(step(model, *(tensors[-1 - i % len(tensors)] for i in (first, second))))
        outputs += tensors[-1:] * is_output
    read = {tensor for node in model.graph.operators for tensor in node.inputs}
    content = model.build(*(t for t in tensors[2:] if t in outputs or t not in read))
    runner, host = Runner(content, delegate(backend)), Runner(content, cpu=Cpu.REFERENCE)
    assert set(left_by_report(runner)) <= {"CALL_ONCE", "HASHTABLE_LOOKUP"}
    for call in range(2):
        values = [floats(*SHAPE, seed=2 * call + i) for i in range(2)]
        np.testing.assert_allclose(runner(values), host(values), 1e-4, 1e-5)
