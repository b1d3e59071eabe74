"""Read X for a working set: score all the columns, and move the chosen ones into its slots."""

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel, reassociating_kernel
from fastreg.kernels.simd import LANES
from fastreg.kernels.sweep import Compressed
from fastreg.kernels.triangle import dot


@reassociating_kernel
def gather(
    x: Flat,
    chosen: np.ndarray,
    slots: np.ndarray,
    roots: np.ndarray,
    anchor: int,
    out: np.ndarray,
    means: np.ndarray,
) -> None:
    """Copy columns into rows of `out`, less their means, times the weights' `roots`.

    Row `anchor` is subtracted first, which leaves a constant column exactly zero; if it is
    negative, nothing is centred. One read of the columns and 6 flops an element.
    """
    values, row_step, column_step = x
    n = len(roots)
    height = n if row_step == 1 else 2 * LANES  # few enough rows of X to stay in cache
    for top in range(0, n, height):
        for c in range(len(chosen)):
            base, row = chosen[c] * column_step, out[slots[c]]
            for i in range(top, min(top + height, n)):
                row[np.uintp(i)] = values[np.uintp(base + i * row_step)]
    for c in range(len(chosen)):
        row, rest, weight = out[slots[c]], 0.0, 0.0
        origin = row[anchor] if anchor >= 0 else 0.0
        for i in range(n):
            row[i] -= origin
            rest += roots[i] * roots[i] * row[i]
            weight += roots[i] * roots[i]
        rest = rest / weight if anchor >= 0 else 0.0
        means[slots[c]] = origin + rest
        for i in range(n):
            row[i] = (row[i] - rest) * roots[i]


@kernel
def scatter(products: np.ndarray, slots: np.ndarray, gram: np.ndarray) -> None:
    """Make column c of `products` both the column and the row `slots[c]` of `gram`."""
    m = len(products)
    for top in range(0, m, LANES):
        for c in range(len(slots)):
            j = np.uintp(slots[c])
            for i in range(top, min(top + LANES, m)):
                gram[j, np.uintp(i)] = gram[np.uintp(i), j] = products[np.uintp(i), c]


@kernel
def select_columns(
    matrix: Compressed, span: tuple[int, int], places: np.ndarray, out: Compressed
) -> np.uintp:
    """Rows of a CSR matrix as (values, rows, columns) triples, and how many there are.

    Column j becomes column places[j], or is left out if that is negative.
    """
    (values, columns, starts), (new_values, new_rows, new_columns) = matrix, out
    count = np.uintp(0)
    for i in range(span[0], span[1]):
        for at in range(starts[i], starts[i + 1]):
            place = places[columns[at]]
            new_values[count], new_rows[count], new_columns[count] = values[at], i, place
            count += np.uintp(place >= 0)  # a branch here would be mispredicted
    return count


@kernel
def sort_by_column(triples: Compressed, out: Compressed) -> None:
    """Sort (values, rows, columns) into a CSC matrix, whose starts come in as zeros."""
    (values, rows, columns), (new_values, new_rows, starts) = triples, out
    for j in columns:
        starts[j] += 1
    for j in range(1, len(starts)):
        starts[j] += starts[j - 1]
    for at in range(len(values) - 1, -1, -1):
        place = starts[columns[at]] - np.uintp(1)
        new_values[place], new_rows[place], starts[columns[at]] = values[at], rows[at], place


@kernel
def find_shifts(
    matrix: Compressed, chosen: np.ndarray, roots: np.ndarray, anchor: int, shifts: np.ndarray
) -> int:
    """Row `anchor` of each chosen CSC column that is mostly full, by weight, as in `core.sparse`.

    If `anchor` is negative, nothing is shifted. Returns a bound on the shifted columns' entries.
    """
    (values, rows, starts), n, entries = matrix, len(roots), 0
    half = dot(roots, 0, roots, 0, n) / 2
    for c, j in enumerate(chosen):
        length, weight, value = np.intp(starts[j + 1] - starts[j]), 0.0, 0.0
        if anchor >= 0 and length * roots[anchor] ** 2 > half:  # the anchor is the heaviest row
            for at in range(starts[j], starts[j + 1]):
                weight += roots[rows[at]] ** 2
                if rows[at] == anchor:
                    value = values[at]
        shifts[c] = value if weight > half else 0.0
        entries += n if shifts[c] else int(length)
    return entries


@kernel
def gather_sparse(
    matrix: Compressed, chosen: np.ndarray, roots: np.ndarray, shifts: np.ndarray, out: Compressed
) -> None:
    """Copy chosen columns of a CSC matrix, less their `shifts`, times the weights' `roots`."""
    (values, rows, starts), (new_values, new_rows, new_starts) = matrix, out
    count, n = 0, len(roots)
    for c, j in enumerate(chosen):
        if shifts[c]:
            column = new_values[count : count + n]
            column[:] = -shifts[c]
            for at in range(starts[j], starts[j + 1]):
                column[rows[at]] += values[at]
            for i in range(n):
                value = column[i] * roots[i]
                new_values[count], new_rows[count] = value, i
                count += value != 0
        else:
            for at in range(starts[j], starts[j + 1]):
                new_values[count], new_rows[count] = values[at] * roots[rows[at]], rows[at]
                count += 1
        new_starts[c + 1] = count


@kernel
def add_rows(
    matrix: Compressed, span: tuple[int, int], factors: np.ndarray, out: np.ndarray
) -> None:
    """Add factors[i] times row i of a CSR matrix to `out`: 2 flops and one read an entry."""
    values, columns, starts = matrix
    for i in range(span[0], span[1]):
        factor = factors[i]
        if factor:
            for at in range(starts[i], starts[i + 1]):
                out[columns[at]] += factor * values[at]


@reassociating_kernel
def add_rows_and_squares(
    x: Flat, factors: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """Add factors @ X to `sums`, and each column's squares to `squares`: 4 flops, one read."""
    (values, row_step, column_step), n, d = x, len(factors), len(sums)
    top = n // 4 * 4 if column_step == 1 else 0
    for i in range(0, top, 4):
        p, q, r, s = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        first, second = values[i * row_step :], values[(i + 1) * row_step :]
        third, fourth = values[(i + 2) * row_step :], values[(i + 3) * row_step :]
        for j in range(d):
            a, b = np.float64(first[j]), np.float64(second[j])
            c, e = np.float64(third[j]), np.float64(fourth[j])
            sums[j] += p * a + q * b + r * c + s * e
            squares[j] += a * a + b * b + c * c + e * e
    for j in range(d):
        total = square = 0.0
        for i in range(top, n):
            value = np.float64(values[np.uintp(j * column_step + i * row_step)])
            total += factors[np.uintp(i)] * value
            square += value * value
        sums[j] += total
        squares[j] += square


@kernel
def add_sparse_squares(matrix: Compressed, by_rows: bool, out: np.ndarray) -> None:
    """Add each column's squares to `out`, for a CSR matrix if `by_rows`, and else a CSC one."""
    values, indices, starts = matrix
    if by_rows:
        for at in range(starts[-1]):
            out[indices[at]] += values[at] * values[at]
    else:
        for j in range(len(out)):
            first = np.intp(starts[j])
            out[j] += dot(values, first, values, first, np.intp(starts[j + 1]) - first)
