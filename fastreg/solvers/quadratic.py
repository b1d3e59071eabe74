"""A smooth problem as the first-order solvers see it: centred rows that give gradients."""

import math
from dataclasses import dataclass

import numpy as np

from fastreg.core import threads
from fastreg.core.columns import column_precision, mean_and_variance, with_unit_step
from fastreg.core.layout import UNWEIGHTED, Matrix, by_rows, flat, read_only
from fastreg.core.limits import MAX_CONDITION
from fastreg.core.problem import Problem
from fastreg.core.sparse import compressed, full_column_shift, shifted
from fastreg.kernels import gradient
from fastreg.kernels.descent import gradient_rounding, in_range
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
        X, y, d, weight = by_rows(data.X), data.y, data.d, data.weight
        mean, variance, shift = np.zeros(d + 1), np.empty(d + 1), None
        if isinstance(X, np.ndarray):
            X = with_unit_step(X)
        elif centre:
            shift = full_column_shift(X, data.weights)
            X = shifted(X, shift)
        rows = _rows(X, y, data.weights, mean)
        if isinstance(X, np.ndarray) and threads.thread_count(X.size) == 1:
            given = len(y), rows[2], weight, centre
            gradient.describe(rows[0], *given, mean[:d], variance[:d])
            gradient.describe((y, 1, len(y)), *given, mean[d:], variance[d:])
        else:
            mean[:d], variance[:d] = mean_and_variance(X, data.weights, centre)
            mean[d:], variance[d:] = mean_and_variance(y[:, None], data.weights, centre)
        if not in_range(variance):
            data.refuse_values()
        if shift is not None:
            mean = mean + np.append(shift, 0.0)
        precision, l2 = column_precision(data.X), problem.l2
        rounding = gradient_rounding(mean, variance, precision, len(y), l2, l2 * MAX_CONDITION)
        return cls(problem, rows, weight, mean, variance, rounding, 1)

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
        # The root keeps a run from fitting the rounding of float32 columns.
        rounding = gradient_rounding(
            mean, variance, used.precision, problem.n, problem.l2, math.inf
        )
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
        parts = threads.run(lambda s: gradient.fresh_sweep(self.rows, s, probe), spans, len(spans))
        (out, squares), *others = parts
        for other, more in others:
            out += other
            squares += more
        return out, squares


def _rows(X: Matrix, y: np.ndarray, weights: np.ndarray | None, mean: np.ndarray) -> gradient.Rows:
    matrix = flat(X) if isinstance(X, np.ndarray) else compressed(X)
    return matrix, y, UNWEIGHTED if weights is None else weights, mean
