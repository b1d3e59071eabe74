"""The exact answer for a dense X of which few columns matter, from the Gram matrix of those few."""

import numpy as np

from fastreg.kernels.gap import GAP, NOISE, Totals, include_columns
from fastreg.kernels.gather import scatter
from fastreg.solvers.lasso.columns import Columns, strongest
from fastreg.solvers.lasso.gram import ActiveSet
from fastreg.solvers.lasso.method import Answers, LassoTask, sum_rounding

SMALL_SHARE = 12  # a copy of one column in so many is small beside X

_BATCH = 12  # penalties checked in one pass over X
_REACH = 0.55  # a batch ends above this share of its first l1: gradients extrapolate no further
_MARGIN = 0.95  # columns whose gradient may reach this share of l1 are taken in
_NEGLIGIBLE = 0.01  # rounding below this share of l1 is covered by that margin
_FIRST_COLUMNS = 64
_FIRST_ROOM = 768


class WorkingSet:
    """Some columns of X, each in a slot, with their Gram matrix and the support among them.

    An iteration solves on the set exactly, then reads X to find the columns that it missed. The
    method gives up past `limit` columns; if `gives_up_early`, as soon as it seems likely to.
    """

    def __init__(
        self, columns: Columns, start: np.ndarray, limit: int, gives_up_early: bool
    ) -> None:
        self.columns, self.limit, self.gives_up_early = columns, limit, gives_up_early
        n, d = columns.X.shape
        self.members, self.outside = np.empty(0, dtype=np.intp), np.ones(d, dtype=bool)
        room = min(limit, _FIRST_ROOM, 2 * n + _FIRST_COLUMNS if n < d else d // SMALL_SHARE)
        self.rows, self.gram = np.empty((room, n)), np.zeros((room, room))
        self.means, self.xy = np.empty(limit), np.empty(limit)
        self.totals = Totals(columns.yy, columns.y_mean, columns.weight, sum_rounding(n + limit))
        self.active = ActiveSet(self.gram, self.totals, start[:0])
        residual, support = columns.y, start.nonzero()[0]
        if len(support):
            residual = residual - columns.take(support).predict(start[support])
            self._admit(support, self.members)
            self.active = ActiveSet(self.gram, self.totals, start[support])
            self.active.use(self.xy[: len(support)], self.means[: len(support)])
        gradient, self.norms = columns.gradient_and_norms(residual)
        self.gradients, self.noise, self.longest = gradient[None], 0.0, self.norms.max()
        self.solved = np.abs(self.gradients).max(axis=1)  # the l1 at which each gradient holds
        self.remaining = 0  # the penalties that the last step was given

    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers | None:
        count = int(np.count_nonzero(task.l1s[:_BATCH] >= _REACH * task.l1s[0]))
        batch, advanced = task.part(slice(count)), len(n_iter) < self.remaining
        scores = self._scores(batch)
        idle = self.active.signs[: len(self.members)] == 0
        support = len(idle) - int(np.count_nonzero(idle))
        # A batch that dropped columns before advancing could cycle; one penalty only descends.
        spare = np.flatnonzero(idle & (scores[self.members] < _MARGIN) & (advanced or count == 1))
        scores[self.members] = 0.0
        if (
            self.gives_up_early
            and n_iter[0] > 1
            and (scores > 1).sum() + support > 1.2 * self.limit
        ):
            return None
        new = strongest(scores, _MARGIN, _FIRST_COLUMNS + support // 2)
        if len(self.members) + len(new) - len(spare) > self.limit:
            return None
        self._admit(new, spare)
        _, coefs, terms, *_ = self.active.solve(batch)
        exhausted = (terms[:, GAP] > task.tol).tolist()  # on the set alone
        exhausted[0] |= not len(new) and n_iter.item(0) > 1
        residuals = self.columns.y - coefs @ self.rows[: len(self.members)]
        self.gradients, self.solved = self.columns.gradient(residuals), batch.l1s
        self.noise, self.remaining = max(terms[:, NOISE].tolist()), len(n_iter)
        penalties = batch.l1s, batch.positive
        include_columns(self.gradients, self.norms, self.outside, penalties, self.totals.yy, terms)
        return Answers(self.members, coefs, terms, n_iter[:count] + 1, exhausted, 1.0)

    def _scores(self, batch: LassoTask) -> np.ndarray:
        """The largest share of l1 that each column's gradient is known, or expected, to reach."""
        gradients, solved, l1s = self.gradients, self.solved, batch.l1s
        expected = gradients[-1]
        if len(solved) > 1 and solved[-1] < solved[-2]:
            ahead = (l1s[-1] - solved[-1]) / (solved[-1] - solved[-2])
            expected = expected + min(ahead, _BATCH) * (expected - gradients[-2])
        scores = (expected if batch.positive else np.abs(expected)) / l1s[-1]
        for gradient, l1 in zip(gradients, solved, strict=True):
            if l1s[-1] < l1 <= l1s[0]:
                reached = gradient if batch.positive else np.abs(gradient)
                np.maximum(scores, reached / l1, out=scores)
        if self.noise * self.longest > _NEGLIGIBLE * l1s[-1]:
            scores += self.norms * (self.noise / l1s[-1])
        return scores

    def _admit(self, new: np.ndarray, spare: np.ndarray) -> None:
        """Put columns into the `spare` slots, then into fresh ones."""
        before, spare = len(self.members), spare[: len(new)]
        m = before + len(new) - len(spare)
        if m > len(self.gram):
            self._grow(min(2 * m, self.limit))
        slots = np.concatenate([spare, np.arange(before, m)])
        self.outside[self.members[spare]], self.outside[new] = True, False
        self.members = np.concatenate([self.members, new[: m - before]])
        self.members[slots] = new
        self.columns.copy(new, slots, self.rows, self.means)
        rows = self.rows[slots] if len(spare) else self.rows[before:m]
        self.xy[slots] = rows @ self.columns.y
        scatter(self.rows[:m] @ rows.T, slots, self.gram)
        self.active.use(self.xy[:m], self.means[:m])

    def _grow(self, room: int) -> None:
        m, rows, gram = len(self.members), self.rows, self.gram
        self.rows, self.gram = np.empty((room, rows.shape[1])), np.zeros((room, room))
        self.rows[:m], self.gram[:m, :m] = rows[:m], gram[:m, :m]
        self.active = ActiveSet(self.gram, self.totals, self.active.coef[:m])
