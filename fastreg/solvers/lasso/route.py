"""The choice of route: the whole Gram matrix, a working set's, or sweeps."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fastreg.core.limits import MAX_KEPT_COLUMNS
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.core.sparse import compressed_differences
from fastreg.solvers.lasso.columns import SparseColumns, strongest
from fastreg.solvers.lasso.method import factor_cost, factored_columns
from fastreg.solvers.lasso.working_set import SMALL_SHARE, sparse_intake

_TINY = 64  # columns: so few that nothing else is worth starting
_NARROW = 128  # their Gram matrix costs no more than the passes of a working set
_QUICK_GRAM = 1e9  # flops: too few to give up the summary from which `partial_fit` goes on
_MAX_SPARSE_GRAM = 1000
_SHORT_ROW = 40  # with more entries a row, a sparse Gram matrix costs more than one fit's sweeps
_MAX_WORKING_SET = 6000
_PRODUCTS_PER_READ = 30  # entries of a Gram matrix updated in the time that one of X is read
_SWEEP_COST = 20_000  # entries swept in the time of the Python around a sweep
_FEW_SWEEPS = 20  # enough for a condition number of a few


class Route(StrEnum):
    GRAM = "gram"
    WORKING_SET = "working set"
    SWEEPS = "sweeps"
    PLAIN_SWEEPS = "plain sweeps"
    DOUBLED = "doubled precision"  # for a penalty that rounding kept the plan from certifying
    NO_L1 = "no L1 term"


class Plan(NamedTuple):
    """Routes to take in turn: each goes on from where the support outgrew the one before."""

    routes: tuple[Route, ...]
    working_set_limit: int = 0  # in columns


_GRAM_ALONE = Plan((Route.GRAM,))


def plan(
    problem: Problem, penalties: int, precompute: bool | None, working_sets: bool = True
) -> Plan:
    """The cheapest routes for a problem of this shape."""
    n, d = problem.n, problem.d
    if not working_sets:
        return Plan((Route.PLAIN_SWEEPS,))
    if wants_gram(problem, penalties, precompute):
        return _GRAM_ALONE
    if problem.rows.is_sparse:
        # The support of a tall X is far from filling its rank, so a warm start saves most sweeps.
        fits = penalties if d > n else max(penalties / 4, 1)
        limit = factored_columns(_FEW_SWEEPS * fits * (problem.rows.entries + 5 * _SWEEP_COST))
        return Plan((Route.WORKING_SET, Route.SWEEPS), min(limit, d, _MAX_WORKING_SET))
    if d <= n and precompute is None:
        # The set may take about the memory that the whole Gram matrix would need instead.
        limit = max(d // SMALL_SHARE, min(d // 2, 5 * d * d // n))
        return Plan((Route.WORKING_SET, Route.GRAM), limit)
    # Past 4 N columns, sweeping them is faster than factoring them.
    return Plan((Route.WORKING_SET, Route.SWEEPS), min(max(4 * n, 1500), d, _MAX_WORKING_SET))


def ridge_favours_sweeps(norms: np.ndarray, n: int, l2: float) -> bool:
    """Whether to sweep the columns that exceed l1, of these lengths, and not to factor them.

    An l2 near the mean eigenvalue of their Gram matrix keeps most of them in the support, and
    makes it well-conditioned. Then a few sweeps cost less than that matrix, if they are many.
    """
    if len(norms) <= _FEW_SWEEPS * _PRODUCTS_PER_READ:
        return False
    return bool(np.square(norms).sum() / min(n, len(norms)) < 4 * l2)


def sparsity_favours_sweeps(columns: SparseColumns, l1: float, l2: float) -> bool:
    """Whether one fit's sweeps over the likely support would cost less than its Gram matrix."""
    scores = np.abs(columns.xy)
    likely, sweeps = np.flatnonzero(scores > l1), _FEW_SWEEPS
    if columns.squares[likely].sum() < 4 * l2 * len(likely):  # as in `ridge_favours_sweeps`
        sweeps //= 3
    else:
        likely = strongest(scores, l1, sparse_intake(columns))
    entries, m = columns.entries[likely].sum(), len(likely)
    products = entries**2 / len(columns.y) / 2
    return bool((sweeps + 5) * (entries + _SWEEP_COST) < products + factor_cost(m))


def sparse_for_paths(rows: Rows) -> Rows | None:
    """The rows less each column's usual value, if a path is quicker on those.

    With an intercept, they have the same slopes and residuals.
    """
    found = compressed_differences(rows.X) if rows.d > _MAX_SPARSE_GRAM else None
    return found and replace(rows, X=found[0])


def wants_gram(problem: Problem, penalties: int, precompute: bool | None) -> bool:
    """Whether the plan begins with the Gram matrix of all columns."""
    n, d, rows = problem.n, problem.d, problem.sample.rows
    if rows is None:
        return True
    if precompute is not None:
        return precompute
    if rows.known_moments:
        return True
    if rows.is_sparse and penalties > 1:
        return d <= max(_TINY, min(n, _MAX_SPARSE_GRAM))
    if rows.is_sparse and rows.entries > _SHORT_ROW * max(n, 1000):
        return False
    is_cheap = rows.is_sparse or n * d * d <= _QUICK_GRAM
    narrow = MAX_KEPT_COLUMNS if is_cheap else _NARROW
    return d <= max(_TINY, n if penalties > 1 else min(n, narrow))
