"""`ElasticNetCV` and `LassoCV`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRouter

from fastreg.core import checks, threads
from fastreg.core.checks import MatrixLike
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.base import Seed, all_or_nothing
from fastreg.models.lasso import L1Model
from fastreg.models.lasso_path import (
    Precompute,
    alpha_grid,
    check_products,
    checked_alphas,
    enet_path,
    lasso_path,
    report,
)
from fastreg.models.routing import route, routed_folds, search_router
from fastreg.selection.folds import CV
from fastreg.selection.search import Fits, search
from fastreg.selection.splits import Split, Splits
from fastreg.solvers.lasso.path import MAX_ITER, TOL, solve_path
from fastreg.solvers.lasso.route import sparse_for_paths


@dataclass(eq=False, repr=False)
class ElasticNetCV(L1Model):
    """An elastic net whose alpha and l1_ratio have the lowest mean held-out squared error.

    A tall X is read once, whatever the number of folds and penalties.

    Parameters
    ----------
    n_jobs : int, optional
        A cap on the threads. By default all cores may be used.
    tol, max_iter, precompute, selection
        As in `ElasticNet`.
    l1_ratio, eps, alphas, fit_intercept, cv, copy_X, verbose, positive, random_state
        As in `sklearn.linear_model.ElasticNetCV`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> import fastreg
    >>> search = fastreg.ElasticNetCV(l1_ratio=[0.5, 1.0], alphas=[0.01, 1], cv=2)
    >>> search.fit([[0], [1], [2], [3]], [0, 2, 4, 6]).l1_ratio_
    1.0
    """

    _: KW_ONLY
    l1_ratio: ArrayLike = 0.5
    eps: float = 0.001
    alphas: ArrayLike = 100
    fit_intercept: bool = True
    precompute: Precompute = "auto"
    max_iter: int = MAX_ITER
    tol: float = TOL
    cv: CV = None
    copy_X: bool = True
    verbose: int = 0
    n_jobs: int | None = None
    positive: bool = False
    random_state: Seed = None
    selection: str = "cyclic"

    path = staticmethod(enet_path)
    _counterpart = "ElasticNetCV"
    _several_targets = False

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: ArrayLike,
    ) -> Self:
        """Search, fit all the rows at the best penalty, and return the model.

        `params` are for the splitter: `groups`, or with metadata routing whatever it requests.
        """
        precompute = self._options()["precompute"]
        for_splitter, _ = route(self, sample_weight, params)
        if checks.is_dask(X):
            parts, _ = self._partitions(X, y, sample_weight)
            return self.fit_folds(parts.held_out(self.cv, for_splitter))
        rows = self._problem(X, y, sample_weight)[0].rows
        folds = routed_folds(self.cv, rows.X, rows.Y[:, 0], for_splitter)
        if precompute is None and len(folds) * rows.d > 2 * rows.n + 10_000:
            precompute = False  # the folds' summaries would outweigh X
        with threads.at_most(self.n_jobs):
            if precompute is None and self.fit_intercept and (sparse := sparse_for_paths(rows)):
                return self._search(replace(Splits.of_rows(sparse, folds, False), whole=rows))
            return self._search(Splits.of_rows(rows, folds, precompute))

    @all_or_nothing
    def fit_folds(self, folds: Sequence[Moments]) -> Self:
        """Cross-validate on summaries, each of which is held out in turn; `cv` is not used."""
        if len(folds) < 2:
            raise ValueError(f"cross-validation needs at least 2 folds, but got {len(folds)}")
        splits = Splits.of_parts(folds)
        if self._problem_of(splits.whole.moments()).sample.n_targets > 1:
            raise ValueError(f"{type(self).__name__} takes one target, but the folds have several")
        with threads.at_most(self.n_jobs):
            return self._search(splits)

    def get_metadata_routing(self) -> MetadataRouter:
        return search_router(self)

    def _search(self, splits: Splits) -> Self:
        options, alphas = self._options(), checked_alphas(self.alphas)
        whole = Problem(splits.whole, fit_intercept=self.fit_intercept, positive=self.positive)
        check_products(whole, self.precompute)
        given = np.ravel(self.l1_ratio).tolist() or [None]
        ratios = [checks.check_number("l1_ratio", ratio, high=1) for ratio in given]
        grids = np.array([alpha_grid(alphas, whole, ratio, self.eps) for ratio in ratios])

        penalties = [(grid * r, grid * (1 - r)) for r, grid in zip(ratios, grids, strict=True)]
        name = f"a fold of {type(self).__name__}"

        def paths(split: Split) -> Fits:
            problem = whole.on(split.training)
            coefs, intercepts = np.empty((*grids.shape, 1, whole.d)), np.empty((*grids.shape, 1))
            for k, (l1s, l2s) in enumerate(penalties):
                path = solve_path(problem, l1s, l2s, **options)
                report(name, path, self.verbose)
                coefs[k, :, 0], intercepts[k, :, 0] = path.coefs, path.intercepts
            return coefs, intercepts

        errors = search(splits, paths, grids.size * whole.d**2).mse[..., 0].transpose(1, 2, 0)
        best = divmod(int(errors.sum(axis=-1).argmin()), grids.shape[1])
        alpha, ratio = grids[best], ratios[best[0]]
        solution = self._descend(whole, float(alpha), ratio)
        self._store(solution.coef, solution.intercept, vector=True)
        self.alpha_, self.mse_path_ = alpha, np.squeeze(errors)
        self.alphas_ = grids if isinstance(alphas, int) and len(ratios) > 1 else grids[0]
        if not isinstance(self, LassoCV):
            self.l1_ratio_ = ratio
        return self


@dataclass(eq=False, repr=False)
class LassoCV(ElasticNetCV):
    """A lasso whose alpha has the lowest mean held-out squared error.

    Parameters
    ----------
    alphas, cv
        These and the others are those of `ElasticNetCV`, whose `l1_ratio` is 1 here.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> import fastreg
    >>> search = fastreg.LassoCV(alphas=[0.01, 1], cv=2).fit([[0], [1], [2], [3]], [0, 2, 4, 6])
    >>> float(search.alpha_)
    0.01
    """

    l1_ratio: float = field(default=1.0, init=False)

    path = staticmethod(lasso_path)
    _counterpart = "LassoCV"
