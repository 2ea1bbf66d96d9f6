"""The field kit's comparison of counts with times."""

import pytest

from bench import hot_problems, variants
from bench.compilers import predictions


@pytest.mark.parametrize("profile", ["navi21"])
def test_each_variant_that_takes_a_problem_gets_a_cost(profile):
    costs = predictions.predict(profile, hot_problems.PROBLEMS["MobileNetV2, 1x1 at 56x56"])
    assert {"gemm_register", "gemm_shared"} <= {choices.split()[0] for choices in costs}
    # No plan can take fewer instructions than there are multiply-adds.
    assert min(costs.values()) >= 56 * 56 * 24 * 144


def test_the_summary_tells_good_predictions_from_bad():
    def timing(problem, milliseconds, predicted, default=False):
        return variants.Timing(problem, "", default, milliseconds, predicted)

    right = [timing("a", 1, 10, default=True), timing("a", 2, 20), timing("a", 3, 30)]
    wrong = [timing("b", 4, 10), timing("b", 1, 20), timing("b", 9, None, default=True)]
    default, counts, pairs = variants.summary([*right, *wrong, timing("alone", 1, 1, default=True)])
    assert "3.00 times the best time (geometric mean of 2 problems; at worst 9.00)" in default
    assert "2.00 times" in counts
    assert "3 of 4 pairs" in pairs
