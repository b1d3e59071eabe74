"""Al-Bazzaz (2024): least squares on two housing sets, under ten-fold cross-validation."""

import numpy as np
from sklearn.model_selection import KFold

import fastreg
from fastreg.data.bundled import Dataset
from fastreg.data.synthetic import standardised
from fastreg.measure.recorder import Rows
from fastreg.measure.scoring import Scorer
from fastreg.selection.metrics import METRICS, metrics
from fastreg.studies.reproduce.published import CALIFORNIA, DIRECT, GD, GET_CALIFORNIA

THRESHOLD = 1e-6  # for the loss-change rule, as a share of the initial excess loss
_FOLDS = KFold(10, shuffle=True, random_state=42)
_MAX_ITER = 200_000
_DRAWN = 1500  # rows whose predictions are kept, which is as many as a chart can show
_PLAIN = ("longitude", "latitude", "housing_median_age", "median_income")
_TOTALS = ("total_rooms", "total_bedrooms", "population", "households")


def california_features(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Build the features that give Table II, and those that the paper's text lists."""
    column = dict(zip(data.names, data.X.T, strict=True))
    if lacking := [name for name in (*_PLAIN, *_TOTALS) if name not in column]:
        raise ValueError(f"California has no column {lacking[0]!r}. {GET_CALIFORNIA}")
    plain = [column[name] for name in _PLAIN]
    rooms, bedrooms, people, homes = (column[name] for name in _TOTALS)
    proximity = [column[name] for name in column if name.startswith("ocean_proximity")]
    used = [*plain, rooms, bedrooms, people / homes, *proximity]
    listed = [*plain, rooms / homes, bedrooms / homes, people, people / homes]
    return np.column_stack(used), np.column_stack(listed)


def table(name: str, X: np.ndarray, y: np.ndarray, method: str, tol: float) -> Rows:
    """Score each fold. The iterative methods work on features standardised within the fold."""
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
    """Predict evenly spaced rows, each by the model that did not see it."""
    predicted = np.empty(len(y))
    for train, test in _FOLDS.split(X):
        predicted[test] = fastreg.LinearRegression().fit(X[train], y[train]).predict(X[test])
    for i in range(0, len(y), -(-len(y) // _DRAWN)):
        yield {"experiment": "held out", "data": name, "actual": y[i], "predicted": predicted[i]}


def variants(used: np.ndarray, listed: np.ndarray, y: np.ndarray) -> Rows:
    """Compute Table II with the features of the text, and with test sets a tenth of the size."""
    small = KFold(100, shuffle=True, random_state=42)
    for experiment, X, folds in (("listed features", listed, _FOLDS), ("small folds", used, small)):
        scores = fastreg.cross_validate(fastreg.LinearRegression(), X, y, cv=folds)
        yield {"experiment": experiment, "data": CALIFORNIA, **scores.mean()}


def algorithms(name: str, X: np.ndarray, y: np.ndarray) -> Rows:
    """Run the paper's rank test, and find where its stopping rule leaves gradient descent."""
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
