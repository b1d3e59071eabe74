"""The exact answer from cross-products alone, at a cost that does not depend on N."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fastreg.core.layout import aligned_zeros, read_only
from fastreg.core.moments import Moments
from fastreg.kernels.active_set import BATCH, COEF, NORMS, SIGN, VECTORS, XY, follow
from fastreg.kernels.simd import LANES

if TYPE_CHECKING:
    from fastreg.solvers.lasso.path import Path


class ActiveSet:
    """A support and its Cholesky factor, kept from one penalty to the next.

    Between solves the caller may add columns to `gram`, or replace those outside the support, and
    then calls `describe`.
    """

    def __init__(self, gram: np.ndarray, yy: float, start: np.ndarray) -> None:
        room = len(gram)
        width = (room // LANES + 2 | 1) * LANES  # an odd number of cache lines spreads the rows out
        space = aligned_zeros((room + BATCH + VECTORS) * width).reshape(-1, width)
        self.gram, self.yy, self.vectors = read_only(gram), yy, space[-VECTORS:]
        self.coef, self.signs = self.vectors[COEF], self.vectors[SIGN]
        order, support = np.empty(room, dtype=np.intp), start.nonzero()[0]
        if len(support):
            order[: len(support)] = support
            self.coef[support], self.signs[support] = start[support], np.sign(start[support])
        self._space = space[:room], space[room : room + BATCH], self.vectors, order
        self._factor = 0, len(support), 0.0
        self.m = 0

    def describe(self, xy: np.ndarray) -> None:
        """Take the first len(xy) columns into use."""
        self.m = m = len(xy)
        self.vectors[XY, :m] = xy
        np.sqrt(self.gram.diagonal()[:m], out=self.vectors[NORMS, :m])

    def solve(
        self,
        penalties: tuple[np.ndarray, np.ndarray, bool],
        out: tuple[np.ndarray, np.ndarray, np.ndarray],
        max_steps: int,
        each: bool = False,
    ) -> Iterator[int]:
        """Yield how many penalties are done: after `each` step, or else a few times a second."""
        done, data = 0, (self.gram, self.m, self.yy)
        while done < len(penalties[0]):
            state = (done, *self._factor)
            state = follow(data, self._space, state, penalties, (max_steps, each), out)
            done, self._factor = state[0], state[1:]
            yield done

    def solve_all(
        self, penalties: tuple[np.ndarray, np.ndarray, bool], terms: np.ndarray
    ) -> np.ndarray:
        """The coefficients, a row a penalty, with no limit that a solvable problem would meet."""
        coefs, steps = np.zeros((len(terms), self.m)), np.zeros(len(terms), dtype=np.intp)
        for _ in self.solve(penalties, (coefs, terms, steps), 100 + 10 * self.m):
            pass
        return coefs


def on_gram(used: Moments, path: "Path", each: bool = False) -> Iterator[None]:
    """An iteration is one step. `used` are the moments that the fit works on."""
    d, weight, rows = used.d, used.weight, slice(path.done, None)
    products = used.cross[d]
    yy = float(products[d])
    active = ActiveSet(np.ascontiguousarray(used.cross), yy, path.latest)
    active.describe(products[:d])
    penalties = path.l1s[rows] * weight, path.l2s[rows] * weight, path.positive
    out = path.coefs[rows], path.terms[rows], path.n_iter[rows]
    for done in active.solve(penalties, out, path.max_iter, each):
        path.done = rows.start + done
        if each or path.finished:
            path.score(rows, yy, weight)
            path.intercepts[rows] = used.intercept(path.coefs[rows])
            yield
