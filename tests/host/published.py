"""What the tests of the published models share."""

import hashlib
import os
import pickle
from importlib.metadata import version

import litegpu
from litegpu import inputs
from litegpu.check import oracle
from support import BUILD, partitions

CPU_ONLY = {"CALL_ONCE"}


def five_calls(runner):
    return [inputs.random_inputs(runner.inputs, seed) for seed in range(5)]


def remembering_oracle(model, compute=oracle.results):
    """An `oracle.results` that keeps a model's results in the build folder, for later runs."""
    whole = oracle.with_float_weights(model)

    def results(content, signature, calls, paths):
        if content != whole:
            return compute(content, signature, calls, paths)
        key = hashlib.sha256(content + f"{signature}{paths}{version('ai-edge-litert')}".encode())
        for value in (value for call in calls for value in call):
            key.update(value.tobytes())
        file = BUILD / "oracle-cache" / key.hexdigest()
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            draft = file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps(list(compute(content, signature, calls, paths))))
            draft.replace(file)
        return pickle.loads(file.read_bytes())

    return results


def assert_whole(runner, cpu_only=CPU_ONLY):
    graphs = litegpu.report(runner.delegate)["subgraphs"]
    left = {node["op"] for graph in graphs for node in graph["nodes"] if node["partition"] is None}
    assert left <= cpu_only
    assert left or all(len(graph["partitions"]) <= 1 for graph in graphs)
    assert not any(partition["fallback"] for partition in partitions(runner))
