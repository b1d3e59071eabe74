"""The choice of method for a problem and its penalties."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.moments import Moments
from ...core.problem import Problem
from ..base import Request
from ..nonnegative import NonNegative
from ..normal import NormalEquations
from .columns import Columns
from .gram import on_gram
from .record import Path
from .sweeps import on_columns
from .working_set import on_working_set

_NARROW = 256  # columns: their Gram matrix costs no more than the passes of a working set
_TINY = 64
_MAX_SPARSE_GRAM = 1000
_MAX_WORKING_SET = 6000


def solve_path(
    source: Problem | Moments,
    l1s: Any,
    l2s: Any,
    *,
    start: np.ndarray | None = None,
    precompute: bool | None = None,
    **options: Any,
) -> Path:
    """Solve for each pair of penalties, largest first. `options` are those of `Path`.

    A problem's own penalties are not used. Moments are taken as they are: see `Moments.about`.
    """
    start = np.zeros(source.d) if start is None else start
    path = Path(np.asarray(l1s, np.float64), np.asarray(l2s, np.float64), start, **options)
    if path.positive:
        path.latest = np.maximum(start, 0.0)
    if isinstance(source, Moments):
        rounds = on_gram(source, path)
    else:
        rounds = advance(source, path, precompute)
    for _ in rounds:
        pass
    return path


def wants_gram(problem: Problem, penalties: int, precompute: bool | None) -> bool:
    """Whether to begin with the Gram matrix of all columns."""
    n, d = problem.n, problem.d
    if precompute is not None or d <= _TINY:
        return precompute is not False
    if problem.is_sparse:
        return d <= min(n, _MAX_SPARSE_GRAM if penalties > 1 else _NARROW)
    return d <= n and (d <= _NARROW or penalties > 1)


def advance(
    problem: Problem, path: Path, precompute: bool | None, each: bool = False
) -> Iterator[None]:
    """Run the cheapest method that suits, and hand over to another if the support outgrows it."""
    n, d = problem.n, problem.d
    if not wants_gram(problem, len(path.l1s), precompute):
        tall = d <= n and precompute is None and not problem.is_sparse
        if not path.l1s.all():
            yield from _without_l1(problem, path, precompute)
            return
        columns = Columns(problem)
        if not problem.is_sparse:
            # A tall X is never copied beyond a twelfth; a wide one's sweeps win past 4 N columns.
            limit = d // 12 if tall else min(d, max(4 * n, 1500), _MAX_WORKING_SET)
            yield from on_working_set(columns, path, limit)
        if not (tall or path.finished):
            yield from on_columns(columns, path)
    if not path.finished:
        path.n_passes += 1
        yield from on_gram(problem.moments().about(problem.fit_intercept), path, each=each)


def _without_l1(problem: Problem, path: Path, precompute: bool | None) -> Iterator[None]:
    """A path that ends in least squares or ridge: no column can be left out of those."""
    count = np.count_nonzero(path.l1s)
    if count:
        options = {"positive": path.positive, "tol": path.tol, "max_iter": path.max_iter}
        l1s, l2s = path.l1s[:count], path.l2s[:count]
        head = solve_path(problem, l1s, l2s, start=path.latest, precompute=precompute, **options)
        for name in ("coefs", "intercepts", "gaps", "n_iter"):
            getattr(path, name)[:count] = getattr(head, name)
        path.null_loss = head.null_loss
    solver = NonNegative() if path.positive else NormalEquations()
    for t in range(count, len(path.l1s)):
        smooth = problem.replace(l1=0.0, l2=float(path.l2s[t]), positive=path.positive)
        solution = solver.run(smooth, Request())
        path.coefs[t], path.intercepts[t], path.n_iter[t] = solution.coef, solution.intercept, 1
    path.done = len(path.l1s)
    yield
