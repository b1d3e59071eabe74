"""The one search over penalties: follow a path on each training set, and score it on the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastreg.core.problem import Problem
from fastreg.selection.metrics import r_squared
from fastreg.selection.splits import Split, Splits
from fastreg.solvers.base import Solver
from fastreg.solvers.dispatch import solve
from fastreg.solvers.ridge import decompose, ridge_fits

Fits = tuple[np.ndarray, np.ndarray]  # slopes (..., targets, d) and intercepts (..., targets)

_MAX_DECOMPOSED = 1000  # rows or columns of a sparse X: past this, iterating is quicker


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """The first axis of each array is the fold."""

    mse: np.ndarray  # (folds, ..., targets), with the path's own axes in the middle
    mean: np.ndarray  # (folds, targets), of the held-out targets
    variance: np.ndarray
    weight: np.ndarray  # (folds,)

    def pooled_mse(self) -> np.ndarray:
        """The mean squared error over the held-out rows of all folds."""
        return np.average(self.mse, axis=0, weights=self.weight)

    def mean_r_squared(self) -> np.ndarray:
        """R², averaged over the folds and targets.

        A fold whose targets do not vary, as in a single row, has no R² that tells models apart.
        If all are such, this is the R² of their rows together.
        """
        if self.variance.any():
            variance = np.expand_dims(self.variance, tuple(range(1, self.mse.ndim - 1)))
            return r_squared(self.mse, variance).mean(axis=(0, -1))
        spread = self.mean - np.average(self.mean, axis=0, weights=self.weight)
        variance = np.average(spread**2, axis=0, weights=self.weight)
        return r_squared(self.pooled_mse(), variance).mean(axis=-1)


def search(splits: Splits, path: Callable[[Split], Fits], work: float = 0.0) -> HeldOutErrors:
    """Score the models that `path` fits to each split's training sample. For `work`, see `map`."""

    def score(split: Split) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        (coefs, intercepts), sample = path(split), split.held_out
        errors = np.empty(intercepts.shape)
        for k in range(sample.n_targets):
            errors[..., k] = sample.mean_squared_error(coefs[..., k, :], intercepts[..., k], k)
        return errors, *sample.target_statistics(), sample.weight

    return HeldOutErrors(*map(np.array, zip(*splits.map(score, work), strict=True)))


def ridge_path(problem: Problem, alphas: np.ndarray, iterative: Solver | None = None) -> Fits:
    """Ridge at each alpha, which is l2 times the total weight.

    A large sparse X is solved for one alpha after another, by `iterative` if that is given.
    """
    rows = problem.sample.rows
    iterate = rows and rows.is_sparse and min(rows.n, rows.d) > _MAX_DECOMPOSED
    if alphas.all() and not iterate:
        return ridge_fits(decompose(problem, alphas.min()), alphas[:, None])
    shape = len(alphas), problem.sample.n_targets
    coefs, intercepts, start = np.empty((*shape, problem.d)), np.empty(shape), None
    for t in np.argsort(-alphas):  # each starts from the last, so iterations add up along the path
        penalised = problem.penalised(0.0, alphas[t] / problem.sample.weight)
        solution = solve(penalised, iterative if iterate else None, start=start)
        coefs[t], intercepts[t], start = solution.coef, solution.intercept, solution.coef
    return coefs, intercepts
