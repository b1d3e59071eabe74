"""Least squares and ridge for an X too large to factor: of all optima, the one of least norm.

Conjugate gradients need the columns scaled alike, but then find the optimum that is smallest in
the scaled norm. So this fits with scaling, and then takes out the answer's part in the null space.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from fastreg.core import threads
from fastreg.core.checks import check_count, check_number
from fastreg.core.layout import dense
from fastreg.core.limits import EPS, MAX_CONDITION
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.core.sample import Index
from fastreg.core.solution import Solution, Status
from fastreg.core.sparse import column_entries
from fastreg.solvers.absorbed import solve_absorbed
from fastreg.solvers.base import Request, Solver, each_target
from fastreg.solvers.conjugate import ConjugateGradient
from fastreg.solvers.quadratic import Quadratic
from fastreg.solvers.ridge import PrimalRidge
from fastreg.solvers.root import Root

Operator = Callable[[np.ndarray], np.ndarray]

_EVEN = 10.0  # columns whose norms lie within this ratio need no scaling
_TIER = 1e3  # nor do those within this one, to find the null space
_RESOLVED = 1e-7  # a ridge above this share of a column's variance fixes its null directions
_TIED = 1e-7  # a unit column that a random null vector moves by more than this is in a dependence
_MAX_ROTATED = 1000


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
        return each_target(self._run_one, problem, request)

    def _run_one(self, problem: Problem, request: Request) -> Solution:
        may_absorb = self.absorb and problem.rows.is_sparse and not request.follows_each
        if may_absorb and (direct := solve_absorbed(problem)):
            return direct
        solver = ConjugateGradient(
            tol=(1e-12 if self.tol is None else self.tol) ** 2,
            max_iter=self.max_iter or _default_steps(problem),
            precondition=True,
        )
        if not (problem.fit_intercept or problem.l2 or request.follows_each):
            # Uncentred columns with large offsets all but span the constant. If others span it
            # exactly, fit with an intercept, which is far better conditioned, and give it to those.
            centred = Problem(problem.sample)
            if (constant := _constant(Quadratic.of(centred), solver)) is not None:
                found = _rotate_and_fit(centred, solver, request)
                return replace(found, coef=found.coef + found.intercept * constant, intercept=0.0)
        return _rotate_and_fit(problem, solver, request)


def shortest(problem: Problem, solution: Solution) -> Solution:
    """Another solver's least-squares solution, less its part in the null space."""
    f = Quadratic.of(problem)
    coef = _NullSpace(f, _default_steps(problem)).removed_from(solution.coef)
    return replace(solution, coef=coef, intercept=float(f.mean[-1] - f.mean[:-1] @ coef))


def _default_steps(problem: Problem) -> int:
    return 10_000 + 10 * min(problem.n, problem.d)


def _constant(centred: Quadratic, solver: ConjugateGradient) -> np.ndarray | None:
    """The slopes of least norm that predict 1 for every row, if X has offsets and any do."""
    mean, variance = centred.mean[:-1], centred.variance[:-1]
    if not (mean**2 > _EVEN**2 * variance)[variance > 0].any():
        return None
    rows, null_space = centred.problem.rows, _NullSpace(centred, solver.max_iter)
    # Polynomials are so nearly dependent that they can spoil the first attempt.
    for ignored in None, _collinear_full_columns(centred):
        null = mean - null_space.removed_from(mean, ignored) * (variance > 0)
        slopes = null / (null @ mean or 1.0)
        if np.average((rows.X @ slopes - 1) ** 2, weights=rows.weights) < 1e-12:
            return slopes
    return None


def _rotate_and_fit(problem: Problem, solver: ConjugateGradient, request: Request) -> Solution:
    axes = _PrincipalAxes(Quadratic.of(problem))
    return axes.outward(_fit(axes.rotated, solver, axes.inward(request)))


def _fit(f: Quadratic, solver: ConjugateGradient, request: Request) -> Solution:
    norms, l2 = np.sqrt(f.variance[:-1]), f.problem.l2
    unique = l2 >= _RESOLVED * norms.max() ** 2
    even = norms.max() <= _EVEN * norms.min(where=norms > 0, initial=np.inf)
    if even and not unique and request.start is None:  # unscaled steps stay in the row space
        return replace(replace(solver, precondition=False).on(f, request), route="unscaled")
    solution = replace(solver.on(f, request), route="scaled")
    if unique or not solution.converged:
        return solution
    null = _NullSpace(f, solver.max_iter)
    coef = null.removed_from(solution.coef)
    if coef is solution.coef:
        return replace(solution, n_passes=solution.n_passes + null.passes)
    last = solver.on(f, Request(start=coef))  # restores what the projection's errors took
    return replace(
        last,
        status=last.status if null.converged else Status.MAX_ITER,
        n_iter=solution.n_iter,
        n_passes=solution.n_passes + null.passes + last.n_passes,
        history=solution.history,
        route="scaled and projected",
    )


