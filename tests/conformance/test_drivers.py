"""Runs the conformance program on each software driver, with each GPU's kernels."""

import dataclasses
import json
import os
import subprocess

import pytest

from bench.compilers.places import BUILD, ROOT, TOOLS
from expectations import surprises

PROFILES = sorted(file.stem for file in ROOT.glob("data/profiles/*.json"))
LAVAPIPE_26 = TOOLS / "lavapipe/icd.json"


@dataclasses.dataclass(frozen=True)
class Driver:
    flags: list[str]
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    launcher: tuple[str, ...] = ()


DRIVERS = {
    "pocl": Driver(["--backend=opencl", "--device=pthread"]),
    # Oclgrind cannot run the intrinsic that `restrict` leaves behind.
    "oclgrind": Driver(
        ["--backend=opencl", "--device=oclgrind"],
        {"OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so"},
        (
            "oclgrind",
            "--data-races",
            "--uniform-writes",
            "--check-api",
            "--build-options",
            "-Drestrict=",
        ),
    ),
    "lavapipe-22": Driver(
        ["--backend=vulkan", "--device=llvmpipe"],
        {
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        },
    ),
    # Debian's validation layer is older than cooperative matrices.
    "lavapipe-26": Driver(
        ["--backend=vulkan"], {"VK_ICD_FILENAMES": str(LAVAPIPE_26), "VK_INSTANCE_LAYERS": ""}
    ),
}


def run(folder, name, profile, *selection):
    """The results, each of which is the expected one."""
    if name == "lavapipe-26" and not LAVAPIPE_26.exists():
        pytest.skip("scripts/setup --test could not fetch lavapipe 26")
    driver, report = DRIVERS[name], folder / "results.json"
    imitation = {"own": [], "minimum": ["--profile=mali-g610", "--minimum-limits"]}
    flags = [*driver.flags, *imitation.get(profile, [f"--profile={profile}"]), *selection]
    done = subprocess.run(
        [*driver.launcher, BUILD / "litegpu-conformance", *flags, "--jobs=1", f"--json={report}"],
        env={"POCL_CACHE_DIR": BUILD / "pocl-cache"} | dict(os.environ) | driver.environment,
        capture_output=True,
        text=True,
    )
    assert report.exists(), done.stderr
    results = json.loads(report.read_text())["cases"]
    if found := list(surprises(results, name, profile)):
        pytest.fail("\n".join([f"{name}, {profile}:", *found]), pytrace=False)
    assert done.returncode == 0, done.stderr
    return results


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
    ],
)
def test_share_of_quick_set(driver, profile, shares, tmp_path):
    number = PROFILES.index(profile) if profile in PROFILES else 0
    run(tmp_path, driver, profile, "--quick", *share(number, of=shares))


def test_variants_have_no_races_or_stray_accesses(tmp_path):
    run(tmp_path, "oclgrind", "rtx3060", "--quick", "--filter=@variant")


def test_tensor_cores(tmp_path):
    results = run(tmp_path, "lavapipe-26", "h100", "--quick", "--filter=@variant=gemm_matrix")
    assert {result["result"] for result in results} == {"passed"}


@pytest.mark.extended
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("driver", ["pocl", "lavapipe-26"])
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
