"""Runs the conformance program on each software driver, with each GPU's kernels."""

import json
import os
import subprocess

import pytest

from bench.compilers.places import BUILD, ROOT
from expectations import surprises
from tests.support.drivers import DRIVERS, PRESENTED

PROFILES = sorted(file.stem for file in ROOT.glob("data/profiles/*.json"))
PLACES = {profile: place for place, profile in enumerate(PROFILES)}


def commit_number():
    """What picks each sample, so that over many commits all cases run."""
    done = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    return int(done.stdout[:8], 16) if done.returncode == 0 else 0


SAMPLE = int(os.environ.get("LITEGPU_SAMPLE") or commit_number())


def run(folder, name, profile, *selection):
    """The results, each of which is the expected one."""
    driver, report = DRIVERS[name], folder / "results.json"
    imitation = {"own": [], "minimum": ["--profile=mali-g610", "--minimum-limits"]}
    flags = [f"--backend={driver.backend}", *imitation.get(profile, [f"--profile={profile}"])]
    # Tests already run on every core, and a presented GPU is as slow as its driver.
    flags += [*selection, "--jobs=1", "--timeout=300", f"--json={report}"]
    done = driver.run(BUILD / "litegpu-conformance", *flags, capture_output=True)
    assert report.exists(), done.stderr
    whole = json.loads(report.read_text())
    assert whole["device_info"]["profile"] == driver.gpu
    rules_of = (name.partition("-as-")[0], "presented" if driver.gpu else profile)
    if found := list(surprises(whole["cases"], *rules_of)):
        heading = f"{name}, {profile}, LITEGPU_SAMPLE={SAMPLE}:"
        pytest.fail("\n".join([heading, *found]), pytrace=False)
    assert done.returncode == 0, done.stderr
    return whole["cases"]


def share(number, of):
    return [f"--every={of}", f"--first={number % of}"]


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.parametrize("driver", ["pocl", "lavapipe-22"])
def test_quick_set(driver, half, tmp_path):
    run(tmp_path, driver, "own", "--quick", *share(half, of=2))


@pytest.mark.parametrize(
    ("driver", "profile", "shares"),
    [
        ("lavapipe-22", "rtx3060", 2),
        ("lavapipe-22", "minimum", 4),
        ("lavapipe-26", "own", 9),
        ("pocl", "minimum", 18),
        *(("lavapipe-26", profile, 9) for profile in PROFILES),
        *(("pocl", profile, 18) for profile in PROFILES),
        ("intel", "own", 9),
        ("pocl-7", "own", 18),
        ("swiftshader", "own", 6),
        *((driver, "own", 9) for driver in PRESENTED),
    ],
)
def test_share_of_quick_set(driver, profile, shares, tmp_path):
    # A presented GPU takes the share after that of its profile.
    gpu = DRIVERS[driver].gpu
    number = SAMPLE + PLACES.get(gpu or profile, 0) + bool(gpu)
    run(tmp_path, driver, profile, "--quick", *share(number, of=shares))


def test_rows_whose_length_is_compiled_in(tmp_path):
    """Only a large layer gets a program of its own, and SwiftShader has miscompiled that."""
    run(tmp_path, "swiftshader", "own", "--case=SOFTMAX f32[13400,335] -> f32 beta=1")


def test_variants_have_no_races_or_stray_accesses(tmp_path):
    run(tmp_path, "oclgrind", "rtx3060", "--quick", "--filter=@variant")


@pytest.mark.parametrize("variant", ["gemm_matrix", "gemm_mma", "attention_mma"])
def test_tensor_cores(variant, tmp_path):
    results = run(tmp_path, "lavapipe-26", "h100", "--quick", f"--filter=@variant={variant}")
    assert {result["result"] for result in results} == {"passed"}


@pytest.mark.extended
@pytest.mark.parametrize(
    ("driver", "profile"),
    [
        *((driver, profile) for driver in ["pocl", "lavapipe-26"] for profile in PROFILES),
        ("pocl", "minimum"),
        *((driver, "own") for driver in ["intel", "pocl-7", "swiftshader", "rusticl", *PRESENTED]),
    ],
)
def test_whole_quick_set(driver, profile, tmp_path):
    run(tmp_path, driver, profile, "--quick")


@pytest.mark.extended
@pytest.mark.parametrize(
    ("driver", "profile"),
    [
        *((driver, "own") for driver in ["pocl", "lavapipe-22", "lavapipe-26"]),
        ("lavapipe-22", "rtx3060"),
        ("lavapipe-22", "minimum"),
        ("lavapipe-26", "h100"),
        ("lavapipe-26", "mali-g610"),
    ],
)
def test_every_case(driver, profile, tmp_path):
    run(tmp_path, driver, profile)
