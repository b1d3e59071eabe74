"""Fits one model to one training set, so that nothing leaks from the held-out rows.

The levels of each category, the features' scales and alpha all come from that set alone. Penalties
apply to standardised features, with scikit-learn's conventions for alpha.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastreg.core.problem import Problem
from fastreg.core.sample import Sample, merge
from fastreg.data.tables.encoding import Encoding
from fastreg.filefit.passes import LeaveOneOut
from fastreg.selection.leave_one_out import Leverages
from fastreg.selection.search import Fits, HeldOutErrors, ridge_path, search
from fastreg.selection.splits import Split, Splits
from fastreg.solvers.conjugate import ConjugateGradient
from fastreg.solvers.dispatch import solve
from fastreg.solvers.lasso.path import largest_l1, solve_path
from fastreg.solvers.ridge import PrimalRidge

KINDS = "ols", "ridge", "lasso", "elastic-net"
_ALPHAS = 100
_SEARCH_FOLDS = 10
_SEARCH_GAP = 1e-6
_SEARCH_SOLVER = ConjugateGradient(tol=1e-6, max_iter=20)  # good enough to choose a ridge by


@dataclass(frozen=True)
class Recipe:
    """Without an `alpha`, a penalised model chooses it. `mix` is the elastic net's L1 ratio."""

    kind: str = "ols"
    alpha: float | None = None
    mix: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"--model is one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.alpha is not None and self.kind == "ols":
            raise ValueError("--alpha needs a penalised --model: ridge, lasso or elastic-net")
        if self.alpha is not None and not 0 <= self.alpha < math.inf:
            raise ValueError(f"--alpha must be finite and at least 0, not {self.alpha}")
        if self.mix is not None and (self.kind != "elastic-net" or not 0 <= self.mix <= 1):
            raise ValueError("--l1-ratio goes with --model elastic-net, and lies from 0 to 1")

    @property
    def l1_ratio(self) -> float:
        usual = {"lasso": 1.0, "elastic-net": 0.5}.get(self.kind, 0.0)
        return usual if self.mix is None else self.mix

    @property
    def tuned(self) -> bool:
        return self.kind != "ols" and self.alpha is None

    def penalties(self, alphas: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The objective's l1 and l2. Ridge alone weighs alpha against a sum, not a mean."""
        per_row = alphas / n if self.kind == "ridge" else alphas
        return self.l1_ratio * per_row, (1 - self.l1_ratio) * per_row


@dataclass(frozen=True)
class Search:
    """The held-out mean squared error of each alpha, largest alpha first."""

    alphas: np.ndarray
    errors: np.ndarray

    @property
    def best(self) -> float:
        return float(self.alphas[self.errors.argmin()])


@dataclass(frozen=True)
class Trained:
    """`coef` and `deviations` cover every encoded column; only `columns` were free to vary."""

    coef: np.ndarray
    intercept: float
    columns: np.ndarray
    deviations: np.ndarray
    alpha: float | None
    search: Search | None
    converged: bool


class _Standardised:
    """A training set's own columns and scales, and the way back to the table's units."""

    def __init__(self, sample: Sample, encoding: Encoding, scale: bool = True) -> None:
        mean, variance = sample.feature_statistics()
        varies = np.sqrt(variance) > 1e-14 * np.abs(mean)  # by more than rounding
        self.deviations = np.sqrt(variance) * varies
        self.columns = encoding.free_columns(mean > 0)
        self.varying = self.columns[self.deviations[self.columns] > 0]
        if len(self.varying):
            spread = self.deviations[self.varying]
            self.factors = 1 / spread if scale else np.ones(len(spread))
        else:  # a column of zeros gives the intercept-only model with no special case
            self.varying, self.factors = np.zeros(1, int), np.zeros(1)
        self.problem = Problem(sample.select(self.varying).scaled(self.factors))

    def restore(self, coefs: np.ndarray) -> np.ndarray:
        full = np.zeros((*coefs.shape[:-1], len(self.deviations)))
        full[..., self.varying] = coefs * self.factors
        return full


def train(recipe: Recipe, whole: Sample, slices: Sequence[Sample], encoding: Encoding) -> Trained:
    """Fit `whole`, whose slices serve as the folds that choose alpha."""
    found = search_alpha(recipe, whole, slices, encoding) if recipe.tuned else None
    alpha = found.best if found else recipe.alpha
    data = _Standardised(whole, encoding, scale=bool(alpha))
    (l1,), (l2,) = recipe.penalties(np.array([alpha or 0.0]), whole.n)
    solution = solve(data.problem.penalised(l1, l2))
    coef, intercept = data.restore(solution.coef) + 0.0, float(solution.intercept)  # no -0
    return Trained(coef, intercept, data.columns, data.deviations, alpha, found, solution.converged)


def train_folds(
    recipe: Recipe, whole: Sample, folds: Sequence[Sequence[Sample]], encoding: Encoding
) -> tuple[list[Trained], HeldOutErrors]:
    """Fit a model without each fold, and score it on that fold. A fold is a list of slices."""
    models: dict[int, Trained] = {}

    def fit(split: Split) -> Fits:
        slices = [sample for k, fold in enumerate(folds) if k != split.fold for sample in fold]
        model = models[split.fold] = train(recipe, split.training, slices, encoding)
        return model.coef[None], np.array([model.intercept])

    errors = search(Splits.of_parts([merge(fold) for fold in folds], whole), fit)
    return list(models.values()), errors


def leave_one_out(whole: Sample, encoding: Encoding, alpha: float) -> LeaveOneOut:
    """Prepare the leave-one-out predictions of a least-squares or ridge fit to `whole`."""
    data = _Standardised(whole, encoding, scale=bool(alpha))
    leverages = Leverages(PrimalRidge.of(data.problem, alpha), data.problem, np.array([alpha]))
    return LeaveOneOut(encoding, data.varying, data.factors, leverages)


def search_alpha(
    recipe: Recipe, whole: Sample, slices: Sequence[Sample], encoding: Encoding
) -> Search:
    """Cross-validate a grid that spans from no slope at all to hardly any penalty."""
    alphas = _grid(recipe, _Standardised(whole, encoding).problem)
    folds = [merge(slices[k::_SEARCH_FOLDS]) for k in range(min(len(slices), _SEARCH_FOLDS))]
    if len(folds) < 2:
        return Search(alphas, np.zeros(len(alphas)))
    errors = search(
        Splits.of_parts(folds, whole),
        lambda split: penalty_path(recipe, split.training, encoding, alphas),
    )
    return Search(alphas, errors.pooled_mse()[:, 0])


def penalty_path(recipe: Recipe, sample: Sample, encoding: Encoding, alphas: np.ndarray) -> Fits:
    """The model at each alpha, in the table's units."""
    data = _Standardised(sample, encoding)
    l1s, l2s = recipe.penalties(alphas, sample.n)
    if recipe.l1_ratio:
        path = solve_path(data.problem, l1s, l2s, tol=_SEARCH_GAP)
        return data.restore(path.coefs[:, None]), path.intercepts[:, None]
    coefs, intercepts = ridge_path(data.problem, l2s * sample.n, _SEARCH_SOLVER)
    return data.restore(coefs), intercepts


def _grid(recipe: Recipe, standardised: Problem) -> np.ndarray:
    n, d = standardised.n, standardised.d
    if not recipe.l1_ratio:  # the eigenvalues of a correlation matrix lie between 0 and d
        return np.geomspace(100 * d, 1e-8, _ALPHAS) * (n if recipe.kind == "ridge" else 1)
    largest = largest_l1(standardised) / recipe.l1_ratio or 1.0
    return np.geomspace(largest, largest * (1e-4 if n > d else 1e-2), _ALPHAS)
