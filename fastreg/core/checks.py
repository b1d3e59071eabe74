"""Input checks, made once at the boundary. scikit-learn's tests look for some of these phrases."""

import math
import sys
import warnings
from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core.layout import Matrix, Sparse, by_rows, dense, read_only, row_blocks

if TYPE_CHECKING:
    import pandas as pd

MatrixLike: TypeAlias = ArrayLike | Sparse  # DataFrames are array-like
Names: TypeAlias = Sequence[Hashable]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# The common type comes first, which is quick to test.
_REALS, _WHOLE, FLAGS = (float, int, Real), (int, Integral), (bool, np.bool_)

# While a block of a larger table is checked: its first row, so that errors count from the top.
FIRST_ROW = ContextVar("first_row", default=0)


class NotFinite(ValueError):
    """X or y holds a NaN or an infinity, or numbers whose squares float64 cannot hold."""


def is_sparse(X: object) -> bool:
    module = sys.modules.get("scipy.sparse")  # slow to import, and loaded if X came from it
    return module is not None and module.issparse(X)


def is_dask(X: object) -> bool:
    return type(X) is not np.ndarray and type(X).__module__.startswith(("dask.", "dask_expr."))


def refuse_dask(values: object, name: str) -> None:
    """Raise for a Dask collection, all of whose rows NumPy would gather in silence."""
    if is_dask(values):
        raise ValueError(
            f"{name} is a Dask collection, and this needs it in memory: pass {name}.compute() if "
            "it fits. LinearRegression, Ridge, Lasso, ElasticNet and their CV forms take a Dask X."
        )


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the line that called into fastreg."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastreg."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def column_names(X: object) -> list[Hashable] | None:
    """Return the column labels of a pandas, Polars, Arrow or Dask table."""
    if type(X) is np.ndarray:
        return None
    # An Arrow table's `columns` are its data.
    names = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if names is None else np.asarray(names, dtype=object).tolist()


def as_matrix(X: MatrixLike) -> Matrix:
    """Convert X, copying only if its type demands it. Finiteness is left to the first pass."""
    array = X if type(X) is np.ndarray else _unwrap(X, "X")
    matrix = _floats(array, "X", X) if isinstance(array, np.ndarray) else _sparse_floats(array)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be 2-D, a row a sample, but has shape {matrix.shape}. "
            "Reshape your data: X.reshape(-1, 1) is a single feature."
        )
    if 0 in matrix.shape:
        missing = "feature(s)" if matrix.shape[0] else "sample(s) (no rows)"
        raise ValueError(
            f"X has 0 {missing} (shape={matrix.shape}) while a minimum of 1 is required."
        )
    return matrix


def as_targets(y: MatrixLike | None, shape: tuple[int, int]) -> np.ndarray:
    """y as a 1-D or 2-D float array with a row for each row of an X of this shape."""
    if y is None:
        raise ValueError("a fit requires y to be passed, but the target y is None")
    targets = _as_floats(y, "y")
    if targets.ndim not in (1, 2) or len(targets) != shape[0] or not targets.size:
        raise ValueError(
            f"X has shape {shape} and y has shape {targets.shape}: inconsistent numbers of "
            f"samples or targets; y must be ({shape[0]},) or ({shape[0]}, k)"
        )
    return targets


def as_weights(
    weights: ArrayLike | None, n: int, *, allow_all_zero: bool = False
) -> np.ndarray | None:
    """Sample weights as n contiguous float64, or None."""
    if weights is None:
        return None
    array = _as_floats(weights, "sample_weight")
    if array.shape not in ((), (n,)):
        raise ValueError(f"sample_weight has shape {array.shape}, expected ({n},)")
    array = np.ascontiguousarray(np.broadcast_to(array, n), dtype=np.float64)
    largest = array.max()
    if not (array.min() >= 0 and largest < np.inf):
        row = np.flatnonzero(~((array >= 0) & (array < np.inf)))[0]
        raise ValueError(
            "sample_weight must be finite and not negative, "
            f"but row {FIRST_ROW.get() + row} holds {array[row]}"
        )
    if largest == 0 and not allow_all_zero:
        raise ValueError("sample_weight is all zero: at least one weight must be non-zero")
    return read_only(array)


def as_start(coef: ArrayLike, shape: tuple[int, ...], name: str) -> np.ndarray:
    """A copy of the coefficients from which a solver is to begin."""
    start = np.array(coef, dtype=np.float64)
    if start.shape != shape or not np.isfinite(start).all():
        size = " x ".join(map(str, shape))
        raise ValueError(f"{name} must be {size} finite numbers; it has shape {start.shape}")
    return start


def check_number(name: str, value: object, low: float = 0.0, high: float = math.inf) -> float:
    """A finite real option within [low, high]."""
    if type(value) is float and low <= value < high and value > -math.inf:  # the usual case
        return value
    if not (isinstance(value, _REALS) and low <= float(value) <= high and math.isfinite(value)):
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number, {bounds}; got {value!r}")
    return float(value)


