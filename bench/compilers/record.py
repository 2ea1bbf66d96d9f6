"""The checked-in figures, which tests hold the kernels to."""

import dataclasses
import json
from pathlib import Path

from bench.compilers.counts import Figures
from bench.compilers.models import MODELS
from bench.compilers.profiles import TOOLCHAINS

_FILE = Path(__file__).with_name("record.json")
TITLES = {
    "instructions_per_multiply_add": "Instructions per multiply-add",
    "uncounted_percent": "% of flops outside products",
    "spilling_dispatches": "Dispatches that spill",
    "spilling_products": "Products that spill",
    "dividing_products": "Products that divide by a variable in their hot loop",
    "dispatches": "Dispatches",
    "underfilled_percent": "% of flops with fewer groups than cores",
    "lonely_rounds": "Most rounds of a thread on under half the cores",
}

# By model and profile.
Record = dict[tuple[str, str], Figures]


def load() -> Record:
    rows = json.loads(_FILE.read_text())
    return {(row.pop("model"), row.pop("profile")): Figures(**row) for row in rows}


def save(record: Record) -> None:
    rows = [
        json.dumps(
            {"model": model, "profile": profile, **dataclasses.asdict(record[model, profile])}
        )
        for model in MODELS
        for profile in TOOLCHAINS
        if (model, profile) in record
    ]
    _FILE.write_text("[\n" + ",\n".join(rows) + "\n]\n")


def text_of(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.2f}" if isinstance(figure, float) else str(figure)


def regressions(now: Figures, recorded: Figures) -> list[str]:
    figures = {title: (getattr(now, key), getattr(recorded, key)) for key, title in TITLES.items()}
    return [
        f"{title}: {text_of(new)}, and was {text_of(old)}"
        for title, (new, old) in figures.items()
        if old is not None and (new is None or new > old)
    ]


def markdown(record: Record) -> str:
    """A table for each figure, but for those that are 0 everywhere."""
    tables = []
    for key, title in TITLES.items():
        cells = {place: getattr(figures, key) for place, figures in record.items()}
        rows = [[title, *TOOLCHAINS], ["---", *["--:"] * len(TOOLCHAINS)]]
        rows += [
            [model, *(text_of(cells.get((model, profile))) for profile in TOOLCHAINS)]
            for model in MODELS
        ]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        tables.append(table if any(cells.values()) else f"{title}: 0 everywhere.")
    return "\n\n".join(tables)
