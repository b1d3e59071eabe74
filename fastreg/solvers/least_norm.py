"""Least squares and ridge for an X too large to factor: of all optima, the one of least norm.

Conjugate gradients need the columns scaled alike, but then find the optimum that is smallest in
the scaled norm. So this fits with scaling, and then takes out the answer's part in the null space.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastreg.core.checks import check_count, check_number
from fastreg.core.columns import column_precision, with_printed
from fastreg.core.layout import dense
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution, Status
from fastreg.kernels.precision import PRINTED
from fastreg.solvers.absorbed import solve_absorbed
from fastreg.solvers.base import Request, Solver, each_target
from fastreg.solvers.conjugate import ConjugateGradient
from fastreg.solvers.null_space import RESOLVED, NullSpace
from fastreg.solvers.principal_axes import PrincipalAxes
from fastreg.solvers.quadratic import Quadratic
from fastreg.solvers.rank import HIDDEN_COARSE, chance

_EVEN = 10.0  # columns whose norms lie within this ratio need no scaling
# In a wide X, such as a text's, the long columns alone may span the rows, so that the short ones
# add no small eigenvalues. That is worth a trial, since the projection takes two more runs.
_EVEN_IF_WIDE, _TRIAL_STEPS = 1e3, 1000


@dataclass(frozen=True)
class LeastNorm(Solver):
    """Conjugate gradients in place of a direct solver. `tol` is a relative error in the fit.

    With `absorb`, an X that is mostly one factor's levels is solved directly instead.
    """

    tol: float | None = None
    max_iter: int | None = None
    absorb: bool = False

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)

    def run(self, problem: Problem, request: Request) -> Solution:
        self.require_smooth(problem)
        return each_target(self._run_one, problem.on(problem.rows.by_rows()), request)

    def _run_one(self, problem: Problem, request: Request) -> Solution:
        may_absorb = self.absorb and problem.rows.is_sparse and not request.follows_each
        if may_absorb and (direct := solve_absorbed(problem)):
            return direct
        solver = ConjugateGradient(
            tol=(1e-12 if self.tol is None else self.tol) ** 2,
            max_iter=self.max_iter or _default_steps(problem),
            precondition=True,
        )
        axes = PrincipalAxes(Quadratic.of(problem))
        f, inward = axes.rotated, axes.inward(request)
        if axes.level is None:
            return axes.outward(_without_printing_errors(f, _fit(f, solver, inward), solver))
        return axes.outward(_fit_apart(f, axes.level, axes.errors, solver, inward))


def shortest(problem: Problem, solution: Solution) -> Solution:
    """Another solver's least-squares solution, less its part in the null space."""
    f = Quadratic.of(problem)
    coef = NullSpace(f, _default_steps(problem)).removed_from(solution.coef)
    return replace(solution, coef=coef, intercept=float(f.mean[-1] - f.mean[:-1] @ coef))


def _default_steps(problem: Problem) -> int:
    return 10_000 + 10 * min(problem.n, problem.d)


def _fit(f: Quadratic, solver: ConjugateGradient, request: Request) -> Solution:
    norms, l2 = np.sqrt(f.variance[:-1]), f.problem.l2
    unique = l2 >= RESOLVED * norms.max() ** 2
    if not unique and request.start is None:  # unscaled steps stay in the row space
        unscaled = replace(solver, precondition=False)
        ratio = norms.max() / norms.min(where=norms > 0, initial=np.inf)
        if ratio <= _EVEN:
            return replace(unscaled.on(f, request), route="unscaled")
        if ratio <= _EVEN_IF_WIDE and f.problem.d > 2 * f.problem.n and not request.follows_each:
            trial = replace(unscaled, max_iter=min(solver.max_iter, _TRIAL_STEPS)).on(f, request)
            if trial.converged:
                return replace(trial, route="unscaled")
            f = replace(f, passes=int(trial.n_passes))
    solution = replace(solver.on(f, request), route="scaled")
    if unique or not solution.converged:
        return solution
    null = NullSpace(f, solver.max_iter)
    coef = null.removed_from(solution.coef)
    if coef is solution.coef:
        return replace(solution, n_passes=solution.n_passes + null.passes)
    last = solver.on(f, Request(start=coef))  # restores what the projection's errors took
    return replace(
        last,
        status=last.status if null.converged else Status.MAX_ITER,
        n_iter=solution.n_iter,
        n_passes=solution.n_passes + null.passes + last.n_passes - f.passes,
        history=solution.history,
        route="scaled and projected",
    )


