"""`ElasticNet` and `Lasso`."""

from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.metadata_routing import UNUSED

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.models.base import LinearModel, Seed
from fastreg.models.lasso_path import Precompute, check_products, checked_options, enet_path
from fastreg.models.streaming import StreamingModel
from fastreg.solvers.coordinate import CoordinateDescent, LassoSolution
from fastreg.solvers.dispatch import solve
from fastreg.solvers.lasso.path import MAX_ITER, TOL, Options

_solver = lru_cache(CoordinateDescent)  # it is immutable, and checking its options takes time


class L1Model(LinearModel):
    """What the estimators with an L1 term share."""

    positive: bool
    tol: float
    max_iter: int
    precompute: Precompute
    selection: str
    copy_X: bool
    dual_gap_: float | np.ndarray
    n_iter_: int | list[int]

    def _options(self) -> Options:
        return checked_options(
            self.tol, self.max_iter, self.precompute, self.selection, self.copy_X
        )

    def _descend(
        self, problem: Problem, alpha: float, l1_ratio: float, start: np.ndarray | None = None
    ) -> LassoSolution:
        """Solve at one penalty, and set `dual_gap_` and `n_iter_`."""
        penalised = problem.penalised(alpha * l1_ratio, alpha * (1 - l1_ratio))
        solver = _solver(**self._options())
        solution = cast(LassoSolution, solve(penalised, solver, start=start))
        self._warn_unless_converged(solution)
        self.dual_gap_ = solution.duality_gap
        self.n_iter_ = [part.n_iter for part in solution.by_target] or solution.n_iter
        return solution


@dataclass(eq=False, repr=False)
class ElasticNet(L1Model, StreamingModel):
    """Minimise |y - X w - b|^2 / 2n + alpha l1_ratio |w|_1 + alpha (1 - l1_ratio) |w|^2 / 2.

    Parameters
    ----------
    tol : float
        A bound on the duality gap, as a share of the intercept-only model's loss. A dense fit
        usually ends exact to rounding, far below it.
    max_iter : int
        A bound on the active-set steps or working-set rounds.
    precompute : "auto", bool or array of shape (d, d)
        True and False demand and forbid the Gram matrix of all columns; "auto" decides by shape.
        A Gram matrix is checked against X, and then counts as "auto".
    selection : "cyclic" or "random"
        Both give the same optimum by the same route, so `random_state` has nothing to seed.
    alpha, l1_ratio, fit_intercept, copy_X, warm_start, positive, random_state
        As in `sklearn.linear_model.ElasticNet`.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    solver_ : str
        The solver that gave the answer.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.ElasticNet(alpha=2.0).fit([[1], [-1]], [3, -3]).coef_
    array([1.])
    """

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5
    fit_intercept: bool = True
    precompute: Precompute = "auto"
    max_iter: int = MAX_ITER
    copy_X: bool = True
    tol: float = TOL
    warm_start: bool = False
    positive: bool = False
    random_state: Seed = None
    selection: str = "cyclic"

    path = staticmethod(enet_path)
    _counterpart = "ElasticNet"
    _results = (*StreamingModel._results, "dual_gap_", "n_iter_")
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit the model afresh, and return it. The input is checked whatever `check_input` is."""
        return super().fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> sparse.csr_array:
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def _check_options(self) -> None:
        self._options()
        checks.check_number("alpha", self.alpha)
        checks.check_number("l1_ratio", self.l1_ratio, high=1)
        checks.check_flag("warm_start", self.warm_start)

    def _solve(self, problem: Problem) -> Solution:
        check_products(problem, self.precompute)
        start, targets = None, problem.sample.n_targets
        if self.warm_start and "coef_" in vars(self):
            last = checks.as_start(
                np.ravel(self.coef_), (targets * problem.d,), "warm_start's coef_"
            )
            start = last if targets == 1 else last.reshape(targets, -1)
        solution = self._descend(problem, float(self.alpha), float(self.l1_ratio), start)
        self._moments = solution.moments
        return solution


@dataclass(eq=False, repr=False)
class Lasso(ElasticNet):
    """Minimise |y - X w - b|^2 / 2n + alpha |w|_1.

    Parameters
    ----------
    alpha : float
        The penalty. The other parameters are those of `ElasticNet`, whose `l1_ratio` is 1 here.

    Attributes
    ----------
    coef_, intercept_
        These and the others are as in `ElasticNet`.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.Lasso(alpha=1.0).fit([[1], [-1]], [3, -3]).coef_
    array([2.])
    """

    l1_ratio: float = field(default=1.0, init=False)

    _counterpart = "Lasso"
