"""Arrays in the form that kernels take them."""

import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastreg.kernels.gram import Flat

if TYPE_CHECKING:
    from scipy import sparse

    Sparse: TypeAlias = sparse.csr_array | sparse.csc_array | sparse.csr_matrix | sparse.csc_matrix
else:
    Sparse = object  # SciPy's sparse module is slow to import

Matrix: TypeAlias = np.ndarray | Sparse  # an array is float32 or float64, with positive strides

_BLOCK_ELEMENTS = 1 << 17


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Numba compiles once per writability, so kernels get these."""
    view = array.view()
    view.setflags(False)  # type: ignore[call-arg]  # `write`, which is slower as a keyword
    return view


UNWEIGHTED = read_only(np.empty(0))


def flat(matrix: np.ndarray) -> Flat:
    """(values, row step, column step): entry (i, j) is values[i * row step + j * column step]."""
    n, d = matrix.shape
    flags = matrix.flags
    if flags.forc:
        values = matrix.ravel("K")
        values.setflags(False)  # type: ignore[call-arg]
        return (values, 1, n) if flags.f_contiguous else (values, d, 1)
    row, column = (stride // matrix.itemsize for stride in matrix.strides)
    span = (n - 1) * row + (d - 1) * column + 1
    return as_strided(matrix, (span,), (matrix.itemsize,), writeable=False), row, column


def has_unit_step(matrix: np.ndarray) -> bool:
    """Whether its rows or its columns are contiguous, as vectors and BLAS need them to be."""
    return matrix.flags.forc or matrix.itemsize in matrix.strides


def aligned_zeros(size: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + 7)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(spare.data)) // 8 % 8
    return spare[start : start + size]


def row_blocks(rows: slice, d: int, at_least: int = 128) -> Iterator[slice]:
    """Cut a range of rows into blocks whose dense copy fits in a core's cache."""
    height = max(at_least, _BLOCK_ELEMENTS // d)
    for top in range(rows.start, rows.stop, height):
        yield slice(top, min(top + height, rows.stop))


def by_rows(X: Matrix) -> Matrix:
    """X in a form from which rows are cheap to take."""
    return X if isinstance(X, np.ndarray) else X.tocsr()


def take_rows(X: Matrix, chosen: slice | np.ndarray | list[int]) -> Matrix:
    """X[chosen], without the visit that SciPy pays each entry of a range of a CSR's rows."""
    if isinstance(X, np.ndarray) or X.format != "csr" or not isinstance(chosen, slice):
        return X[chosen]
    first, end, step = chosen.indices(X.shape[0])
    if step != 1 or end <= first:
        return X[chosen]
    starts = X.indptr[first : end + 1]
    own = slice(starts[0], starts[-1])
    return type(X)((X.data[own], X.indices[own], starts - starts[0]), (end - first, X.shape[1]))


def dense(block: Matrix) -> np.ndarray:
    return block if isinstance(block, np.ndarray) else block.toarray()
