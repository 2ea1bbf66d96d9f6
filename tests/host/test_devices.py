"""`litegpu devices` in a process of its own, since loaders read the environment once."""

import argparse
import json
import os
import subprocess
import sys

import pytest

from litegpu.cli import devices as command


def devices(*flags, **environment):
    return subprocess.run(
        [sys.executable, "-m", "litegpu", "devices", *flags],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        check=True,
    ).stdout


@pytest.fixture
def broken_library(tmp_path):
    """Its own dependency is missing."""
    needed, broken = tmp_path / "libneeded.so", tmp_path / "libbroken.so"
    link = ["cc", "-shared", "-Wl,--no-as-needed", "-xc", os.devnull, "-o"]
    subprocess.run([*link, needed], check=True)
    subprocess.run([*link, broken, f"-L{tmp_path}", "-lneeded"], check=True)
    needed.unlink()
    return broken


def test_a_broken_driver_is_named_with_what_it_lacks(broken_library, tmp_path):
    (tmp_path / "broken.icd").write_text(f"{broken_library}\n")
    manifest = tmp_path / "broken.json"
    driver = {"library_path": str(broken_library), "api_version": "1.3.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    found = json.loads(devices("--json", OCL_ICD_VENDORS=tmp_path, VK_ICD_FILENAMES=manifest))
    assert not found["devices"]
    lacking = [problem for problem in found["problems"] if "libneeded.so" in problem]
    assert {problem.partition(":")[0] for problem in lacking} == {"vulkan", "opencl"}


def test_a_broken_loader_is_not_called_missing(broken_library, tmp_path):
    for name in ("libOpenCL.so.1", "libOpenCL.so"):
        (tmp_path / name).symlink_to(broken_library)
    assert "opencl: libOpenCL.so.1 cannot be loaded: libneeded.so" in devices(
        LD_LIBRARY_PATH=tmp_path
    )


def test_the_list_has_features_and_admits_a_build_without_tensor_cores(monkeypatch, capfd):
    found = command.devices()
    device = found["devices"][0]
    device |= {"kind": "discrete", "cores": 28, "profile": "rtx3060"}
    device["features"]["matrix_shapes"] = [{"types": kind} for kind in ("half", "half", "int8")]
    monkeypatch.setattr(command, "devices", lambda: found)
    for built in (True, False):
        found["built_with_tensor_cores"] = built
        command.execute(argparse.Namespace(json=False))
        printed = capfd.readouterr().out
        assert "discrete, 28 cores, nearest profile rtx3060" in printed
        assert "tensor cores (half, int8)" in printed
        assert ("no tensor cores in this build" in printed) != built