def _without_printing_errors(f: Quadratic, exact: Solution, solver: ConjugateGradient) -> Solution:
    """The fit that ignores the rounding of printed entries, if huge slopes gained only chance."""
    rows, degrees = f.problem.rows, f.problem.n - f.problem.d
    if f.problem.l2 or degrees < 1 or not (rows.is_sparse and _cancel(f, exact.coef)):
        return exact
    entries = np.asarray(rows.X.data)
    fractions = entries[entries % 1 != 0, None]
    if not len(fractions) or with_printed(column_precision(fractions), fractions) != PRINTED:
        return exact
    coarse = _fit(replace(f, rounding=HIDDEN_COARSE / rows.n**0.5), solver, Request())
    least, more = (f.sweep(np.append(fit.coef, 1.0), f.spans())[1] for fit in (exact, coarse))
    if _cancel(f, coarse.coef) or more - least > chance(degrees) ** 2 * least / degrees:
        return exact
    return replace(exact, coef=coarse.coef, intercept=coarse.intercept)


def _cancel(f: Quadratic, coef: np.ndarray) -> bool:
    """Whether the columns' terms vary far more than y, which their sum fits."""
    return bool(coef**2 @ f.variance[:-1] > 30 * f.variance[-1])


def _fit_apart(
    f: Quadratic, j: int, errors: np.ndarray, solver: ConjugateGradient, request: Request
) -> Solution:
    """Fit with no intercept, and with column j eliminated as in the Frisch-Waugh theorem.

    The other columns are fitted to it and to y, and its slope comes from the two residuals. That
    holds however nearly they span it. `errors` bounds each column's rounding, in mean square.
    """
    rows, l2, others = f.problem.rows, f.problem.l2, np.delete(np.arange(f.problem.d), j)
    rest, column = rows.select(others), dense(rows.X[:, [j]])[:, 0]

    def fit_once(target: np.ndarray, request: Request) -> Solution:
        problem = f.problem.on(replace(rest, Y=target[:, None]))
        return _fit(replace(Quadratic.of(problem), rounding=f.rounding), solver, request)

    def fit(target: np.ndarray, request: Request) -> Solution:
        """A run's error is a share of its target, of which these may leave very little."""
        first = fit_once(target, request)
        if l2 or not first.converged:
            return first
        more = fit_once(target - rest.X @ first.coef, Request())
        return replace(first, coef=first.coef + more.coef, n_passes=first.n_passes + more.n_passes)

    of_column, of_y = fit(column, Request()), fit(rows.y, Request())
    left = column - rest.X @ of_column.coef
    weighted = left * rows.explicit_weights / rows.weight
    data = np.array([weighted @ (rows.y - rest.X @ of_y.coef), weighted @ left])
    penalty = np.array([of_column.coef @ of_y.coef, of_column.coef @ of_column.coef + 1])
    spanned = data[1] ** 0.5 <= errors[j] + np.abs(of_column.coef) @ errors[others]
    slope = np.divide(*(penalty if spanned else data + l2 * penalty))

    start, show = request.start, request.callback
    last = fit(
        rows.y - slope * column,
        Request(
            None if start is None else start[others],
            request.history,
            show and (lambda coef: show(np.insert(coef, j, slope))),
        ),
    )
    return replace(
        last,
        coef=np.insert(last.coef, j, slope),
        status=next((s.status for s in (of_column, of_y) if not s.converged), last.status),
        n_passes=of_column.n_passes + of_y.n_passes + last.n_passes,
        history=None if last.history is None else last.history + l2 * slope**2 / 2,
    )
