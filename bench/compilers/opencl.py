"""Intel's and NVIDIA's compilers for OpenCL."""

import abc
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from bench.compilers import machine_code
from bench.compilers.toolchain import (
    LIBRARIES,
    Compiled,
    Listing,
    Program,
    Toolchain,
    number_in,
    require,
    run,
)

_TEXTURES = Path(__file__).with_name("textures.cl")


class OpenCl(Toolchain):
    backend = "opencl"

    def compile(self, programs: Sequence[Program], work: Path) -> list[Listing]:
        listings = []
        for number, program in enumerate(programs):
            folder = work / str(number)
            folder.mkdir()
            (folder / "kernel.cl").write_text(program.source)
            # As cl/program.cc asks.
            options = "-w -cl-std=CL3.0" if program.integer_dot else "-w"
            listings.append(self._compile(folder / "kernel.cl", options))
        return listings

    @abc.abstractmethod
    def _compile(self, file: Path, options: str) -> Listing: ...


@dataclasses.dataclass
class Ocloc(OpenCl):
    gpu: str
    recipe = "intel"

    def _compile(self, file: Path, options: str) -> Listing:
        def ocloc(*words: object) -> Listing:
            command = [self.folder / "usr/bin/ocloc", *words, "-device", self.gpu]
            return run(*command, environment={"LD_LIBRARY_PATH": self.folder / LIBRARIES})

        folder = file.parent
        output = ["-out_dir", folder, "-output", "binary", "-output_no_suffix"]
        compiled = ocloc("compile", "-file", file, "-options", options, *output)
        if not compiled.accepted:
            return compiled
        require(ocloc("disasm", "-file", folder / "binary", "-dump", folder))
        facts, code = ((folder / name).read_text() for name in ("PTM.txt", "run_KernelHeap.asm"))
        return Listing(True, f"{facts}#code\n{code}")

    def read(self, text: str) -> Compiled:
        facts, _, code = text.partition("#code\n")

        def field(token: int, position: int) -> int:
            """A word of one of the binary's records, named as in IGC's patch_list.h."""
            record = re.search(rf"Token {token}\n.*\n\sHex (.*)", facts)
            octets = record[1].split()[4 * position : 4 * position + 4] if record else []
            return int.from_bytes(bytes(int(octet, 16) for octet in octets), "little")

        media_vfe_state, execution_environment, stateless_private_memory = 18, 23, 38
        threads = field(execution_environment, 3)
        scratch = field(media_vfe_state, 1) // threads + field(stateless_private_memory, 3)
        return Compiled(machine_code.Intel(threads).read(code), None, scratch > 0, scratch)


@dataclasses.dataclass
class Ptxas(OpenCl):
    """clang stands in for the front end of NVIDIA's driver, which is not published alone."""

    gpu: str
    recipe = "nvidia"
    further_inputs = (_TEXTURES,)

    def _compile(self, file: Path, options: str) -> Listing:
        ptx, binary = file.with_suffix(".ptx"), file.with_suffix(".cubin")
        flags = ["-target", "nvptx64-nvidia-nvcl", "-march=sm_80", "-O3", "-S", *options.split()]
        flags += ["-include", str(_TEXTURES), "-Xclang", "-mlink-builtin-bitcode"]
        flags += ["-Xclang", str(self.folder / "nvptx64--nvidiacl.bc")]
        translated = run("clang-19", *flags, file, "-o", ptx)
        if not translated.accepted:
            return translated
        assembled = run(self.folder / "ptxas", "-v", f"-arch={self.gpu}", ptx, "-o", binary)
        if not assembled.accepted:
            return assembled
        code = run(self.folder / "nvdisasm", "-c", binary)
        require(code)
        return Listing(True, f"{assembled.text}#code\n{code.text}")

    def read(self, text: str) -> Compiled:
        facts, _, code = text.partition("#code\n")
        scratch = number_in(r"(\d+) bytes stack frame", facts)
        registers = number_in(r"Used (\d+) registers", facts)
        return Compiled(machine_code.Nvidia().read(code), registers, scratch > 0, scratch)
