"""Prints, for the field kit, what the counts predict of each variant on each hot problem."""

import json
import sys

from bench import hot_problems
from bench.compilers import counts, plans
from bench.compilers.profiles import TOOLCHAINS


def _cost(one: counts.Measured) -> float:
    """Instructions in all threads, and more where cores stand idle."""
    dispatch = one.dispatch
    return one.instructions * max(dispatch.cores / dispatch.groups, 1)


def predict(profile: str, problem: str) -> dict[str, float]:
    """The cost of each plan, by its choices."""
    flags = plans.flags_for(profile)
    cases = hot_problems.contestants(plans.CONFORMANCE, problem, *flags)
    costs = {}
    for plan in hot_problems.plans(plans.CONFORMANCE, cases, *flags, "--sources"):
        own = [plans.read(one, plan["device"]) for one in hot_problems.own_dispatches(plan)]
        costs[hot_problems.choices(plan)] = sum(map(_cost, counts.measure(profile, own)))
    return costs


if __name__ == "__main__":
    problems = hot_problems.PROBLEMS.items()
    json.dump(
        {
            profile: {name: predict(profile, problem) for name, problem in problems}
            for profile in sys.argv[1:] or TOOLCHAINS
        },
        sys.stdout,
    )
