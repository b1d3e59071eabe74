"""Confidence intervals. Every statistic in this package returns an `Interval`."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Interval:
    """An estimate and its confidence limits. What the data cannot determine is NaN."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan


def signed_rank_interval(values: np.ndarray, tail: float) -> Interval:
    """Return Hodges and Lehmann's estimate of the centre, with Wilcoxon's interval.

    Each limit is wrong with probability `tail` at most, for any noise that is symmetric. With too
    few values for a rank interval, Student's stands in.
    """
    n = len(values)
    first, second = np.triu_indices(n)
    averages = np.sort(values[first] + values[second]) / 2
    estimate = float(np.median(averages))
    if enough_for_ranks(n, tail):
        trimmed = int(np.searchsorted(_signed_rank_cdf(n), tail, side="right"))
        return Interval(estimate, averages[trimmed - 1], averages[-trimmed])
    half = -stdtrit(n - 1, tail) * values.std(ddof=1) / np.sqrt(n)
    return Interval(estimate, values.mean() - half, values.mean() + half)


def enough_for_ranks(n: int, tail: float) -> bool:
    """Say whether n values have a rank interval: all fall on one side with probability 2^-n."""
    return 0.5**n <= tail


@cache
def _signed_rank_cdf(n: int) -> np.ndarray:
    """Return the distribution of the sum of the ranks 1..n, each included by a fair coin."""
    law = np.ones(1)
    for rank in range(1, n + 1):
        law = (np.pad(law, (0, rank)) + np.pad(law, (rank, 0))) / 2
    return np.cumsum(law)
