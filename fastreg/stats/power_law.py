"""Exponents of growth, value ≈ c · x^a · y^b ..., with 95% intervals.

Repeats of one size share whatever is peculiar to that size (a cache boundary, padding, a lucky
problem), so they say nothing about lack of fit. Each size therefore counts once, by its median,
and the interval comes from the scatter of the sizes about the fitted law.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fastreg.stats.intervals import UNKNOWN, Interval, student_interval

ROUNDING = 1e-9


@dataclass(frozen=True)
class PowerLaw:
    """A least-squares plane through the logarithms, one point a size."""

    variables: tuple[str, ...]
    log_sizes: np.ndarray
    log_values: np.ndarray

    def exponent(self, *variables: str) -> Interval:
        """Return the exponent of one variable, or of several that grow by the same factor."""
        return self.slope(dict.fromkeys(variables, 1.0))

    def slope(self, direction: Mapping[str, float]) -> Interval:
        """Return the exponent of t, as each variable grows by t to its power in `direction`."""
        weights = self.weights(direction)
        if weights is None:
            return UNKNOWN
        fitted = _robust_interval(self._design[0], weights, self.log_values)
        return Interval(fitted.estimate, fitted.low - ROUNDING, fitted.high + ROUNDING)

    def weights(self, direction: Mapping[str, float]) -> np.ndarray | None:
        """Return each log value's weight in that slope; None if the sizes never move that way."""
        left, singular, right = self._design
        along = np.array([0.0, *(direction.get(name, 0.0) for name in self.variables)])
        if not np.allclose(along @ right.T @ right, along):
            return None
        return left @ (right @ along / singular)

    @cached_property
    def _design(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The SVD of a column of ones beside the centred log sizes, cut to its rank."""
        centred = self.log_sizes - self.log_sizes.mean(axis=0)
        design = np.column_stack([np.ones(len(centred)), centred])
        left, singular, right = np.linalg.svd(design, full_matrices=False)
        kept = singular > ROUNDING * singular[0]
        return left[:, kept], singular[kept], right[kept]


def per_size(table: pd.DataFrame, variables: Sequence[str], value: str) -> pd.DataFrame:
    """Return one row a size, in order, with the median of its repeats."""
    numbers = table[[*variables, value]].astype(float)
    if numbers.empty or not (np.isfinite(numbers) & (numbers > 0)).all(axis=None):
        raise ValueError(f"a growth law needs positive, finite {', '.join(numbers.columns)}")
    return numbers.groupby(list(variables), as_index=False).median()


def fit_power_law(table: pd.DataFrame, variables: Sequence[str], value: str) -> PowerLaw:
    """Fit column `value` jointly in the columns `variables`; rows may repeat a size."""
    logs = np.log(per_size(table, variables, value).to_numpy())
    return PowerLaw(tuple(variables), logs[:, :-1], logs[:, -1])


def local_slopes(
    table: pd.DataFrame, variables: Sequence[str], value: str, along: str
) -> pd.DataFrame:
    """Return the log-log `slope` between neighbouring values of `along`, the other variables fixed.

    Column `along` holds the geometric middle of the two neighbours.
    """
    fixed = [name for name in variables if name != along]
    sizes = per_size(table, [*fixed, along], value)
    steps = np.log(sizes).diff()
    slopes = sizes[fixed].assign(
        **{along: sizes[along] * np.exp(-steps[along] / 2), "slope": steps[value] / steps[along]}
    )
    return slopes[steps[along].notna() & (steps[fixed] == 0).all(axis=1)].reset_index(drop=True)


def _robust_interval(basis: np.ndarray, weights: np.ndarray, values: np.ndarray) -> Interval:
    """Return the 95% interval of `weights @ values`; `basis` is orthonormal and spans the design.

    Small sizes are usually the noisier ones, so each point's variance is estimated from its own
    residual (HC2). Few points carry that estimate, and Satterthwaite's degrees of freedom, as Bell
    and McCaffrey apply them, keep the coverage on small grids.
    """
    estimate = float(weights @ values)
    spare = len(values) - basis.shape[1]
    if spare == 0:
        return Interval(estimate, np.nan, np.nan)
    squares = (values - basis @ (basis.T @ values)) ** 2
    leverage = (basis**2).sum(axis=1)
    if leverage.max() > 1 - ROUNDING:  # a point fitted exactly has no residual: pool them all
        return student_interval(estimate, squares.sum() / spare * (weights @ weights), spare)
    shares = weights**2 / (1 - leverage)
    # trace((diag(shares) (I - H))²), without forming the hat matrix H
    spread = shares**2 @ (1 - 2 * leverage) + (((basis.T * shares) @ basis) ** 2).sum()
    return student_interval(estimate, shares @ squares, (weights @ weights) ** 2 / spread)