class _PrincipalAxes:
    """A sparse problem whose collinear raw columns are rotated to be uncorrelated.

    The dense solver's judgement of rank, and its accuracy on polynomials, then hold among those.
    A rotation changes no norm, and so not the answer.
    """

    def __init__(self, f: Quadratic) -> None:
        from scipy import sparse

        problem, rows = f.problem, f.problem.rows
        self.rotated, self.vectors, self.chosen = f, None, _collinear_full_columns(f)
        if not len(self.chosen):
            return
        self.others = np.delete(np.arange(rows.d), self.chosen)
        block = _dense_columns(rows, self.chosen)
        ridge = PrimalRidge.of(problem.on(block), 0.0, svd=True)
        X = sparse.hstack([rows.X[:, self.others], sparse.csr_array(ridge.rotate(block.X))], "csr")
        rotated = Quadratic.of(problem.on(replace(rows, X=X, names=None)))
        # An axis along which the columns cancel magnifies their rounding.
        sizes = np.hypot(f.mean, np.sqrt(f.variance))[self.chosen] @ np.abs(ridge.vectors)
        magnified = EPS * (sizes / np.sqrt(ridge.values / rows.weight * rows.n)).max()
        self.rotated = replace(rotated, rounding=max(f.rounding, magnified), passes=4)
        self.vectors, self.mean = ridge.vectors, ridge.mean[:-1]

    def inward(self, request: Request) -> Request:
        """The request as the rotated problem takes it."""
        if self.vectors is None:
            return request
        start, show = request.start, request.callback
        if start is not None:
            start = np.append(start[self.others], start[self.chosen] @ self.vectors)
        return Request(start, request.history, show and (lambda coef: show(self._slopes(coef))))

    def outward(self, solution: Solution) -> Solution:
        """The rotated problem's solution as the problem's own."""
        if self.vectors is None:
            return solution
        coef = self._slopes(solution.coef)
        intercept = solution.intercept - float(self.mean @ coef[self.chosen])
        return replace(solution, coef=coef, intercept=intercept)

    def _slopes(self, rotated: np.ndarray) -> np.ndarray:
        coef, count = np.empty(len(self.others) + len(self.chosen)), len(self.others)
        coef[self.others], coef[self.chosen] = rotated[:count], self.vectors @ rotated[count:]
        return coef


def _collinear_full_columns(f: Quadratic) -> np.ndarray:
    """Of the mostly full columns of a sparse X, those that the others all but determine."""
    rows, none = f.problem.rows, np.empty(0, np.intp)
    if not rows.is_sparse:
        return none
    full = np.flatnonzero((column_entries(rows.X) > rows.n / 2) & (f.variance[:-1] > 0))
    if not 2 <= len(full) <= min(_MAX_ROTATED, rows.n // 2):
        return none
    root = Root.of(f.problem.on(_dense_columns(rows, full))).X
    _, singular, right = linalg.svd(root / np.linalg.norm(root, axis=0))
    singular = np.pad(singular, (0, len(full) - len(singular)))
    inflation = (1 / (singular**2 + EPS)) @ np.square(right)
    return full[inflation > MAX_CONDITION]


def _dense_columns(rows: Rows, chosen: np.ndarray) -> Rows:
    block = rows.select(chosen)
    return replace(block, X=dense(block.X))


class _NullSpace:
    """Projects on the null space of the centred X, by conjugate gradients on X'X."""

    def __init__(self, f: Quadratic, max_iter: int) -> None:
        self.f, self.spans, self.max_iter = f, f.spans(), max_iter
        self.norms = np.sqrt(f.variance[:-1])
        self.passes, self.converged = 0, True

    @threads.serial_blas()
    def removed_from(self, coef: np.ndarray, fixed: Index | None = None) -> np.ndarray:
        """The slopes of least norm that fit as `coef` does; `coef` itself if there are no others.

        Small columns have large slopes, whose rounding hides those of much larger columns. So each
        round fixes the smallest tier of columns, and the next looks again at the rest.
        """
        movable, rng = self.norms > 0, np.random.default_rng(0)
        if fixed is not None:
            movable[fixed] = False
        while movable.sum() > 1:
            unit = np.divide(1, self.norms, out=np.zeros(len(coef)), where=movable)
            tied = np.abs(self._project(unit, rng.standard_normal(len(coef)) * movable)) > _TIED
            if not (self.norms[tied] ** 2 * _RESOLVED > self.f.problem.l2).any():
                break
            ceiling = _TIER * self.norms[tied].min()
            coef = self._shortened(coef, tied, min(ceiling, self.norms[tied].max()))
            movable = tied & (self.norms > ceiling)
        return coef

    def _shortened(self, coef: np.ndarray, tied: np.ndarray, ceiling: float) -> np.ndarray:
        """Minimise |coef - t z| over null vectors z, where t scales columns down to `ceiling`.

        With P the projection, z solves P t^2 z = P t coef. Where no column is scaled, the right
        side is the answer; each scaled one adds at most one step.
        """
        t = tied * (ceiling / np.maximum(self.norms, ceiling))

        def project(vector: np.ndarray) -> np.ndarray:
            return self._project(t / ceiling, vector)

        right = project(t * coef)
        steps = 20 + 2 * int((self.norms[tied] > ceiling).sum())
        z = _solve(
            lambda z: z + project((t * t - tied) * z), right, right, 1e-9 * _norm(right), steps
        )[0]
        return coef - t * z

    def _project(self, scale: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """The part of `vector` in the null space of X diag(scale), whose columns are at most 1."""
        f = self.f

        def hessian(direction: np.ndarray) -> np.ndarray:
            self.passes += 1
            return scale * f.sweep(np.append(scale * direction, 0.0), self.spans)[0][: len(scale)]

        if not vector.any():
            return vector
        # An eigenvalue that the rounding of X could give counts as zero.
        least = f.weight * max(1e-13, f.problem.n * f.rounding**2)
        found, done = _solve(hessian, hessian(vector), None, least * _norm(vector), self.max_iter)
        self.converged &= done
        return vector - found


def _solve(
    times: Operator, right: np.ndarray, start: np.ndarray | None, residual: float, steps: int
) -> tuple[np.ndarray, bool]:
    """Conjugate gradients, and whether they brought the residual's norm down to `residual`."""
    from scipy.sparse.linalg import LinearOperator, cg

    matrix = LinearOperator((len(right), len(right)), times, dtype=np.float64)
    found, failed = cg(matrix, right, start, rtol=0.0, atol=residual, maxiter=steps)
    return found, not failed


def _norm(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))
