"""The checked-in figures, which tests hold the kernels to."""

import dataclasses
import json
from pathlib import Path

from bench.compilers.counts import Figures
from bench.compilers.models import MODELS
from bench.compilers.profiles import TOOLCHAINS

_FILE = Path(__file__).with_name("record.json")


@dataclasses.dataclass(frozen=True)
class Title:
    column: str
    text: str


TITLES = {
    "dispatches": Title("dispatches", "Dispatches"),
    "programs": Title("programs", "Distinct programs"),
    "megabytes_moved": Title("MB_moved", "MB moved"),
    "uncounted_percent": Title("uncounted%", "% of flops outside products"),
    "underfilled_percent": Title("underfilled%", "% of flops with fewer groups than cores"),
    "lonely_rounds": Title("lonely_rounds", "Most rounds of a thread on under half the cores"),
    "instructions_per_multiply_add": Title("instr/MAC", "Instructions per multiply-add"),
    "million_instructions": Title("M_instr", "Millions of instructions in whole kernels"),
    "spilling_dispatches": Title("spilling", "Dispatches that spill"),
    "spilling_products": Title("(products)", "Products that spill"),
    "dividing_products": Title("dividing", "Products that divide by a variable in their hot loop"),
    "lines_per_load": Title("lines", "Cache lines a load"),
    "sectors_per_load": Title("sectors", "Sectors a load"),
    "unused_sector_percent": Title("unused%", "% of the loaded sectors' bytes unused"),
}

# By model and profile.
Record = dict[tuple[str, str], Figures]


def load() -> Record:
    rows = json.loads(_FILE.read_text())
    return {(row.pop("model"), row.pop("profile")): Figures(**row) for row in rows}


def _models(record: Record) -> list[str]:
    """In the order of MODELS, which lacks the published ones where their folder is absent."""
    recorded = dict.fromkeys(model for model, _ in record)
    return [model for model in dict.fromkeys([*MODELS, *recorded]) if model in recorded]


def save(record: Record) -> None:
    rows = [
        json.dumps({"model": model, "profile": profile, **record[model, profile].taken()})
        for model in _models(record)
        for profile in TOOLCHAINS
        if (model, profile) in record
    ]
    _FILE.write_text("[\n" + ",\n".join(rows) + "\n]\n")


def text_of(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.2f}" if isinstance(figure, float) else str(figure)


def regressions(now: Figures, recorded: Figures) -> list[str]:
    return [
        f"{TITLES[key].text}: {text_of(new)}, and was {text_of(old)}"
        for key, old in recorded.taken().items()
        if (new := getattr(now, key)) is None or new > old
    ]


def markdown(record: Record) -> str:
    """A table for each figure, but for those that are 0 everywhere."""
    tables = []
    for key, title in TITLES.items():
        cells = {place: getattr(figures, key) for place, figures in record.items()}
        rows = [[title.text, *TOOLCHAINS], ["---", *["--:"] * len(TOOLCHAINS)]]
        for model in _models(record):
            figures = [cells.get((model, profile)) for profile in TOOLCHAINS]
            if any(figure is not None for figure in figures):
                rows.append([model, *map(text_of, figures)])
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        tables.append(table if any(cells.values()) else f"{title.text}: 0 everywhere.")
    return "\n\n".join(tables)
