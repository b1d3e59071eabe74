"""One model from one training set, with all that is learnt from data learnt from that set alone.

That is the levels of each category, the features' scales and alpha. Penalties apply to
standardised features, with scikit-learn's conventions for alpha.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastreg.core.moments import Moments
from fastreg.data.tables.encoding import Encoding
from fastreg.filefit import samples
from fastreg.filefit.passes import LeaveOneOut
from fastreg.filefit.ridge import ridge_path, whitening
from fastreg.filefit.samples import Sample, all_but_each, merge
from fastreg.solvers.dispatch import solve
from fastreg.solvers.lasso.path import largest_l1, solve_path
from fastreg.solvers.normal import fit_stable

KINDS = "ols", "ridge", "lasso", "elastic-net"
_ALPHAS = 100
_SEARCH_FOLDS = 10
_SEARCH_GAP = 1e-6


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
        self.deviations = samples.deviations(sample)
        self.columns = encoding.free_columns(samples.means(sample) > 0)
        self.varying = self.columns[self.deviations[self.columns] > 0]
        if len(self.varying):
            spread = self.deviations[self.varying]
            self.factors = 1 / spread if scale else np.ones(len(spread))
        else:  # a column of zeros gives the intercept-only model with no special case
            self.varying, self.factors = np.zeros(1, int), np.zeros(1)
        self.sample = samples.subset(sample, self.varying, self.factors)

    def restore(self, coefs: np.ndarray) -> np.ndarray:
        full = np.zeros((*coefs.shape[:-1], len(self.deviations)))
        full[..., self.varying] = coefs * self.factors
        return full


def train(recipe: Recipe, slices: Sequence[Sample], encoding: Encoding) -> Trained:
    """Fit the rows of all the slices, which also serve as the folds that choose alpha."""
    return _train(recipe, merge(slices), slices, encoding)


def train_folds(
    recipe: Recipe, folds: Sequence[Sequence[Sample]], encoding: Encoding
) -> Iterator[Trained]:
    """For each fold, given as its slices, the model of all the others."""
    for k, training in enumerate(all_but_each([merge(fold) for fold in folds])):
        slices = [sample for other, fold in enumerate(folds) if other != k for sample in fold]
        yield _train(recipe, training, slices, encoding)


def _train(recipe: Recipe, whole: Sample, slices: Sequence[Sample], encoding: Encoding) -> Trained:
    search = search_alpha(recipe, whole, slices, encoding) if recipe.tuned else None
    alpha = search.best if search else recipe.alpha
    data = _Standardised(whole, encoding, scale=bool(alpha))
    l1, l2 = recipe.penalties(np.array([alpha or 0.0]), whole.n)
    coef, intercept, converged = _solve(data.sample, l1[0], l2[0])
    coef = data.restore(coef) + 0.0  # no -0 in the output
    return Trained(coef, float(intercept), data.columns, data.deviations, alpha, search, converged)


def _solve(sample: Sample, l1: float, l2: float) -> tuple[np.ndarray, Any, bool]:
    if l1:
        path = solve_path(sample, [l1], [l2])
        return path.coefs[0], path.intercepts[0], path.converged
    if isinstance(sample, Moments):
        fit = fit_stable(sample, l2, fit_intercept=True)
        return fit.coef[0], fit.intercept[0], True
    solution = solve(sample.replace(l2=l2))
    return solution.coef, solution.intercept, solution.converged


def leave_one_out(whole: Sample, encoding: Encoding, fit: Trained) -> LeaveOneOut:
    """For a least-squares or ridge `fit` to `whole`."""
    data = _Standardised(whole, encoding)
    W = data.restore(whitening(data.sample, fit.alpha or 0.0).T).T
    return LeaveOneOut(encoding, fit.coef, fit.intercept, samples.means(whole), W, whole.n)


def search_alpha(
    recipe: Recipe, whole: Sample, slices: Sequence[Sample], encoding: Encoding
) -> Search:
    """Cross-validate a grid that spans from no slope at all to hardly any penalty."""
    alphas = _grid(recipe, _Standardised(whole, encoding).sample)
    if isinstance(whole, Moments):  # a penalty bounds the condition number, so skip the QR merges
        slices = [replace(sample, root=None) for sample in slices]  # type: ignore[type-var]
    folds = [merge(slices[k::_SEARCH_FOLDS]) for k in range(min(len(slices), _SEARCH_FOLDS))]
    errors = np.zeros(len(alphas))
    if len(folds) > 1:
        for held_out, training in zip(folds, all_but_each(folds), strict=True):
            coefs, intercepts = penalty_path(recipe, training, encoding, alphas)
            errors += samples.squared_error(held_out, coefs, intercepts) * (held_out.n / whole.n)
    return Search(alphas, errors)


def penalty_path(
    recipe: Recipe, sample: Sample, encoding: Encoding, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A row of coefficients, in the table's units, and an intercept for each alpha."""
    data = _Standardised(sample, encoding)
    l1s, l2s = recipe.penalties(alphas, sample.n)
    if recipe.l1_ratio:
        path = solve_path(data.sample, l1s, l2s, tol=_SEARCH_GAP)
        return data.restore(path.coefs), path.intercepts
    coefs, intercepts = ridge_path(data.sample, l2s)
    return data.restore(coefs), intercepts


def _grid(recipe: Recipe, standardised: Sample) -> np.ndarray:
    n, d = standardised.n, standardised.d
    if not recipe.l1_ratio:  # the eigenvalues of a correlation matrix lie between 0 and d
        return np.geomspace(100 * d, 1e-8, _ALPHAS) * (n if recipe.kind == "ridge" else 1)
    largest = largest_l1(standardised, positive=False) / recipe.l1_ratio or 1.0
    return np.geomspace(largest, largest * (1e-4 if n > d else 1e-2), _ALPHAS)
