"""`LinearRegression` and `Ridge`."""

import sys
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks, threads
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.models.base import Seed
from fastreg.models.inference import Inference, Summary
from fastreg.models.streaming import StreamingModel
from fastreg.solvers.base import Solver
from fastreg.solvers.dispatch import choose, solve
from fastreg.solvers.fit import DirectSolution
from fastreg.solvers.least_norm import LeastNorm
from fastreg.solvers.normal import NormalEquations
from fastreg.solvers.qr import QR
from fastreg.solvers.ridge import decompose, ridge_by_target

_RIDGE_SOLVERS = ("auto", "cholesky", "qr", "svd", "sparse_cg", "lsqr", "sag", "saga", "lbfgs")


class _LeastSquares(StreamingModel):
    positive: bool
    copy_X: bool
    tol: float | None

    def _check_options(self) -> None:
        checks.check_flag("copy_X", self.copy_X)  # X is never written, which satisfies both values
        if self.tol is not None:
            checks.check_number("tol", self.tol)

    def _solve_with(self, problem: Problem, solver: Solver) -> Solution:
        solution = solve(problem, solver)
        self._warn_unless_converged(solution)
        self._moments = solution.fit.moments if isinstance(solution, DirectSolution) else None
        return solution

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 0.1.0 pickled the whole `Fit`."""
        super().__setstate__(state)
        if "_fit" in state:
            fit = self.__dict__.pop("_fit")
            whole = fit and fit.moments and fit.moments.n_targets == np.size(self.intercept_)
            self._moments = fit.moments if whole else None
            self._inference = fit and Inference(fit, self.fit_intercept)


@dataclass(eq=False, repr=False)
class LinearRegression(_LeastSquares):
    """Ordinary least squares, to the digits that the data allow; of minimum norm if not unique.

    Parameters
    ----------
    tol : float, optional
        Discard singular values below this share of the largest. By default the rank is found
        whatever the columns' units. For a large sparse X, the relative error at which to stop.
    n_jobs : int, optional
        A cap on the threads. By default all cores may be used.
    fit_intercept, copy_X, positive
        As in `sklearn.linear_model.LinearRegression`.

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn.
    rank_, singular_
        The rank and singular values of the centred X, after a direct solve.
    solver_ : str
        The solver that gave the answer.

    Examples
    --------
    >>> import fastreg
    >>> model = fastreg.LinearRegression().fit([[1], [2], [3]], [3, 5, 7])
    >>> model.coef_, model.predict([[4]])
    (array([2.]), array([9.]))
    """

    _: KW_ONLY
    fit_intercept: bool = True
    copy_X: bool = True
    tol: float | None = None
    n_jobs: int | None = None
    positive: bool = False

    _counterpart = "LinearRegression"
    _keeps_column_y = True
    _results = (*StreamingModel._results, "_inference")

    def _solve(self, problem: Problem) -> Solution:
        solver = choose(problem, self.tol)
        if self.tol and isinstance(solver, NormalEquations):
            solver = NormalEquations(cutoff=self.tol)
        with threads.at_most(self.n_jobs):
            solution = self._solve_with(problem, solver)
        self._inference: Inference | None = None  # an iterative or non-negative solve has none
        if isinstance(solution, DirectSolution):
            self._inference = Inference(solution.fit, problem.fit_intercept, problem.sample.rows)
        return solution

    @property
    def rank_(self) -> int:
        return self._direct("rank_", AttributeError).rank

    @property
    def singular_(self) -> np.ndarray:
        return self._direct("singular_", AttributeError).singular_values

    def summary(self, confidence: float = 0.95, target: int = 0) -> Summary:
        """Give standard errors, t, p and intervals, with R² and F.

        Parameters
        ----------
        confidence : float
            The level of the intervals.
        target : int
            The column of y to describe.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import fastreg
        >>> model = fastreg.LinearRegression().fit([[0], [1], [2], [3]], [0, 2, 1, 3])
        >>> round(model.summary().r2, 2)
        0.64
        """
        self._require_fitted()
        names = getattr(self, "feature_names_in_", None)
        return self._direct("summary()", ValueError).summary(names, confidence, target)

    def _direct(self, name: str, error: type[Exception]) -> Inference:
        inference = getattr(self, "_inference", None)
        if inference is None:
            raise error(f"{name} is not available with positive=True or a large sparse X")
        return inference

    def __sklearn_clone__(self) -> Self:
        """Count as scikit-learn's class: `RANSACRegressor` clones its estimator, then demands that.

        Inheriting from it would make every program import all of `sklearn.linear_model`.
        """
        theirs = sys.modules.get("sklearn.linear_model._base")
        if theirs and not isinstance(self, theirs.LinearRegression):
            theirs.LinearRegression.register(LinearRegression)
        return super().__sklearn_clone__()


@dataclass(eq=False, repr=False)
class Ridge(_LeastSquares):
    """Minimise |y - X w - b|^2 + alpha |w|^2.

    Parameters
    ----------
    alpha : float, or array with a value for each target
    solver : str
        "cholesky" is `NormalEquations`, "qr" and "svd" are `QR`, and "sparse_cg" is
        `ConjugateGradient`. "auto", "lsqr", "sag", "saga" and "lbfgs" leave the choice to `solve`.
    tol, max_iter : optional
        Bounds for conjugate gradients. `tol` is a relative error, by default that of rounding.
    fit_intercept, copy_X, positive, random_state
        As in `sklearn.linear_model.Ridge`. No solver here draws random numbers.

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn.
    n_iter_ : array
        The iterations for each target; 1 for a direct solve.
    solver_ : str
        The solver that gave the answer.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.Ridge(alpha=2.0).fit([[0], [2]], [0, 4]).coef_
    array([1.])
    """

    alpha: ArrayLike = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    copy_X: bool = True
    max_iter: int | None = None
    tol: float | None = None
    solver: str = "auto"
    positive: bool = False
    random_state: Seed = None

    _counterpart = "Ridge"
    _results = (*StreamingModel._results, "n_iter_")

    def _check_options(self) -> None:
        super()._check_options()
        checks.check_choice("solver", self.solver, _RIDGE_SOLVERS)
        if self.max_iter is not None:
            checks.check_count("max_iter", self.max_iter)

    def _solve(self, problem: Problem) -> Solution:
        count = problem.sample.n_targets
        alphas = [self.alpha] if isinstance(self.alpha, float | int) else np.ravel(self.alpha)
        if len(alphas) == 1:
            solution = self._solve_at(problem, alphas[0])
        elif len(alphas) == count:
            solution = self._solve_each(problem, alphas)
            self._moments = None  # none hold every target
        else:
            raise ValueError(f"alpha has {len(alphas)} values, but y has {count} target(s)")
        self.n_iter_ = np.array([part.n_iter for part in solution.by_target or [solution] * count])
        return solution

    def _solve_each(self, problem: Problem, alphas: Iterable[object]) -> Solution:
        """Give each target its own alpha, from one decomposition if the solver is a direct one."""
        values = np.array([checks.check_number("alpha", alpha) for alpha in alphas])
        least = problem.penalised(0.0, values.min() / problem.sample.weight)
        if least.l2 and isinstance(self._solver(least), NormalEquations):
            return ridge_by_target(decompose(problem, values.min()), values)
        parts = (problem.for_targets(slice(k, k + 1)) for k in range(len(values)))
        return Solution.of_targets(list(map(self._solve_at, parts, values)))

    def _solve_at(self, problem: Problem, alpha: object) -> Solution:
        l2 = checks.check_number("alpha", alpha) / problem.sample.weight
        penalised = problem.penalised(0.0, l2)
        return self._solve_with(penalised, self._solver(penalised))

    def _solver(self, problem: Problem) -> Solver:
        if problem.sample.rows and not problem.positive:  # those two have one route each
            if self.solver == "cholesky":
                return NormalEquations()
            if self.solver in ("qr", "svd"):
                return QR()
            if self.solver == "sparse_cg":
                return LeastNorm(self.tol, self.max_iter)
        return choose(problem, self.tol, self.max_iter)

    def _sklearn_parameters(self) -> dict[str, object]:
        return super()._sklearn_parameters() | ({"solver": "svd"} if self.solver == "qr" else {})
