"""Dask collections as arrays whose blocks are whole rows, and lazy work on those blocks.

Dask is imported inside functions, which run only once the caller has brought a collection.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from fastreg.core import checks
from fastreg.core.layout import Matrix
from fastreg.core.predict import predict

if TYPE_CHECKING:
    import pandas as pd
    from dask.array import Array


def as_rows(X: checks.MatrixLike) -> "Array":
    """Convert a Dask array or DataFrame of features to a 2-D Dask array."""
    matrix = as_array(X, "X")
    if matrix.ndim != 2 or not matrix.shape[1] >= 1:
        raise ValueError(f"X must be 2-D, with a known number of columns; got shape {matrix.shape}")
    return matrix


def as_array(collection: Any, name: str) -> "Array":
    """Convert to a Dask array without computing: a DataFrame's block heights stay unknown."""
    import dask.array as da

    if isinstance(collection, da.Array):
        split = collection.numblocks[1:2] > (1,)
        return collection.rechunk({1: -1}) if split else collection
    if not hasattr(type(collection), "map_partitions") or not hasattr(collection, "dtypes"):
        raise ValueError(f"{name} must be a Dask array or DataFrame, not {type(collection)}")
    flat = collection.ndim == 1
    for column, dtype in (collection.to_frame() if flat else collection).dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} holds {dtype}, not numbers, in column {column!r}: convert it")
    # The graph is taken as it stands. Optimised apart, df[features] and df[target] would each
    # repeat any shuffle behind them, and their rows could come out in different orders.
    keys = collection.__dask_keys__()
    layer, heights = f"floats-{keys[0][0]}", (np.nan,) * len(keys)
    graph = {(layer, i) if flat else (layer, i, 0): (_floats, key) for i, key in enumerate(keys)}
    chunks = (heights,) if flat else (heights, (len(collection.columns),))
    return da.Array({**collection.__dask_graph__(), **graph}, layer, chunks, dtype=np.float64)


def with_heights(arrays: dict[str, "Array"]) -> dict[str, "Array"]:
    """Return the arrays, with the rows of each block counted in one pass if they are unknown."""
    import dask.array as da

    unknown = {name: a for name, a in arrays.items() if math.isnan(a.shape[0])}
    counts = [map_rows(_height, [a], int, width=1, height=1) for a in unknown.values()]
    known = {
        name: da.Array(a.dask, a.name, (tuple(heights.ravel().tolist()), *a.chunks[1:]), meta=a)
        for (name, a), heights in zip(unknown.items(), da.compute(*counts), strict=True)
    }
    return arrays | known


def chunked_like(X: "Array", array: "Array | np.ndarray") -> "Array":
    """Cut a NumPy or Dask array into the same blocks of rows as X."""
    import dask.array as da

    chunks = (X.chunks[0], *array.shape[1:])
    if isinstance(array, da.Array):
        return array.rechunk(chunks)
    return da.from_array(array, chunks, name=False)


def map_rows(
    task: Callable[..., np.ndarray],
    arrays: Sequence[Any],
    dtype: DTypeLike,
    width: int,
    height: int = 0,
) -> "Array":
    """Stack each `task(*blocks)`, fused with the tasks that make the blocks.

    A result has `height` rows, or by default its block's. What is not a Dask array is passed whole.
    While a task runs, `checks.FIRST_ROW` holds the number of its block's first row.
    """
    import dask.array as da
    from dask.layers import ArrayValuesDep

    heights = arrays[0].chunks[0]
    starts = accumulate(heights[:-1], initial=0)
    places = ArrayValuesDep((heights,), {(i,): _Place(i, row) for i, row in enumerate(starts)})
    indexed = [x for a in arrays for x in (a, "ij"[: a.ndim] if checks.is_dask(a) else None)]
    return da.blockwise(
        *(partial(_located, task), "ij", places, "i", *indexed),
        new_axes={} if arrays[0].ndim == 2 else {"j": 1},
        adjust_chunks={"i": height or heights, "j": width},
        align_arrays=False,
        meta=np.empty((0, 0), dtype),
        token="fastreg",
    )


def lazy_predict(
    X: "Array", coef: np.ndarray, intercept: float | np.ndarray, names: checks.Names | None
) -> "Array":
    """Return the predictions as a Dask array with the row blocks of X, which is from `as_rows`."""
    task = partial(_predict, coef.copy(), np.copy(intercept), names)
    predicted = map_rows(task, [X], np.float64, width=len(np.atleast_2d(coef)))
    return predicted[:, 0] if coef.ndim == 1 else predicted


@dataclass(frozen=True)
class _Place:
    block: int
    first_row: float  # NaN if the blocks before are uncounted


def _located(task: Callable[..., np.ndarray], place: _Place, *blocks: object) -> np.ndarray:
    """Run the task so that errors count rows from the top, or else name the partition."""
    known = not math.isnan(place.first_row)
    token = checks.FIRST_ROW.set(int(place.first_row) if known else 0)
    try:
        return task(*blocks)
    except ValueError as error:
        if known:
            raise
        raise ValueError(f"In partition {place.block}: {error}") from None
    finally:
        checks.FIRST_ROW.reset(token)


def _predict(
    coef: np.ndarray, intercept: float | np.ndarray, names: checks.Names | None, block: Matrix
) -> np.ndarray:
    if not block.shape[0]:
        return np.empty((0, len(np.atleast_2d(coef))))
    return predict(checks.as_matrix(block), coef, intercept, names).reshape(block.shape[0], -1)


def _height(block: Matrix) -> np.ndarray:
    return np.array([[block.shape[0]]])


def _floats(frame: "pd.DataFrame") -> np.ndarray:
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)
