"""`solve_path`, and the penalty at which a path starts."""

from typing import Any, TypedDict, Unpack

import numpy as np

from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution, Status
from fastreg.solvers.dispatch import solve
from fastreg.solvers.lasso.columns import Columns
from fastreg.solvers.lasso.gram import on_gram
from fastreg.solvers.lasso.record import Path
from fastreg.solvers.lasso.route import advance
from fastreg.solvers.nonnegative import nonnegative_from_moments
from fastreg.solvers.normal import fit_stable


class Options(TypedDict, total=False):
    """As for `CoordinateDescent`; `max_iter` applies to each penalty."""

    positive: bool
    tol: float
    max_iter: int
    precompute: bool | None


def solve_path(
    source: Problem | Moments,
    l1s: Any,
    l2s: Any,
    start: np.ndarray | None = None,
    **options: Unpack[Options],
) -> Path:
    """Solve for one target at each pair of penalties, which come largest first.

    A problem's own penalties are not used. Moments are taken as they are: see `Moments.about`.
    """
    precompute = options.pop("precompute", None)
    start = np.zeros(source.d) if start is None else start
    path = Path(np.asarray(l1s, float), np.asarray(l2s, float), start, **options)  # type: ignore[misc]
    if isinstance(source, Moments):
        for _ in on_gram(source, path):
            pass
        if source.root is not None:
            for t in np.flatnonzero(~path.settled(slice(None))).tolist():
                _try_without_l1(source, path, t)
        return path
    count = int(np.count_nonzero(path.l1s))
    if count:
        head = path.head(count)
        for _ in advance(source, head, precompute):
            pass
        path.null_loss, path.moments = head.null_loss, head.moments
    for t in range(len(path.l1s)):
        if t >= count or (path.gaps[t] > path.tol and path.n_iter[t] < path.max_iter):
            _try_without_l1(source, path, t)
    return path


def _try_without_l1(source: Problem | Moments, path: Path, t: int) -> None:
    """Least squares or ridge is within l1 |w|_1 of the optimum: take it if that is closer.

    This serves l1 = 0, and an l1 so small that a Gram matrix is too blurred to resolve it.
    """
    solution = _smooth(source, float(path.l2s[t]), path.positive)
    gap = path.l1s[t] * np.abs(solution.coef).sum() / (path.null_loss or 1.0)
    gap += 0.0 if solution.converged else solution.error or 1.0
    if not path.l1s[t] or gap < path.gaps[t]:
        path.coefs[t], path.intercepts[t], path.gaps[t] = solution.coef, solution.intercept, gap
        path.n_iter[t] += solution.n_iter


def _smooth(source: Problem | Moments, l2: float, positive: bool) -> Solution:
    if isinstance(source, Problem):
        return solve(source.replace(l1=0.0, l2=l2, positive=positive))
    if positive:
        coef, intercept = nonnegative_from_moments(source, l2, True)
    else:
        fit = fit_stable(source, l2, True)
        coef, intercept = fit.coef, fit.intercept
    return Solution(coef[0], float(intercept[0]), Status.CONVERGED, "QR", 1, 1)


def largest_l1(source: Problem | Moments, positive: bool) -> float:
    """The smallest l1 at which every coefficient is zero."""
    if isinstance(source, Moments):
        pulls = source.cross[source.d, : source.d] / source.weight
    else:
        columns = Columns(source)
        pulls = columns.pulls(columns.y) / columns.weight
    return float((pulls if positive else np.abs(pulls)).max(initial=0))
