"""`cross_validate`: five metrics a fold, from one pass over the rows where the estimator allows."""

import copy

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, indexable

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.predict import predict
from fastreg.core.rows import Rows
from fastreg.models.routing import fit_metadata, for_rows, routed_folds
from fastreg.models.streaming import StreamingModel
from fastreg.selection.folds import CV, Fold
from fastreg.selection.metrics import METRICS, metrics
from fastreg.selection.splits import Split, Splits, suits_moments

_COLUMNS = pd.Index(list(METRICS))


def cross_validate(
    estimator: BaseEstimator,
    X: MatrixLike,
    y: ArrayLike,
    *,
    cv: CV = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> pd.DataFrame:
    """Score an estimator on the held-out rows of each fold.

    Parameters
    ----------
    estimator : any scikit-learn regressor or pipeline
        It is cloned, and not changed.
    X, y
        As for the estimator's `fit`.
    cv : int, splitter or (train, test) pairs
        A number gives unshuffled folds.
    groups : array of shape (n,), optional
        Labels for the splitter. A number of folds then keeps each group's rows together.
    sample_weight : array of shape (n,), optional
        Weights for scoring and for fitting, in each step of a pipeline that takes them.

    Returns
    -------
    DataFrame
        A row a fold, and the columns `r2`, `mae`, `medae`, `mse` and `rmse`.

    Examples
    --------
    >>> import fastreg
    >>> model = fastreg.LinearRegression()
    >>> scores = fastreg.cross_validate(model, [[0], [1], [2], [3]], [0, 1, 3, 4], cv=2)
    >>> scores["mae"].round(3).tolist()
    [1.0, 1.0]
    """
    checks.refuse_dask(X, "X")
    folds = routed_folds(cv, X, y, {"groups": groups})
    # A subclass with its own `fit` may do anything in it, so it takes the general route.
    ours = isinstance(estimator, StreamingModel)
    plain = ours and type(estimator).fit.__module__.startswith("fastreg.")
    data = Rows.of(X, y, sample_weight) if plain else None
    if data and suits_moments(data):
        rows = _from_moments(estimator, data, folds)
    else:
        rows = _from_rows(estimator, X, y, sample_weight, groups, folds)
    return pd.DataFrame(np.array(rows), pd.RangeIndex(len(rows), name="fold"), _COLUMNS.copy())


def _from_moments(estimator: StreamingModel, rows: Rows, folds: list[Fold]) -> list[list[float]]:
    def score(split: Split) -> list[float]:
        model.__dict__.pop("coef_", None)  # no warm start may bring in the held-out rows
        model.fit_moments(split.training.moments())
        held_out = rows.take(folds[split.fold].test)
        predicted = predict(held_out.X, model.coef_, model.intercept_)
        return metrics(held_out.Y.reshape(predicted.shape), predicted, held_out.weights)

    model, rows = copy.copy(estimator), rows.by_rows()  # `clone` takes longer than a small fit
    return Splits.of_rows(rows, folds).map(score)


def _from_rows(
    estimator: BaseEstimator,
    X: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None,
    groups: ArrayLike | None,
    folds: list[Fold],
) -> list[list[float]]:
    X, y = indexable(X, y)
    n = folds[0].n
    targets, weights = checks.as_targets(y, (n, 1)), checks.as_weights(weights, n)
    rows, metadata = [], fit_metadata(estimator, weights, groups)
    for fold in folds:
        train = fold.train
        options = for_rows(metadata, train, n)
        model = clone(estimator).fit(_safe_indexing(X, train), _safe_indexing(y, train), **options)
        actual = targets[fold.test]
        predicted = np.reshape(model.predict(_safe_indexing(X, fold.test)), actual.shape)
        rows.append(metrics(actual, predicted, None if weights is None else weights[fold.test]))
    return rows
