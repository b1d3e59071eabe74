"""Confidence intervals. Every statistic in this package returns an `Interval`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import stdtrit

Judgement = Literal["supported", "contradicted", "undecided"]
Terms = Sequence[tuple[float, np.ndarray]]
"""Independent samples, each with the weight of its mean."""


@dataclass(frozen=True)
class Interval:
    """An estimate and its confidence limits. What the data cannot determine is NaN."""

    estimate: float
    low: float
    high: float

    def judge(self, low: float = -np.inf, high: float = np.inf) -> Judgement:
        """Judge the claim that the true value lies between `low` and `high`."""
        if low < self.low and self.high < high:
            return "supported"
        return "contradicted" if self.high < low or self.low > high else "undecided"

    def __str__(self) -> str:
        if np.isnan(self.estimate):
            return "unknown"
        if np.isnan(self.low):
            return f"{self.estimate:z.2f} (too few points for an interval)"
        return f"{self.estimate:z.2f} ({self.low:z.2f} to {self.high:z.2f})"


UNKNOWN = Interval(np.nan, np.nan, np.nan)


def student_interval(
    estimate: float, variance: float, freedom: float, tail: float = 0.025
) -> Interval:
    """Return Student's interval, each limit of which is wrong with probability `tail`."""
    half = float(-stdtrit(freedom, tail) * np.sqrt(variance))
    return Interval(estimate, estimate - half, estimate + half)


def welch_interval(terms: Terms, tail: float = 0.025) -> Interval:
    """Return a weighted sum of means, with Welch and Satterthwaite's interval."""
    estimate = float(sum(weight * values.mean() for weight, values in terms))
    counts = np.array([len(values) for _, values in terms])
    if counts.min() < 2:
        return Interval(estimate, np.nan, np.nan)
    variances = np.array([weight**2 * values.var(ddof=1) for weight, values in terms]) / counts
    spread = np.sum(variances**2 / (counts - 1))
    freedom = variances.sum() ** 2 / spread if spread else np.inf
    return student_interval(estimate, variances.sum(), freedom, tail)


def geometric_interval(terms: Terms) -> Interval:
    """Return a product of geometric means, each to the power of its weight, at 95% confidence.

    Noise in timings multiplies, so this is the interval for a time or a ratio of times.
    """
    logs = welch_interval([(power, np.log(values)) for power, values in terms])
    return Interval(*np.exp([logs.estimate, logs.low, logs.high]).tolist())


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
    return replace(welch_interval([(1, values)], tail), estimate=estimate)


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
