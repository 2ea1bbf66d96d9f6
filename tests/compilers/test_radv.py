"""The unmodified library on AMD's real driver, whose shim executes nothing."""

import json
import os
import subprocess
import sys

import pytest

from bench.compilers.places import ROOT
from bench.compilers.profiles import TOOLCHAINS

PROFILES = ["navi21", "navi31"]
DROPPED = "dropped submission"


def on_shim(profile, *arguments):
    environment = {key: str(value) for key, value in TOOLCHAINS[profile].environment.items()}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests/host'}"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("profile", PROFILES)
def test_discovery_finds_what_the_profile_says(profile):
    found = json.loads(on_shim(profile, "-m", "litegpu", "devices", "--json").stdout)["devices"]
    (device,) = (device for device in found if device["backend"] == "vulkan")
    stated = json.loads((ROOT / f"data/profiles/{profile}.json").read_text())
    assert (device["profile"], device["kind"]) == (profile, "discrete")
    assert device["cores"] == stated["traits"]["cores"]
    # No profile states these, as they change no kernel's choice.
    unstated = {"narrow_stores": True, "command_buffers": False, "compute_queue": True}
    unstated["branched_barriers"] = True
    assert device["features"] == stated["vulkan"]["features"] | unstated
    assert device["limits"] == stated["vulkan"]["limits"]


@pytest.mark.parametrize("profile", PROFILES)
def test_each_variant_is_compiled_recorded_and_submitted(profile, tmp_path):
    flags = ["--backend=vulkan", "--quick", "--filter=@variant", f"--json={tmp_path / 'out'}"]
    on_shim(profile, "-m", "litegpu", "conformance", *flags)
    results = json.loads((tmp_path / "out").read_text())["cases"]
    ran = [result["message"] for result in results if result["result"] != "unsupported"]
    assert len(ran) > 15
    assert [message for message in ran if DROPPED not in message] == []


RUN = """
import numpy as np, support
content, image = support.small_convnet(), support.floats(1, 8, 8, 3)
delegate = support.delegate("vulkan", device="gpu", fallback="cpu")
got, wanted = (support.Runner(content, one)([image])[0] for one in (delegate, None))
np.testing.assert_allclose(got, wanted, atol=1e-5)
"""


@pytest.mark.parametrize("profile", PROFILES)
def test_a_model_is_right_after_one_warning(profile):
    done = on_shim(profile, "-c", RUN)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(DROPPED) == 1
