"""A smooth problem as the first-order solvers see it: centred rows that give gradients."""

import math
from dataclasses import dataclass

import numpy as np

from fastreg.core import threads
from fastreg.core.columns import column_precision, mean_and_variance, with_unit_step
from fastreg.core.layout import UNWEIGHTED, Matrix, aligned_zeros, by_rows, flat, read_only
from fastreg.core.limits import EPS, MAX_CONDITION, SINGLE_EPS
from fastreg.core.problem import Problem
from fastreg.core.sparse import compressed, full_column_shift, shifted
from fastreg.kernels import gradient
from fastreg.kernels.precision import SINGLE
from fastreg.kernels.simd import LANES
from fastreg.solvers.rank import Dependence, find_dependence
from fastreg.solvers.root import Root

_THREAD_DISCOUNT = 4  # a repeated pass finds X in the cache, so fewer threads pay for their waking


@dataclass(frozen=True, eq=False)
class Quadratic:
    """f(w) = |y - X w|^2_S / (2 weight) + l2 |w|^2 / 2, for X and y less their means."""

    problem: Problem
    rows: gradient.Rows
    weight: float
    mean: np.ndarray  # of the columns of [X, y]; zeros without an intercept
    variance: np.ndarray  # about `mean`
    rounding: float  # of a gradient, as a share of the residual, with the columns standardised
    passes: int  # that the set-up took
    root: np.ndarray | None = None  # root'root is the centred [X, y]' S [X, y]
    dependence: Dependence | None = None  # if the root shows dependent columns
    precomputed: bool = False  # `rows` are those of `root`, so a gradient does not read X

    @classmethod
    def of(cls, problem: Problem) -> "Quadratic":
        """Set up in one pass and O(D) memory."""
        data, centre = problem.rows, problem.fit_intercept
        X, shift = by_rows(data.X), np.zeros(data.d)
        if isinstance(X, np.ndarray):
            X = with_unit_step(X)
        elif centre:
            shift = full_column_shift(X, data.weights)
            X = shifted(X, shift)
        y = data.y
        mean, variance = mean_and_variance(X, data.weights, centre)
        level, spread = mean_and_variance(y[:, None], data.weights, centre)
        variance = np.concatenate([variance, spread])
        if not np.isfinite(variance).all() or variance.min(where=variance > 0, initial=1) < 1e-280:
            data.refuse_values()
        rows = _rows(X, y, data.weights, np.concatenate([mean, level]))
        mean = np.concatenate([mean + shift, level])
        rounding = _gradient_rounding(problem, mean, variance, column_precision(data.X))
        return cls(problem, rows, data.weight, mean, variance, rounding, 1)

    @classmethod
    def from_moments(cls, problem: Problem, precompute: bool) -> "Quadratic":
        """Set up with a triangular root, which shows the spectrum and may stand in for the rows."""
        rows_kept = problem.sample.rows
        sample = rows_kept.keeping_moments() if rows_kept else problem.sample
        used = sample.moments().about(problem.fit_intercept)
        mean, squares = used.mean, used.cross.diagonal()
        (root, condition), found, passes = used.cholesky_root(), None, 1
        if condition > MAX_CONDITION:
            stable = Root.of(problem.on(sample))
            root, found, passes = stable.matrix, find_dependence(stable), 2
        if precompute:
            X, y = np.ascontiguousarray(root[:, :-1]), read_only(root[:, -1].copy())
            rows = _rows(X, y, None, np.zeros_like(mean))
        else:
            data = problem.rows
            rows = _rows(with_unit_step(data.X), data.y, data.weights, mean)
        variance = squares / used.weight
        rounding = _gradient_rounding(problem, mean, variance, None)
        return cls(
            problem, rows, used.weight, mean, variance, rounding, passes, root, found, precompute
        )

    @property
    def work(self) -> int:
        """The cost of a pass, in dense elements."""
        n, d = len(self.rows[1]), self.problem.d
        if not self.precomputed and self.problem.rows.is_sparse:
            return 8 * (len(self.rows[0][0]) + n) + d
        return n * max(d, LANES)

    def spans(self) -> list[gradient.Span]:
        """One range of rows for each thread."""
        count = threads.thread_count(self.work / _THREAD_DISCOUNT)
        return [(rows.start, rows.stop) for rows in threads.split(len(self.rows[1]), count)]

    def sweep(self, probe: np.ndarray, spans: list[gradient.Span]) -> tuple[np.ndarray, float]:
        """One pass: X'Sr and r'Sr, as `kernels.gradient` defines them."""

        def part(span: gradient.Span) -> tuple[np.ndarray, float]:
            out, scratch = aligned_zeros(len(probe) + LANES), aligned_zeros(gradient.BLOCK)
            return out, gradient.sweep(self.rows, span, probe, out, scratch)

        (out, squares), *others = threads.run(part, spans, len(spans))
        for other, more in others:
            out += other
            squares += more
        return out, squares


def _gradient_rounding(
    problem: Problem, mean: np.ndarray, variance: np.ndarray, precision: np.ndarray | None
) -> float:
    """A few units in the last place of each entry, and what X's own rounding adds over the rows.

    The rounding of float32 columns matters only where no root or ridge keeps a run from fitting it.
    """
    diagonal = variance[:-1] + problem.l2
    offsets = mean[:-1] ** 2 / np.where(diagonal > 0, diagonal, np.inf)
    square = EPS**2 * (problem.d + offsets.sum() / problem.n)
    if precision is not None and SINGLE in precision:
        exposed = (precision == SINGLE) & (problem.l2 * MAX_CONDITION < diagonal)
        square += SINGLE_EPS**2 * (1 + offsets).max(where=exposed, initial=0) / problem.n
    return 4 * math.sqrt(square)


def _rows(X: Matrix, y: np.ndarray, weights: np.ndarray | None, mean: np.ndarray) -> gradient.Rows:
    matrix = flat(X) if isinstance(X, np.ndarray) else compressed(X)
    return matrix, y, UNWEIGHTED if weights is None else weights, mean
