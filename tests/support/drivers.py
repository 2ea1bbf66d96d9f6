"""The drivers that the tests run on. `python -m tests.support.drivers NAME COMMAND...` uses one."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.compilers.places import BUILD, ROOT, TOOLS

_NO_DRIVER = {
    "OCL_ICD_VENDORS": "/nowhere",
    "VK_ICD_FILENAMES": "/nowhere",
    "VK_INSTANCE_LAYERS": "",
}


@dataclasses.dataclass(frozen=True)
class Driver:
    backend: str
    environment: dict
    launcher: tuple = ()
    # The script in scripts/tools that fetches it.
    recipe: str | None = None
    # The profile of the GPU that it is presented as.
    gpu: str | None = None

    def presented_as(self, gpu):
        layers = {
            "opencl": {"OPENCL_LAYERS": BUILD / "tests/libopencl_gpu_layer.so"},
            "vulkan": {
                "VK_LAYER_PATH": BUILD / "tests/layers",
                "VK_INSTANCE_LAYERS": "VK_LAYER_LITEGPU_as_gpu",
            },
        }
        profile = {"LITEGPU_PRESENT_AS": ROOT / f"data/profiles/{gpu}.json"}
        environment = self.environment | layers[self.backend] | profile
        return dataclasses.replace(self, environment=environment, gpu=gpu)

    def run(self, *command, **arguments):
        """Runs a command that sees this driver and no other."""
        if self.recipe and not (TOOLS / self.recipe / "ready").exists():
            pytest.skip(f"scripts/tools/{self.recipe} has not fetched this driver")
        defaults = {"POCL_CACHE_DIR": BUILD / "pocl-cache"}
        paths = {"PYTHONPATH": f"{ROOT}:{ROOT / 'python'}:{ROOT / 'tests/host'}"}
        environment = defaults | dict(os.environ) | paths | _NO_DRIVER | self.environment
        return subprocess.run([*self.launcher, *command], env=environment, text=True, **arguments)


def _from_conda(recipe, **environment):
    vendors = {"OCL_ICD_VENDORS": TOOLS / recipe / "conda/etc/OpenCL/vendors"}
    return Driver("opencl", vendors | environment, recipe=recipe)


def _rusticl():
    root = TOOLS / "rusticl"
    libraries = root / "usr/lib/x86_64-linux-gnu"
    environment = {"OCL_ICD_VENDORS": root / "etc/OpenCL/vendors", "RUSTICL_ENABLE": "llvmpipe"}
    # It needs Debian 13's C library, and finds libclc from the working folder.
    loader = (libraries / "ld-linux-x86-64.so.2", "--library-path", libraries)
    return Driver("opencl", environment, ("env", "-C", root, *loader), "rusticl")


_INTEL_LIBRARIES = TOOLS / "intel-cpu/conda/lib"
_INTEL_PRELOADS = f"{_INTEL_LIBRARIES}/libstdc++.so.6 {_INTEL_LIBRARIES}/libgcc_s.so.1"

DRIVERS = {
    "pocl": Driver("opencl", {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}),
    "pocl-7": _from_conda("pocl"),
    # Oclgrind cannot run the intrinsic that `restrict` leaves behind.
    "oclgrind": Driver(
        "opencl",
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
    "intel": _from_conda("intel-cpu", LD_PRELOAD=_INTEL_PRELOADS),
    "rusticl": _rusticl(),
    "lavapipe-22": Driver(
        "vulkan",
        {
            "VK_ICD_FILENAMES": ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp_*"))),
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        },
    ),
    # Debian's validation layer is older than cooperative matrices.
    "lavapipe-26": Driver(
        "vulkan", {"VK_ICD_FILENAMES": TOOLS / "lavapipe/icd.json"}, recipe="lavapipe"
    ),
    "swiftshader": Driver(
        "vulkan",
        {"VK_ICD_FILENAMES": TOOLS / "swiftshader/vk_swiftshader_icd.json"},
        recipe="swiftshader",
    ),
}
# Each API as a discrete card, and as a GPU with unified memory.
PRESENTED = {
    f"{name}-as-{gpu}": DRIVERS[name].presented_as(gpu)
    for name, unified in [("intel", "adreno-740"), ("lavapipe-26", "mali-g610")]
    for gpu in [unified, "rtx3060"]
}
DRIVERS |= PRESENTED

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in DRIVERS:
        sys.exit(f"Usage: python -m tests.support.drivers {'|'.join(DRIVERS)} COMMAND...")
    sys.exit(DRIVERS[sys.argv[1]].run(*sys.argv[2:]).returncode)
