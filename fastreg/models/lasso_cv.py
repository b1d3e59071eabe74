"""`ElasticNetCV` and `LassoCV`."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from fastreg.core import checks, threads
from fastreg.core.layout import by_rows, row_blocks
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.folds import Fold, all_but_one, fold_moments, make_folds, suits_moments
from fastreg.models.lasso import L1Model
from fastreg.models.lasso_path import alpha_grid, checked_alphas, enet_path, lasso_path, report
from fastreg.solvers.lasso.path import solve_path
from fastreg.solvers.lasso.record import MAX_ITER, TOL, Path

Data = Problem | Moments
Split = tuple[Data, Data]  # training, held out


class ElasticNetCV(L1Model):
    """An elastic net whose alpha and l1_ratio have the lowest mean held-out squared error.

    Parameters and attributes are scikit-learn's; see `ElasticNet`. `n_jobs` caps the threads.
    A tall X is read once, whatever the number of folds and penalties.
    """

    path = staticmethod(enet_path)
    _several_targets = False

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        precompute = self._options()["precompute"]
        if checks.is_dask(X):
            return self.fit_folds(self._partitions(X, y, sample_weight)[0].held_out(self.cv))
        problem, _ = self._problem(X, y, sample_weight)
        folds = make_folds(self.cv, problem.X, problem.targets[:, 0])
        if precompute is None:  # the folds' summaries should not outweigh X by much
            compact = len(folds) * problem.d <= 2 * problem.n + 10_000
            precompute = compact and suits_moments(problem)
        with threads.at_most(self.n_jobs):
            if not precompute:
                return self._search(problem, _row_splits(problem, folds))
            splits = fold_moments(problem, folds)
            first = next(splits)
            whole = first[0] + first[1] if _covers(folds[0]) else problem.moments()
            return self._search(whole.about(self.fit_intercept), chain([first], splits))

    def fit_folds(self, folds: Sequence[Moments]) -> Self:
        """Cross-validate on summaries, each of which is held out in turn; `cv` is not used."""
        if len(folds) < 2:
            raise ValueError(f"cross-validation needs at least 2 folds, but got {len(folds)}")
        whole = reduce(operator.add, folds)
        if not self._accept_moments(whole):
            raise ValueError(f"{type(self).__name__} takes one target, but the folds have several")
        with threads.at_most(self.n_jobs):
            splits = zip(all_but_one(folds), folds, strict=True)
            return self._search(whole.about(self.fit_intercept), splits)

    def _search(self, whole: Data, splits: Iterable[Split]) -> Self:
        options, alphas = self._options(), checked_alphas(self.alphas)
        given = np.ravel(self.l1_ratio).tolist() or [None]
        ratios = [checks.check_number("l1_ratio", ratio, high=1) for ratio in given]
        grids = np.array([alpha_grid(alphas, whole, r, self.eps, self.positive) for r in ratios])
        errors = np.stack(list(self._errors(whole, splits, ratios, grids)), axis=-1)
        best = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
        alpha, ratio = grids[best], ratios[best[0]]
        fit = solve_path(whole, [alpha * ratio], [alpha * (1 - ratio)], **options)
        self.alpha_, self.mse_path_ = alpha, np.squeeze(errors)
        self.alphas_ = grids if isinstance(alphas, int) and len(ratios) > 1 else grids[0]
        if not isinstance(self, LassoCV):
            self.l1_ratio_ = ratio
        return self._keep([fit], vector=True)

    def _errors(
        self, whole: Data, splits: Iterable[Split], ratios: list[float], grids: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each fold, the held-out errors by ratio and alpha. Few folds are held at a time."""
        count, splits = threads.thread_count(grids.size * whole.d**2), iter(splits)
        task = partial(self._fold_errors, ratios, grids)
        with threads.serial_blas() if count > 1 else nullcontext():
            while batch := list(islice(splits, count)):
                for errors, paths in threads.run(task, batch, count):
                    for path in paths:
                        report(f"a fold of {type(self).__name__}", path, self.verbose)
                    yield errors

    def _fold_errors(
        self, ratios: list[float], grids: np.ndarray, split: Split
    ) -> tuple[np.ndarray, list[Path]]:
        training, held_out = split
        if not all(p.weight if isinstance(p, Moments) else p.total_weight for p in split):
            raise ValueError("a fold's training or held-out rows all have zero weight")
        if isinstance(training, Moments):
            training = training.about(self.fit_intercept)
        paths = [
            solve_path(training, grid * ratio, grid * (1 - ratio), **self._options())
            for ratio, grid in zip(ratios, grids, strict=True)
        ]
        return np.array([_mean_squared_errors(held_out, path) for path in paths]), paths


class LassoCV(ElasticNetCV):
    """A lasso whose alpha has the lowest mean held-out squared error; see `ElasticNetCV`."""

    path = staticmethod(lasso_path)
    l1_ratio = 1.0

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


def _row_splits(problem: Problem, folds: Sequence[Fold]) -> Iterator[Split]:
    checks.check_finite(problem.X, "X", problem.names)  # a fold would misplace or miss the entry
    checks.check_finite(problem.targets, "y")
    rows = problem.replace(X=by_rows(problem.X))
    return ((rows.take(fold.train), rows.take(fold.test)) for fold in folds)


def _covers(fold: Fold) -> bool:
    """Whether its training and held-out rows together are each row once."""
    if fold.given_train is None:
        return True
    counts = np.bincount(
        np.concatenate([fold.given_train, np.asarray(fold.test)]), minlength=fold.n
    )
    return bool((counts == 1).all())


def _mean_squared_errors(held_out: Data, path: Path) -> np.ndarray:
    if isinstance(held_out, Moments):
        return held_out.mean_squared_error(path.coefs, path.intercepts)
    used = np.flatnonzero(path.coefs.any(axis=0))
    coefs, sums = path.coefs[:, used].T, np.zeros(len(path.coefs))
    weights = np.ones(held_out.n) if held_out.weights is None else held_out.weights
    for rows in row_blocks(slice(0, held_out.n), len(sums)):
        residuals = held_out.X[rows][:, used] @ coefs + path.intercepts - held_out.targets[rows]
        sums += weights[rows] @ residuals**2
    return sums / weights.sum()
