"""A sparse X as kernels take it, shifted so that centring it by algebra does not cancel.

A column's mean can dwarf its spread only if the column is mostly full, and subtracting a constant
from such a column at most doubles its entries.
"""

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import Matrix, Sparse, flat, has_unit_step, read_only
from fastreg.kernels.differences import compress
from fastreg.kernels.gather import count_columns

# A dense Gram matrix takes D^2 flops a row. In the time of one flop each, a sparse one of k entries
# a row takes this much for each of the k^2 products, and finding them this much for each of D.
_PRODUCT_COST, _SCAN_COST = 150, 100
_SAMPLED_ROWS = 63


def compressed(X: Sparse) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A CSR or CSC matrix as kernels take it. Unsigned indices need no test for negative ones."""
    values, *places = (np.ascontiguousarray(part) for part in (X.data, X.indices, X.indptr))
    indices, starts = (read_only(part.view(f"u{part.itemsize}")) for part in places)
    return read_only(values), indices, starts


def column_entries(X: Sparse) -> np.ndarray:
    """The number of entries that each column stores."""
    if X.format == "csc":
        return np.diff(X.indptr)
    counts = np.zeros(X.shape[1], np.intp)
    count_columns(compressed(X)[1], counts)
    return counts


def full_column_shift(X: Sparse, weights: np.ndarray | None) -> np.ndarray:
    """The heaviest row's entry for each column that is mostly full, by weight; zero elsewhere."""
    n, d = X.shape
    shift = np.zeros(d)
    if weights is None:
        full, anchor = np.flatnonzero(column_entries(X) > n / 2), 0
    else:
        pattern = type(X)((np.ones(len(X.data)), X.indices, X.indptr), shape=X.shape)
        full, anchor = np.flatnonzero(weights @ pattern > weights.sum() / 2), int(weights.argmax())
    if len(full):
        shift[full] = X[[anchor]][:, full].toarray()[0]
    return shift


def shifted(X: Sparse, shift: np.ndarray) -> Sparse:
    """X - shift, in the format of X."""
    from scipy import sparse

    if not shift.any():
        return X
    n, full = X.shape[0], np.flatnonzero(shift)
    index = np.int32 if max(n * len(full), len(shift)) < 2**31 else np.int64
    columns, starts = np.tile(full.astype(index), n), np.arange(n + 1, dtype=index) * len(full)
    result = X - sparse.csr_array((np.tile(shift[full], n), columns, starts), X.shape)
    result.sort_indices()
    return result


def compressed_differences(X: Matrix) -> tuple[Sparse, np.ndarray] | None:
    """X less each column's usual value, as CSR, and those values; None unless that is quicker.

    One-hot columns are mostly one value, and after standardising that value is not zero.
    """
    n, d = X.shape
    if not isinstance(X, np.ndarray) or d <= _SCAN_COST or n < 8 * _SAMPLED_ROWS:
        return None
    if not has_unit_step(X):
        return None
    entries = (d * (d - _SCAN_COST) / _PRODUCT_COST) ** 0.5  # the most that a row may have
    if np.count_nonzero(X[n // 3] != X[n // 2]) > 4 * entries:
        return None
    sample = X[np.linspace(0, n - 1, _SAMPLED_ROWS, dtype=int)]
    usual = read_only(
        np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2].astype(float)
    )
    if np.count_nonzero(sample != usual) > entries * len(sample) or not np.isfinite(usual).all():
        return None
    from scipy import sparse

    by_columns = X.strides[1] != X.itemsize
    lines = X.T if by_columns else X

    def part(span: slice) -> sparse.csr_array | None:
        own, room = lines[span], int(1.5 * entries * n) + lines.shape[1]
        out = np.empty(room), np.empty(room, np.int32), np.zeros(len(own) + 1, np.int32)
        expected = usual[span] if by_columns else usual
        if room >= 2**31 or not compress(flat(own), own.shape[1], expected, by_columns, out):
            return None
        return sparse.csr_array((out[0][: out[2][-1]], out[1][: out[2][-1]], out[2]), own.shape)

    count = threads.thread_count(n * d)
    parts = threads.run(part, threads.split(len(lines), count), count)
    if any(found is None for found in parts):
        return None
    whole = sparse.vstack(parts, format="csr")
    return whole.T.tocsr() if by_columns else whole, usual
