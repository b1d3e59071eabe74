"""The mean, variance and precision of each column, from one pass and in O(D) memory."""

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import UNWEIGHTED, Matrix, Sparse, flat, has_unit_step
from fastreg.core.sparse import compressed, full_column_shift, shifted
from fastreg.kernels.gradient import add_powers, finish_powers
from fastreg.kernels.gram import sample_means
from fastreg.kernels.precision import dense_precision, mark_printed, sparse_precision
from fastreg.kernels.simd import LANES


@np.errstate(invalid="ignore", over="ignore")
def mean_and_variance(
    X: Matrix, weights: np.ndarray | None, centre: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Unless `centre`, the means are taken as zero. A column that cannot be squared gives NaN."""
    weight = X.shape[0] if weights is None else weights.sum()
    if isinstance(X, np.ndarray):
        shift, sums = _dense_sums(X, UNWEIGHTED if weights is None else weights, centre)
    else:
        shift, sums = _sparse_sums(X, weights, centre)
    variance = np.empty(len(shift))
    finish_powers(np.ascontiguousarray(sums), float(weight), centre, shift, variance)
    return shift, variance


def column_precision(X: Matrix) -> np.ndarray:
    """One of the codes of `kernels.precision` for each column."""
    codes = np.zeros(X.shape[1], dtype=np.int8)
    if isinstance(X, np.ndarray):
        dense_precision(flat(X), len(X), codes)
    else:
        sparse_precision(*compressed(X.tocsr())[:2], codes)
    return codes


def with_printed(codes: np.ndarray, X: Matrix) -> np.ndarray:
    """`column_precision`'s codes, with PRINTED where it applies. Only a near dependence asks."""
    marked = codes.copy()
    sample = X if isinstance(X, np.ndarray) else X.tocsr()[:: 1 + X.shape[0] // 256].toarray()
    mark_printed(flat(sample), len(sample), marked)
    return marked


def with_unit_step(X: np.ndarray) -> np.ndarray:
    """Vectors need neighbours in memory, so a view that skips rows and columns is copied."""
    return X if has_unit_step(X) else np.ascontiguousarray(X)


def _dense_sums(X: np.ndarray, weights: np.ndarray, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """A shift near the means, and the weighted sums of X - shift and of its squares."""
    (n, d), x = X.shape, flat(with_unit_step(X))
    shift = np.zeros(d)
    if centre:
        sample_means(x, n, weights, shift)

    def add(rows: slice) -> np.ndarray:
        sums = np.zeros((2, d + LANES))
        add_powers(x, (rows.start, rows.stop), weights, shift, sums)
        return sums[:, :d]

    count = threads.thread_count(n * d)
    return shift, np.sum(threads.run(add, threads.split(n, count), count), axis=0)


def _sparse_sums(
    X: Sparse, weights: np.ndarray | None, centre: bool
) -> tuple[np.ndarray, np.ndarray]:
    shift = full_column_shift(X, weights) if centre else np.zeros(X.shape[1])
    X, share = shifted(X, shift), np.ones(X.shape[0]) if weights is None else weights
    squares = type(X)((X.data**2, X.indices, X.indptr), X.shape)
    return shift, np.array([X.T @ share, squares.T @ share])
