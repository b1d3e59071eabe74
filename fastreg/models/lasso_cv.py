"""`ElasticNetCV` and `LassoCV`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastreg.core import checks, threads
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.lasso import L1Model
from fastreg.models.lasso_path import alpha_grid, checked_alphas, enet_path, lasso_path, report
from fastreg.selection.folds import make_folds
from fastreg.selection.search import Fits, search
from fastreg.selection.splits import Split, Splits
from fastreg.solvers.lasso.path import solve_path
from fastreg.solvers.lasso.record import MAX_ITER, TOL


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
        rows = self._problem(X, y, sample_weight)[0].rows
        folds = make_folds(self.cv, rows.X, rows.Y[:, 0])
        if precompute is None and len(folds) * rows.d > 2 * rows.n + 10_000:
            precompute = False  # the folds' summaries would outweigh X
        with threads.at_most(self.n_jobs):
            return self._search(Splits.of_rows(rows, folds, precompute))

    def fit_folds(self, folds: Sequence[Moments]) -> Self:
        """Cross-validate on summaries, each of which is held out in turn; `cv` is not used."""
        if len(folds) < 2:
            raise ValueError(f"cross-validation needs at least 2 folds, but got {len(folds)}")
        splits = Splits.of_parts(folds)
        if not self._accept_moments(splits.whole.moments()):
            raise ValueError(f"{type(self).__name__} takes one target, but the folds have several")
        with threads.at_most(self.n_jobs):
            return self._search(splits)

    def _search(self, splits: Splits) -> Self:
        options, alphas = self._options(), checked_alphas(self.alphas)
        whole = Problem(splits.whole, fit_intercept=self.fit_intercept, positive=self.positive)
        given = np.ravel(self.l1_ratio).tolist() or [None]
        ratios = [checks.check_number("l1_ratio", ratio, high=1) for ratio in given]
        grids = np.array([alpha_grid(alphas, whole, ratio, self.eps) for ratio in ratios])

        def paths(split: Split) -> Fits:
            found = [
                solve_path(whole.on(split.training), grid * ratio, grid * (1 - ratio), **options)
                for ratio, grid in zip(ratios, grids, strict=True)
            ]
            for path in found:
                report(f"a fold of {type(self).__name__}", path, self.verbose)
            coefs = np.array([path.coefs for path in found])
            return coefs[:, :, None], np.array([path.intercepts for path in found])[:, :, None]

        errors = np.moveaxis(search(splits, paths, grids.size * whole.d**2).mse[..., 0], 0, -1)
        best = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
        alpha, ratio = grids[best], ratios[best[0]]
        fit = solve_path(whole, [alpha * ratio], [alpha * (1 - ratio)], **options)
        self.alpha_, self.mse_path_ = alpha, np.squeeze(errors)
        self.alphas_ = grids if isinstance(alphas, int) and len(ratios) > 1 else grids[0]
        if not isinstance(self, LassoCV):
            self.l1_ratio_ = ratio
        return self._keep([fit], vector=True)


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
