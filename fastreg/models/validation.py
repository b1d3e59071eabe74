"""`cross_validate`: five metrics a fold, from one pass over the rows where the estimator allows."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from fastreg.core import checks
from fastreg.core.predict import predict
from fastreg.core.rows import Rows
from fastreg.models.base import LinearModel
from fastreg.selection.folds import Fold, make_folds
from fastreg.selection.metrics import METRICS, metrics
from fastreg.selection.splits import Split, Splits, suits_moments

_COLUMNS = pd.Index(METRICS)


def cross_validate(
    estimator: Any, X: Any, y: Any, *, cv: Any = 5, groups: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """Held-out `r2`, `mae`, `medae`, `mse` and `rmse`, a row a fold.

    `estimator` is any scikit-learn regressor or pipeline, and is not changed. `cv` is a number of
    unshuffled folds, a splitter, or (train, test) pairs. Weights apply to fitting and to scoring.
    """
    checks.refuse_dask(X, "X")
    folds = make_folds(cv, X, y, groups)
    # A subclass with its own `fit` may do anything in it, so it takes the general route.
    ours = isinstance(estimator, LinearModel) and hasattr(estimator, "fit_moments")
    plain = ours and type(estimator).fit.__module__.startswith("fastreg.")
    data = Rows.of(X, y, sample_weight) if plain else None
    if data and suits_moments(data):
        rows = _from_moments(clone(estimator), data, folds)
    else:
        rows = _from_rows(estimator, X, y, sample_weight, folds)
    return pd.DataFrame(np.array(rows), columns=_COLUMNS.copy()).rename_axis("fold")


def _from_moments(template: Any, rows: Rows, folds: list[Fold]) -> list[list[float]]:
    def score(split: Split) -> list[float]:
        model = copy.copy(template).fit_moments(split.training)
        held_out = rows.take(folds[split.fold].test)
        predicted = predict(held_out.X, model.coef_, model.intercept_)
        return metrics(held_out.Y.reshape(predicted.shape), predicted, held_out.weights)

    rows = rows.by_rows()
    return Splits.of_rows(rows, folds).map(score)


def _from_rows(
    estimator: Any, X: Any, y: Any, weights: Any, folds: list[Fold]
) -> list[list[float]]:
    X, y = indexable(X, y)
    n = folds[0].n
    targets, weights = checks.as_targets(y, (n, 1)), checks.as_weights(weights, n)
    rows = []
    for fold in folds:
        train = fold.train
        options = {} if weights is None else {"sample_weight": weights[train]}
        model = clone(estimator).fit(_safe_indexing(X, train), _safe_indexing(y, train), **options)
        actual = targets[fold.test]
        predicted = np.reshape(model.predict(_safe_indexing(X, fold.test)), actual.shape)
        rows.append(metrics(actual, predicted, None if weights is None else weights[fold.test]))
    return rows
