"""Cost as a non-negative sum of terms N^a D^b, judged on sizes that it was not fitted to.

Every function takes a table with one row a size and the columns `n`, `d` and `value`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastreg.stats.intervals import welch_interval

# A rival must cut the mean held-out error by this much, as well as beyond chance.
MATERIAL_GAIN = 0.05
FEWEST_FITTED = 3


class Term(NamedTuple):
    """The powers of N and D in one term."""

    n: int
    d: int

    def __str__(self) -> str:
        powers = zip("ND", self, strict=True)
        return "".join(x + ("", "²", "³", "⁴")[p - 1] for x, p in powers if p) or "1"


Order = tuple[Term, ...]
"""The leading terms of a cost, such as ND² + D³."""


def spell(order: Order) -> str:
    return " + ".join(map(str, order))


@dataclass(frozen=True)
class CostModel:
    """The cost of one unit of each term."""

    coefficients: dict[Term, float]

    def predict(self, sizes: pd.DataFrame) -> np.ndarray:
        return _columns(sizes, list(self.coefficients)) @ list(self.coefficients.values())


@dataclass(frozen=True)
class ModelScore:
    """How well one model predicted the held-out sizes; errors are relative to the measurement."""

    model: str
    order: Order
    median_error: float
    worst_error: float
    beats_claim: bool


@dataclass(frozen=True)
class Extrapolation:
    """The models' errors on the largest sizes. The first of the `trials` is the claimed model."""

    fitted_sizes: int
    held_out_sizes: int
    reach: float  # the largest held-out N or D, over the largest fitted one
    trials: list[ModelScore]

    @property
    def winner(self) -> ModelScore:
        """The best predictor is the claimed model, unless a rival beats it."""
        better = (trial for trial in self.trials if trial.beats_claim)
        return min(better, key=lambda trial: trial.median_error, default=self.trials[0])


def fit_cost_model(sizes: pd.DataFrame, order: Order) -> CostModel:
    """Minimise the relative error over the terms of `order` and all those of lower order.

    O() allows the lower terms, and real programs have them: overhead, copies, a pass over X.
    """
    from scipy.optimize import nnls  # slow to import, and the report needs only the types here

    terms = sorted({Term(a, b) for t in order for a in range(t.n + 1) for b in range(t.d + 1)})
    columns = _columns(sizes, terms) / sizes["value"].to_numpy()[:, None]
    scale = np.linalg.norm(columns, axis=0)
    solved = nnls(columns / scale, np.ones(len(sizes)), maxiter=100 * len(terms))[0] / scale
    return CostModel({term: float(c) for term, c in zip(terms, solved, strict=True) if c > 0})


def hold_out(sizes: pd.DataFrame, claim: Order, rivals: Sequence[Order]) -> Extrapolation | None:
    """Fit each model up to half the largest N and D, and predict the sizes beyond.

    None if the grid is too small to leave sizes on both sides.
    """
    moving = sizes[[name for name in "nd" if sizes[name].nunique() > 1]]
    beyond = (2 * moving > moving.max()).any(axis=1)
    fitted, held = sizes[~beyond], sizes[beyond]
    if len(fitted) < FEWEST_FITTED or held.empty:
        return None
    orders = [claim, *(rival for rival in rivals if rival != claim)]
    ratios = [fit_cost_model(fitted, o).predict(held) / held["value"].to_numpy() for o in orders]
    trials = []
    for order, ratio in zip(orders, ratios, strict=True):
        median, worst = np.quantile(abs(ratio - 1), [0.5, 1])
        trials.append(ModelScore(spell(order), order, median, worst, _beats(ratio, ratios[0])))
    reach = (moving.max() / moving[~beyond].max()).max()
    return Extrapolation(len(fitted), len(held), float(reach), trials)


def _beats(rival: np.ndarray, claim: np.ndarray) -> bool:
    """Test whether the rival's absolute log errors are lower, by a paired one-sided t-test."""
    gain = abs(np.log(claim)) - abs(np.log(rival))
    significant = len(gain) == 1 or welch_interval([(1, gain)], tail=0.05).low > 0
    return bool(significant and gain.mean() > MATERIAL_GAIN)


def _columns(sizes: pd.DataFrame, terms: Sequence[Term]) -> np.ndarray:
    n, d = sizes["n"].to_numpy(float), sizes["d"].to_numpy(float)
    return np.column_stack([n**term.n * d**term.d for term in terms])
