"""The field kit's `run`, around this build's conformance program and with no Python."""

import gzip
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from bench.compilers.places import BUILD, ROOT
from tests.support.drivers import Driver


@pytest.fixture
def run(tmp_path):
    """On a machine whose only driver is NVIDIA's for OpenCL, with no vendor file. PoCL plays it."""
    kit = tmp_path / "the kit"
    kit.mkdir()
    shutil.copy(ROOT / "scripts/field-kit-run", kit / "run")
    program = (BUILD / "litegpu-conformance").read_bytes()
    (kit / "litegpu-conformance.gz").write_bytes(gzip.compress(program, 0))
    with tarfile.open(kit / "loaders.tar.gz", "w:gz") as loaders:
        loaders.add(kit / "run", "libabsent.so.1")
    (kit / "layers.txt").write_text("NEG f32[5] -> f32\n")
    pocl = Path("/etc/OpenCL/vendors/pocl.icd").read_text().strip()
    stand_in = ["-o", tmp_path / "libnvidia-opencl.so.1", "-Wl,--no-as-needed", f"-l:{pocl}"]
    subprocess.run(["cc", "-shared", *stand_in], check=True)
    machine = Driver("opencl", {"LD_LIBRARY_PATH": tmp_path})
    return lambda *words: machine.run(kit / "run", *words, cwd=tmp_path, capture_output=True)


def test_a_driver_with_no_vendor_file_is_found_and_a_missing_one_is_loud(run, tmp_path):
    result = run("--device=any", "devices", "bench")
    assert result.returncode == 1
    assert "NO WORKING vulkan DEVICE" in result.stdout
    assert "NO WORKING opencl" not in result.stdout
    with tarfile.open(tmp_path / "report.tar.gz") as archive:
        assert b'"seconds"' in archive.extractfile("report/layers--opencl.txt").read()
        assert b"vulkan" in archive.extractfile("report/failures.txt").read()


def test_a_command_gets_a_folder_of_vendors_and_the_libraries_that_the_machine_lacks(run):
    script = 'cat "$OCL_ICD_VENDORS"/nvidia.icd; ls "${LD_LIBRARY_PATH##*:}"; exit 7'
    result = run("--", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (7, "libnvidia-opencl.so.1\nlibabsent.so.1\n")


def test_a_cpu_driver_is_not_taken_for_a_gpu(run):
    result = run("devices")
    assert result.returncode == 1 and "NO WORKING opencl DEVICE" in result.stdout


@pytest.mark.parametrize("words", [["benchmark"], ["--deadline=soon"], ["--quick"]])
def test_bad_words_are_refused(run, words):
    result = run(*words)
    assert result.returncode == 2 and "Usage" in result.stderr
