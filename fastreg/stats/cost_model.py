"""Cost as a non-negative sum of terms, judged on sizes that it was not fitted to.

Every function takes a table with one row a size: a column for each variable, and `value`.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastreg.stats.intervals import welch_interval
from fastreg.stats.orders import Order, Term, single, spell, variables_of

# A rival must cut the mean held-out error by this much, as well as beyond chance.
MATERIAL_GAIN = 0.05
FEWEST_FITTED = 3

SPARSE = ("n", "d", "nnz")
"""With all three of these, max(N, D) ≤ nnz ≤ ND is taken to hold."""
DENSITY = Term.of([("nnz", 1), ("n", -1), ("d", -1)])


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
    median_error: float
    worst_error: float
    beats_claim: bool


@dataclass(frozen=True)
class Extrapolation:
    """The models' errors on the largest sizes. The first of the `trials` is the claimed model."""

    fitted_sizes: int
    held_out_sizes: int
    reach: float  # the largest held-out value of a variable, over its largest fitted one
    trials: list[ModelScore]

    @property
    def winner(self) -> ModelScore:
        """The best predictor is the claimed model, unless a rival beats it."""
        better = (trial for trial in self.trials if trial.beats_claim)
        return min(better, key=lambda trial: trial.median_error, default=self.trials[0])


def factor_values(sizes: pd.DataFrame, factor: str) -> np.ndarray:
    """Evaluate a variable or its logarithm, which is kept at 1 or more, as O() means it."""
    if factor.startswith("log "):
        return np.maximum(abs(np.log(factor_values(sizes, factor.removeprefix("log ")))), 1)
    return sizes[factor].to_numpy(float)


def term_values(sizes: pd.DataFrame, term: Term) -> np.ndarray:
    factors = (factor_values(sizes, factor) ** power for factor, power in term.powers)
    return math.prod(factors, start=np.ones(len(sizes)))


def rivals_of(claim: Order, variables: Sequence[str]) -> list[Order]:
    """List each term alone, and with one power of a variable added, removed or exchanged.

    A sparse cost also meets its dense form, with ND for nnz.
    """
    rivals = []
    for term in claim:
        lowered = [term * single(name) ** -1 for name in variables if term.power(name) >= 1]
        for base in [term, *lowered]:
            rivals += [base, *(base * single(name) for name in variables)]
        if set(SPARSE) <= set(variables):
            rivals.append(term * DENSITY ** -term.power("nnz"))
    rivals.sort(key=lambda term: sum(power for _, power in term.powers))
    return [(term,) for term in dict.fromkeys(rivals) if (term,) != claim]


def fit_cost_model(sizes: pd.DataFrame, order: Order) -> CostModel:
    """Minimise the relative error over the terms of `order` and all those of lower order.

    O() allows the lower terms, and real programs have them: overhead, copies, a pass over X.
    """
    from scipy.optimize import nnls  # slow to import, and the report needs only the types here

    terms = [lower for term in order for lower in _up_to(term)]
    if set(SPARSE) <= set(sizes):
        terms += [t * DENSITY for t in terms if min(t.power("n"), t.power("d")) >= 1]
        terms += [single("n"), single("d")] if "nnz" in variables_of(order) else []
    terms = list(dict.fromkeys(terms))
    columns = _columns(sizes, terms) / sizes["value"].to_numpy()[:, None]
    scale = columns.max(axis=0)
    solved = nnls(columns / scale, np.ones(len(sizes)), maxiter=100 * len(terms))[0] / scale
    return CostModel({term: float(c) for term, c in zip(terms, solved, strict=True) if c > 0})


def hold_out(
    sizes: pd.DataFrame, variables: Sequence[str], claim: Order, rivals: Sequence[Order]
) -> Extrapolation | None:
    """Fit each model up to half the largest value of each variable, and predict the sizes beyond.

    None if the grid is too small to leave sizes on both sides.
    """
    moving = sizes[[name for name in variables if sizes[name].nunique() > 1]]
    beyond = (2 * moving > moving.max()).any(axis=1)
    fitted, held = sizes[~beyond], sizes[beyond]
    if len(fitted) < FEWEST_FITTED or held.empty:
        return None
    orders = [claim, *rivals]
    ratios = [fit_cost_model(fitted, o).predict(held) / held["value"].to_numpy() for o in orders]
    trials = []
    for order, ratio in zip(orders, ratios, strict=True):
        median, worst = np.quantile(abs(ratio - 1), [0.5, 1])
        trials.append(ModelScore(spell(order), median, worst, _beats(ratio, ratios[0])))
    reach = (moving.max() / moving[~beyond].max()).max()
    return Extrapolation(len(fitted), len(held), float(reach), trials)


def _up_to(term: Term) -> list[Term]:
    """List the term and those below it, in which a factor has any lower whole power."""
    choices = [
        [(factor, float(lower)) for lower in (*range(max(math.ceil(power), 1)), power)]
        for factor, power in term.powers
    ]
    return [Term.of(powers) for powers in itertools.product(*choices)]


def _beats(rival: np.ndarray, claim: np.ndarray) -> bool:
    """Test whether the rival's absolute log errors are lower, by a paired one-sided t-test."""
    gain = abs(np.log(claim)) - abs(np.log(rival))
    significant = len(gain) == 1 or welch_interval([(1, gain)], tail=0.05).low > 0
    return bool(significant and gain.mean() > MATERIAL_GAIN)


def _columns(sizes: pd.DataFrame, terms: Sequence[Term]) -> np.ndarray:
    return np.column_stack([term_values(sizes, term) for term in terms])
