"""The exact answer for a dense X of which few columns matter, from the Gram matrix of those few."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fastreg.kernels.gap import LARGEST
from fastreg.kernels.gather import scatter
from fastreg.solvers.lasso.columns import Columns, strongest
from fastreg.solvers.lasso.gram import ActiveSet

if TYPE_CHECKING:
    from fastreg.solvers.lasso.path import Path

SMALL_SHARE = 12  # a copy of one column in so many is small beside X

_BATCH = 12  # penalties checked in one pass over X
_REACH = 0.55  # a batch ends above this share of its first l1: further pulls cannot be foreseen
_MARGIN = 0.95  # columns whose pull may reach this share of l1 are taken in
_FIRST_COLUMNS = 64
_FIRST_ROOM = 768


class WorkingSet:
    """Some columns of X, each in a slot, with their Gram matrix and the support among them."""

    def __init__(self, columns: Columns, start: np.ndarray, limit: int) -> None:
        self.columns, self.limit = columns, limit
        self.members = np.empty(0, dtype=np.intp)
        n, d = columns.X.shape
        room = min(limit, _FIRST_ROOM, 2 * n + _FIRST_COLUMNS if n < d else d // SMALL_SHARE)
        self.rows, self.gram = np.empty((room, n)), np.zeros((room, room))
        self.means, self.xy = np.empty(limit), np.empty(limit)
        self.active = ActiveSet(self.gram, columns.yy, start[:0])
        if start.any():
            self.admit(start.nonzero()[0], self.members)
            self.active = ActiveSet(self.gram, columns.yy, start[self.members])
            self.active.describe(self.xy[: len(self.members)])

    def admit(self, new: np.ndarray, spare: np.ndarray) -> bool:
        """Put columns into the `spare` slots, then into fresh ones; False if past the limit."""
        before = len(self.members)
        m = before + max(len(new) - len(spare), 0)
        if m > self.limit:
            return False
        if m > len(self.gram):
            self._grow(min(2 * m, self.limit))
        slots = np.concatenate([spare[: len(new)], np.arange(before, m)])
        self.members = np.concatenate([self.members, new[: m - before]])
        self.members[slots] = new
        self.columns.copy(new, slots, self.rows, self.means)
        rows = self.rows[slots] if len(spare) else self.rows[before:m]
        with np.errstate(over="ignore", invalid="ignore"):
            self.xy[slots] = rows @ self.columns.y
            scatter(self.rows[:m] @ rows.T, slots, self.gram)
        if not self.gram.trace() < np.inf:
            self.columns.problem.rows.refuse_values()
        self.active.describe(self.xy[:m])
        return True

    def solve(self, path: "Path", rows: slice) -> np.ndarray:
        """One iteration on these penalties. Returns the pulls on all columns, a row a penalty."""
        columns, m = self.columns, len(self.members)
        penalties = path.l1s[rows] * columns.weight, path.l2s[rows] * columns.weight, path.positive
        coefs = self.active.solve_all(penalties, path.terms[rows])
        path.coefs[rows, self.members] = coefs
        path.intercepts[rows] = columns.y_mean - coefs @ self.means[:m]
        path.n_iter[rows] += 1
        path.n_passes += 1
        pulls = columns.pulls(columns.y - coefs @ self.rows[:m])
        inside = pulls[:, self.members]
        pulls[:, self.members] = 0.0  # the Gram matrix has judged these, free of their offsets
        largest = path.terms[rows, LARGEST]
        np.maximum(largest, pulls.max(axis=1), out=largest)
        if not path.positive:
            np.maximum(largest, -pulls.min(axis=1), out=largest)
        pulls[:, self.members] = inside
        path.score(rows, columns.yy, columns.weight)
        return pulls

    def _grow(self, room: int) -> None:
        m, rows, gram = len(self.members), self.rows, self.gram
        self.rows, self.gram = np.empty((room, rows.shape[1])), np.zeros((room, room))
        self.rows[:m], self.gram[:m, :m] = rows[:m], gram[:m, :m]
        self.active = ActiveSet(self.gram, self.columns.yy, self.active.coef[:m])


def on_working_set(columns: Columns, path: "Path", limit: int, hasty: bool) -> Iterator[None]:
    """An iteration solves on the set exactly, then reads X to find the columns that it missed.

    Returns unfinished if that takes more than `limit` columns; if `hasty`, once it seems likely to.
    """
    if np.count_nonzero(path.latest) > limit:
        return
    chosen = WorkingSet(columns, path.latest, limit)
    l1s, m = path.l1s * columns.weight, len(chosen.members)
    pulls = columns.pulls(columns.y - chosen.active.coef[None, :m] @ chosen.rows[:m])
    path.n_passes += 1
    solved, advanced = np.abs(pulls).max(axis=1), False  # the l1 at which each row of pulls holds
    while not path.finished:
        first = path.done
        rows = slice(first, first + int((l1s[first:][:_BATCH] >= _REACH * l1s[first]).sum()))
        scores = _scores(pulls, solved, l1s[rows], path.positive)
        idle = chosen.active.signs[: len(chosen.members)] == 0
        # A batch that gave up columns before advancing could cycle; one penalty only descends.
        give_up = advanced or rows.stop == first + 1
        spare = np.flatnonzero(idle & (scores[chosen.members] < _MARGIN) & give_up)
        scores[chosen.members] = 0.0
        if hasty and path.n_iter[first] > 1 and (scores > 1).sum() + (~idle).sum() > 1.2 * limit:
            return
        new = strongest(scores, _MARGIN, _FIRST_COLUMNS + int((~idle).sum()) // 2)
        path.coefs[first : first + _BATCH, chosen.members[spare]] = 0.0
        if not chosen.admit(new, spare):
            return
        pulls, solved = chosen.solve(path, rows), l1s[rows]
        settled = path.settled(rows)
        settled[0] |= not len(new) and path.n_iter[first] > 1  # nothing is left to try
        path.done += len(settled) if settled.all() else int(settled.argmin())
        path.latest, advanced = path.coefs[rows.stop - 1].copy(), path.done > first
        yield


def _scores(pulls: np.ndarray, solved: np.ndarray, l1s: np.ndarray, positive: bool) -> np.ndarray:
    """The largest share of l1 that each column's pull is known, or foreseen, to reach on `l1s`."""
    foreseen = pulls[-1]
    if len(solved) > 1 and solved[-1] < solved[-2]:
        ahead = (l1s[-1] - solved[-1]) / (solved[-1] - solved[-2])
        foreseen = foreseen + min(ahead, _BATCH) * (foreseen - pulls[-2])
    scores = (foreseen if positive else np.abs(foreseen)) / l1s[-1]
    for pull, l1 in zip(pulls, solved, strict=True):
        if l1s[-1] < l1 <= l1s[0]:
            np.maximum(scores, (pull if positive else np.abs(pull)) / l1, out=scores)
    return scores
