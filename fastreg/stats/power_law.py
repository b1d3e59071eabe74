"""Exponents of growth, value ≈ c · x^a · y^b ..., with 95% intervals.

Repeats of one size share whatever is peculiar to that size (a cache boundary, padding, a lucky
problem), so they say nothing about lack of fit. Each size therefore counts once, by its median,
and the interval comes from the scatter of the sizes about the fitted law.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

ROUNDING = 1e-9


@dataclass(frozen=True)
class Exponent:
    """An estimate and its 95% interval; NaN for whatever the sizes cannot determine."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def __str__(self) -> str:
        if np.isnan(self.estimate):
            return "unknown"
        if np.isnan(self.low):
            return f"{self.estimate:z.2f} (too few sizes for an interval)"
        return f"{self.estimate:z.2f} ({self.low:z.2f} to {self.high:z.2f})"


@dataclass(frozen=True)
class PowerLaw:
    """A least-squares plane through the logarithms, one point a size."""

    variables: tuple[str, ...]
    log_sizes: np.ndarray
    log_values: np.ndarray

    def exponent(self, *variables: str) -> Exponent:
        """The exponent of one variable, or of several that grow by the same factor."""
        direction = np.isin(("", *self.variables), variables).astype(float)
        centred = self.log_sizes - self.log_sizes.mean(axis=0)
        design = np.column_stack([np.ones(len(centred)), centred])
        left, singular, right = np.linalg.svd(design, full_matrices=False)
        kept = singular > ROUNDING * singular[0]
        left, singular, right = left[:, kept], singular[kept], right[kept]
        if not np.allclose(direction @ right.T @ right, direction):
            return Exponent()  # the sizes never move in that direction
        weights = left @ (right @ direction / singular)
        estimate = float(weights @ self.log_values)
        half = _half_width(left, weights, self.log_values) + ROUNDING
        return Exponent(estimate, estimate - half, estimate + half)

    def predict(self, **sizes: np.ndarray | float) -> np.ndarray:
        """The fitted law at the given value of each variable."""
        design = np.column_stack([np.ones(len(self.log_sizes)), self.log_sizes])
        scale, *powers = np.linalg.lstsq(design, self.log_values)[0]
        logs = (p * np.log(sizes[name]) for name, p in zip(self.variables, powers, strict=True))
        return np.exp(scale + sum(logs))


def per_size(table: pd.DataFrame, variables: Sequence[str], value: str) -> pd.DataFrame:
    """One row a size, in order, with the median of its repeats."""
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
    """The log-log `slope` between neighbouring values of `along`, the other variables fixed.

    Column `along` holds the geometric middle of the two neighbours.
    """
    fixed = [name for name in variables if name != along]
    sizes = per_size(table, [*fixed, along], value)
    steps = np.log(sizes).diff()
    slopes = sizes[fixed].assign(
        **{along: sizes[along] * np.exp(-steps[along] / 2), "slope": steps[value] / steps[along]}
    )
    return slopes[steps[along].notna() & (steps[fixed] == 0).all(axis=1)].reset_index(drop=True)


def _half_width(basis: np.ndarray, weights: np.ndarray, values: np.ndarray) -> float:
    """Half the 95% interval of `weights @ values`; `basis` is orthonormal and spans the design.

    Small sizes are usually the noisier ones, so each point's variance is estimated from its own
    residual (HC2). Few points carry that estimate, and Satterthwaite's degrees of freedom, as Bell
    and McCaffrey apply them, keep the coverage on small grids.
    """
    spare = len(values) - basis.shape[1]
    if spare == 0:
        return np.nan
    squares = (values - basis @ (basis.T @ values)) ** 2
    leverage = (basis**2).sum(axis=1)
    if leverage.max() > 1 - ROUNDING:  # a point fitted exactly has no residual: pool them all
        return float(stdtrit(spare, 0.975) * np.sqrt(squares.sum() / spare * (weights @ weights)))
    shares = weights**2 / (1 - leverage)
    # trace((diag(shares) (I - H))²), without forming the hat matrix H
    spread = shares**2 @ (1 - 2 * leverage) + (((basis.T * shares) @ basis) ** 2).sum()
    freedom = (weights @ weights) ** 2 / spread
    return float(stdtrit(freedom, 0.975) * np.sqrt(shares @ squares))
