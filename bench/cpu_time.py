"""What a CPU driver's own kernels and their tuning are worth there, beside a GPU's and ncnn's.

It measures CPU time, which other work on the machine disturbs far less than the clock.
"""

import statistics
import sys
import time

from bench import peers
from bench.benchmark import VISION
from bench.checks import Checker
from bench.networks import NETWORKS
from bench.to_tflite import to_tflite
from litegpu.cli.output import print_table

# The options `tuning` and `defaults`.
_KERNELS = {
    "own, tuned": ("stored", "auto"),
    "own, untuned": ("off", "auto"),
    "rtx3060's": ("off", "rtx3060"),
}
_CALLS = 3


def _measure(name: str) -> list[str]:
    network = NETWORKS[name](1)
    content = to_tflite(network)
    checker = Checker(network, content, "fp32")
    engines = [
        peers.ours(
            content, "fp32", tuning, whole=True, backend="vulkan", device="any", defaults=gpu
        )
        for tuning, gpu in _KERNELS.values()
    ]
    row = [name]
    for engine in [*engines, peers.ncnn_vulkan(network, False, "any")]:
        checker.check(engine.run, "fp32")
        seconds = []
        for _ in range(_CALLS):
            start = time.process_time()
            engine.run(checker.inputs)
            seconds.append(time.process_time() - start)
        row.append(f"{statistics.median(seconds) * 1e3:.0f}")
    return row


if __name__ == "__main__":
    print_table(["CPU ms", *_KERNELS, "ncnn"], [_measure(name) for name in sys.argv[1:] or VISION])
