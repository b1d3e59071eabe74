"""Sweeps over a tall, column-major X as it lies, for a support too large to copy.

If its columns are well-conditioned, these cost less than the Gram matrix; if not, they soon stop.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fastreg.core.layout import flat
from fastreg.core.problem import Problem
from fastreg.kernels.gap import measure
from fastreg.kernels.sweep import sweep_in_place
from fastreg.solvers.lasso.columns import Columns

if TYPE_CHECKING:
    from fastreg.solvers.lasso.path import Path

_MIN_COLUMNS = 500
_COLUMNS_PER_SWEEP = 45  # the Gram matrix of D columns, with its solve, costs D / 45 full sweeps
_SWEEPS = 2  # between checks of the gap
_MARGIN = 0.95
_CHUNK = 32


def suits_in_place(problem: Problem) -> bool:
    return problem.d >= _MIN_COLUMNS and problem.rows.X.flags.f_contiguous


def in_place(columns: Columns, path: "Path") -> Iterator[None]:
    """Try the next penalty, as one iteration. Returns unfinished once it falls behind schedule."""
    t, coef, d = path.done, path.latest.copy(), len(path.latest)
    penalty = path.penalty(columns.weight)
    residual, support = columns.y.copy(), coef.nonzero()[0]
    for first in range(0, len(support), _CHUNK):
        part = support[first : first + _CHUNK]
        residual -= columns.take(part).predict(coef[part])
    means, norms, spent = np.full(d, np.nan), np.zeros(d), 0.0
    x, budget = flat(columns.X), d / _COLUMNS_PER_SWEEP
    chosen = np.arange(d)
    while True:
        for _ in range(_SWEEPS):
            statistics = means, norms, columns.roots, columns.anchor
            sweep_in_place(x, chosen, statistics, coef, residual, penalty)
            spent += len(chosen) / d
            chosen = chosen[coef[chosen] != 0]
        pull, squares = columns.pulls(residual), (columns.yy, float(residual @ residual))
        measure(coef, pull, norms, d, squares, penalty, path.terms[t])
        path.score(slice(t, t + 1), columns.yy, columns.weight)
        spent += 0.5
        path.n_passes += 1 + _SWEEPS * len(chosen) / d
        if path.gaps[t] <= path.tol:
            break
        if not path.gaps[t] <= path.tol ** ((spent - 2) / budget) or spent > budget + 2:
            return
        chosen = np.flatnonzero((coef != 0) | (np.abs(pull) > _MARGIN * penalty[0]))
    path.coefs[t], path.intercepts[t] = coef, columns.y_mean - means @ coef
    path.n_iter[t] += 1
    path.done += 1
    yield
