"""The lasso and the elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import cast

import numpy as np

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution, Status
from fastreg.solvers.base import Request, each_target
from fastreg.solvers.fit import DirectSolution
from fastreg.solvers.iterative import Iterative, State
from fastreg.solvers.lasso.path import MAX_ITER, TOL, LassoPath, objective, solve_without_l1
from fastreg.solvers.lasso.route import Plan, Route, plan, wants_gram


@dataclass(eq=False, kw_only=True)
class LassoSolution(Solution):
    """A solution that comes with a bound on its distance from the optimum.

    Attributes
    ----------
    duality_gap : float or array of shape (k,)
        A bound on f - f* for each target, in the objective's units. `error` is this over f(0).
    moments : Moments or None
        The sample's moments, if they were given or the route formed them.
    """

    duality_gap: float | np.ndarray
    moments: Moments | None = field(default=None, repr=False)


@dataclass(frozen=True)
class CoordinateDescent(Iterative):
    """The lasso and the elastic net, with a duality gap that bounds the distance from the optimum.

    Work goes only to the columns that may be nonzero. Where their Gram matrix is affordable they
    are solved exactly, by active-set steps; otherwise by extrapolated sweeps. What rounding keeps
    these from certifying is finished in doubled precision. `solve` returns a `LassoSolution`.

    Parameters
    ----------
    tol : float
        The run stops when the gap, over the loss of the intercept-only model, is at most this.
    max_iter : int
        A limit on the active-set steps, or on the passes over X that check a working set.
    precompute : bool, optional
        True demands the Gram matrix of all columns, and False forbids it. None decides by shape.
    working_sets : bool
        False gives the textbook method: an iteration is one cyclic sweep over a centred copy of
        all columns, and one product with them for the gap.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1], [-1]], [3, -3], l1=1.0)
    >>> solution = fastreg.solve(problem, fastreg.CoordinateDescent())
    >>> solution.coef, solution.route
    (array([2.]), 'gram')
    """

    tol: float = TOL
    max_iter: int = MAX_ITER
    precompute: bool | None = None
    working_sets: bool = True

    def __post_init__(self) -> None:
        checks.check_number("tol", self.tol)
        checks.check_count("max_iter", self.max_iter)
        checks.check_flag("working_sets", self.working_sets)
        if self.precompute is not None:
            checks.check_flag("precompute", self.precompute)
        if self.precompute and not self.working_sets:
            raise ValueError("working_sets=False sweeps over X: it cannot take precompute=True")

    def run(self, problem: Problem, request: Request) -> LassoSolution:
        if self.working_sets and not (problem.l1 or request.follows_each):
            return _without_gap(solve_without_l1(problem), problem)
        if problem.sample.n_targets == 1:
            return self._run_one(problem, request)
        shares_gram = self.working_sets and wants_gram(problem, 1, self.precompute)
        groups, solutions = list(target_groups(problem.sample)), list[Solution]()
        for targets in groups:
            sample = problem.sample.select(targets=targets)
            if shares_gram and sample.rows:
                sample = sample.rows.keeping_moments()
            own = request
            if request.start is not None:  # one target alone has a vector for its start
                start = request.start[targets]
                own = replace(request, start=start[0] if len(start) == 1 else start)
            solved = each_target(self._run_without_moments, problem.on(sample), own)
            solutions += solved.by_target or [solved]
        return LassoSolution(
            **vars(Solution.of_targets(solutions)),
            duality_gap=np.array([cast(LassoSolution, one).duality_gap for one in solutions]),
            moments=sample.moments() if shares_gram and len(groups) == 1 else None,
        )

    def states(self, problem: Problem, start: np.ndarray | None, each: bool) -> Iterator[State]:
        """These end where the run can do no more, which plain sweeps with `tol=0` never do."""
        return self._states(self._path(problem, start), each)

    def _run_one(self, problem: Problem, request: Request) -> LassoSolution:
        path = self._path(problem, request.start)
        history, stopped = None, False
        if request.follows_each:
            followed = self.follow(self._states(path, each=True), request)
            history, stopped = followed.history, followed.status is Status.STOPPED
        else:
            for _ in path.follow(self._plan(problem)):
                pass
        gap, n_iter, status = path.gaps.item(), path.n_iter.item(), Status.CONVERGED
        if gap > self.tol:
            path.fall_back()
            limit = Status.MAX_ITER if n_iter >= self.max_iter else Status.STALLED
            status = Status.STOPPED if stopped else limit
        return LassoSolution(
            coef=path.coefs[0],
            intercept=path.intercepts.item(),
            status=status,
            solver=type(self).__name__,
            n_iter=n_iter,
            n_passes=path.n_passes,
            error=gap,
            history=history,
            route=str(path.route),
            duality_gap=gap * path.null_loss,
            moments=path.moments,
        )

    def _run_without_moments(self, problem: Problem, request: Request) -> LassoSolution:
        """Moments for each of many targets would take D^2 memory apiece."""
        return replace(self._run_one(problem, request), moments=None)

    def _path(self, problem: Problem, start: np.ndarray | None) -> LassoPath:
        return LassoPath(problem, [problem.l1], [problem.l2], start, self.tol, self.max_iter)

    def _plan(self, problem: Problem) -> Plan:
        return plan(problem, 1, self.precompute, self.working_sets)

    def _states(self, path: LassoPath, each: bool) -> Iterator[State]:
        problem = path.problem
        loss = objective(problem, path.start)[0] if each else np.nan
        yield State(path.start, 0.0, 0, 0.0, loss, np.inf)
        for _ in path.follow(self._plan(problem), each):
            counts, gap = (path.n_iter.item(), path.n_passes), path.gaps.item()
            direct = each and path.route is Route.NO_L1  # that route measures no objective
            loss = objective(problem, path.coefs[0])[0] if direct else path.loss(0)
            yield State(path.coefs[0], path.intercepts.item(), *counts, loss, gap)


def _without_gap(solution: Solution, problem: Problem) -> LassoSolution:
    """A solution of least squares or ridge, whose solver has its own test of the optimum."""
    shared = {entry.name: getattr(solution, entry.name) for entry in fields(Solution)}
    shared.update(route=Route.NO_L1.value, by_target=())
    whole = LassoSolution(**shared, duality_gap=0.0 if solution.converged else np.inf)
    if problem.sample.n_targets > 1:
        pairs = zip(solution.coef, np.ravel(solution.intercept), strict=True)
        whole.by_target = [replace(whole, coef=coef, intercept=b) for coef, b in pairs]
        whole.duality_gap = np.full(len(solution.coef), whole.duality_gap)
    if problem.sample.rows is None:
        whole.moments = problem.moments()
    elif isinstance(solution, DirectSolution):
        whole.moments = solution.fit.moments
    return whole
