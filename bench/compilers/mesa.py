"""Mesa's Vulkan drivers: RADV, panvk, turnip and V3DV."""

import abc
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench.compilers import machine_code
from bench.compilers.places import BUILD, ROOT, TOOLS
from bench.compilers.toolchain import (
    LIBRARIES,
    Compiled,
    Listing,
    Program,
    Toolchain,
    ToolError,
    number_in,
    require,
    run,
)

_PIPELINES = Path(__file__).with_name("pipelines.c")


class Mesa(Toolchain):
    """A Vulkan driver on its shim, a library that pretends to be the kernel's side of a card."""

    backend = "vulkan"
    recipe = "mesa"
    further_inputs = (_PIPELINES, TOOLS / "static-glslang/ready", ROOT / "vulkan/spirv.cc")
    spirv_flags: Sequence[str] = ()

    def compile(self, programs: Sequence[Program], work: Path) -> list[Listing]:
        files = [work / str(number) for number in range(len(programs))]
        for file, program in zip(files, programs, strict=True):
            file.write_text(program.source)
        require(run(BUILD / "bench/compilers/to_spirv", *self.spirv_flags, *files))
        errors = {file: file.with_suffix(".error") for file in files}
        listings = self._pipelines(
            [
                f"{program.subgroup_size or 0} {file}.spv\n"
                for file, program in zip(files, programs, strict=True)
                if not errors[file].exists()
            ],
            work,
        )
        return [
            Listing(False, error.read_text()) if error.exists() else next(listings)
            for error in errors.values()
        ]

    def _pipelines(self, jobs: list[str], work: Path) -> Iterator[Listing]:
        """One process takes all the jobs, unless one of them ends it."""
        command, environment = self._launcher(work)
        environment |= {"MESA_SHADER_CACHE_DISABLE": "true", "NODEVICE_SELECT": 1}
        while jobs:
            output = run(*command, environment=environment, given="".join(jobs)).text
            answers = output.split("#begin\n")[1:]
            if not answers:
                raise ToolError(f"the driver did not start: {output[-1000:]}")
            for answer in answers:
                text, end, _ = answer.partition("#end\n")
                yield Listing(bool(end), text or "the compiler crashed")
            jobs = jobs[len(answers) :]

    @abc.abstractmethod
    def _launcher(self, work: Path) -> tuple[list[object], dict[str, object]]:
        """Builds pipelines.c, and gives the command and environment that run it."""


@dataclasses.dataclass
class Radv(Mesa):
    gpu: str

    @property
    def environment(self) -> dict[str, object]:
        """Makes this the only Vulkan device of a process."""
        root = self.folder / "x86"
        return {
            "AMDGPU_GPU_ID": self.gpu,
            "LD_LIBRARY_PATH": root / LIBRARIES,
            "LD_PRELOAD": root / LIBRARIES / "libamdgpu_noop_drm_shim.so",
            "VK_ICD_FILENAMES": root / "usr/share/vulkan/icd.d/radeon_icd.json",
        }

    def _launcher(self, work: Path) -> tuple[list[object], dict[str, object]]:
        require(run("cc", _PIPELINES, "-o", work / "pipelines", "-lvulkan"))
        return [work / "pipelines"], self.environment

    def read(self, text: str) -> Compiled:
        # Scratch is given for a wave of 64 threads.
        scratch = number_in(r"Scratch size=(\d+)", text) // 64
        code = machine_code.Amd().read(text.partition("#code\n")[2])
        return Compiled(code, number_in(r"stat VGPRs=(\d+)", text), scratch > 0, scratch)


class ArmMesa(Mesa):
    driver: str
    shim: str
    settings: Mapping[str, object]

    def _launcher(self, work: Path) -> tuple[list[object], dict[str, object]]:
        root, program = self.folder / "arm", work / "pipelines"
        flags = ["--target=aarch64-linux-gnu", f"--sysroot={root}", "-fuse-ld=lld", "-rdynamic"]
        flags += ["-lvulkan", "-Wl,--allow-shlib-undefined"]
        require(run("clang-19", _PIPELINES, "-o", program, *flags))
        libraries = root / "usr/lib/aarch64-linux-gnu"
        command: list[object] = [self.folder / "x86/usr/bin/qemu-aarch64-static", "-L", root]
        command += ["-E", f"LD_LIBRARY_PATH={libraries}:{root}/lib/aarch64-linux-gnu"]
        command += ["-E", f"LD_PRELOAD={libraries}/lib{self.shim}_noop_drm_shim.so", program]
        description = root / f"usr/share/vulkan/icd.d/{self.driver}_icd.json"
        return command, {"VK_ICD_FILENAMES": description, **self.settings}


@dataclasses.dataclass
class Panvk(ArmMesa):
    gpu: str
    driver = shim = "panfrost"
    spirv_flags = ("--unroll",)

    def __post_init__(self) -> None:
        self.settings = {
            "PAN_GPU_ID": self.gpu,
            "PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": 1,
            "BIFROST_MESA_DEBUG": "shaderdb",
        }

    def read(self, text: str) -> Compiled:
        code = text.partition("#code\n")[2]
        # A core holds twice the threads if each needs at most half of the 64 registers.
        registers = 64 // number_in(r"(\d+) threads", text)
        stores = re.findall(r"STORE\.i(\d+).*thread_local_pointer.*offset:(\d+)", code)
        scratch = max((int(offset) + int(bits) // 8 for bits, offset in stores), default=0)
        spills = "thread_local_pointer" in code
        return Compiled(machine_code.Mali().read(code), registers, spills, scratch)


@dataclasses.dataclass
class Turnip(ArmMesa):
    gpu: str
    driver = shim = "freedreno"

    def __post_init__(self) -> None:
        self.settings = {"FD_GPU_ID": self.gpu}

    def read(self, text: str) -> Compiled:
        code = machine_code.Adreno().read(text.partition("#code\n")[2])
        # The driver counts vectors of four registers, and words stored to private memory.
        scratch = 4 * number_in(r"STP Count=(\d+)", text)
        return Compiled(
            code, 4 * number_in(r"stat Registers used=(\d+)", text), scratch > 0, scratch
        )


@dataclasses.dataclass
class V3dv(ArmMesa):
    driver = "broadcom"
    shim = "v3d"
    spirv_flags = ("--unroll",)

    def __post_init__(self) -> None:
        self.settings = {"V3D_SHIM": 1}

    def read(self, text: str) -> Compiled:
        code = machine_code.V3d().read(text.partition("#code\n")[2])
        # Scratch is given for 16 threads.
        scratch = number_in(r"Spill Size=(\d+)", text) // 16
        return Compiled(code, None, scratch > 0, scratch)
