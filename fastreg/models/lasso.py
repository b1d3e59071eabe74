"""`ElasticNet` and `Lasso`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.base import LinearModel
from fastreg.models.lasso_path import checked_options, enet_path, report
from fastreg.models.least_squares import Ridge
from fastreg.models.streaming import StreamingModel
from fastreg.solvers.lasso.path import Options, solve_path
from fastreg.solvers.lasso.record import MAX_ITER, TOL, Path
from fastreg.solvers.lasso.route import wants_gram


class L1Model(LinearModel):
    """What the estimators with an L1 term share."""

    positive: bool
    tol: float
    max_iter: int
    precompute: Any
    selection: str
    copy_X: bool
    dual_gap_: Any
    n_iter_: Any

    def _options(self) -> Options:
        return checked_options(
            self.tol, self.max_iter, self.precompute, self.selection, self.copy_X
        )

    def _keep(self, fits: Sequence[Path], vector: bool) -> Self:
        """Set the results from a path of one penalty for each target."""
        for fit in fits:
            report(type(self).__name__, fit)
        coef, intercept = [fit.coefs[0] for fit in fits], [fit.intercepts[0] for fit in fits]
        self._store(np.array(coef), np.array(intercept), vector)
        gaps = [fit.gaps[0] * fit.null_loss for fit in fits]
        counts = [int(fit.n_iter[0]) for fit in fits]
        self.dual_gap_, self.n_iter_ = (gaps[0], counts[0]) if vector else (np.array(gaps), counts)
        return self


class ElasticNet(L1Model, StreamingModel):
    """Minimise |y - X w - b|^2 / 2n + alpha l1_ratio |w|_1 + alpha (1 - l1_ratio) |w|^2 / 2.

    Parameters and attributes are scikit-learn's. `tol` bounds the duality gap as a share of the
    intercept-only model's loss; a dense fit usually ends exact to rounding, far below it.
    `precompute` demands or forbids the Gram matrix of all columns, and "auto" decides by shape.
    Nothing is drawn at random, so every `random_state` gives the same answer.
    """

    path = staticmethod(enet_path)
    _moments: Moments | None = None

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = MAX_ITER,
        copy_X: bool = True,
        tol: float = TOL,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """The input is checked whatever `check_input` is, since that takes no pass of its own."""
        options, (l1, _) = self._options(), self._penalties()
        if checks.is_dask(X):
            return self._fit_dask(X, y, sample_weight)
        problem, vector = self._problem(X, y, sample_weight)
        targets = range(problem.sample.n_targets)
        if len(targets) > 1 and l1 and wants_gram(problem, 1, options["precompute"]):
            return self.fit_moments(problem.moments())
        parts = [problem.for_targets(slice(k, k + 1)) for k in targets]
        fits = self._solve(parts, options)
        self._moments = fits[0].moments if len(fits) == 1 else None
        return self._keep(fits, vector)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the rows that `moments` summarise."""
        options, (l1, l2) = self._options(), self._penalties()
        vector = self._accept_moments(moments)
        if not l1:
            ridge = Ridge(l2 * moments.weight, fit_intercept=self.fit_intercept)
            ridge.set_params(positive=self.positive).fit_moments(moments)
            self._store(np.atleast_2d(ridge.coef_), np.atleast_1d(ridge.intercept_), vector)
            self._moments = moments
            self.n_iter_ = 1 if vector else ridge.n_iter_.tolist()
            self.dual_gap_ = ridge.intercept_ * 0.0
            return self
        problem = Problem(moments, fit_intercept=self.fit_intercept, positive=self.positive)
        parts = [problem.for_targets(slice(k, k + 1)) for k in range(moments.n_targets)]
        fits, self._moments = self._solve(parts, options), moments
        return self._keep(fits, vector)

    def _fitted_moments(self) -> Moments | None:
        return self._moments

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def _penalties(self) -> tuple[float, float]:
        alpha = checks.check_number("alpha", self.alpha)
        l1_ratio = checks.check_number("l1_ratio", self.l1_ratio, high=1)
        return alpha * l1_ratio, alpha * (1 - l1_ratio)

    def _solve(self, parts: Sequence[Problem], options: Options) -> list[Path]:
        (l1, l2), starts = self._penalties(), np.zeros((len(parts), parts[0].d))
        if checks.check_flag("warm_start", self.warm_start) and hasattr(self, "coef_"):
            last = checks.as_start(np.ravel(self.coef_), (starts.size,), "warm_start's coef_")
            starts = last.reshape(starts.shape)
        pairs = zip(parts, starts, strict=True)
        return [solve_path(part, [l1], [l2], start, **options) for part, start in pairs]


class Lasso(ElasticNet):
    """Minimise |y - X w - b|^2 / 2n + alpha |w|_1: `ElasticNet` with `l1_ratio=1`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        copy_X: bool = True,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
