"""`cross_validate`: five metrics a fold, from one pass over the rows where the estimator allows."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.predict import predict
from fastreg.core.problem import Problem
from fastreg.models.base import LinearModel
from fastreg.models.folds import Fold, make_folds, over_folds, suits_moments
from fastreg.selection.metrics import METRICS, metrics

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
    problem = Problem(X, y, sample_weight=sample_weight) if plain else None
    if problem and suits_moments(problem):
        rows = _from_moments(clone(estimator), problem, folds)
    else:
        rows = _from_rows(estimator, X, y, sample_weight, folds)
    return pd.DataFrame(np.array(rows), columns=_COLUMNS.copy()).rename_axis("fold")


def _from_moments(template: Any, problem: Problem, folds: list[Fold]) -> list[list[float]]:
    def score(fold: Fold, training: Moments, _: Moments) -> list[float]:
        model, held_out = copy.copy(template).fit_moments(training), problem.take(fold.test)
        predicted = predict(held_out.X, model.coef_, model.intercept_)
        return metrics(held_out.targets.reshape(predicted.shape), predicted, held_out.weights)

    return over_folds(score, problem, folds)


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
