"""`solve_path`, and the penalty at which a path starts."""

from typing import Any, TypedDict, Unpack

import numpy as np

from fastreg.core.problem import Problem
from fastreg.solvers.dispatch import solve
from fastreg.solvers.lasso.columns import Columns
from fastreg.solvers.lasso.record import Path
from fastreg.solvers.lasso.route import advance


class Options(TypedDict, total=False):
    """As for `CoordinateDescent`; `max_iter` applies to each penalty."""

    tol: float
    max_iter: int
    precompute: bool | None


def solve_path(
    problem: Problem,
    l1s: Any,
    l2s: Any,
    start: np.ndarray | None = None,
    **options: Unpack[Options],
) -> Path:
    """Solve for one target at each pair of penalties, which come largest first.

    The problem's own penalties are not used.
    """
    precompute = options.pop("precompute", None)
    start = np.zeros(problem.d) if start is None else start
    path = Path(np.asarray(l1s, float), np.asarray(l2s, float), start, problem.positive, **options)  # type: ignore[misc]
    count = int(np.count_nonzero(path.l1s))
    if count:
        head = path.head(count)
        for _ in advance(problem, head, precompute):
            pass
        path.null_loss, path.moments = head.null_loss, head.moments
    for t in range(len(path.l1s)):
        if t >= count or (path.gaps[t] > path.tol and path.n_iter[t] < path.max_iter):
            _try_without_l1(problem, path, t)
    return path


def _try_without_l1(problem: Problem, path: Path, t: int) -> None:
    """Least squares or ridge is within l1 |w|_1 of the optimum: take it if that is closer.

    This serves l1 = 0, and an l1 so small that a Gram matrix is too blurred to resolve it.
    """
    solution = solve(problem.penalised(0.0, float(path.l2s[t])))
    gap = path.l1s[t] * np.abs(solution.coef).sum() / (path.null_loss or 1.0)
    gap += 0.0 if solution.converged else solution.error or 1.0
    if not path.l1s[t] or gap < path.gaps[t]:
        path.coefs[t], path.intercepts[t], path.gaps[t] = solution.coef, solution.intercept, gap
        path.n_iter[t] += solution.n_iter


def largest_l1(problem: Problem) -> float:
    """The smallest l1 at which every coefficient is zero."""
    rows = problem.sample.rows
    if rows is None or rows.known_moments:
        used = problem.moments().about(problem.fit_intercept)
        pulls = used.cross[used.d, : used.d] / used.weight
    else:
        columns = Columns(problem)
        pulls = columns.pulls(columns.y) / columns.weight
    return float((pulls if problem.positive else np.abs(pulls)).max(initial=0))
