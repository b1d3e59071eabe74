"""Read X for a working set: score all the columns, and move the chosen ones into its slots."""

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel, reassociating_kernel, uncounted_kernel
from fastreg.kernels.simd import LANES
from fastreg.kernels.sparse_line import Compressed, add_line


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
def score_columns(
    known: tuple[np.ndarray, np.ndarray],
    l1s: tuple[float, float],
    positive: bool,
    ahead: float,
    out: np.ndarray,
) -> None:
    """The largest share of l1 that each column's gradient reaches, from the first l1 to the last.

    `known` is (gradients, the l1 of each). At the last l1 they are extrapolated: `ahead` times the
    change between the last two.
    """
    (gradients, solved), (first, last) = known, l1s
    latest, earlier = gradients[-1], gradients[max(len(solved) - 2, 0)]
    for j in range(len(out)):
        expected = latest[j] + ahead * (latest[j] - earlier[j])
        out[j] = (expected if positive else abs(expected)) * (1 / last)
    for t in range(len(solved)):
        if last < solved[t] <= first:
            gradient, scale = gradients[t], 1 / solved[t]
            for j in range(len(out)):
                out[j] = max(out[j], (gradient[j] if positive else abs(gradient[j])) * scale)


@kernel
def select_largest(scores: np.ndarray, threshold: float, most: int, out: np.ndarray) -> int:
    """List the indices of at most the `most` largest scores above `threshold`, and count them.

    Floats above zero have the order of their bits, and those are bisected for the cut.
    """
    count, bits = 0, np.empty(len(scores), np.int64)
    for j in range(len(scores)):  # with no branch, which would often be mispredicted
        out[np.uintp(count)], bits[np.uintp(count)] = j, np.float64(scores[j]).view(np.int64)
        count += scores[j] > threshold
    if count <= most:
        return count
    low, high, above = 0, 2**63 - 1, 0  # too many exceed `low`, and `above` exceed `high`
    while above < most and high - low > 1:
        middle, found = low + (high - low) // 2, 0
        for c in range(count):
            found += bits[c] > middle
        low, high, above = (middle, high, above) if found > most else (low, middle, found)
    ties, kept = most - above, 0
    for c in range(count):
        is_tie = ties > 0 and bits[c] == high
        out[np.uintp(kept)] = out[c]
        kept, ties = kept + (bits[c] > high or is_tie), ties - is_tie
    return kept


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
def count_columns(columns: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts` how often each column occurs. `np.bincount` would copy the indices first."""
    for j in columns:
        counts[j] += 1


@kernel
def sort_by_column(triples: Compressed, out: Compressed) -> None:
    """Sort (values, rows, columns) into a CSC matrix, whose starts come in as zeros."""
    (values, rows, columns), (new_values, new_rows, starts) = triples, out
    count_columns(columns, starts)
    for j in range(1, len(starts)):
        starts[j] += starts[j - 1]
    for at in range(len(values) - 1, -1, -1):
        place = starts[columns[at]] - np.uintp(1)
        new_values[place], new_rows[place], starts[columns[at]] = values[at], rows[at], place


@kernel
def gather_sparse(
    matrix: Compressed, chosen: np.ndarray, roots: np.ndarray, out: Compressed
) -> None:
    """Copy chosen columns of a CSC matrix, times the weights' `roots`."""
    (values, rows, starts), (new_values, new_rows, new_starts) = matrix, out
    count = 0
    for c, j in enumerate(chosen):
        for at in range(starts[j], starts[j + 1]):
            new_values[count], new_rows[count] = values[at] * roots[rows[at]], rows[at]
            count += 1
        new_starts[c + 1] = count


@uncounted_kernel
def add_rows(
    matrix: Compressed, span: tuple[int, int], factors: np.ndarray, out: np.ndarray
) -> None:
    """Add factors[i] times row i of a CSR matrix to `out`: 2 flops and one read an entry."""
    for i in range(span[0], span[1]):
        if factors[i]:
            add_line(matrix, i, factors[i], out)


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
