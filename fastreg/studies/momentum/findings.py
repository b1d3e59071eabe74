"""The names in the momentum study's table, and the shape of its findings."""

from dataclasses import dataclass

import pandas as pd

GD, BEST_GD = "GD, step 1/L", "GD, best step"
FIXED, POLYAK = "Momentum, β = 0.9", "Momentum, Polyak"
NESTEROV, ADAPTIVE, CG = "Nesterov, restarted", "Adaptive momentum", "Conjugate gradient"

THEORY = {GD: 1.0, BEST_GD: 1.0, POLYAK: 0.5, NESTEROV: 0.5}
"""The exponent of κ in the iteration count."""
MARGIN = 0.1
"""An exponent is supported if its whole interval lies this near the theory's."""
ADAPTIVE_TARGET = 1.2
"""The most passes over X that the adaptive method should need, relative to the best fixed pair."""

COLUMNS = [
    *("experiment", "origin", "problem", "n", "d", "kappa", "penalty", "correlation"),
    *("solver", "beta", "step", "epsilon", "status", "first", "settled", "predicted", "passes"),
    *("seconds", "seconds_low", "seconds_high", "iteration", "error"),
]


@dataclass(frozen=True)
class Growth:
    """The exponent of one variable in a series' count, with its 95% interval."""

    series: str
    variable: str
    estimate: float
    low: float
    high: float
    theory: float | None
    verdict: str | None
    fitted: int
    censored: int


@dataclass(frozen=True)
class Prediction:
    """How many counts the spectrum foretold, and how many cells obey the stability boundary."""

    counts: int
    within_one: int
    cells: int
    on_the_right_side: int


@dataclass
class Findings:
    """All at `epsilon`. `growth` is over κ, `size` over N and D, `sweeps` for the lasso."""

    summary: list[str]
    epsilon: float
    growth: list[Growth]
    size: list[Growth]
    sweeps: list[Growth]
    best: pd.DataFrame
    prediction: Prediction
    boundary: list[dict[str, float]]
