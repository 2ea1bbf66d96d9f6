"""Usage: as_a_user.py MODEL [KEY=VALUE...]

Fails unless each signature is right with those options alone, and whole. Prints the device.
"""

import sys
from pathlib import Path

import numpy as np

import litegpu
from litegpu.check import oracle
from litegpu.runner import Runner, signatures_of
from published import CPU_ONLY, assert_whole, five_calls, remembering_oracle
from support import assert_right, partitions, reasons


def check(content, signature, options):
    runner = Runner(content, litegpu.load_delegate(**options), signature=signature)
    if partitions(runner):
        assert_right(content, runner, five_calls(runner), signature)
    else:
        host = Runner(content, signature=signature)
        for values in five_calls(runner):
            np.testing.assert_equal(runner(values), host(values))
    # By costs that are measured on the device, so this differs from run to run.
    if "placement" not in options and any("placement=all takes" in why for why in reasons(runner)):
        return check(content, signature, options | {"placement": "all"})
    device = litegpu.report(runner.delegate)["device"]
    # The classes of a segmenter are int64.
    assert_whole(runner, CPU_ONLY if device["int64"] else CPU_ONLY | {"ARG_MAX"})
    return f"{device['name']}, {device['kind']}, unified memory: {device['unified_memory']}"


content = Path(sys.argv[1]).read_bytes()
oracle.results = remembering_oracle(content)
options = dict(word.split("=") for word in sys.argv[2:])
print(*{check(content, signature, options) for signature in signatures_of(content)})
