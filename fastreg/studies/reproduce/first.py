"""Al-Bazzaz (2024): least squares on two housing sets, under ten-fold cross-validation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

import fastreg
from fastreg.data.synthetic import standardised
from fastreg.data.tables import read_xy
from fastreg.measure.scoring import Scorer
from fastreg.selection.metrics import METRICS, metrics
from fastreg.studies.reproduce.published import CALIFORNIA, DIRECT, GD, GET_CALIFORNIA

Rows = Iterator[dict[str, Any]]

THRESHOLD = 1e-6  # for the loss-change rule, as a share of the initial excess loss
_FOLDS = KFold(10, shuffle=True, random_state=42)
_MAX_ITER = 200_000
_DRAWN = 1500  # rows whose predictions are kept, which is as many as a chart can show
_PLAIN = ("longitude", "latitude", "housing_median_age", "median_income")
_TOTALS = ("total_rooms", "total_bedrooms", "population", "households")


def california(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features that give Table II, those that the paper's text lists, and the target."""
    try:
        data = read_xy(path, "median_house_value", [*_PLAIN, *_TOTALS, "ocean_proximity"])
    except ValueError as error:
        raise ValueError(f"{error} {GET_CALIFORNIA}") from None
    column = dict(zip(data.names, data.X.T, strict=True))
    plain = [column.pop(name) for name in _PLAIN]
    rooms, bedrooms, people, homes = (column.pop(name) for name in _TOTALS)
    used = [*plain, rooms, bedrooms, people / homes, *column.values()]
    listed = [*plain, rooms / homes, bedrooms / homes, people, people / homes]
    return np.column_stack(used), np.column_stack(listed), data.y


def table(name: str, X: np.ndarray, y: np.ndarray, method: str, tol: float) -> Rows:
    """A row a fold. The iterative methods work on features standardised within the fold."""
    iterative = fastreg.GradientDescent if method == GD else fastreg.Momentum
    solver = iterative(tol=tol, max_iter=_MAX_ITER, precompute=True)
    for fold, (train, test) in enumerate(_FOLDS.split(X)):
        Z = X if method == DIRECT else (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        problem = fastreg.Problem(Z[train], y[train])
        found = fastreg.solve(problem, fastreg.NormalEquations() if method == DIRECT else solver)
        scores = metrics(y[test], Z[test] @ found.coef + found.intercept)
        yield {
            **{"experiment": "table", "data": name, "method": method, "fold": fold},
            **dict(zip(METRICS, scores, strict=True)),
            **{"iterations": found.n_iter, "status": found.status.name.lower()},
        }


def predictions(name: str, X: np.ndarray, y: np.ndarray) -> Rows:
    """Each row's prediction by the model that did not see it, for evenly spaced rows."""
    predicted = np.empty(len(y))
    for train, test in _FOLDS.split(X):
        predicted[test] = fastreg.LinearRegression().fit(X[train], y[train]).predict(X[test])
    for i in range(0, len(y), -(-len(y) // _DRAWN)):
        yield {"experiment": "held out", "data": name, "actual": y[i], "predicted": predicted[i]}


def variants(used: np.ndarray, listed: np.ndarray, y: np.ndarray) -> Rows:
    """Table II with the features of the text, and with test sets a tenth of the size."""
    small = KFold(100, shuffle=True, random_state=42)
    for experiment, X, folds in (("listed features", listed, _FOLDS), ("small folds", used, small)):
        scores = fastreg.cross_validate(fastreg.LinearRegression(), X, y, cv=folds)
        yield {"experiment": experiment, "data": CALIFORNIA, **scores.mean()}


def algorithms(name: str, X: np.ndarray, y: np.ndarray) -> Rows:
    """The paper's rank test, and where its stopping rule leaves gradient descent."""
    Z = standardised(X)
    scorer = Scorer(Z, y)
    rule = fastreg.GradientDescent(
        stop="loss_change", tol=THRESHOLD * scorer.initial_excess, precompute=True
    )
    found = fastreg.solve(fastreg.Problem(Z, y), rule, history=True)
    losses = np.asarray(found.history)
    yield {
        **{"experiment": "algorithms", "data": name, "n": len(X), "d": X.shape[1]},
        **{"rank": fastreg.check_rank(X).rank, "iterations": found.n_iter},
        "first_change": (losses[0] - losses[1]) / scorer.initial_excess,
        "epsilon": scorer.epsilon(found.coef),
    }
