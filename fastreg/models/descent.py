"""`GDRegressor` and `SGDRegressor`."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.predict import predict
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution, Status
from fastreg.models.base import LinearModel, Seed, all_or_nothing
from fastreg.solvers.base import Request
from fastreg.solvers.dispatch import solve
from fastreg.solvers.first_order import NARROW
from fastreg.solvers.iterative import State
from fastreg.solvers.least_norm import shortest
from fastreg.solvers.momentum import Momentum
from fastreg.solvers.sgd import SGD, SGDState, begin


@dataclass(eq=False, repr=False)
class GDRegressor(LinearModel):
    """Minimise |y - X w - b|^2 + alpha |w|^2 by batch gradient descent with momentum.

    Columns can be so collinear that momentum would need millions of steps. If the defaults have not
    converged, `Ridge`'s solver finishes the fit.

    Parameters
    ----------
    alpha, fit_intercept, warm_start
        As for `Ridge` and `Lasso`.
    beta, step, tol, max_iter
        As for `Momentum`, so `beta=0` is plain gradient descent.
    precondition : bool or "auto"
        Whether to descend as if the columns were standardised: by default, unless `step` is given.
    precompute : bool or "auto"
        Whether to take the steps on the Gram matrix: by default, where that is faster.

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn.
    n_iter_, solver_
        The steps of momentum taken, and the solver that gave the answer.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.GDRegressor().fit([[1], [2], [3]], [3, 5, 7]).coef_.round(3)
    array([2.])
    """

    alpha: float = 0.0
    _: KW_ONLY
    beta: float | None = None
    step: float | None = None
    fit_intercept: bool = True
    tol: float = 1e-10
    max_iter: int = 10_000
    precondition: bool | str = "auto"
    precompute: bool | str = "auto"
    warm_start: bool = False

    _counterpart = "Ridge"
    _several_targets = False

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Descend from zero, or from the last fit, and return the model."""
        warm = checks.check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")
        problem, _ = self._problem(X, y, sample_weight, reset=not warm)
        alpha = checks.check_number("alpha", self.alpha)
        problem = problem.penalised(0.0, alpha / problem.sample.weight)
        solver = self._solver(problem)
        solution = solve(problem, solver, start=self.coef_ if warm else None)
        steps = solution.n_iter
        if not solution.converged and self._may_finish_exactly():
            solution = solve(problem)
        elif solution.converged and solver.precondition and not solver.precompute and not alpha:
            solution = shortest(problem, solution)  # rescaled steps stray into the null space
        if self.tol or solution.status is Status.DIVERGED:
            self._warn_unless_converged(solution)
        self._store(solution.coef, solution.intercept, vector=True)
        self.n_iter_, self.solver_ = steps, solution.solver
        return self

    def _may_finish_exactly(self) -> bool:
        """Whether the user has left the method to us, and has not asked to stop it early."""
        automatic = self.beta is None and self.step is None and self.precondition == "auto"
        return automatic and self.tol > 0 and self.max_iter >= Momentum.max_iter

    def _solver(self, problem: Problem) -> Momentum:
        n, d = problem.n, problem.d
        # A very wide X is left unscaled, since only then do the steps lead to the least norm.
        scale = self.step is None and (d <= NARROW or d < n or problem.l2 > 0)
        gram = d <= NARROW or (not problem.rows.is_sparse and d * d <= 100 * n)
        return Momentum(
            self.beta,
            self.step,
            tol=self.tol,
            max_iter=self.max_iter,
            precondition=_automatic("precondition", self.precondition, scale),
            precompute=_automatic("precompute", self.precompute, gram),
        )


def _automatic(name: str, value: bool | str, chosen: bool) -> bool:
    return chosen if value == "auto" else checks.check_flag(name, value)


