"""A sparse X as kernels take it, shifted so that centring it by algebra does not cancel.

A column's mean can dwarf its spread only if the column is mostly full, and subtracting a constant
from such a column at most doubles its entries.
"""

import numpy as np

from fastreg.core.layout import Sparse, read_only


def compressed(X: Sparse) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A CSR or CSC matrix as kernels take it. Unsigned indices need no test for negative ones."""
    values, *places = (np.ascontiguousarray(part) for part in (X.data, X.indices, X.indptr))
    indices, starts = (read_only(part.view(f"u{part.itemsize}")) for part in places)
    return read_only(values), indices, starts


def column_entries(X: Sparse) -> np.ndarray:
    """The number of entries that each column stores."""
    return np.diff(X.indptr) if X.format == "csc" else np.bincount(X.indices, minlength=X.shape[1])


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
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    result = X - type(X)(ones @ sparse.csr_array(shift[None]))
    result.sort_indices()
    return result
