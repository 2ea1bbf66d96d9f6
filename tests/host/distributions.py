import math

import numpy as np


def normal(x):
    return (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def assert_distribution(calls, cumulative):
    """Each row is one call's draws. Chance alone fails this less than once in 10^8."""
    draws = np.reshape(calls, (len(calls), -1)).astype(float)
    # Kolmogorov and Smirnov's distance, in a form that also serves integers.
    points, counts = np.unique(draws, return_counts=True)
    distance = np.abs(counts.cumsum() / draws.size - cumulative(points)).max()
    assert distance < 3.2 / math.sqrt(draws.size)
    scores = (draws - draws.mean()) / draws.std()
    for products in (scores[1:] * scores[:-1], scores[:, 1:] * scores[:, :-1]):
        assert abs(products.mean()) < 6.5 / math.sqrt(products.size)
