"""`Partitions`: training rows held by Dask, of which only sums leave the workers."""

import contextlib
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.dask_client import least_worker_memory
from fastreg.core.layout import Matrix
from fastreg.core.limits import check_summary_fits
from fastreg.core.moments import Moments
from fastreg.core.predict import predict
from fastreg.core.rows import Rows
from fastreg.models.dask_arrays import as_array, as_rows, chunked_like, map_rows, with_heights
from fastreg.models.routing import Metadata, routed_folds
from fastreg.selection.folds import CV, fold_labels
from fastreg.selection.metrics import r_squared
from fastreg.selection.splits import moments_of

if TYPE_CHECKING:
    from dask.array import Array

_FAN_IN = 4  # results merged by one task


@dataclass(frozen=True, eq=False)
class Partitions:
    """X is a Dask array. y and the weights, Dask or NumPy, pair with its rows by position."""

    X: "Array"
    y: "Array | np.ndarray"
    sample_weight: "Array | ArrayLike | None"
    names: checks.Names | None

    @classmethod
    def of(cls, X: checks.MatrixLike, y: Any, weights: Any) -> Self:
        """Check the shapes and types that are known without computing anything."""
        matrix, names = as_rows(X), checks.column_names(X)
        if checks.is_dask(y):
            y = as_array(y, "y")
        else:
            y = checks.as_targets(y, (np.shape(y)[0] if np.ndim(y) else 1, matrix.shape[1]))
        if checks.is_dask(weights):
            weights = as_array(weights, "sample_weight")
        elif np.ndim(weights):
            weights = checks.as_weights(weights, len(weights), allow_all_zero=True)
        if y.ndim not in (1, 2) or np.ndim(weights) > 1:
            raise ValueError("y must be (n,) or (n, k), and sample_weight (n,)")
        return cls(matrix, y, weights, names)

    @property
    def d(self) -> int:
        return self.X.shape[1]

    @property
    def n_targets(self) -> int:
        return math.prod(self.y.shape[1:])

    def moments(self) -> Moments:
        """Return the moments of all rows, with a root so that no fit needs a second pass."""
        self._check_memory(1)
        return self.total(_moments)[1]

    def held_out(self, cv: CV, for_splitter: Metadata) -> list[Moments]:
        """Return the stable moments of each of the folds that `cv` gives in memory."""
        self._check_memory(int(cv) if isinstance(cv, Integral) else 1)
        rows = self._aligned()
        for name, value in for_splitter.items():
            checks.refuse_dask(value, name)
        folds = routed_folds(cv, np.empty((len(rows.X), 0)), None, for_splitter)
        self._check_memory(len(folds))
        if isinstance(folds[0].test, slice):
            edges = np.cumsum([0, *(fold.size for fold in folds)])
            return rows._total(partial(_consecutive_moments, edges))[1:]
        if (labels := fold_labels(folds)) is None:
            raise ValueError("on Dask data, cv must hold each row out once and train on the rest")
        return rows._total(partial(_fold_moments, len(folds)), chunked_like(rows.X, labels))[1:]

    def r_squared(self, coef: np.ndarray, intercept: float | np.ndarray) -> float:
        """Return the model's R² on these rows, averaged over the targets."""
        k = len(np.atleast_2d(coef))
        if self.n_targets != k:
            raise ValueError(f"y has {self.n_targets} target(s), but the model predicts {k}")
        moments = self.total(partial(_residual_moments, coef, intercept))[1]
        if not moments.weight:
            raise ValueError("sample_weight is all zero: at least one weight must be non-zero")
        bias, variance = moments.feature_statistics()  # of the residuals
        return float(r_squared(variance + bias**2, moments.target_statistics()[1]).mean())

    def total(self, job: Callable[[Rows], Sequence[object]]) -> list[Any]:
        """Return the count of rows, then each item of `job(rows)` summed over the blocks."""
        arrays = self._arrays().values()
        paired = all(checks.is_dask(a) and a.numblocks[0] == self.X.numblocks[0] for a in arrays)
        if paired and any(math.isnan(a.shape[0]) for a in arrays):
            # Columns of one DataFrame pair up uncounted. If these blocks do not, or a cell is bad,
            # counting aligns them and gives the cell's row.
            with contextlib.suppress(ValueError):
                return self._total(job)
        return self._aligned()._total(job)

    def _total(self, job: Callable[..., Sequence[object]], *extra: "Array") -> list[Any]:
        """Sum in a fixed tree, so that it does not matter which worker did what, or died.

        The job is also given its block of each `extra` array.
        """
        arrays = [self.X, self.y, self.sample_weight, *extra]
        blocks = map_rows(partial(_run, job, self.names), arrays, object, 1, 1)
        total = blocks.sum(axis=0, split_every=_FAN_IN).compute()[0]
        if not total[0]:
            raise ValueError("X has 0 sample(s) (no rows) while a minimum of 1 is required.")
        return list(total)

    def _arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"X": self.X, "y": self.y, "sample_weight": self.sample_weight}
        return {name: array for name, array in arrays.items() if np.ndim(array)}

    def _aligned(self) -> Self:
        arrays = with_heights(self._arrays())
        X = arrays.pop("X")
        for name, array in arrays.items():
            if len(array) != len(X):
                raise ValueError(
                    f"X has shape {X.shape} and {name} has shape {array.shape}: "
                    "inconsistent numbers of samples"
                )
        cut = {name: chunked_like(X, array) for name, array in arrays.items()}
        return replace(
            self, X=X, y=cut["y"], sample_weight=cut.get("sample_weight", self.sample_weight)
        )

    def _check_memory(self, count: int) -> None:
        """Refuse a merge that cannot hold its inputs and result, each of `count` summaries."""
        columns, held = self.d + self.n_targets, 2 * count * (_FAN_IN + 1)
        check_summary_fits(columns, held)
        if 8 * columns**2 * held > 1 << 26 and "distributed" in sys.modules:
            from distributed import default_client

            memory = None
            with contextlib.suppress(ValueError):  # there is no client
                memory = least_worker_memory(default_client())
            check_summary_fits(columns, held, memory)


