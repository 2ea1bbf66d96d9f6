"""Drivers that get one thing wrong: a feature, a launch, or their compiler's own memory."""

import json
import signal
import sys

import pytest

from support import ROOT, python
from tests.support.drivers import DRIVERS

SCRIPT = ROOT / "tests/host/broken.py"
# Each feature, with a driver that has it and a GPU whose MobileNets use it.
FEATURES = {
    "subgroups": ("lavapipe-26", "h100"),
    "fp16": ("lavapipe-26", "navi21"),
    "dot_products": ("lavapipe-26", "navi21"),
    "matrices": ("lavapipe-26", "h100"),
    "textures": ("lavapipe-26", "adreno-740"),
    "narrow_stores": ("lavapipe-26", "h100"),
    "command_buffers": ("pocl", "auto"),
}


def start(driver, fault, models=("dense",), version=0, **options):
    options = {"backend": DRIVERS[driver].backend} | options
    arguments = {"fault": fault, "version": version, "models": models} | options
    return DRIVERS[driver].run(sys.executable, SCRIPT, json.dumps(arguments), capture_output=True)


def run(*arguments, **options):
    """Each model's outcome, and the warnings."""
    done = start(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), [x for x in done.stderr.splitlines() if "litegpu:" in x]


def all_right(outcomes):
    return all(outcome["right"] and outcome["whole"] for outcome in outcomes)


@pytest.mark.parametrize("size", ["small", pytest.param("whole", marks=pytest.mark.extended)])
@pytest.mark.parametrize("feature", FEATURES)
def test_mobilenet_stays_on_the_device_and_right_whichever_feature_is_wrong(feature, size):
    driver, gpu = FEATURES[feature]
    outcomes, warnings = run(driver, feature, [f"{size}-fp16", f"{size}-int8"], defaults=gpu)
    assert all_right(outcomes)
    (warning,) = warnings
    assert f"runs without {feature} (" in warning and warning.count("a result is") == 1


@pytest.mark.parametrize(
    "feature",
    [pytest.param(x, marks=[] if x == "fp16" else pytest.mark.extended) for x in FEATURES],
)
def test_a_verdict_is_kept_until_the_driver_changes(feature, tmp_path):
    """Which also shows that each of the faults does break a MobileNet."""
    driver, gpu = FEATURES[feature]
    options = {"defaults": gpu, "cache_dir": str(tmp_path)}
    models = ["small-fp16", "small-int8"]
    assert run(driver, "none", **options)[1] == []
    outcomes, warnings = run(driver, feature, models, **options)
    assert not all_right(outcomes) and not any("check" in warning for warning in warnings)
    outcomes, warnings = run(driver, feature, models, disable=feature, **options)
    assert all_right(outcomes) and warnings == []
    for expected_warnings in (1, 0):
        outcomes, warnings = run(driver, feature, models, version=1, **options)
        assert all_right(outcomes) and len(warnings) == expected_warnings


def test_groups_that_lose_their_own_barriers_are_noticed():
    (sound,), _ = run("lavapipe-26", "none")
    (outcome,), warnings = run("lavapipe-26", "branched_barriers")
    assert sound["device"]["features"]["branched_barriers"]
    assert all_right([outcome]) and not outcome["device"]["features"]["branched_barriers"]
    assert len(warnings) == 1 and "branched_barriers (a result is" in warnings[0]


def test_a_driver_that_gets_plain_kernels_wrong_gives_way_to_the_next():
    assert "gets a plain kernel wrong" in start("pocl", "barriers").stderr
    arguments = {"fault": "barriers", "version": 0, "models": ["dense"], "backend": "auto"}
    done = python(SCRIPT, json.dumps(arguments))
    (outcome,) = json.loads(done.stdout)
    assert all_right([outcome]) and outcome["device"]["backend"] == "vulkan"
    assert done.stderr.count("litegpu:") == done.stderr.count("gets a plain kernel wrong") == 1


@pytest.mark.parametrize(
    ("fault", "gpu"), [("launch", "auto"), ("skip", "auto"), ("large_images", "adreno-740")]
)
def test_a_program_that_will_not_run_gives_way_to_a_simpler_one(fault, gpu):
    (best,), _ = run("pocl", "none", defaults=gpu)
    (outcome,), warnings = run("pocl", fault, defaults=gpu)
    assert all_right([outcome]) and outcome["choices"] != best["choices"] and warnings == []


def test_a_program_that_crashes_the_compiler_twice_gives_way(tmp_path):
    for _ in range(2):
        assert start("pocl", "compiler", cache_dir=str(tmp_path)).returncode == -signal.SIGABRT
    outcomes, (warning,) = run("pocl", "compiler", cache_dir=str(tmp_path))
    assert all_right(outcomes) and "two processes ended" in warning
