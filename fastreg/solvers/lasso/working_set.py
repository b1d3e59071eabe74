"""The exact answer for an X of which few columns matter, from the Gram matrix of those few."""

from abc import ABC, abstractmethod

import numpy as np

from fastreg.core.layout import aligned_zeros, read_only
from fastreg.core.sparse import compressed
from fastreg.kernels import sparse_set
from fastreg.kernels.gap import GAP, NOISE, Totals, include_columns
from fastreg.kernels.gather import add_rows, scatter, score_columns
from fastreg.kernels.simd import LANES
from fastreg.kernels.sparse_line import Compressed
from fastreg.solvers.lasso.columns import (
    Columns,
    DenseColumns,
    SparseColumns,
    strongest,
    sum_over_rows,
)
from fastreg.solvers.lasso.gram import ActiveSet
from fastreg.solvers.lasso.method import Answers, LassoTask, factored_columns, sum_rounding

SMALL_SHARE = 12  # a copy of one column in so many is small beside X

_MARGIN = 0.95  # a column whose gradient may reach this share of l1 must be taken in
_NEGLIGIBLE = 0.01  # rounding below this share of l1 is covered by that margin


class WorkingSet(ABC):
    """Some columns of X, each in a slot, with their Gram matrix and the support among them.

    An iteration solves on the set exactly, then reads X to find the columns that it missed. The
    method gives up past `limit` columns; if `gives_up_early`, as soon as it seems likely to.
    """

    batch: int  # penalties checked in one pass over X
    reach: float  # a batch ends above this share of its first l1: gradients extrapolate no further
    intake: int  # the most that an empty set takes in at once
    growth: float  # the room made when the set outgrows its arrays, as a multiple of its size
    cancellation = 1.0  # the factor by which centring magnifies the rounding of the Gram matrix

    def __init__(
        self, columns: Columns, start: np.ndarray, limit: int, gives_up_early: bool
    ) -> None:
        self.limit, self.gives_up_early = limit, gives_up_early
        self.members, self.outside = np.empty(0, dtype=np.intp), np.ones(len(start), dtype=bool)
        self.gram, self.means, self.xy = np.empty((0, 0)), np.empty(limit), np.empty(limit)
        rounding = self.cancellation * sum_rounding(len(columns.y) + limit)
        self.totals = Totals(columns.yy, columns.y_mean, columns.weight, rounding)
        self.active = ActiveSet(self.gram, self.totals, start[:0])
        residual, support = columns.y, start.nonzero()[0]
        if len(support):
            self._admit(support, self.members)
            self.active = ActiveSet(self.gram, self.totals, start[support])
            self.active.use(self.xy[: len(support)], self.means[: len(support)])
            residual = residual - columns.take(support).predict(start[support])
        gradient, self.norms = columns.gradient_and_norms(residual)
        self.gradients, self.noise, self.longest = gradient[None], 0.0, self.norms.max()
        self.solved = np.abs(self.gradients).max(axis=1)  # the l1 at which each gradient holds
        self.remaining = 0  # the penalties that the last step was given

    @abstractmethod
    def _threshold(self, fall: float) -> float:
        """The least score to take in, if l1 will fall by this factor after the present batch."""

    @abstractmethod
    def _multiply(self, slots: np.ndarray) -> None:
        """Fill in `gram`, `xy` and `means` for the members that are new in these slots."""

    @abstractmethod
    def _gradients(self, coefs: np.ndarray) -> np.ndarray:
        """X'r for the residual of each row of the members' coefficients, in one pass."""

    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers | None:
        count = int(np.count_nonzero(task.l1s[: self.batch] >= self.reach * task.l1s[0]))
        batch, advanced = task.part(slice(count)), len(n_iter) < self.remaining
        scores = self._scores(batch)
        idle = self.active.signs[: len(self.members)] == 0
        support = len(idle) - int(np.count_nonzero(idle))
        inside, scores[self.members] = scores[self.members], 0.0
        if (
            self.gives_up_early
            and n_iter[0] > 1
            and (scores > 1).sum() + support > 1.2 * self.limit
        ):
            return None
        new = strongest(scores, _MARGIN, self.intake + support // 2)
        if len(new):
            # A batch that dropped columns before advancing could cycle; one penalty only descends.
            may_leave = idle & (advanced or count == 1)
            room = self.limit - len(self.members)
            if len(new) > room + np.count_nonzero(may_leave & (inside < _MARGIN)):
                return None
            threshold = self._threshold(task.l1s[-1] / batch.l1s[-1])
            most = min(self.intake + support // 2, room)
            if threshold < _MARGIN and len(new) < most:
                new = strongest(scores, threshold, most)
            self._admit(new, np.flatnonzero(may_leave & (inside < min(_MARGIN, scores[new].min()))))
        _, coefs, terms, *_ = self.active.solve(batch)
        exhausted = (terms[:, GAP] > task.tol).tolist()  # on the set alone
        exhausted[0] |= not len(new) and n_iter.item(0) > 1
        self.gradients, self.solved = self._gradients(coefs), batch.l1s
        self.noise, self.remaining = max(terms[:, NOISE].tolist()), len(n_iter)
        penalties = batch.l1s, batch.positive
        include_columns(self.gradients, self.norms, self.outside, penalties, self.totals.yy, terms)
        return Answers(self.members, coefs, terms, n_iter[:count] + 1, exhausted, 1.0)

    def _scores(self, batch: LassoTask) -> np.ndarray:
        """The largest share of l1 that each column's gradient is known, or expected, to reach."""
        solved, (first, last) = self.solved.tolist(), batch.l1s[[0, -1]].tolist()
        scores, ahead = np.empty(len(self.outside)), 0.0
        if len(solved) > 1 and solved[-1] < solved[-2]:
            ahead = min((last - solved[-1]) / (solved[-1] - solved[-2]), float(self.batch))
        score_columns((self.gradients, self.solved), (first, last), batch.positive, ahead, scores)
        if self.noise * self.longest > _NEGLIGIBLE * last:
            scores += self.norms * (self.noise / last)
        return scores

    def _admit(self, new: np.ndarray, spare: np.ndarray) -> None:
        """Put columns into the `spare` slots, then into fresh ones."""
        before, spare = len(self.members), spare[: len(new)]
        m = before + len(new) - len(spare)
        if m > len(self.gram):
            room = min(int(self.growth * m) + LANES, self.limit)
            gram, self.gram = self.gram, np.empty((room, room))
            self.gram[:before, :before] = gram[:before, :before]
            self.active = self.active.grown(self.gram)
        slots = np.concatenate([spare, np.arange(before, m)])
        self.outside[self.members[spare]], self.outside[new] = True, False
        self.members = np.concatenate([self.members, new[: m - before]])
        self.members[slots] = new
        self._multiply(slots)
        self.active.use(self.xy[:m], self.means[:m])


class DenseSet(WorkingSet):
    """It keeps a centred copy of each member, and multiplies by BLAS."""

    batch, reach, intake, growth = 12, 0.55, 64, 3.0

    def __init__(
        self, columns: DenseColumns, start: np.ndarray, limit: int, gives_up_early: bool
    ) -> None:
        self.columns, self.rows = columns, np.empty((0, len(columns.y)))
        super().__init__(columns, start, limit, gives_up_early)

    def _threshold(self, fall: float) -> float:
        return _MARGIN

    def _multiply(self, slots: np.ndarray) -> None:
        m, small = len(self.members), len(self.outside) // SMALL_SHARE
        if m > len(self.rows):
            room = min(len(self.gram), 2 * m if m > small else small)
            kept, self.rows = self.rows, np.empty((room, self.rows.shape[1]))
            self.rows[: len(kept)] = kept
        self.columns.copy(self.members[slots], slots, self.rows, self.means)
        first = slots.item(0)
        new = self.rows[first:m] if len(slots) == m - first else self.rows[slots]
        self.xy[slots] = new @ self.columns.y
        scatter(self.rows[:m] @ new.T, slots, self.gram)

    def _gradients(self, coefs: np.ndarray) -> np.ndarray:
        fitted = coefs @ self.rows[: len(self.members)]
        return self.columns.gradient(np.subtract(self.columns.y, fitted, out=fitted))


def sparse_intake(columns: SparseColumns) -> int:
    """As many columns as can be factored in the time of an iteration: about four sweeps of X."""
    return factored_columns(4 * columns.X.nnz)


class SparseSet(WorkingSet):
    """It keeps no copy of a column: new members' products take a pass over the rows.

    That pass costs nearly the same however many they are, so they are taken in generously.
    """

    batch, reach, growth = LANES, 0.3, 1.5

    def __init__(self, columns: SparseColumns, start: np.ndarray, limit: int) -> None:
        self.columns, self.cancellation = columns, columns.cancellation
        self.intake = sparse_intake(columns)
        super().__init__(columns, start, limit, gives_up_early=False)

    def _threshold(self, fall: float) -> float:
        return (0.85 if len(self.members) else 0.65) * fall  # the first gradient predicts less well

    def _multiply(self, slots: np.ndarray) -> None:
        columns, m, new = self.columns, len(self.members), self.members[slots]
        is_old = np.ones(m, dtype=bool)
        is_old[slots] = False
        in_order = np.concatenate([is_old.nonzero()[0], slots])
        chosen, numbers = self.members[in_order], np.full(len(self.outside), -1, dtype=np.int32)
        numbers[chosen] = np.arange(m)
        matrix = self._by_rows(chosen)

        def add(span: tuple[int, int]) -> np.ndarray:
            out = np.zeros((len(slots), m))
            sparse_set.add_new_products(matrix, span, columns.roots, numbers, out)
            return out

        n, entries = len(columns.y), columns.entries[chosen].sum()
        work = len(matrix[0]) + entries * columns.entries[new].sum() / n / 2
        products = sum_over_rows(add, n, work - len(slots) * m)
        sums = columns.sums[chosen]
        sparse_set.centre_new_products(products, in_order, sums, columns.weight, self.gram)
        self.gram[slots, slots] = columns.squares[new]
        self.xy[slots], self.means[slots] = columns.xy[new], columns.means(new)

    def _by_rows(self, chosen: np.ndarray) -> Compressed:
        """A CSR matrix that has these columns under their own numbers, and perhaps others."""
        X = self.columns.X
        matrix = compressed(X)
        if X.format == "csr":
            return matrix
        size, (_, rows, starts) = int(self.columns.entries[chosen].sum()), matrix
        out = np.empty(size), np.empty(size, rows.dtype), np.zeros(X.shape[0] + 1, starts.dtype)
        sparse_set.transpose_columns(matrix, chosen, out)
        return read_only(out[0]), read_only(out[1]), read_only(out[2])

    def _gradients(self, coefs: np.ndarray) -> np.ndarray:
        columns = self.columns
        intercepts = coefs @ columns.sums[self.members] / -columns.weight
        if len(coefs) > 1:
            columns.X = columns.X.tocsr()  # a path's many passes repay the conversion
            return self._several_gradients(coefs, intercepts)
        (n, d), matrix = columns.X.shape, compressed(columns.X)
        coef = np.zeros(d)
        coef[self.members] = coefs[0]
        if columns.X.format == "csc":
            fitted = np.full(n, intercepts[0])
            add_rows(matrix, (0, d), coef, fitted)
            fitted *= columns.roots
            return columns.gradient(np.subtract(columns.y, fitted, out=fitted))[None]

        def add(span: tuple[int, int]) -> np.ndarray:
            out, model = np.zeros(d), (coef, intercepts.item())
            sparse_set.add_gradient_by_rows(matrix, span, columns.roots, columns.y, model, out)
            return out

        return sum_over_rows(add, n, 2 * columns.X.nnz)[None]

    def _several_gradients(self, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        columns, (count, m) = self.columns, coefs.shape
        (n, d), matrix = columns.X.shape, compressed(columns.X)
        vectors = aligned_zeros((m + 2) * LANES)  # vector m stays zero, for the columns outside
        table = vectors.reshape(-1, LANES)
        table[:m, :count], table[-1, :count] = coefs.T, intercepts
        slots = np.full(d, m, dtype=np.int32)
        slots[self.members] = np.arange(m)

        def add(span: tuple[int, int]) -> np.ndarray:
            out, models = aligned_zeros(d * LANES), (slots, vectors)
            sparse_set.add_gradients_by_rows(matrix, span, columns.roots, columns.y, models, out)
            return out

        lanes = sum_over_rows(add, n, 2 * columns.X.nnz - d * LANES).reshape(d, LANES)
        return np.ascontiguousarray(lanes[:, :count].T)
