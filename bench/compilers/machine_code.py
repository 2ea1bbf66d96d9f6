"""Reads each GPU's assembly text as instructions and loops."""

import abc
import dataclasses
import enum
import re
from collections.abc import Iterator, Sequence


class Kind(enum.Enum):
    IDLE = enum.auto()
    # Compilers divide integers with these two. Dividing by a constant takes only the second.
    RECIPROCAL = enum.auto()
    HIGH_PRODUCT = enum.auto()
    OTHER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Instruction:
    text: str
    kind: Kind
    # How many instructions it stands for, for one thread.
    slots: float
    # The most multiplications that it does for one thread.
    multiplications: float


@dataclasses.dataclass(frozen=True)
class MachineCode:
    instructions: list[Instruction]
    loops: list[range]


class Syntax(abc.ABC):
    """Patterns are matched at the start of an instruction."""

    label: str | None = None
    idle: str
    # With how many each does; the first that matches counts.
    multiplications: Sequence[tuple[str, int]]
    reciprocal: str
    high_product: str | None = None

    def read(self, text: str) -> MachineCode:
        labels: dict[str, int] = {}
        lines: list[str] = []
        for line in self._lines(text):
            if self.label and (found := re.match(rf"({self.label}):", line)):
                labels[found[1]] = len(lines)
            elif line:
                lines.append(line)
        # A loop runs from a jump's target to the last jump back to it.
        ends = {
            target: position
            for position, line in enumerate(lines)
            if (target := self._target(line, position, labels)) is not None and target < position
        }
        return MachineCode(
            [self._instruction(line) for line in lines],
            [range(first, last + 1) for first, last in sorted(ends.items())],
        )

    @abc.abstractmethod
    def _lines(self, text: str) -> Iterator[str]:
        """Labels and instructions, without comments."""

    def _target(self, line: str, position: int, labels: dict[str, int]) -> int | None:
        found = re.findall(rf"(?<!\w)({self.label})\b", line)
        return min((labels[name] for name in found if name in labels), default=None)

    def _instruction(self, line: str) -> Instruction:
        kinds = {
            Kind.IDLE: self.idle,
            Kind.RECIPROCAL: self.reciprocal,
            Kind.HIGH_PRODUCT: self.high_product,
        }
        kind = next(
            (kind for kind, text in kinds.items() if text and re.match(text, line)), Kind.OTHER
        )
        each = next((count for text, count in self.multiplications if re.match(text, line)), 0)
        return Instruction(line, kind, self._slots(line), each * self._slots(line))

    def _slots(self, line: str) -> float:
        return 1


class Amd(Syntax):
    label = r"BB\d+"
    idle = r"s_(waitcnt|nop|delay|clause|inst_prefetch|set_inst)"
    multiplications = (
        ("v_wmma", 128),
        ("v_dot8", 8),
        ("v_dot4|v_dual_dot", 4),
        ("v_(dot2|pk_(fma|mul|mad)|dual_(fma|mul))", 2),
        ("v_(fma|mac_f|mad_|mul_(f|lo|[iu]32_))", 1),
    )
    reciprocal = "v_rcp"
    high_product = "[vs]_mul_hi_[iu]32"

    def _lines(self, text: str) -> Iterator[str]:
        lines = (line.partition(";")[0].strip() for line in text.splitlines())
        return (line for line in lines if not line.startswith("(then"))


class Mali(Syntax):
    idle = "NOP"
    multiplications = (("IDP", 4), (r"FMA\.v2", 2), (r"FMA\.|IMUL", 1))
    reciprocal = "FRCP"

    def _lines(self, text: str) -> Iterator[str]:
        return map(str.strip, text.splitlines())

    def _target(self, line: str, position: int, labels: dict[str, int]) -> int | None:
        found = re.match(r"BRANCHZ.*offset:(-?\d+)", line)
        return position + 1 + int(found[1]) if found else None


class Adreno(Syntax):
    _FLAGS = r"(\(\w+\)\s*)*"
    label = r"l\d+"
    idle = _FLAGS + "nop"
    multiplications = ((_FLAGS + "dp[24]acc", 4), (_FLAGS + r"(mad\.|mul\.|mull)", 1))
    reciprocal = _FLAGS + "rcp"

    def _lines(self, text: str) -> Iterator[str]:
        lines = (line.partition(";")[0].strip() for line in text.splitlines())
        return (line for line in lines if not line.startswith(("@", "Native code")))

    def _slots(self, line: str) -> float:
        repeats = re.search(r"\(rpt(\d)\)", line)
        return 1 + int(repeats[1]) if repeats else 1


class V3d(Syntax):
    """An instruction is an addition, a multiplication and signals, side by side."""

    idle = r"nop +; nop *$"
    multiplications = ((".*; vfmul", 2), (".*; (fmul|[su]mul24)", 1))
    reciprocal = r"(.*; \w+ )?recip|\w+ recip"

    def _lines(self, text: str) -> Iterator[str]:
        return map(str.strip, text.splitlines())

    def _target(self, line: str, position: int, labels: dict[str, int]) -> int | None:
        # Offsets are in bytes, from the end of the three instructions that follow a branch.
        found = re.match(r"bu?(?:\.\w+)? +(-?\d+)", line)
        return position + 4 + int(found[1]) // 8 if found else None


class Nvidia(Syntax):
    label = r"\.L_x_\d+"
    idle = "NOP"
    multiplications = (("[HI]MMA", 128), ("IDP", 4), ("HFMA2|HMUL2", 2), ("FFMA|FMUL|IMAD ", 1))
    reciprocal = r"MUFU\.RCP"
    high_product = r"IMAD\.HI"

    def _lines(self, text: str) -> Iterator[str]:
        for line in text.splitlines():
            found = re.search(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+ )?(.*?);", line)
            yield found[1] if found else line if line.startswith(".L_x_") else ""


class Intel(Syntax):
    _PREDICATE = r"(\(\S+\)\s*)?"
    label = r"L\d+"
    idle = _PREDICATE + r"(nop|sync\.(nop|all)|illegal)"
    multiplications = ((_PREDICATE + "dp4a", 4), (_PREDICATE + "(mad|mul)", 1))
    reciprocal = _PREDICATE + r"math\.(inv|fdiv|iqot|irem|idiv)"
    high_product = _PREDICATE + "mach"

    def __init__(self, threads: int) -> None:
        """`threads` run side by side in one hardware thread."""
        self._threads = threads

    def _lines(self, text: str) -> Iterator[str]:
        return (line.partition("//")[0].strip() for line in text.splitlines())

    def _slots(self, line: str) -> float:
        # Thirty-two threads take each instruction as two of sixteen lanes.
        return 0.5 if self._threads == 32 and "(16|M" in line else 1
