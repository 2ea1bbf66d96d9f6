"""Each GPU's own compiler takes the kernels that are planned for it."""

import collections
import random

import pytest

from bench.compilers import plans
from bench.compilers.listings import compile_all
from bench.compilers.profiles import TOOLCHAINS

FAST_COMPILERS = ["navi21", "mali-g610"]


def cases_by_program(profile, *selection):
    """For each variant and kernel file, its programs, each with a case that needs it."""
    found = collections.defaultdict(dict)
    for plan in plans.of_cases(profile, *selection):
        assert plan.result != "failed", f"{plan.case}: {plan.message}"
        for dispatch in plan.dispatches:
            found[dispatch.variant, dispatch.kernel].setdefault(dispatch.program, plan.case)
    return found


def assert_accepted(profile, cases):
    assert len(cases) > 15
    listings = compile_all(TOOLCHAINS[profile], cases)
    rejected = [
        f"python -m bench.compilers -p {profile} --case '{case}'\n{listings[program].text[-500:]}"
        for program, case in cases.items()
        if not listings[program].accepted
    ]
    if rejected:
        pytest.fail("\n".join(rejected), pytrace=False)


@pytest.mark.parametrize("profile", TOOLCHAINS)
def test_one_program_of_each_variant_compiles(profile):
    # Seeded by the profile, so that the compilers between them see several of each.
    picker = random.Random(profile)
    groups = cases_by_program(profile, "--quick").values()
    assert_accepted(profile, dict(picker.choice(list(group.items())) for group in groups))


@pytest.mark.parametrize(
    ("profile", "selection"),
    [
        *(pytest.param(profile, ["--quick"], id=f"{profile}-quick") for profile in FAST_COMPILERS),
        *(pytest.param(one, [], id=one, marks=pytest.mark.extended) for one in TOOLCHAINS),
    ],
)
def test_every_program_compiles(profile, selection):
    groups = cases_by_program(profile, *selection).values()
    assert_accepted(profile, {program: case for group in groups for program, case in group.items()})
