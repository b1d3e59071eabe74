"""The active-set method on cross-products alone, at a cost that does not depend on N."""

import numpy as np

from fastreg.core.layout import aligned_zeros, read_only
from fastreg.core.moments import Moments
from fastreg.kernels.active_set import COEF, MEANS, NORMS, SIGN, VECTORS, XY, follow
from fastreg.kernels.gap import TERMS, Totals
from fastreg.kernels.simd import LANES
from fastreg.solvers.lasso.method import Answers, LassoTask, sum_rounding


class ActiveSet:
    """A support and its Cholesky factor, kept from one penalty to the next. An iteration is a step.

    Between steps the caller may add columns to `gram`, or replace those outside the support, and
    then calls `use`. With `each`, `step` returns after one iteration, and otherwise at the optimum.
    """

    def __init__(
        self, gram: np.ndarray, totals: Totals, start: np.ndarray, each: bool = False
    ) -> None:
        room = len(gram)
        width = (room // LANES + 2 | 1) * LANES  # an odd number of cache lines spreads the rows out
        whole = aligned_zeros((room + LANES + VECTORS) * width)
        space, panel = whole.reshape(-1, width), whole[room * width : (room + LANES) * width]
        self.gram, self.totals, self.vectors = read_only(gram), totals, space[-VECTORS:]
        order, support = np.empty(room, dtype=np.intp), start.nonzero()[0]
        if len(support):
            order[: len(support)] = support
            self.coef[support], self.signs[support] = start[support], np.sign(start[support])
        self._space = space[:room], panel, self.vectors, order
        self._factor = 0, len(support), 0.0, 0.0
        self.m, self.each = 0, each

    @property
    def coef(self) -> np.ndarray:
        return self.vectors[COEF]

    @property
    def signs(self) -> np.ndarray:
        return self.vectors[SIGN]

    @classmethod
    def of_moments(cls, used: Moments, start: np.ndarray, each: bool = False) -> "ActiveSet":
        """The method on all the columns of `used`, the moments that the fit works on."""
        d, cross = used.d, np.ascontiguousarray(used.cross)
        totals = Totals(cross.item(d, d), used.mean.item(d), used.weight, sum_rounding(used.n + d))
        active = cls(cross, totals, start, each)
        active.use(cross[d, :d], used.mean[:d])
        return active

    def grown(self, gram: np.ndarray) -> "ActiveSet":
        """The same support and factor, on a larger `gram` that begins with the present one."""
        larger, k = ActiveSet(gram, self.totals, self.coef[:0]), self._factor[0]
        larger.vectors[:, : self.m] = self.vectors[:, : self.m]
        larger._space[0][:k, :k] = self._space[0][:k, :k]
        larger._space[-1][: self.m] = self._space[-1][: self.m]
        larger._factor = self._factor
        return larger

    def use(self, xy: np.ndarray, means: np.ndarray) -> None:
        """Take the first len(xy) columns into use."""
        self.m = m = len(xy)
        self.vectors[XY, :m], self.vectors[MEANS, :m] = xy, means
        np.sqrt(self.gram.diagonal()[:m], out=self.vectors[NORMS, :m])

    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers:
        if self.each:
            task, n_iter = task.part(slice(1)), n_iter[:1]
        count, done = len(n_iter), 0
        coefs, terms = np.zeros((count, self.m)), np.zeros((count, TERMS))
        data, steps = (self.gram, self.m, tuple(self.totals)), n_iter.copy()
        penalties = task.l1s, task.l2s, task.positive
        limits = task.tol, task.max_iter, self.each
        while done < count and not (self.each and steps[0] > n_iter[0]):
            state = (done, *self._factor)
            state = follow(data, self._space, state, penalties, limits, (coefs, terms, steps))
            done, self._factor = state[0], state[1:]
        return Answers(slice(None), coefs, terms, steps, [done == count] * count, 0.0)

    def solve(self, task: LassoTask) -> Answers:
        """Solve a subproblem, with no limit on the steps that a solvable one would meet."""
        unlimited = task._replace(max_iter=100 + 10 * self.m)
        return self.step(unlimited, np.zeros(len(task.l1s), dtype=np.intp))
