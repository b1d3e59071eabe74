"""A smooth problem as the first-order solvers see it: centred rows that give gradients."""

from dataclasses import dataclass

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import UNWEIGHTED, Matrix, aligned_zeros, by_rows, flat, read_only
from fastreg.core.problem import Problem
from fastreg.core.sparse import compressed, full_column_shift, shifted
from fastreg.kernels import gradient
from fastreg.kernels.gram import sample_means
from fastreg.kernels.simd import LANES
from fastreg.solvers.rank import dependence, noise

_THREAD_DISCOUNT = 4  # a repeated pass finds X in the cache, so fewer threads pay for their waking
_CHOLESKY_SUFFICES = 1e8  # up to this condition, it gives the least eigenvalue to 8 digits


@dataclass(frozen=True, eq=False)
class Quadratic:
    """f(w) = |y - X w|^2_S / (2 weight) + l2 |w|^2 / 2, for X and y less their means."""

    problem: Problem
    rows: gradient.Rows
    weight: float
    mean: np.ndarray  # of the columns of [X, y]; zeros without an intercept
    variance: np.ndarray  # about `mean`
    passes: int  # that the set-up took
    root: np.ndarray | None = None  # root'root is the centred [X, y]' S [X, y]
    space: np.ndarray | None = None  # if the root shows dependent columns: X's row space
    precomputed: bool = False  # `rows` are those of `root`, so a gradient does not read X

    @classmethod
    def of(cls, problem: Problem) -> "Quadratic":
        """Set up in one pass and O(D) memory."""
        y, weight = problem.y, problem.total_weight
        level, spread = _dense_statistics(y[:, None], problem, weight)
        if problem.is_sparse:
            X = by_rows(problem.X)
            shift = full_column_shift(X, problem.weights) * problem.fit_intercept
            X = shifted(X, shift)
            mean, variance = _sparse_statistics(X, problem, weight)
        else:
            X, shift = _with_unit_step(problem.X), np.zeros(problem.d)
            mean, variance = _dense_statistics(X, problem, weight)
        variance = np.concatenate([variance, spread])
        if not np.isfinite(variance).all() or variance.min(where=variance > 0, initial=1) < 1e-280:
            problem.refuse_values()
        rows = _rows(X, y, problem.weights, np.concatenate([mean, level]))
        return cls(problem, rows, weight, np.concatenate([mean + shift, level]), variance, 1)

    @classmethod
    def from_moments(cls, problem: Problem, precompute: bool) -> "Quadratic":
        """Set up with a triangular root, which shows the spectrum and may stand in for the rows."""
        y, moments = problem.y, problem.moments()
        used, d = moments.about(problem.fit_intercept), problem.d
        mean, squares = used.mean, used.cross.diagonal()
        (root, condition), space, passes = used.cholesky_root(), None, 1
        if condition > _CHOLESKY_SUFFICES:
            stable = moments.with_root(problem.X, problem.targets, problem.weights)
            root, passes = stable.about(problem.fit_intercept).stable_root(), 2
            errors = noise(np.sqrt(squares[:d]), mean[:d], used.weight, problem.n)
            found = dependence(root[:, :d], errors)
            space = found.row_space() if len(found.dependent) else None
        if precompute:
            X, y = np.ascontiguousarray(root[:, :-1]), read_only(root[:, -1].copy())
            rows = _rows(X, y, None, np.zeros_like(mean))
        else:
            rows = _rows(_with_unit_step(problem.X), y, problem.weights, mean)
        variance = squares / used.weight
        return cls(problem, rows, used.weight, mean, variance, passes, root, space, precompute)

    @property
    def work(self) -> int:
        """The cost of a pass, in dense elements."""
        n, d = len(self.rows[1]), self.problem.d
        if self.problem.is_sparse and not self.precomputed:
            return 8 * (len(self.rows[0][0]) + n) + d
        return n * max(d, LANES)

    def spans(self) -> list[gradient.Span]:
        """One range of rows for each thread."""
        return _spans(len(self.rows[1]), self.work / _THREAD_DISCOUNT)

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


def _rows(X: Matrix, y: np.ndarray, weights: np.ndarray | None, mean: np.ndarray) -> gradient.Rows:
    matrix = flat(X) if isinstance(X, np.ndarray) else compressed(X)
    return matrix, y, UNWEIGHTED if weights is None else weights, mean


def _spans(n: int, work: float) -> list[gradient.Span]:
    return [(rows.start, rows.stop) for rows in threads.split(n, threads.thread_count(work))]


def _with_unit_step(X: np.ndarray) -> np.ndarray:
    """Vectors need neighbours in memory, so a view that skips rows and columns is copied."""
    return X if X.flags.forc or X.itemsize in X.strides else np.ascontiguousarray(X)


def _dense_statistics(
    X: np.ndarray, problem: Problem, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    (n, d), x = X.shape, flat(X)
    weights = UNWEIGHTED if problem.weights is None else problem.weights
    shift = np.zeros(d)
    if problem.fit_intercept:
        sample_means(x, n, weights, shift)

    def part(span: gradient.Span) -> np.ndarray:
        sums = np.zeros((2, d + LANES))
        gradient.add_powers(x, span, weights, shift, sums)
        return sums[:, :d]

    spans = _spans(n, n * d)
    with np.errstate(invalid="ignore", over="ignore"):
        first, second = np.sum(threads.run(part, spans, len(spans)), axis=0) / weight
        second[(second == 0) & (first != 0)] = np.nan  # the squares underflowed
        return (shift + first, second - first**2) if problem.fit_intercept else (shift, second)


def _sparse_statistics(X: Matrix, problem: Problem, weight: float) -> tuple[np.ndarray, np.ndarray]:
    share = np.ones(problem.n) if problem.weights is None else problem.weights
    with np.errstate(invalid="ignore", over="ignore"):
        first = X.T @ share / weight
        second = type(X)((X.data**2, X.indices, X.indptr), X.shape).T @ share / weight
        second[(second == 0) & (first != 0)] = np.nan  # the squares underflowed
        mean = first if problem.fit_intercept else np.zeros(problem.d)
        variance = second - mean**2
        return mean, np.where(variance < 1e-14 * second, 0.0, variance)
