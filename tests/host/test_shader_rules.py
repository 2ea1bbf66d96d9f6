"""scripts/check_shaders.py, which keeps statements out of the kernels' macros."""

import runpy
from pathlib import Path

import pytest

faults = runpy.run_path(str(Path(__file__).parents[2] / "scripts/check_shaders.py"))["faults"]


@pytest.mark.parametrize(
    "macro",
    [
        "EACH_ROW UNROLL for (int i = 0; i < ROWS; ++i)",
        "START const int row = GLOBAL_Y",
        "AWAIT BARRIER",
        "SLOT (LOCAL_X + \\\n  i * THREADS)",
        "SUM(j) sums[j]",
    ],
)
def test_a_statement_or_a_callers_name_is_a_fault(macro):
    assert list(faults(f"#define {macro}\n", {"tile"}))


@pytest.mark.parametrize(
    "macro", ["PITCH (COLS / 4 + 1)", "Piece int4", "AT(at, j) tile[min((at).row, j) * 2]"]
)
def test_constants_types_and_expressions_are_not(macro):
    assert not list(faults(f"#define {macro}\n", {"tile"}))