def _run(
    job: Callable[..., Sequence[object]],
    names: checks.Names | None,
    X: Matrix,
    y: np.ndarray,
    weights: np.ndarray | float | None,
    *extra: np.ndarray,
) -> np.ndarray:
    """Run the job on one block. Its results are boxed, so that a sum adds them item by item."""
    n = X.shape[0]
    if len(y) != n or getattr(weights, "shape", ()) not in ((), (n,)):
        raise ValueError("X, y and sample_weight are partitioned differently")
    if not n:  # a row of no weight stands in, and adds nothing to any sum
        X, y, weights = np.zeros((1, X.shape[1])), np.zeros((1, *y.shape[1:])), 0.0
    weights = checks.as_weights(weights, X.shape[0], allow_all_zero=True)
    rows, box = replace(Rows.of(X, y), weights=weights, names=names), np.empty((1, 1), object)
    box[0, 0] = np.fromiter([n, *job(rows, *extra)], object)
    return box


def _moments(rows: Rows) -> list[Moments]:
    return [rows.stable_moments()]


def _fold_moments(count: int, rows: Rows, labels: np.ndarray) -> list[Moments]:
    parts = [Moments.empty(rows.d, rows.Y.shape[1])] * count
    for k in np.flatnonzero(np.bincount(labels)):
        chosen = labels == k
        parts[k] = moments_of(rows, slice(None) if chosen.all() else np.flatnonzero(chosen), True)
    return parts


def _consecutive_moments(edges: np.ndarray, rows: Rows) -> list[Moments]:
    """`_fold_moments` for folds that meet at these rows, so that no labels need be sent."""
    sizes = np.diff(np.clip(edges - checks.FIRST_ROW.get(), 0, rows.n))
    return _fold_moments(len(sizes), rows, np.arange(len(sizes), dtype=np.int32).repeat(sizes))


def _residual_moments(coef: np.ndarray, intercept: float | np.ndarray, rows: Rows) -> list[Moments]:
    checks.check_finite(rows.Y, "y")
    predicted = predict(rows.X, coef, intercept, rows.names).reshape(rows.Y.shape)
    return [Moments.of_checked(rows.Y - predicted, rows.Y, rows.weights)]
