import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastreg import Lasso, LinearRegression, Ridge, cross_validate
from fastreg.core.rows import Rows
from fastreg.selection.folds import make_folds
from fastreg.selection.splits import Splits

SCORES = {
    "r2": metrics.r2_score,
    "mae": metrics.mean_absolute_error,
    "medae": metrics.median_absolute_error,
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
}


def plain_loop(model, X, y, cv):
    rows = []
    for train, test in check_cv(cv).split(X):
        predicted = clone(model).fit(X[train], y[train]).predict(X[test])
        rows.append({name: score(y[test], predicted) for name, score in SCORES.items()})
    return pd.DataFrame(rows).rename_axis("fold")


@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(5), make_pipeline(StandardScaler(), Ridge(50))]
)
@pytest.mark.parametrize(
    "cv",
    [
        3,
        KFold(4, shuffle=True, random_state=0),
        ShuffleSplit(2, random_state=0),
        TimeSeriesSplit(2),
    ],
)
def test_fold_metrics_equal_a_plain_loop(model, cv, rng):
    X = rng.normal(5, 1, (2000, 10))
    X[:, :2] = 0
    X[[3, 4], 0] = X[[900, 1900], 1] = 1
    X[:, 9] = X[:, 8] + 1000
    y = X[:, :5].sum(axis=1) + rng.normal(size=2000)
    found = cross_validate(model, X, y, cv=cv)
    pd.testing.assert_frame_equal(found, plain_loop(model, X, y, cv), rtol=1e-9)


@pytest.mark.parametrize("d", [3, 40])
def test_several_targets_and_frames(d, rng):
    X, Y = rng.normal(size=(31, d)), rng.normal(size=(31, 2))
    found = cross_validate(Ridge(), pd.DataFrame(X), pd.DataFrame(Y), cv=3)
    assert_allclose(found, plain_loop(Ridge(), X, Y, 3))


@pytest.mark.parametrize("d", [3, 200])
def test_whole_weights_equal_repeated_rows(d, rng):
    X, y, weights = rng.normal(size=(60, d)), rng.normal(size=60), rng.integers(0, 4, 60)

    def splits(fold):
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]

    fold, again = np.arange(60) % 3, np.repeat(np.arange(60), weights)
    found = cross_validate(Ridge(), X, y, cv=splits(fold), sample_weight=weights)
    assert_allclose(found, cross_validate(Ridge(), X[again], y[again], cv=splits(fold[again])))


def test_a_held_out_outlier_does_not_reach_its_folds_training_moments(rng):
    X, y = rng.normal(size=(100, 3)), rng.normal(size=100)

    def first_training():
        return Splits.of_rows(Rows.of(X, y), make_folds(5, X, y)).map(lambda s: s.training.cross)[0]

    before = first_training()
    X[0] *= 1e12
    assert np.array_equal(first_training(), before)


def test_a_nan_is_located_in_the_whole_table(rng):
    X = rng.normal(size=(100, 3))
    X[77, 1] = np.nan
    with pytest.raises(ValueError, match="column 1, row 77"):
        cross_validate(Ridge(), X, np.zeros(100))


def test_a_fitted_estimator_is_not_changed(rng):
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    model = Lasso(0.01, warm_start=True).fit(X[:, :2], y)
    before = dict(vars(model))
    assert_allclose(cross_validate(model, X, y), plain_loop(model, X, y, 5))
    assert all(value is before[name] for name, value in vars(model).items())
