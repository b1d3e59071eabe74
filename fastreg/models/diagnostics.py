"""`check_rank`, for any input that an estimator takes."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from fastreg.core.checks import MatrixLike, as_matrix, column_names, is_dask
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.core.sample import Sample
from fastreg.models.dask_arrays import as_rows
from fastreg.models.partitions import Partitions
from fastreg.solvers.rank_report import RankReport, rank_report


def check_rank(
    X: MatrixLike | Moments, *, fit_intercept: bool = True, names: Sequence[Hashable] | None = None
) -> RankReport:
    """Find the rank of X, judging each column against its own rounding error.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix, Dask collection or stable Moments
    fit_intercept : bool
        Whether to centre the columns.
    names : sequence, optional
        The columns' labels: by default those of X, or else their positions.

    Returns
    -------
    RankReport
        It has `rank`, `strictly_convex`, `dependent`, `condition_number` and `kappa`.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.check_rank([[1, 12], [2, 24], [5, 60]], names=["years", "months"]).dependent
    {'months': ('years',)}
    """
    names = column_names(X) if names is None else names
    sample: Sample
    if isinstance(X, Moments):
        sample = X
    elif is_dask(X):
        sample = Partitions.of(X, 0 * as_rows(X)[:, 0], None).moments()
    else:  # a target of zeros, which no direction explains
        matrix = as_matrix(X)
        sample = replace(Rows.of(matrix, np.zeros(matrix.shape[0])), names=names)
    labels = range(sample.d) if names is None else names
    return rank_report(Problem(sample, fit_intercept=fit_intercept), labels)