@dataclass(eq=False, repr=False)
class SGDRegressor(LinearModel):
    """Minimise mean(s (y - X w - b)^2) / 2 + alpha penalty(w), one row at a time.

    X should be standardised. `fit` never ends at a higher objective than it began with. If the
    default step diverges, it starts again with a tenth of that, and then a hundredth.

    Parameters
    ----------
    loss : "squared_error"
    tol : float or None
        Relative to the objective, so the units of y do not change the number of epochs.
    momentum : float
        The share of each step that is added to the next. X must be dense.
    penalty, alpha, learning_rate, eta0, average, early_stopping
        These and the others are as in `sklearn.linear_model.SGDRegressor`.

    Attributes
    ----------
    coef_, intercept_, n_iter_, t_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import fastreg
    >>> model = fastreg.SGDRegressor(eta0=0.5, random_state=0)
    >>> model.fit([[-1], [0], [1]], [-2, 0, 2]).coef_.round(1)
    array([2.])
    """

    loss: str = "squared_error"
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 0.0001
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 0.001
    shuffle: bool = True
    verbose: int = 0
    epsilon: float = 0.1
    random_state: Seed = None
    learning_rate: str = "invscaling"
    eta0: float = 0.01
    power_t: float = 0.25
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    warm_start: bool = False
    average: bool | int = False
    momentum: float = 0.0

    _counterpart = "SGDRegressor"
    _several_targets = False

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Run epochs from zero, the given start or the last fit, and return the model."""
        warm = checks.check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")
        problem = self._penalised(self._problem(X, y, sample_weight, reset=not warm)[0])
        if warm:
            coef_init = self.coef_ if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        start, intercept = None, None
        if coef_init is not None:
            start = checks.as_start(np.ravel(coef_init), (problem.d,), "coef_init")
        if intercept_init is not None:
            (intercept,) = checks.as_start(np.ravel(intercept_init), (1,), "intercept_init")
        held_out = None
        if checks.check_flag("early_stopping", self.early_stopping):
            problem, held_out = _hold_out(problem, self.validation_fraction, self.random_state)
        # A rare category makes a row long even when standardised, and the default step overshoots.
        is_default = self.eta0 == SGD.eta0 and self.learning_rate == SGD.learning_rate
        for divisor in (1, 10, 100) if is_default else (1,):
            solver, state = self._solver(divisor), begin(problem, start, intercept)
            solution = self._follow(solver, solver.epochs(problem, state, self.alpha, held_out))
            if solution.status is not Status.DIVERGED:
                break
        return self._keep(solver, solution, state)

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Run one epoch over these rows from `coef_`, `intercept_` and `t_`, and return the model.

        The momentum and the average go on too, unless the coefficients were assigned.
        """
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        solver, fitted = replace(self._solver(), tol=0.0, max_iter=1), hasattr(self, "coef_")
        known = fitted and hasattr(self, "n_features_in_")
        problem = self._penalised(self._problem(X, y, sample_weight, reset=not known)[0])
        state = self._assigned_state(problem.d) if fitted else SGDState(problem.d)
        epochs = solver.epochs(problem, state, self.alpha, is_chunk=True)
        return self._keep(solver, self._follow(solver, epochs), state)

    def _assigned_state(self, d: int) -> SGDState:
        """Return a copy of the last run's state, with any result that was assigned since."""
        last, intercept = getattr(self, "_state", None), np.ravel(getattr(self, "intercept_", 0.0))
        if last and last.is_at(self.coef_, intercept):
            state = last.copy()
        else:
            coef = checks.as_start(np.ravel(self.coef_), (d,), "coef_")
            state = SGDState(d, coef, checks.as_start(intercept, (1,), "intercept_")[0])
        state.scalars["steps"] = checks.check_number("t_", getattr(self, "t_", 1.0), low=1) - 1
        return state

    def _follow(self, solver: SGD, epochs: Iterator[State]) -> Solution:
        return solver.follow(_printed(epochs) if self.verbose else epochs, Request())

    def _keep(self, solver: SGD, solution: Solution, state: SGDState) -> Self:
        if solver.tol or solution.status is Status.DIVERGED:
            self._warn_unless_converged(solution)
        if solution.status is Status.DIVERGED:  # the answer is where this run began
            state = SGDState(state.d, solution.coef, float(solution.intercept))
        self.coef_, self.intercept_ = solution.coef, np.array([solution.intercept])
        self.n_iter_, self.t_, self._state = solution.n_iter, state.scalars["steps"][0] + 1, state
        return self

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if "_walk" in state:  # its name in version 0.1.0
            self._state = self.__dict__.pop("_walk")

    def _solver(self, divisor: int = 1) -> SGD:
        checks.check_choice("loss", self.loss, ("squared_error",))
        if self.epsilon != 0.1:
            raise ValueError("epsilon belongs to other losses than 'squared_error': leave it unset")
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        return SGD(
            eta0=checks.check_number("eta0", self.eta0) / divisor,
            learning_rate=self.learning_rate,
            power_t=self.power_t,
            momentum=self.momentum,
            average=self.average,
            shuffle=self.shuffle,
            seed=seed,
            n_iter_no_change=self.n_iter_no_change,
            # scikit-learn's tol=0 still stops, once the objective no longer falls.
            tol=0.0 if self.tol is None else self.tol or sys.float_info.min,
            max_iter=self.max_iter,
        )

    def _penalised(self, problem: Problem) -> Problem:
        checks.check_choice("penalty", self.penalty, ("l2", "l1", "elasticnet", None))
        alpha = checks.check_number("alpha", self.alpha) if self.penalty else 0.0
        ratio = float(self.penalty == "l1")
        if self.penalty == "elasticnet":
            ratio = checks.check_number("l1_ratio", self.l1_ratio, high=1)
        return problem.penalised(alpha * ratio, alpha * (1 - ratio))


def _hold_out(
    problem: Problem, fraction: float, seed: Seed
) -> tuple[Problem, Callable[[np.ndarray, float], float]]:
    """Return the problem on the training rows, and a function for 1 - R² on the others."""
    count = math.ceil(checks.check_number("validation_fraction", fraction, high=1) * problem.n)
    held = np.zeros(problem.n, dtype=bool)
    held[check_random_state(seed).permutation(problem.n)[:count]] = True  # as scikit-learn splits
    weights = problem.rows.explicit_weights
    if not (weights[held].any() and weights[~held].any()):
        raise ValueError(f"validation_fraction={fraction} leaves no rows to train or to test on")
    problem.rows.check_finite()  # now, while rows have the caller's numbers
    test, weights = problem.rows.take(np.flatnonzero(held)), weights[held]
    spread = np.average((test.y - np.average(test.y, weights=weights)) ** 2, weights=weights)

    def unexplained(coef: np.ndarray, intercept: float) -> float:
        errors = (test.y - predict(test.X, coef, intercept)) ** 2
        return float(np.average(errors, weights=weights) / (spread or 1.0))

    return problem.on(problem.rows.take(np.flatnonzero(~held))), unexplained


def _printed(states: Iterator[State]) -> Iterator[State]:
    for state in states:
        if state.n_iter:
            print(f"Epoch {state.n_iter}: objective {state.loss:.6g}")
        yield state
