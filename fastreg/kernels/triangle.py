"""Solves with, and column removal from, an upper triangular R whose size changes.

R is the leading k x k block of a row-major array. Its rows, and every vector, are padded to whole
cache lines; what the padding holds is finite and otherwise ignored.
"""

import math

import numpy as np

from fastreg.kernels.jit import kernel
from fastreg.kernels.simd import LANES, fma, load, load_first, splat, store, total


@kernel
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


@kernel
def solve_transposed(R: np.ndarray, k: int, rows: np.ndarray, count: int) -> None:
    """Replace the first `count` rows b by R'^-1 b: k^2 flops each, and one read of R for all."""
    step = R.shape[1]
    for top in range(0, k, LANES):
        end = min(top + LANES, k)
        for c in range(count):
            for i in range(top, end):
                value = rows[c, i]
                for p in range(top, i):
                    value -= R[p, i] * rows[c, p]
                rows[c, i] = value * (1 / R[i, i])
        for c in range(count if end < k else 0):
            for i in range(top, end, 4):
                at = i * step + end
                starts = (at, at + step, at + 2 * step, at + 3 * step)
                factors = (rows[c, i], rows[c, i + 1], rows[c, i + 2], rows[c, i + 3])
                subtract_rows(rows, c * step + end, R, starts, factors, k - end)


@kernel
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


@kernel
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


@kernel
def dot(a: np.ndarray, at: int, b: np.ndarray, bt: int, length: int) -> float:
    """The sum of a[at + j] b[bt + j] over j < length. Neither array needs padding."""
    even = odd = splat(0.0)
    for j in range(0, length, LANES):
        x, y = load_first(a, at + j, length - j), load_first(b, bt + j, length - j)
        even, odd = odd, fma(x, y, even)
    return total(even + odd)
