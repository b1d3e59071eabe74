"""The choice of method: the whole Gram matrix, a working set's, or sweeps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fastreg.core.problem import Problem
from fastreg.solvers.lasso.columns import Columns
from fastreg.solvers.lasso.gram import on_gram
from fastreg.solvers.lasso.in_place import in_place, suits_in_place
from fastreg.solvers.lasso.sweeps import on_columns
from fastreg.solvers.lasso.working_set import SMALL_SHARE, on_working_set

if TYPE_CHECKING:
    from fastreg.solvers.lasso.path import Path

_TINY = 64  # columns: so few that nothing else is worth starting
_NARROW = 256  # their Gram matrix costs no more than the passes of a working set
_MAX_SPARSE_GRAM = 1000
_SHORT_ROW = 40  # with more entries a row, a sparse Gram matrix costs more than one fit's sweeps
_MAX_WORKING_SET = 6000


def wants_gram(problem: Problem, penalties: int, precompute: bool | None) -> bool:
    """Whether to begin with the Gram matrix of all columns."""
    n, d = problem.n, problem.d
    if problem.sample.rows is None or problem.rows.known_moments:
        return True
    if precompute is not None:
        return precompute
    if problem.rows.is_sparse and penalties > 1:
        return d <= max(_TINY, min(n, _MAX_SPARSE_GRAM))
    if problem.rows.is_sparse and problem.rows.entries > _SHORT_ROW * max(n, 1000):
        return False
    return d <= max(_TINY, n if penalties > 1 else min(n, _NARROW))


def advance(
    problem: Problem, path: "Path", precompute: bool | None, each: bool = False
) -> Iterator[None]:
    """Run the cheapest method that suits, and hand over to another if the support outgrows it."""
    if not wants_gram(problem, len(path.l1s), precompute):
        columns = Columns(problem)
        tall = problem.d <= problem.n and precompute is None and not problem.rows.is_sparse
        if path.l1s.all() and not problem.rows.is_sparse:
            path.route = "working set"
            yield from on_working_set(columns, path, _working_set_limit(problem, tall), tall)
        if not (path.finished or tall):
            path.route = "sweeps"
            yield from on_columns(columns, path)
        if not path.finished and suits_in_place(problem):
            path.route = "sweeps"
            yield from in_place(columns, path)
    if not path.finished:
        path.n_passes += 1
        path.moments = problem.moments()
        path.route = "gram"
        yield from on_gram(path.moments.about(problem.fit_intercept), path, each)


def _working_set_limit(problem: Problem, tall: bool) -> int:
    n, d = problem.n, problem.d
    if not tall:  # past 4 N columns, sweeping them is faster than factoring them
        return min(max(4 * n, 1500), d, _MAX_WORKING_SET)
    if suits_in_place(problem):
        return d // SMALL_SHARE
    # The set may take about the memory that the whole Gram matrix would need instead.
    return max(d // SMALL_SHARE, min(d // 2, 5 * d * d // n))
