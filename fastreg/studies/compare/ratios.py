"""Times and ratios of times, with 95% intervals. Noise in timings multiplies, so all is in logs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

SAME, WIDEST_TIE = 1.03, 1.5


@dataclass(frozen=True)
class Estimate:
    """A geometric mean and its interval, whose ends are NaN if one sample cannot give any."""

    value: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """For a speed-up: win or loss if the whole interval says so, and otherwise a tie.

        Times that differ widely, with an interval too wide to confirm it, are no tie. Times
        within `SAME` always are: two processes running the same code can differ by that much.
        """
        if (self.low > 1 or self.high < 1) and not 1 / SAME < self.value < SAME:
            return "win" if self.low > 1 else "loss"
        return "tie" if 1 / WIDEST_TIE <= self.value <= WIDEST_TIE else "undecided"


def mean_of(samples: pd.Series) -> Estimate:
    """Student's interval from independent samples."""
    return combined([(1.0, samples)])


def combined(terms: Sequence[tuple[float, pd.Series]]) -> Estimate:
    """The product of geometric means raised to powers, with Welch and Satterthwaite's interval."""
    logs = [(power, np.log(samples.to_numpy(float))) for power, samples in terms]
    centre = sum(power * x.mean() for power, x in logs)
    half = np.nan
    if min(len(x) for _, x in logs) > 1:
        shares = np.array([power**2 * x.var(ddof=1) / len(x) for power, x in logs])
        spread = np.sum(shares**2 / [len(x) - 1 for _, x in logs])
        half = stdtrit(shares.sum() ** 2 / spread, 0.975) * np.sqrt(shares.sum()) if spread else 0.0
    return Estimate(*map(float, np.exp([centre, centre - half, centre + half])))


def units(runs: pd.DataFrame) -> pd.Series:
    """The independent samples in one solver's runs: each draw's median, or a lone draw's repeats.

    The spread between draws' medians carries both the problem's and the clock's variation.
    """
    if runs["draw"].nunique() > 1:
        return runs.groupby("draw")["seconds"].median()
    return runs["seconds"]


def ratio(slow: pd.DataFrame, fast: pd.DataFrame) -> Estimate:
    """The ratio of two solvers' times, paired by draw so that a hard draw cancels."""
    if slow["draw"].nunique() > 1:
        return mean_of(units(slow) / units(fast))
    return combined([(1.0, slow["seconds"]), (-1.0, fast["seconds"])])
