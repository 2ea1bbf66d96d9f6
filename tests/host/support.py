import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Delegate

import litegpu
from litegpu import comparison, inputs, profile
from litegpu._signals import cancel_when_a_handler_raises
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LITEGPU_BUILD", ROOT / "build"))
SHARED = ROOT.parent / "shared"
FAULTY = "tests/libfaulty_plugin.so"
POCL_CACHE = str(BUILD / "pocl-cache")
STRICT = {"device": "any", "fallback": "error", "placement": "all", "cache_dir": "none"}
# Changes to STRICT, each of which hides what the others show. The last is for a device that fails.
WAYS = {
    "strict": {},
    "default": {"fallback": "cpu", "placement": "profitable"},
    "no device": {"fallback": "cpu", "placement": "profitable", "device": "none such"},
    "fallback": {"fallback": "cpu"},
}
SAME = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
ORACLES = [Cpu.REFERENCE, Cpu.XNNPACK]


def delegate(backend, library="liblitegpu.so", **options):
    path = str(BUILD / ("tests/libreference_plugin.so" if backend == "reference" else library))
    cancel_when_a_handler_raises(path)
    return Delegate(path, STRICT | {"backend": backend} | options)


def cpu_ops(runner):
    """The ops that no partition took, from the host's own node table."""
    nodes = runner.interpreter._interpreter
    table = [
        (nodes.NodeName(i), set(nodes.NodeInputs(i).tolist()), set(nodes.NodeOutputs(i).tolist()))
        for i in range(nodes.NumNodes())
    ]
    plain = [node for node in table if node[0] != "DELEGATE"]
    writers = {tensor: i for i, (_, _, outputs) in enumerate(plain) for tensor in outputs}
    taken = set()
    for _, entering, leaving in table[len(plain) :]:
        pending = list(leaving)
        while pending:
            node = writers.get(pending.pop())
            if node is not None and node not in taken:
                taken.add(node)
                pending += plain[node][1] - entering
    return [name for i, (name, _, _) in enumerate(plain) if i not in taken]


def left_by_report(runner):
    """The ops of all subgraphs that no partition took, by our own account."""
    graphs = litegpu.report(runner.delegate)["subgraphs"]
    return [node["op"] for graph in graphs for node in graph["nodes"] if node["partition"] is None]


def on_device(content, backend, left=(), signature=None, **options):
    """A runner, once the host confirms that only the ops `left` stay on the CPU."""
    runner = Runner(content, delegate(backend, **options), cpu=Cpu.BUILTIN, signature=signature)
    if "ASSIGN_VARIABLE" in cpu_ops(runner):
        # The table cannot show who has a node with no output.
        assert left_by_report(runner) == ["CALL_ONCE", *left]
    else:
        assert cpu_ops(runner) == list(left)
    return runner


def assert_right(content, runner, calls=None, signature=None, precision="fp32"):
    calls = calls or [inputs.random_inputs(runner.inputs, seed) for seed in range(2)]
    verdicts = comparison.compare(content, runner, signature, calls, precision, ORACLES)
    assert verdicts and all(verdict.right for verdict in verdicts), verdicts


def partitions(runner):
    return [
        p for graph in litegpu.report(runner.delegate)["subgraphs"] for p in graph["partitions"]
    ]


def dispatches(runner, **detail):
    return profile.dispatches(litegpu.report(runner.delegate, **detail))


def reasons(runner):
    nodes = litegpu.report(runner.delegate)["subgraphs"][0]["nodes"]
    return [node["reason"] for node in nodes if node["partition"] is None]


def floats(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def side_by_side(length):
    """Boxes that do not overlap."""
    return np.float32([[0, i, 1, i + 1] for i in range(length)])


def assert_as_on_the_cpu(content, runner, calls):
    wanted = comparison.cpu_results(content, None, calls, [Cpu.REFERENCE])
    for values, outputs in zip(calls, wanted, strict=True):
        for actual, expected in zip(runner(values), outputs, strict=True):
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)
    return wanted


def through_the_cpu(model, x):
    """The identity, by an op that stays on the CPU: HASHTABLE_LOOKUP."""
    shape = model.shape(x)
    rows = np.arange(shape[0], dtype=np.int32)
    outputs = [model.tensor(shape), model.tensor(shape[:1], "uint8")]
    model.node("HASHTABLE_LOOKUP", [rows, rows, x], outputs)
    return outputs[0]


def small_convnet(shape=(1, 8, 8, 3), name="image"):
    model = ModelBuilder()
    x = model.input(shape, name=name)
    x = model.op("CONV_2D", x, floats(16, 3, 3, 3), floats(16), shape=[*shape[:3], 16], **SAME)
    x = model.op("MEAN", model.op("RELU", x), [1, 2], shape=[shape[0], 16])
    return model.build(x)


def python(*arguments, **environment):
    """Runs in another process, which finds these modules."""
    environment = (
        os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'python'}:{ROOT / 'tests/host'}"} | environment
    )
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
