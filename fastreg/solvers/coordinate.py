"""The lasso and the elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution, Status
from fastreg.solvers.base import Request, each_target
from fastreg.solvers.iterative import Iterative, State
from fastreg.solvers.lasso.columns import Columns
from fastreg.solvers.lasso.path import MAX_ITER, TOL, Path, try_without_l1
from fastreg.solvers.lasso.route import advance, wants_gram
from fastreg.solvers.lasso.sweeps import plain_sweeps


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
    """Stops when the duality gap, over the loss of the intercept-only model, is at most `tol`.

    Work goes only to the columns that may be nonzero. Where their Gram matrix is affordable they
    are solved exactly, by active-set steps; otherwise by extrapolated sweeps. `precompute` demands
    or forbids the Gram matrix of all columns, and None decides by shape.

    `working_sets=False` is the textbook method: each iteration is one cyclic sweep over a centred
    copy of all columns, and one product with them for the gap.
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
        """These end where the run can do no more. Only plain sweeps with `tol=0` never do."""
        return self._states(problem, self._path(problem, start), each)

    def _run_one(self, problem: Problem, request: Request) -> LassoSolution:
        path = self._path(problem, request.start)
        solution = self.follow(self._states(problem, path, request.follows_each), request)
        if solution.status is Status.MAX_ITER and solution.n_iter < self.max_iter:
            solution.status = Status.CONVERGED if path.converged else Status.STALLED
        solution.route, gap = path.route, float(path.gaps[0] * path.null_loss)
        return LassoSolution(**vars(solution), duality_gap=gap, moments=path.moments)

    def _run_without_moments(self, problem: Problem, request: Request) -> LassoSolution:
        """Moments for each of many targets would take D^2 memory apiece."""
        return replace(self._run_one(problem, request), moments=None)

    def _path(self, problem: Problem, start: np.ndarray | None) -> Path:
        l1s, l2s = np.array([problem.l1]), np.array([problem.l2])
        coef = np.zeros(problem.d) if start is None else start
        tol = float(self.tol) if self.working_sets else -1.0
        return Path(l1s, l2s, coef, problem.positive, tol, int(self.max_iter))

    def _states(self, problem: Problem, path: Path, each: bool) -> Iterator[State]:
        def state() -> State:
            counts = int(path.n_iter[0]), path.n_passes
            return State(path.coefs[0], path.intercepts[0], *counts, path.loss(0), path.gaps.item())

        loss = _objective(problem, path.latest) if each else np.nan
        yield State(path.latest, 0.0, 0, 0.0, loss, np.inf)
        if not self.working_sets:
            path.route = "plain sweeps"
            yield from (state() for _ in plain_sweeps(Columns(problem), path))
        elif problem.l1:
            yield from (state() for _ in advance(problem, path, self.precompute, each))
        try_without_l1(problem, path, 0)
        yield state()


def _objective(problem: Problem, coef: np.ndarray) -> float:
    sample = problem.sample.select(coef.nonzero()[0] if coef.any() else [0])
    slopes = coef[coef != 0] if coef.any() else np.zeros(1)
    intercept = sample.moments().about(problem.fit_intercept).intercept(slopes)
    error = sample.mean_squared_error(slopes, intercept)
    return float(error / 2 + problem.l1 * np.abs(coef).sum() + problem.l2 * (coef @ coef) / 2)
