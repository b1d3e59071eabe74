"""The names in the momentum study's table, and the shape of its findings."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd

from fastreg.stats.intervals import Interval, Judgement

GD, BEST_GD = "GD, step 1/L", "GD, best step"
FIXED, POLYAK = "Momentum, β = 0.9", "Momentum, Polyak"
NESTEROV, ADAPTIVE, CG = "Nesterov, restarted", "Adaptive momentum", "Conjugate gradient"

THEORY = {GD: 1.0, BEST_GD: 1.0, POLYAK: 0.5, NESTEROV: 0.5}
"""The exponent of κ in the iteration count."""
MARGIN = 0.1
"""An exponent is supported if its whole interval lies this near the theory's."""
ADAPTIVE_TARGET = 1.2
"""The most passes over X that the adaptive method should need, relative to the best fixed pair."""
SYMBOLS = {"kappa": "κ", "n": "N", "d": "D", "penalty": "penalty", "coupling": "(1 + r) / (1 - r)"}

COLUMNS = [
    *("experiment", "origin", "problem", "n", "d", "kappa", "penalty", "correlation"),
    *("solver", "beta", "step", "epsilon", "status", "first", "settled", "predicted", "passes"),
    *("seconds", "seconds_low", "seconds_high", "iteration", "error"),
]
BEST = (
    *("problem", "origin", "kappa", "beta", "step", "first", "polyak_beta", "polyak_step"),
    *("adaptive_status", "adaptive_passes", "adaptive_ratio"),
)


@dataclass(frozen=True)
class CountExponent(Interval):
    """The exponent of one variable in a series' iteration count, beside the theory's."""

    series: str
    variable: str
    theory: float | None
    verdict: Judgement | None
    fitted: int
    censored: int


@dataclass(frozen=True)
class Agreement:
    """How many counts the spectrum predicted, and how many cells obey the stability boundary."""

    counts: int
    within_one: int
    cells: int
    on_the_right_side: int


@dataclass(frozen=True)
class MomentumFindings:
    """All are at `epsilon`. `growth` is over κ, `size` over N and D, `sweeps` for the lasso."""

    summary: list[str]
    epsilon: float
    growth: list[CountExponent]
    size: list[CountExponent]
    sweeps: list[CountExponent]
    best: Annotated[pd.DataFrame, BEST]
    prediction: Agreement
    boundary: Annotated[pd.DataFrame, ("beta", "step")]
    details: list[str] | None = None  # what the report adds to its own sentences and tables
