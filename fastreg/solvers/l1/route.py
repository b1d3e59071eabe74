"""The choice among three methods: all of the Gram matrix, a working set's, or sweeps."""

from collections.abc import Iterator

from ...core.problem import Problem
from .columns import Columns
from .gram import on_gram
from .record import Path
from .sweeps import on_columns
from .working_set import on_working_set

_TINY = 64  # columns: so few that nothing else is worth starting
_NARROW = 256  # their Gram matrix costs no more than the passes of a working set
_MAX_SPARSE_GRAM = 1000
_MAX_WORKING_SET = 6000


def wants_gram(problem: Problem, penalties: int, precompute: bool | None) -> bool:
    """Whether to begin with the Gram matrix of all columns."""
    n, d = problem.n, problem.d
    if precompute is not None:
        return precompute
    if problem.is_sparse:
        return d <= max(_TINY, min(n, _MAX_SPARSE_GRAM if penalties > 1 else _NARROW))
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
            # A tall X is never copied beyond a twelfth; a wide one's sweeps win past 4 N columns.
            limit = d // 12 if tall else min(d, max(4 * n, 1500), _MAX_WORKING_SET)
            yield from on_working_set(columns, path, limit)
        if not (tall or path.finished):
            yield from on_columns(columns, path)
    if not path.finished:
        path.n_passes += 1
        yield from on_gram(problem.moments().about(problem.fit_intercept), path, each)
