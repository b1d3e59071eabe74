import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from fastreg import LinearRegression, Moments, Ridge, RidgeCV
from fastreg.data.synthetic import conditioned, gaussian


@estimator_checks.parametrize_with_checks([LinearRegression(), Ridge(), RidgeCV()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [LinearRegression, Ridge, RidgeCV])
def test_feature_names_are_checked(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("targets", [(), (2,)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_predict_takes_any_layout_and_locates_a_nan(convert, targets, rng):
    X = rng.integers(-9, 9, (2100, 11)).astype(float)
    X[:, 9] = 0
    model = LinearRegression().fit(X, rng.normal(size=(2100, *targets)))
    assert_allclose(model.predict(convert(X)), X @ model.coef_.T + model.intercept_, atol=1e-14)
    X[2070, 9] = np.nan
    with pytest.raises(ValueError, match="NaN in column 9, row 2070"):
        model.predict(convert(X))


@pytest.mark.parametrize("shape", [(40, 5), (6, 15)])
def test_rank_and_singular_values_are_those_of_the_centred_x(shape, rng):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    for data in (X, np.c_[X, X[:, 0], np.ones(len(X))], np.c_[X, np.ones(len(X))]):
        model, centred = LinearRegression().fit(data, y), data - data.mean(axis=0)
        assert model.rank_ == 5
        assert_allclose(model.singular_, np.linalg.svd(centred)[1], atol=1e-12)


def test_tol_discards_small_singular_values():
    X, y = conditioned(50, 5, 1e8)
    model = LinearRegression(tol=0.003).fit(X, y)
    assert model.rank_ == 3
    assert_allclose(model.coef_, np.linalg.lstsq(X, y - y.mean(), rcond=0.003)[0])


@pytest.mark.parametrize("shape", [(40, 5), (6, 15)])
@pytest.mark.parametrize(
    "solver", ["auto", "cholesky", "qr", "sparse_cg", "svd", "lsqr", "sag", "saga", "lbfgs"]
)
def test_ridge_has_one_alpha_a_target(shape, solver, rng, exact_fit):
    X, Y, weights = rng.normal(size=shape), rng.normal(size=(shape[0], 2)), rng.random(shape[0])
    model = Ridge([0.5, 7], solver=solver).fit(X, Y, weights)
    expected = [exact_fit(X, y, alpha, weights) for y, alpha in zip(Y.T, [0.5, 7], strict=True)]
    assert_allclose(np.c_[model.intercept_, model.coef_], expected, rtol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(3), Ridge([1, 9], positive=True)])
def test_fitting_moments_equals_fitting_rows(model, intercept, rng):
    X, Y = rng.normal(1, 1, (40, 4)), rng.normal(size=(40, 2))
    expected = model.set_params(fit_intercept=intercept).fit(X, Y).predict(X)
    assert_allclose(model.fit_moments(Moments.of(X, Y)).predict(X), expected)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(-1),
        Ridge(solver="newton"),
        Ridge(max_iter=0),
        LinearRegression(n_jobs=0),
        RidgeCV([0]),
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_refused_by_name(model):
    name = repr(model).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=name):
        model.fit(*gaussian(20, 2))


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
def test_a_large_sparse_x_stays_sparse(model, rng):
    X = sparse.random_array((20_000, 5_000), density=0.002, format="csr", rng=rng)
    y = rng.normal(size=20_000)
    model.fit(X[:2000], y[:2000])  # compile first
    tracemalloc.start()
    residual = y - model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert_allclose(X.T @ residual, getattr(model, "alpha", 0) * model.coef_, atol=1e-9)


def test_pipeline_grid_search_and_pickle():
    X, y = gaussian(60, 4)
    frame, grid = pd.DataFrame(X, columns=list("abcd")), {"ridge__alpha": [0.1, 3, 100]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), kind()), grid).fit(frame, y)
        for kind in (Ridge, linear_model.Ridge)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(frame), ours.predict(frame))


@pytest.mark.parametrize("shape", [(14, 4), (8, 7), (8, 20)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("mode", "convert"), [("svd", np.asarray), (None, sparse.csr_array)])
def test_leave_one_out_errors_equal_refitting(shape, intercept, mode, convert, rng):
    n, alphas = shape[0], [0.01, 1, 30]
    X, y, weights = rng.normal(2, 1, shape), rng.normal(size=n), rng.uniform(0.5, 2, n)
    options = {"fit_intercept": intercept, "gcv_mode": mode}
    model = RidgeCV(alphas, store_cv_results=True, **options).fit(convert(X), y, weights)

    def error(i, alpha):
        refit = Ridge(alpha, fit_intercept=intercept).fit(X, y, weights * (np.arange(n) != i))
        return weights[i] * (y[i] - refit.predict(X)[i]) ** 2

    expected = np.array([[error(i, alpha) for alpha in alphas] for i in range(n)])
    assert_allclose(model.cv_results_, expected, rtol=1e-7)
    best = RidgeCV(alphas, **options).fit(convert(X), y, weights).best_score_
    assert_allclose(best, -expected.mean(axis=0).min())


@pytest.mark.parametrize("d", [5, 70])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error"},
        {"scoring": "r2", "alpha_per_target": True},
        {"cv": 3},
        {"cv": KFold(3, shuffle=True, random_state=0), "scoring": "neg_mean_squared_error"},
    ],
)
@pytest.mark.usefixtures("current_sklearn")
def test_ridge_cv_means_what_scikit_learn_means(d, options, rng):
    X, y = gaussian(50, d)
    Y, weights, alphas = np.c_[y, rng.normal(size=50)], rng.uniform(0.5, 2, 50), [0.1, 3, 300]
    ours = RidgeCV(alphas, **options).fit(X, Y, weights)
    theirs = linear_model.RidgeCV(alphas, **options).fit(X, Y, weights)
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(positive=True), RidgeCV()], ids=repr)
def test_a_nan_among_many_targets_is_named_by_its_own_column(model, rng):
    Y = rng.normal(size=(200, 70))
    Y[5, 66] = np.nan
    with pytest.raises(ValueError, match="column 66, row 5"):
        model.fit(rng.normal(size=(200, 4)), Y)


def test_a_wide_x_of_zeros_has_rank_zero():
    assert LinearRegression().fit(np.zeros((3, 5)), [0, 1, 2]).rank_ == 0


def test_a_constant_column_gets_exactly_zero_with_an_alpha_for_each_target(rng):
    X, Y = rng.normal(size=(50, 6)), rng.normal(size=(50, 2))
    X[:, 2] = 0.1
    assert not Ridge([1e-5, 2]).fit(X, Y).coef_[:, 2].any()