def check_count(name: str, value: object, low: int = 1) -> int:
    if not (isinstance(value, _WHOLE) and int(value) >= low):
        raise ValueError(f"{name} must be a whole number, at least {low}; got {value!r}")
    return int(value)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, FLAGS):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_choice(name: str, value: object, choices: Sequence[str | None]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={value!r} is not supported: choose from {listed}")


def check_finite(X: Matrix, name: str = "X", names: Names | None = None) -> None:
    """Name the first NaN or infinity. This reads X: call it once a pass has met one."""
    if not isinstance(X, np.ndarray) and np.isfinite(X.data).all():
        return
    table = by_rows(X if X.ndim == 2 else X[:, None])
    for rows in row_blocks(slice(0, table.shape[0]), table.shape[1], at_least=1):
        block = dense(table[rows])
        for i, j in np.argwhere(~np.isfinite(block))[:1]:
            what = "NaN" if np.isnan(block[i, j]) else "infinity"
            raise NotFinite(f"{name} contains {what} {_place(rows.start + i, j, names)}")


def refuse_values(X: Matrix, y: np.ndarray, names: Names | None = None) -> NoReturn:
    """Say why the squares of these data did not sum to a usable number."""
    check_finite(X, "X", names)
    check_finite(y, "y")
    raise NotFinite(
        "X or y has a column of numbers too large (above 1e150) or too small (below 1e-140) "
        "to square in float64: rescale it"
    )


def _place(row: int, column: int, names: Names | None) -> str:
    label = column if names is None else repr(names[column])
    return f"in column {label}, row {FIRST_ROW.get() + row} (counting from 0)"


def _sparse_floats(X: Sparse) -> Matrix:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must be real")
    matrix = (X if X.format in ("csr", "csc") else X.tocsr()).astype(np.float64, copy=False)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _as_floats(values: object, name: str) -> np.ndarray:
    array = values if type(values) is np.ndarray else dense(_unwrap(values, name))
    return _floats(array, name, values)


def _floats(array: np.ndarray, name: str, source: object) -> np.ndarray:
    """Convert to floats that kernels can read. An error names a column as `source` does."""
    if array.dtype not in _FLOATS:
        if array.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: {name} must be real")
        if array.dtype.kind in "mM":
            raise ValueError(f"{name} holds dates or durations: convert them to numbers")
        if array.dtype.kind in "biuf":
            return array.astype(np.float64)
        return _parse(array, name, column_names(source))
    flags = array.flags
    usable = flags.aligned and (flags.forc or all(stride > 0 for stride in array.strides))
    return array if usable else array.copy()


def _unwrap(values: Any, name: str) -> Matrix:
    """Return the array or sparse matrix that any library's container holds, in its own dtype."""
    if hasattr(type(values), "iloc") and not is_dask(values):
        return _unwrap_frame(values) if values.ndim == 2 else values.to_numpy()
    if is_sparse(values):
        return values
    refuse_dask(values, name)
    if hasattr(values, "mask") and hasattr(values, "filled"):
        return np.asarray(values.astype(np.float64).filled(np.nan))
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length: {error}") from None


def _unwrap_frame(frame: "pd.DataFrame") -> Matrix:
    if getattr(frame, "_can_fast_transpose", False):  # one array: `dtypes` would cost a small fit
        return frame.to_numpy()
    dtypes = frame.dtypes.tolist()
    distinct = set(dtypes)
    if not all(dtype.kind in "biuf" for dtype in distinct):
        return frame.to_numpy()
    # pandas itself turns a mix of numbers, booleans and nullable types into objects, slowly.
    if all(isinstance(dtype, np.dtype) for dtype in distinct):
        return frame.to_numpy(np.result_type(*distinct) if distinct else None)
    if 2 * sum(map(_omits_zeros, dtypes)) >= len(dtypes):
        return _sparse_columns(frame)
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def _omits_zeros(dtype: object) -> bool:
    fill = getattr(dtype, "fill_value", None)  # a sparse column may omit NaN or NA instead
    return isinstance(fill, Real | np.bool_) and not fill


def _sparse_columns(frame: "pd.DataFrame") -> Sparse:
    """Gather the nonzero entries of a frame in which most columns are sparse."""
    from scipy import sparse

    rows, entries = [], []
    for _, column in frame.items():
        if _omits_zeros(column.dtype):
            rows.append(column.array.sp_index.to_int_index().indices)
            entries.append(column.array.sp_values)
        else:
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
            rows.append(np.flatnonzero(values))
            entries.append(values[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.concatenate(entries), np.concatenate(rows), starts), frame.shape)


def _parse(array: np.ndarray, name: str, names: Names | None) -> np.ndarray:
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError):
        for (row, column), cell in np.ndenumerate(array.reshape(len(array), -1)):
            try:
                float(cell)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(cell, dict | list | set | tuple) else ValueError
                place = _place(row, column, names)
                raise kind(f"{name} holds {cell!r}, not a number, {place}: {error}") from None
        raise
