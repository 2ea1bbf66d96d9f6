import pytest

from expectations import surprises

RULES = [
    {"drivers": ["old"], "case": "@variant=new"},
    {"profiles": ["small"], "message": "int64"},
]


@pytest.mark.parametrize(
    ("driver", "profile", "case", "verdict", "message", "expected"),
    [
        ("old", "own", "@variant=new", "unsupported", "", True),
        ("old", "own", "@variant=new", "passed", "", False),
        ("old", "own", "@variant=new", "failed", "", False),
        ("old", "own", "@variant=plain", "unsupported", "", False),
        ("new", "own", "@variant=new", "unsupported", "", False),
        ("new", "small", "ADD", "unsupported", "no int64", True),
        ("new", "small", "ADD", "unsupported", "no reason", False),
        ("new", "small", "ADD", "passed", "", True),
        ("new", "own", "ADD", "unsupported", "no int64", False),
    ],
)
def test_only_listed_cases_may_be_unsupported(driver, profile, case, verdict, message, expected):
    result = {"case": case, "result": verdict, "message": message}
    assert any(surprises([result], driver, profile, RULES)) != expected
