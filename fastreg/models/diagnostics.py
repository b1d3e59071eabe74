"""`check_rank`: is the least-squares loss strictly convex, and if not, which columns are why?"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg.core.checks import as_matrix, column_names, is_dask
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.triangular import blas_for
from fastreg.models.dask_arrays import as_rows
from fastreg.models.partitions import Partitions
from fastreg.solvers.qr import root_of
from fastreg.solvers.rank import clearly_independent, earliest_dependence, noise

_SHOWN = 10


@dataclass(frozen=True, repr=False)
class RankReport:
    """With an intercept, all of this describes the centred columns.

    `dependent` maps each column that is a combination of earlier ones (and a constant) to those
    columns. A constant column maps to none. Columns are names, or positions if X has no names.
    """

    rank: int
    n_features: int
    condition_number: float  # of the columns scaled to equal norms, so free of units
    kappa: float  # of the Hessian in the units given, which is what gradient descent faces
    dependent: dict[Hashable, tuple[Hashable, ...]]

    @property
    def strictly_convex(self) -> bool:
        return self.rank == self.n_features

    def __repr__(self) -> str:
        head = f"Rank {self.rank} of {self.n_features} columns: the loss is"
        if self.strictly_convex:
            return f"{head} strictly convex. Condition number {self.condition_number:.3g}."
        causes = [
            f"{column!r} depends on {_some([repr(other) for other in others], ', ')}"
            if others
            else f"{column!r} is constant"
            for column, others in self.dependent.items()
        ]
        return f"{head} convex, but not strictly. {_some(causes, '; ')}."


def check_rank(
    X: Any, *, fit_intercept: bool = True, names: Sequence[Hashable] | None = None
) -> RankReport:
    """The rank of X by pivoted QR, judging each column against its own rounding error.

    X may also be a Dask array or DataFrame, or stable `Moments`, whose features `names` then label.
    """
    if is_dask(X):
        names = column_names(X) if names is None else names
        X = Partitions.of(X, as_rows(X)[:, 0], None).moments()  # any column serves as the target
    if isinstance(X, Moments):
        used = X.about(fit_intercept)
        root, mean, weight, (n, d) = used.stable_root(), used.mean, used.weight, (X.n, X.d)
    else:
        matrix, names = as_matrix(X), column_names(X) if names is None else names
        n, d = matrix.shape
        problem = Problem(matrix, np.zeros(n), fit_intercept=fit_intercept).replace(names=names)
        root, mean, _ = root_of(problem, exact=False)
        weight = n
    with blas_for(min(n, d)):
        return _report(root[:, :d], mean[:d], weight, n, list(range(d) if names is None else names))


def _report(
    root: np.ndarray, mean: np.ndarray, weight: float, n: int, labels: list[Hashable]
) -> RankReport:
    d, spread = len(labels), np.linalg.norm(root, axis=0)
    errors = noise(spread, mean, weight, n)
    found = None if clearly_independent(root, errors) else earliest_dependence(root, errors)
    if found is None or not len(found.dependent):
        return RankReport(d, d, _condition(root / spread), _condition(root) ** 2, {})
    basis = np.fromiter((labels[j] for j in found.basis), dtype=object, count=len(found.basis))
    dependent = {
        labels[j]: tuple(basis[used].tolist())
        for j, used in zip(found.dependent.tolist(), found.combination.T != 0, strict=True)
    }
    return RankReport(len(basis), d, np.inf, np.inf, dependent)


def _condition(root: np.ndarray) -> float:
    values = np.linalg.svdvals(root)
    return float(values[0] / values[-1]) if values[-1] else np.inf


def _some(items: list[str], separator: str) -> str:
    rest = f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return separator.join(items[:_SHOWN]) + rest
