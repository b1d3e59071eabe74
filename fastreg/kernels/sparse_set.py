"""Read a sparse X for a working set: its Gram matrix, and the gradients at its answers.

Row i counts as multiplied by `roots[i]`, the root of its weight. A `span` is a range of rows of a
CSR matrix. Columns are centred by algebra, never in memory.
"""

import numpy as np

from fastreg.kernels.jit import kernel, uncounted_kernel
from fastreg.kernels.simd import LANES, fma, load, splat, store
from fastreg.kernels.sparse_line import Compressed, add_entries, add_line, line_dot

ENTRIES, SUM, SQUARES, WITH_Y = range(4)  # the statistics of a column
STATISTICS = 4


@kernel
def add_statistics_by_rows(
    matrix: Compressed, span: tuple[int, int], roots: np.ndarray, y: np.ndarray, out: np.ndarray
) -> None:
    """Add each column's statistics to its four places in `out`: 7 flops and one read an entry."""
    values, columns, starts = matrix
    for i in range(span[0], span[1]):
        weight, target = roots[i] * roots[i], roots[i] * y[i]
        for at in range(starts[i], starts[i + 1]):
            value, j = values[at], np.intp(columns[at]) * STATISTICS
            out[np.uintp(j + ENTRIES)] += 1.0
            out[np.uintp(j + SUM)] += value * weight
            out[np.uintp(j + SQUARES)] += value * (value * weight)
            out[np.uintp(j + WITH_Y)] += value * target


@kernel
def statistics_by_columns(
    matrix: Compressed, roots: np.ndarray, y: np.ndarray, out: np.ndarray
) -> None:
    """The same for a CSC matrix."""
    values, rows, starts = matrix
    for j in range(len(starts) - 1):
        total = squares = product = 0.0
        for at in range(starts[j], starts[j + 1]):
            root = roots[rows[at]]
            value = values[at] * root
            total += value * root
            squares += value * value
            product += value * y[rows[at]]
        own = out[j * STATISTICS :]
        own[ENTRIES], own[SUM] = starts[j + 1] - starts[j], total
        own[SQUARES], own[WITH_Y] = squares, product


@kernel
def transpose_columns(matrix: Compressed, chosen: np.ndarray, out: Compressed) -> None:
    """Write some columns of a CSC matrix as CSR, each row's in the order of `chosen`.

    They keep their numbers. The starts of `out` come in as zeros. Two reads of those columns.
    """
    (values, rows, starts), (new_values, new_columns, new_starts) = matrix, out
    for j in chosen:
        for at in range(starts[j], starts[j + 1]):
            new_starts[rows[at]] += 1
    total = np.intp(0)
    for i in range(len(new_starts)):
        total += np.intp(new_starts[i])
        new_starts[i] = total
    for j in chosen[::-1]:
        for at in range(starts[j], starts[j + 1]):
            place = np.uintp(new_starts[rows[at]] - 1)
            new_values[place], new_columns[place], new_starts[rows[at]] = values[at], j, place


@kernel
def add_new_products(
    matrix: Compressed,
    span: tuple[int, int],
    roots: np.ndarray,
    numbers: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the products of the set's new columns with those numbered before them to `out`.

    Column j is number `numbers[j]` in the set, or outside it if that is negative. `out` has a row
    for each new column; these are numbered last, in the order that they have in a row of X.
    One read of X, and 2 flops a product.
    """
    values, columns, starts = matrix
    old = out.shape[1] - len(out)
    # A row's old entries are listed downwards from `middle`, and its new ones upwards.
    middle, one = np.uintp(old + 1), np.uintp(1)
    listed, places = np.empty(out.shape[1] + 2), np.empty(out.shape[1] + 2, np.uintp)
    for i in range(span[0], span[1]):
        low = high = middle
        for at in range(starts[i], starts[i + 1]):  # with no branch, which would be mispredicted
            number, value = numbers[columns[at]], values[at]
            listed[high], places[high] = value, number
            high += np.uintp(number >= old)
            if old:
                listed[low - one], places[low - one] = value, number
                low -= np.uintp((number >= 0) & (number < old))
        if high - low > 1:
            for p in range(middle, high):
                row, value = out[places[p] - np.uintp(old)], listed[p] * (roots[i] * roots[i])
                add_entries(listed, places, low, p, value, row)


@kernel
def centre_new_products(
    products: np.ndarray, slots: np.ndarray, sums: np.ndarray, weight: float, gram: np.ndarray
) -> None:
    """Put what `add_new_products` found, centred, on both sides of the diagonal of `gram`.

    Column number k has the slot `slots[k]`, and the weighted sum `sums[k]`.
    """
    count, m = products.shape
    old = m - count
    for top in range(old, m, LANES):
        end = min(top + LANES, m)
        for k in range(top, end):
            row, own, mean = gram[slots[k]], products[k - old], sums[k] / weight
            for other in range(k):
                own[other] -= mean * sums[other]
                row[np.uintp(slots[other])] = own[other]
        for other in range(end):
            row = gram[slots[other]]
            for k in range(max(top, other + 1), end):
                row[np.uintp(slots[k])] = products[np.uintp(k - old), other]


@uncounted_kernel
def add_gradient_by_rows(
    matrix: Compressed,
    span: tuple[int, int],
    roots: np.ndarray,
    y: np.ndarray,
    model: tuple[np.ndarray, float],
    out: np.ndarray,
) -> None:
    """Add X'r to `out` for the residual r of (slopes, intercept): 4 flops and one read an entry."""
    coef, intercept = model
    for i in range(span[0], span[1]):
        fitted = intercept + line_dot(matrix, i, coef)
        add_line(matrix, i, roots[i] * (y[i] - roots[i] * fitted), out)


@kernel
def add_gradients_by_rows(
    matrix: Compressed,
    span: tuple[int, int],
    roots: np.ndarray,
    y: np.ndarray,
    models: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """`add_gradient_by_rows` for eight models at once, which are the lanes of `out`'s vectors.

    `models` is (slots, vectors). Column j has the slopes in vector `slots[j]`, and the last vector
    holds the intercepts.
    """
    (values, columns, starts), (slots, vectors) = matrix, models
    intercepts = load(vectors, len(vectors) - LANES)
    for i in range(span[0], span[1]):
        fitted = intercepts
        for at in range(starts[i], starts[i + 1]):
            fitted = fma(splat(values[at]), load(vectors, LANES * slots[columns[at]]), fitted)
        factors = fma(splat(-roots[i] * roots[i]), fitted, splat(roots[i] * y[i]))
        for at in range(starts[i], starts[i + 1]):
            place = LANES * np.intp(columns[at])
            store(out, place, fma(splat(values[at]), factors, load(out, place)))
