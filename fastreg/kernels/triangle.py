"""Solves with, and column removal from, an upper triangular R whose size changes.

R is the leading k x k block of a row-major array. Its rows, and every vector, are padded to whole
cache lines; what the padding holds is finite and otherwise ignored.
"""

import math

import numpy as np

from fastreg.kernels.jit import uncounted_kernel
from fastreg.kernels.simd import LANES, fma, load, load_first, splat, store, total


@uncounted_kernel
def subtract_rows(
    out: np.ndarray,
    at: int,
    matrix: np.ndarray,
    starts: tuple[int, int, int, int],
    factors: tuple[float, float, float, float],
    length: int,
) -> None:
    """out[at + j] -= sum_i factors[i] matrix[starts[i] + j], for j < length: 8 flops a column."""
    a, b, c, d = splat(-factors[0]), splat(-factors[1]), splat(-factors[2]), splat(-factors[3])
    for j in range(0, length, LANES):
        value = fma(a, load_first(matrix, starts[0] + j, length - j), load(out, at + j))
        value = fma(b, load_first(matrix, starts[1] + j, length - j), value)
        value = fma(c, load_first(matrix, starts[2] + j, length - j), value)
        store(out, at + j, fma(d, load_first(matrix, starts[3] + j, length - j), value))


@uncounted_kernel
def solve_transposed(R: np.ndarray, k: int, b: np.ndarray) -> None:
    """Replace b by R'^-1 b: k^2 flops and one read of R."""
    step = R.shape[1]
    for top in range(0, k, LANES):
        end = min(top + LANES, k)
        for i in range(top, end):
            value = b[np.uintp(i)]
            for p in range(top, i):
                value -= R[np.uintp(p), np.uintp(i)] * b[np.uintp(p)]
            b[np.uintp(i)] = value * (1 / R[i, i])
        if end < k:
            for i in range(top, end, 4):
                at = i * step + end
                starts = (at, at + step, at + 2 * step, at + 3 * step)
                subtract_rows(b, end, R, starts, (b[i], b[i + 1], b[i + 2], b[i + 3]), k - end)


@uncounted_kernel
def border(R: np.ndarray, k: int, panel: np.ndarray) -> None:
    """Give R the first k rows of eight more columns, in 8 k^2 flops and one read of it.

    `panel` has k + 8 vectors: the new columns' products with R's columns, then with each other.
    Those last are replaced by the Schur complement.
    """
    step, zero = R.shape[1], splat(0.0)
    for top in range(0, k, LANES):
        end = min(top + LANES, k)
        for i in range(top, end):
            value = load(panel, i * LANES)
            for p in range(top, i):
                value = fma(splat(-R[np.uintp(p), np.uintp(i)]), load(panel, p * LANES), value)
            value = value * splat(1 / R[i, i])
            store(panel, i * LANES, value)
            store(R, i * step + k, value)
        for p in range(top, end, 4):  # rows past the last one repeat it, with no weight
            left = end - p
            first, second = R[p], R[p + (left > 1)]
            third, fourth = R[p + 2 * (left > 2)], R[p + 3 * (left > 3)]
            a = zero - load(panel, p * LANES)
            b = zero - load(panel, (p + 1) * LANES) if left > 1 else zero
            c = zero - load(panel, (p + 2) * LANES) if left > 2 else zero
            d = zero - load(panel, (p + 3) * LANES) if left > 3 else zero
            for i in range(end, k + LANES):
                at = np.uintp(i)
                value = fma(splat(first[at]), a, load(panel, i * LANES))
                value = fma(splat(third[at]), c, fma(splat(second[at]), b, value))
                store(panel, i * LANES, fma(splat(fourth[at]), d, value))


@uncounted_kernel
def solve_upper(R: np.ndarray, k: int, b: np.ndarray, out: np.ndarray) -> None:
    """out = R^-1 b: k^2 flops and one read of R."""
    step = R.shape[1]
    for top in range((k - 1) // LANES * LANES, -1, -LANES):
        end = min(top + LANES, k)
        store(out, top, load_first(b, top, end - top))
        for i in range(top, end if end < k else top, 4):
            s0 = s1 = s2 = s3 = splat(0.0)
            for j in range(end, k, LANES):
                x, at = load(out, j), i * step + j
                s0, s1 = fma(load(R, at), x, s0), fma(load(R, at + step), x, s1)
                s2, s3 = fma(load(R, at + 2 * step), x, s2), fma(load(R, at + 3 * step), x, s3)
            out[i] -= total(s0)
            out[i + 1] -= total(s1)
            out[i + 2] -= total(s2)
            out[i + 3] -= total(s3)
        for i in range(end - 1, top - 1, -1):
            value = out[i]
            for p in range(end - 1, i, -1):
                value -= R[i, p] * out[p]
            out[i] = value * (1 / R[i, i])


@uncounted_kernel
def remove_column(R: np.ndarray, k: int, column: int, z: np.ndarray) -> None:
    """Delete a column and restore the triangle by Givens rotations, which also act on z.

    So R'z keeps its other entries. 3 (k - column)^2 flops.
    """
    step = R.shape[1]
    for i in range(column + 1):
        for at in range(i * step + column, i * step + k - 1, LANES):
            store(R, at, load(R, at + 1))
    for i in range(column, k - 1):  # row i has moved left by one already, and row i + 1 not yet
        length = math.sqrt(R[i, i] * R[i, i] + R[i + 1, i + 1] * R[i + 1, i + 1])
        cos, sin = R[i, i] / length, R[i + 1, i + 1] / length
        z[i], z[i + 1] = cos * z[i] + sin * z[i + 1], cos * z[i + 1] - sin * z[i]
        for at in range(i * step + i, i * step + k - 1, LANES):
            upper, lower = load(R, at), load(R, at + step + 1)
            store(R, at, fma(splat(cos), upper, splat(sin) * lower))
            store(R, at + step, fma(splat(cos), lower, splat(-sin) * upper))


@uncounted_kernel
def dot(a: np.ndarray, at: int, b: np.ndarray, bt: int, length: int) -> float:
    """The sum of a[at + j] b[bt + j] over j < length. Neither array needs padding."""
    even = odd = splat(0.0)
    for j in range(0, length, LANES):
        x, y = load_first(a, at + j, length - j), load_first(b, bt + j, length - j)
        even, odd = odd, fma(x, y, even)
    return total(even + odd)
