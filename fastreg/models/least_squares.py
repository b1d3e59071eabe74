"""`LinearRegression` and `Ridge`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastreg.core import checks, threads
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.streaming import StreamingModel
from fastreg.solvers.base import Solver
from fastreg.solvers.dispatch import choose, conjugate_gradient, solve
from fastreg.solvers.fit import DirectSolution, Fit
from fastreg.solvers.normal import NormalEquations
from fastreg.solvers.qr import QR

if TYPE_CHECKING:
    from fastreg.models.inference import Summary

Answers = tuple[np.ndarray, np.ndarray]  # slopes (k, d) and intercepts (k,)


class _LeastSquares(StreamingModel):
    positive: bool
    copy_X: bool
    tol: float | None
    solver_: str
    _fit: Fit | None  # the last direct solve

    def _check_options(self) -> None:
        checks.check_flag("copy_X", self.copy_X)  # X is never written, which satisfies both values
        if self.tol is not None:
            checks.check_number("tol", self.tol)

    def _solve(self, problem: Problem, solver: Solver) -> Answers:
        solution = solve(problem, solver)
        self._warn_unless_converged(solution)
        coef, parts = np.atleast_2d(solution.coef), solution.by_target
        self._fit = solution.fit if isinstance(solution, DirectSolution) else None
        self.solver_ = solution.solver
        self._iterations = np.array(
            [part.n_iter for part in parts] or [solution.n_iter] * len(coef)
        )
        return coef, np.atleast_1d(solution.intercept)

    def _summary_problem(self, moments: Moments) -> Problem:
        return Problem(moments, fit_intercept=self.fit_intercept, positive=self.positive)

    def _fitted_moments(self) -> Moments | None:
        moments = self._fit.moments if self._fit else None
        every_target = moments and len(moments.mean) - moments.d == np.size(self.intercept_)
        return moments if every_target else None


class LinearRegression(_LeastSquares):
    """Ordinary least squares, to the digits that the data allow; of minimum norm if not unique.

    Parameters are scikit-learn's. By default the rank is found whatever the columns' units; a `tol`
    instead discards singular values below that fraction of the largest (for a large sparse X, it is
    the relative error at which conjugate gradients stop). `n_jobs` caps the threads.

    Besides scikit-learn's attributes, `solver_` names the method that gave the answer.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_options()
        if checks.is_dask(X):
            return self._fit_dask(X, y, sample_weight)
        problem, vector = self._problem(X, y, sample_weight)
        return self._fit_problem(problem, vector)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the rows that `moments` summarise."""
        self._check_options()
        vector = self._accept_moments(moments)
        return self._fit_problem(self._summary_problem(moments), vector)

    def _fit_problem(self, problem: Problem, vector: bool) -> Self:
        solver = choose(problem, self.tol)
        if self.tol and isinstance(solver, NormalEquations):
            solver = NormalEquations(cutoff=self.tol)
        with threads.at_most(self.n_jobs):
            self._store(*self._solve(problem, solver), vector)
        return self

    @property
    def rank_(self) -> int:
        """The rank of the centred X."""
        return self._direct("rank_").factor.rank

    @property
    def singular_(self) -> np.ndarray:
        """The singular values of the centred, weighted X, computed when asked for."""
        fit = self._direct("singular_")
        values = fit.factor.singular_values()
        size = min(fit.rows, self.n_features_in_)
        return np.pad(values, (0, max(size - len(values), 0)))

    def summary(self, confidence: float = 0.95, target: int = 0) -> "Summary":
        """Standard errors, t, p, intervals, R², adjusted R² and F, for one of the targets."""
        from fastreg.models.inference import summarise

        self._require_fitted()
        names = getattr(self, "feature_names_in_", None)
        return summarise(self._fit, self.fit_intercept, names, confidence, target)

    def _direct(self, name: str) -> Fit:
        fit = getattr(self, "_fit", None)
        if fit is None:
            raise AttributeError(
                f"{name} exists after a direct fit: not positive, nor large sparse"
            )
        return fit


class Ridge(_LeastSquares):
    """Minimise |y - X w - b|^2 + alpha |w|^2. `alpha` may hold one value for each target.

    Parameters are scikit-learn's. `solver` is "auto", "cholesky", "qr" or "sparse_cg". `tol` (a
    relative error) and `max_iter` bound conjugate gradients, which "auto" takes for a large sparse
    X. No solver draws random numbers, so every `random_state` gives the same answer.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_options()
        if checks.is_dask(X):
            return self._fit_dask(X, y, sample_weight)
        problem, vector = self._problem(X, y, sample_weight)
        return self._fit_problem(problem, vector)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the rows that `moments` summarise."""
        self._check_options()
        vector = self._accept_moments(moments)
        return self._fit_problem(self._summary_problem(moments), vector)

    def _fit_problem(self, problem: Problem, vector: bool) -> Self:
        parts = []
        for alpha, targets in self._penalties(problem.sample.n_targets):
            part = problem if targets == slice(None) else problem.for_targets(targets)
            part = part.penalised(0.0, alpha / part.sample.weight)
            parts.append((*self._solve(part, self._solver(part)), self._iterations))
        joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        coef, intercept, self.n_iter_ = joined
        self._store(coef, intercept, vector)
        return self

    def _check_options(self) -> None:
        super()._check_options()
        checks.check_choice("solver", self.solver, ("auto", "cholesky", "qr", "sparse_cg"))
        if self.max_iter is not None:
            checks.check_count("max_iter", self.max_iter)

    def _penalties(self, k: int) -> list[tuple[float, slice]]:
        """Each alpha with the targets that it applies to."""
        alphas = [self.alpha] if isinstance(self.alpha, float | int) else np.ravel(self.alpha)
        if len(alphas) == 1:
            return [(checks.check_number("alpha", alphas[0]), slice(None))]
        if len(alphas) != k:
            raise ValueError(f"alpha has {len(alphas)} values, but y has {k} target(s)")
        return [(checks.check_number("alpha", a), slice(t, t + 1)) for t, a in enumerate(alphas)]

    def _solver(self, problem: Problem) -> Solver:
        if self.solver == "auto" or problem.sample.rows is None:
            return choose(problem, self.tol, self.max_iter)
        if self.solver == "sparse_cg":
            return conjugate_gradient(problem, self.tol, self.max_iter)
        return QR() if self.solver == "qr" else NormalEquations()
