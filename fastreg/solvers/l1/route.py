"""The choice among three methods: all of the Gram matrix, a working set's, or sweeps."""

from collections.abc import Iterator

from ...core.problem import Problem
from .columns import Columns
from .gram import on_gram
from .record import Path
from .sweeps import on_columns
from .working_set import SMALL_SHARE, on_working_set

_TINY = 64  # columns: so few that nothing else is worth starting
_NARROW = 256  # their Gram matrix costs no more than the passes of a working set
_MAX_SPARSE_GRAM = 1000
_FEW_ENTRIES = 10_000  # beyond this, a sparse Gram matrix costs more than one fit's sweeps
_MAX_WORKING_SET = 6000


def wants_gram(problem: Problem, penalties: int, precompute: bool | None) -> bool:
    """Whether to begin with the Gram matrix of all columns."""
    n, d = problem.n, problem.d
    if precompute is not None:
        return precompute
    if problem.is_sparse and penalties > 1:
        return d <= max(_TINY, min(n, _MAX_SPARSE_GRAM))
    if problem.is_sparse and problem.X.nnz > _FEW_ENTRIES:
        return False
    return d <= max(_TINY, n if penalties > 1 else min(n, _NARROW))


def advance(
    problem: Problem, path: Path, precompute: bool | None, each: bool = False
) -> Iterator[None]:
    """Run the cheapest method that suits, and hand over to another if the support outgrows it."""
    n, d = problem.n, problem.d
    if not wants_gram(problem, len(path.l1s), precompute):
        columns = Columns(problem)
        tall = d <= n and precompute is None and not problem.is_sparse
        if path.l1s.all() and not problem.is_sparse:
            # A tall X's set may take the memory that the whole Gram matrix would need instead.
            # A wide one's is swept faster than it is factored once it has 4 N columns.
            limit = max(d // SMALL_SHARE, min(d // 2, 2 * d * d // n)) if tall else max(4 * n, 1500)
            yield from on_working_set(columns, path, min(limit, d, _MAX_WORKING_SET))
        if not (tall or path.finished):
            yield from on_columns(columns, path)
    if not path.finished:
        path.n_passes += 1
        path.moments = problem.moments()
        yield from on_gram(path.moments.about(problem.fit_intercept), path, each)
