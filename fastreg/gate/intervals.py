"""Intervals for the centre of paired log ratios, one ratio for each pair of fresh processes.

The order of the sides is drawn at random, so with identical code each ratio is as likely to be
above 1 as below, however noisy the machine is. The signed-rank interval needs nothing more.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fastreg.gate.verdicts import FALSE_ALARMS

LOOKS = (5, 9, 16, 24, 36, 54, 80)
"""The numbers of rounds at which a benchmark may be decided."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float
    exact: bool  # holds for any symmetric noise, where the alternative assumes normal noise


def tail_probability(benchmarks: int) -> float:
    """Bonferroni's share of one side of one interval, which allows any dependence among them."""
    return FALSE_ALARMS / (2 * benchmarks * len(LOOKS))


def interval(values: np.ndarray, tail: float) -> Interval:
    """Hodges and Lehmann's estimate, with Wilcoxon's interval if there are enough values for it.

    n values all fall on one side with chance 2^-n, so no rank interval has a smaller tail than
    that. Until then Student's stands in.
    """
    n = len(values)
    first, second = np.triu_indices(n)
    averages = np.sort(values[first] + values[second]) / 2
    estimate = float(np.median(averages))
    trimmed = int(np.searchsorted(_signed_rank_cdf(n), tail, side="right"))
    if trimmed:
        return Interval(estimate, averages[trimmed - 1], averages[-trimmed], exact=True)
    half = -stdtrit(n - 1, tail) * values.std(ddof=1) / np.sqrt(n)
    return Interval(estimate, values.mean() - half, values.mean() + half, exact=False)


@cache
def _signed_rank_cdf(n: int) -> np.ndarray:
    """The law of the sum of the ranks 1..n, each included by a fair coin."""
    law = np.ones(1)
    for rank in range(1, n + 1):
        law = (np.pad(law, (0, rank)) + np.pad(law, (rank, 0))) / 2
    return np.cumsum(law)
