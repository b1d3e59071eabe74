"""Cross-products of [X, Y, 1] about a shift: the pass that `Moments` are made from.

The powers of some columns are two rows: their weighted sums, and the sums of their squares.
"""

import functools
import math
import operator
from itertools import pairwise

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import UNWEIGHTED, Matrix, Sparse, aligned_zeros, flat, row_blocks
from fastreg.core.sparse import compressed, full_column_shift, shifted
from fastreg.kernels.gram import add_products, add_sparse_products, sample_means
from fastreg.kernels.large_gram import add_single_products, add_target_products
from fastreg.kernels.simd import LANES

_FLOPS_PER_READ = 16
_FLOPS_PER_CALL = 2e10  # a fraction of a second, so that Ctrl-C is heard


def guess_means(X: Matrix, Y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """A shift near the means of [X, Y]. Sparse columns are shifted only if they are mostly full."""
    n, d = X.shape
    shift = np.zeros(d + Y.shape[1])
    given = UNWEIGHTED if weights is None else weights
    if isinstance(X, np.ndarray):
        sample_means(flat(X), n, given, shift[:d])
    else:
        shift[:d] = full_column_shift(X, weights)
    sample_means(flat(Y), n, given, shift[d:])
    return shift


def shifted_products(
    X: Matrix, Y: np.ndarray, weights: np.ndarray | None, shift: np.ndarray
) -> np.ndarray:
    """A square matrix, perhaps padded, whose upper triangle is Z'SZ for Z = [[X, Y] - shift, 1]."""
    if not isinstance(X, np.ndarray):
        return _sparse_products(X, Y, weights, shift)
    return _dense_products(X, Y, weights, shift, single=False)[0]


def single_products(
    X: np.ndarray, Y: np.ndarray, weights: np.ndarray | None, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`shifted_products` in float32 arithmetic, and the powers of Z's columns in float64."""
    return _dense_products(X, Y, weights, shift, single=True)


def target_products(
    X: np.ndarray, Y: np.ndarray, weights: np.ndarray | None, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """X'SY and the powers of Y's columns, for X and Y less `shift`."""
    (n, d), count = X.shape, Y.shape[1]
    height = -(-d // LANES) * LANES
    products, powers = np.empty((d, count)), np.empty((2, count))

    def add(targets: slice) -> None:
        k = targets.stop - targets.start
        side = -(-k // LANES) * LANES
        out, sums = aligned_zeros(height * side).reshape(height, side), np.zeros((2, side))
        origins = shift[:d], shift[d:][targets]
        for block in row_blocks(slice(0, n), d, at_least=int(_FLOPS_PER_CALL / out.size) + 1024):
            x, y = X[block], Y[block, targets]
            given = UNWEIGHTED if weights is None else weights[block]
            add_target_products(flat(x), flat(y), given, (len(x), d, k), *origins, out, sums)
        products[:, targets], powers[:, targets] = out[:d, :k], sums[:, :k]

    workers = threads.thread_count(Y.size * max(1, 2 * d / _FLOPS_PER_READ))
    threads.run(add, threads.split(count, workers), workers)
    return products, powers


def _dense_products(
    X: np.ndarray, Y: np.ndarray, weights: np.ndarray | None, shift: np.ndarray, single: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The products, and the powers of Z's columns, which stay zero unless `single`."""
    (n, d), m = X.shape, len(shift)
    width = 2 * LANES if single else LANES
    panels = m // width + 1
    side = panels * width

    def add(job: tuple[slice, tuple[int, int], np.ndarray]) -> None:
        rows, stripe, out = job
        for block in row_blocks(rows, d, at_least=int(_FLOPS_PER_CALL / side**2) + 1024):
            x, y = (X, Y) if block.stop - block.start == n else (X[block], Y[block])
            given = UNWEIGHTED if weights is None else weights[block]
            data = flat(x), flat(y), given, (len(x), d, m - d), shift, stripe
            if single:
                add_single_products(*data, out[:side], out[side:])
            else:
                add_products(*data, out[:side])

    count = threads.thread_count(n * side * max(1, side / _FLOPS_PER_READ))
    if count == 1:
        total = aligned_zeros((side + 2) * side).reshape(-1, side)
        add((slice(0, n), (0, panels), total))
        return total[:side], total[side:]
    # Each range of rows needs its own sums. Where those would rival X in size, threads share one
    # matrix instead and take stripes of its columns, of equal area, each packing the rows anew.
    ranges = threads.split(n, max(1, min(count, n // (16 * side))))
    sums = [aligned_zeros((side + 2) * side).reshape(-1, side) for _ in ranges]
    stripes = count // len(ranges)
    edges = [round(panels * math.sqrt(k / stripes)) for k in range(stripes + 1)]
    jobs = [
        (rows, stripe, out)
        for rows, out in zip(ranges, sums, strict=True)
        for stripe in pairwise(edges)
    ]
    threads.run(add, jobs, count)
    total = functools.reduce(operator.iadd, sums)
    return total[:side], total[side:]


@np.errstate(invalid="ignore")  # an infinity is reported from the result
def _sparse_products(
    X: Sparse, Y: np.ndarray, weights: np.ndarray | None, shift: np.ndarray
) -> np.ndarray:
    (n, d), side = X.shape, len(shift) + 1
    X = shifted(X.tocsr(), shift[:d])
    Y = np.column_stack([Y - shift[d:], np.ones(n)])
    values, columns, starts = compressed(X)

    def add(rows: slice) -> np.ndarray:
        out, given = np.zeros((side, side)), UNWEIGHTED if weights is None else weights[rows]
        add_sparse_products(
            starts[rows.start :], columns, values, np.ascontiguousarray(Y[rows]), given, out
        )
        return out

    work = X.nnz * (X.nnz / n + 4)
    count = min(threads.thread_count(work), 1 + int(work / side**2 / 8))
    return functools.reduce(operator.iadd, threads.run(add, threads.split(n, count), count))
