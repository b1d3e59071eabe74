"""`LassoPath`: the lasso's one driver, which follows a plan and keeps the answers."""

from collections.abc import Iterator
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core.limits import EPS
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.kernels.gap import GAP, INTERCEPT, PENALTY, SMOOTH, TERMS
from fastreg.solvers.lasso.columns import Columns, DenseColumns, SparseColumns
from fastreg.solvers.lasso.doubled import Doubled
from fastreg.solvers.lasso.gram import ActiveSet
from fastreg.solvers.lasso.method import MAX_ITER as MAX_ITER
from fastreg.solvers.lasso.method import TOL as TOL
from fastreg.solvers.lasso.method import Answers, LassoMethod, LassoTask
from fastreg.solvers.lasso.route import (
    Plan,
    Route,
    plan,
    ridge_favours_sweeps,
    sparsity_favours_sweeps,
)
from fastreg.solvers.lasso.sweeps import PlainSweeps, Sweeps
from fastreg.solvers.lasso.working_set import DenseSet, SparseSet, WorkingSet


class LassoPath:
    """The answers for one target at each pair of penalties, which come largest first.

    Attributes
    ----------
    coefs, intercepts, n_iter : array
        A row a penalty.
    gaps : array
        Bounds on (f - f*) / `null_loss`, which is f(0).
    route : Route
        The last one taken.
    moments : Moments or None
        The sample's, if a route used them.
    """

    def __init__(
        self,
        problem: Problem,
        l1s: ArrayLike,
        l2s: ArrayLike,
        start: np.ndarray | None = None,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.problem, self.tol, self.max_iter = problem, float(tol), int(max_iter)
        self.l1s, self.l2s = np.asarray(l1s, float), np.asarray(l2s, float)
        count, d, weight = len(self.l1s), problem.sample.d, problem.sample.weight
        self.start = np.zeros(d) if start is None else start
        if problem.positive:
            self.start = np.maximum(self.start, 0.0)
        self.coefs, self.n_iter = np.zeros((count, d)), np.zeros(count, dtype=np.intp)
        self._terms = np.zeros((count, TERMS))
        self.intercepts, self.gaps = self._terms[:, INTERCEPT], self._terms[:, GAP]
        self.null_loss, self.n_passes, self.route = 0.0, 0.0, Route.NO_L1
        self.moments: Moments | None = None
        self._columns: Columns | None = None  # which one route hands to the next
        # A gap below EPS does not show in the objective, so it is worth no slower method.
        limits = max(self.tol, EPS), self.max_iter
        self._task = LassoTask(self.l1s * weight, self.l2s * weight, problem.positive, *limits)
        self._weight, self._done, self._latest = weight, 0, self.start

    @property
    def converged(self) -> bool:
        return self.largest_gap <= self.tol

    @property
    def largest_gap(self) -> float:
        return self.gaps.item(self.gaps.argmax())  # a microsecond faster than `max`

    def loss(self, t: int) -> float:
        """The objective at penalty t."""
        return (self._terms.item(t, SMOOTH) + self._terms.item(t, PENALTY)) / self._weight

    def follow(self, routes: Plan, each: bool = False) -> Iterator[None]:
        """Fill in the answers, and yield after each piece of work: with `each`, one iteration."""
        count = int(np.count_nonzero(self.l1s))
        if routes.routes == (Route.PLAIN_SWEEPS,):
            count = len(self.l1s)
            self._task = self._task._replace(tol=self.tol or -1.0)  # at tol=0 they never stop
        for route in routes.routes:
            if self._done < count and (method := self._begin(route, routes, each)):
                yield from self._iterate(route, method, count)
        if self.largest_gap > self._task.tol > 0:
            yield from self._certify_the_rest()
        for t in range(count, len(self.l1s)):
            self._solve_without_l1(t)
            yield

    def fall_back(self) -> None:
        """Where a run ended worse than its start, or than zero, take that. Its gap still holds."""
        for t in np.flatnonzero(self.gaps > self._task.tol):
            candidates = self.coefs[t], self.start, np.zeros(self.problem.d)
            problem = self.problem.penalised(self.l1s[t], self.l2s[t])
            scores = [objective(problem, coef) for coef in candidates]
            if best := int(np.argmin([loss for loss, _ in scores])):
                self.coefs[t], self.intercepts[t] = candidates[best], scores[best][1]

    def _begin(self, route: Route, routes: Plan, each: bool) -> LassoMethod | None:
        """The route's method, set up at the latest iterate. None if that is too large for it."""
        problem, start, limit = self.problem, self._latest, routes.working_set_limit
        if route is Route.WORKING_SET and np.count_nonzero(start) > limit:
            return None
        if route is Route.GRAM:
            self.n_passes += 1
            self.moments = problem.moments()
            active = ActiveSet.of_moments(self.moments.about(problem.fit_intercept), start, each)
            self.null_loss = active.totals.yy / (2 * self._weight)
            return active
        self.n_passes += not isinstance(self._columns, SparseColumns)  # which keep their first pass
        columns = self._columns = self._columns or Columns.of(problem, route is Route.WORKING_SET)
        self.null_loss = columns.yy / (2 * self._weight)
        if route is Route.WORKING_SET:
            return self._working_set(columns, routes)
        return Sweeps(columns, start) if route is Route.SWEEPS else PlainSweeps(columns, start)

    def _working_set(self, columns: Columns, routes: Plan) -> WorkingSet | None:
        """None where the first pass shows that sweeps will be quicker."""
        start, limit, (l1, l2, _) = self._latest, routes.working_set_limit, self._task.penalty(0)
        may_sweep = len(self.l1s) == 1 and Route.SWEEPS in routes.routes
        if isinstance(columns, SparseColumns):
            if may_sweep and sparsity_favours_sweeps(columns, l1, l2):
                return None
            return SparseSet(columns, start, limit)
        assert isinstance(columns, DenseColumns)
        working = DenseSet(columns, start, limit, Route.GRAM in routes.routes)
        if may_sweep:
            violators = np.abs(working.gradients[0]) > l1
            if ridge_favours_sweeps(working.norms[violators], self.problem.n, l2):
                return None
        return working

    def _iterate(self, route: Route, method: LassoMethod, end: int) -> Iterator[None]:
        """Step until the penalties before `end` are done, or the method gives up."""
        while self._done < end:
            first, left = self._done, slice(self._done, end)
            task = self._task if end - first == len(self.l1s) else self._task.part(left)
            answers = method.step(task, self.n_iter[left])
            if answers is None:
                return
            rows = slice(first, first + len(answers.coefs))
            self._store(rows, answers)
            self.route, self._done = route, rows.stop
            if not all(answers.exhausted):
                for t, exhausted in enumerate(answers.exhausted, first):
                    ended = self.gaps.item(t) <= task.tol or self.n_iter.item(t) >= task.max_iter
                    if not (ended or exhausted):
                        self._done = t
                        break
            yield

    def _store(self, rows: slice, answers: Answers) -> None:
        coefs = self.coefs[rows]
        if answers.coefs.shape != coefs.shape and self.n_iter[rows].any():  # else still zero
            coefs.fill(0.0)
        coefs[:, answers.columns] = answers.coefs
        self._terms[rows], self.n_iter[rows] = answers.terms, answers.n_iter
        self._latest = coefs[-1]
        self.n_passes += answers.n_passes

    def _certify_the_rest(self) -> Iterator[None]:
        """Go on in doubled precision where rounding, and not `max_iter`, left the gap too wide."""
        rest = np.flatnonzero((self.gaps > self._task.tol) & (self.n_iter < self.max_iter))
        if len(rest):
            likely = np.flatnonzero(self.coefs[rest].any(axis=0))
            method = Doubled(self.problem, self.coefs[rest[0]], likely)
            for t in rest.tolist():
                self._done = t
                yield from self._iterate(Route.DOUBLED, method, t + 1)

    def _solve_without_l1(self, t: int) -> None:
        solution = solve_without_l1(self.problem.penalised(0.0, self.l2s[t]))
        self.coefs[t], self.intercepts[t] = solution.coef, solution.intercept
        self.gaps[t] = 0.0 if solution.converged else solution.error or 1.0
        self.n_iter[t], self.route = solution.n_iter, Route.NO_L1
        self.n_passes += solution.n_passes


class Options(TypedDict, total=False):
    """As for `CoordinateDescent`; `max_iter` applies to each penalty."""

    tol: float
    max_iter: int
    precompute: bool | None


def solve_path(
    problem: Problem,
    l1s: ArrayLike,
    l2s: ArrayLike,
    start: np.ndarray | None = None,
    **options: Unpack[Options],
) -> LassoPath:
    """Solve for one target at each pair of penalties. The problem's own are not used."""
    tol, max_iter = options.get("tol", TOL), options.get("max_iter", MAX_ITER)
    path = LassoPath(problem, l1s, l2s, start, tol, max_iter)
    for _ in path.follow(plan(problem, len(path.l1s), options.get("precompute"))):
        pass
    if not path.converged:
        path.fall_back()
    return path


def solve_without_l1(problem: Problem) -> Solution:
    """Least squares or ridge, by the solver that suits it."""
    from fastreg.solvers.dispatch import solve  # which imports this module

    return solve(problem)


def objective(problem: Problem, coef: np.ndarray) -> tuple[float, float]:
    """The objective at these slopes with their best intercept, and that intercept."""
    if problem.sample.rows is None:
        intercept = problem.moments().about(problem.fit_intercept).intercept(coef)
        loss = problem.sample.mean_squared_error(coef, intercept) / 2
    else:
        columns, support = Columns.of(problem), coef.nonzero()[0]
        block = columns.take(support)
        intercept = columns.y_mean - block.means @ coef[support]
        loss = np.square(columns.y - block.predict(coef[support])).sum() / (2 * columns.weight)
    penalty = problem.l1 * np.abs(coef).sum() + problem.l2 * np.square(coef).sum() / 2
    return float(loss + penalty), float(intercept)


def largest_l1(problem: Problem) -> float:
    """The smallest l1 at which every coefficient is zero."""
    rows = problem.sample.rows
    if rows is None or rows.known_moments:
        used = problem.moments().about(problem.fit_intercept)
        gradient = used.cross[used.d, : used.d] / used.weight
    else:
        columns = Columns.of(problem)
        gradient = columns.gradient_and_norms(columns.y)[0] / columns.weight
    return float((gradient if problem.positive else np.abs(gradient)).max(initial=0))
