"""What a script written for scikit-learn relies on, for every estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import compose, ensemble, feature_selection, linear_model, multioutput
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import fastreg
from fastreg import Lasso, LassoCV, LinearRegression, Moments, Ridge, lasso_path
from fastreg.data.synthetic import gaussian

OPTIONS = {
    "LinearRegression": {},
    "Ridge": {"alpha": 2.0},
    "RidgeCV": {},
    "Lasso": {"alpha": 0.1},
    "ElasticNet": {"alpha": 0.1},
    "LassoCV": {"alphas": 3, "cv": 2},
    "ElasticNetCV": {"alphas": 3, "cv": 2},
    "SGDRegressor": {"random_state": 0},
    "GDRegressor": {"alpha": 2.0},
}
every_estimator = pytest.mark.parametrize("name", OPTIONS)


def make(name, library=fastreg, **options):
    return getattr(library, name)(**OPTIONS[name], **options)


def fitted_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize("name", list(OPTIONS)[:-1])
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("current_sklearn")
def test_results_have_scikit_learns_shapes(name, d, intercept, rng):
    X, several = rng.normal(size=(12, d)), make(name).__sklearn_tags__().target_tags.multi_output
    for tail in [(), (1,), (2,)] if several else [(), (1,)]:
        y = rng.normal(size=(12, *tail))
        ours, theirs = (
            make(name, library, fit_intercept=intercept).fit(X, y)
            for library in (fastreg, linear_model)
        )
        assert ours.predict(X).shape == theirs.predict(X).shape
        for attribute, value in fitted_attributes(theirs).items():
            if value is not None:
                assert np.shape(getattr(ours, attribute)) == np.shape(value), attribute


@every_estimator
def test_a_refused_fit_leaves_the_old_model_whole(name):
    X, y = gaussian(40, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = make(name)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(frame * np.nan, y)
    with pytest.raises(NotFittedError):
        model.predict(frame)
    assert not fitted_attributes(model)
    before, predicted = fitted_attributes(model.fit(frame, y)), model.predict(frame)
    for bad in (frame[["c", "a"]] * np.nan, frame.to_numpy()[:, :2] * np.inf):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            model.fit(bad, y)
        np.testing.assert_equal(fitted_attributes(model), before)
    assert_array_equal(model.predict(frame), predicted)


@pytest.mark.filterwarnings("error")
def test_other_routes_that_fail_leave_the_old_model_whole():
    X, y = gaussian(40, 30)
    two_targets = Moments.of(X[:, :2], X[:, 2:4])
    for model, fail in [
        (Ridge(), lambda m: m.set_params(alpha=[1, 2, 3]).fit_moments(two_targets)),
        (LassoCV(), lambda m: m.fit_folds([two_targets] * 2)),
        (Lasso(), lambda m: m.set_params(alpha=1e-3, max_iter=1).fit(X, y)),
    ]:
        before = fitted_attributes(model.fit(X[:, :5], y))
        with pytest.raises((ValueError, ConvergenceWarning)):
            fail(model)
        np.testing.assert_equal(fitted_attributes(model), before)


@every_estimator
@pytest.mark.parametrize("rows", [100, 600])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_pickle_of_many_columns_is_small(name, rows):
    X, y = gaussian(rows, 260)
    model = make(name).fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < 8 * 8 * 260
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))


@pytest.mark.parametrize("rows", [100, 600])
@pytest.mark.parametrize("intercept", [True, False])
def test_inference_outlives_a_small_pickle(rows, intercept):
    X, y = gaussian(rows, 260)
    X[:, 0], X[:, 1] = 1.0, X[:, 2]
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    fresh = clone(model).fit(X, y)
    assert (str(loaded.summary(0.9)), loaded.rank_) == (str(fresh.summary(0.9)), fresh.rank_)
    expected = np.linalg.svd(X - intercept * X.mean(axis=0), compute_uv=False)
    assert_allclose(loaded.singular_, expected, atol=1e-9)
    with pytest.raises(ValueError, match="give every chunk"):
        loaded.partial_fit(X, y)


def test_a_stream_of_many_columns_outlives_a_pickle():
    X, y = gaussian(600, 260)
    model = pickle.loads(pickle.dumps(LinearRegression().partial_fit(X[:300], y[:300])))
    assert_allclose(model.partial_fit(X[300:], y[300:]).coef_, clone(model).fit(X, y).coef_)


@every_estimator
@pytest.mark.usefixtures("current_sklearn")
def test_to_sklearn_predicts_the_same_without_fastreg(name):
    X, y = gaussian(40, 3)
    frame, model = pd.DataFrame(X, columns=list("abc")), make(name)
    with pytest.raises(NotFittedError):
        model.to_sklearn()
    converted = model.fit(frame, y).to_sklearn()
    assert b"fastreg" not in pickle.dumps(converted)
    assert_allclose(converted.predict(frame), model.predict(frame), strict=True)
    assert OPTIONS[name].items() <= converted.get_params().items()
    assert clone(converted).fit(frame, y).score(frame, y) > 0.9 * model.score(frame, y)


@every_estimator
@pytest.mark.filterwarnings("ignore")
def test_to_sklearn_exports_to_onnx(name):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, y = gaussian(40, 3)
    model = make(name).fit(X, y)
    graph = skl2onnx.to_onnx(model.to_sklearn(), X[:1]).SerializeToString()
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    assert_allclose(session.run(None, {"X": X})[0].ravel(), model.predict(X))


def test_to_sklearn_solves_a_stream_and_translates_the_solver():
    X, y = gaussian(40, 3)
    model = Ridge(solver="qr").partial_fit(X[:9], y[:9]).partial_fit(X[9:], y[9:]).to_sklearn()
    assert_allclose(model.coef_, clone(model).fit(X, y).coef_)


META = {
    "RANSAC": lambda lib: linear_model.RANSACRegressor(lib.LinearRegression(), random_state=0),
    "Bagging": lambda lib: ensemble.BaggingRegressor(lib.Ridge(), 3, random_state=0),
    "AdaBoost": lambda lib: ensemble.AdaBoostRegressor(lib.Ridge(), n_estimators=3, random_state=0),
    "Stacking": lambda lib: ensemble.StackingRegressor([("a", lib.Ridge())], lib.RidgeCV()),
    "Voting": lambda lib: ensemble.VotingRegressor([("a", lib.Ridge()), ("b", lib.Lasso(0.1))]),
    "Target": lambda lib: compose.TransformedTargetRegressor(
        lib.Ridge(), func=np.arcsinh, inverse_func=np.sinh
    ),
    "RFE": lambda lib: feature_selection.RFE(lib.LinearRegression()),
    "RFECV": lambda lib: feature_selection.RFECV(lib.Ridge(), cv=2),
    "FromModel": lambda lib: feature_selection.SelectFromModel(lib.ElasticNet(0.3, l1_ratio=1)),
    "Chain": lambda lib: multioutput.RegressorChain(lib.Ridge()),
    "MultiOutput": lambda lib: multioutput.MultiOutputRegressor(lib.Lasso(0.1)),
    "Imputer": lambda lib: IterativeImputer(lib.Ridge(), random_state=0),
}


@pytest.mark.parametrize("name", META)
@pytest.mark.filterwarnings("error")
def test_meta_estimators_give_scikit_learns_results(name):
    X, y = gaussian(60, 4, support=2)
    if name in ("Chain", "MultiOutput"):
        y = np.c_[y, X[:, 0] - y]
    if name == "Imputer":
        X[::7, 1] = np.nan
    models = [META[name](library).fit(X, y) for library in (fastreg, linear_model)]
    results = [getattr(model, "predict", None) or model.transform for model in models]
    assert_allclose(results[0](X), results[1](X), atol=1e-3, strict=True)


@pytest.mark.parametrize("kind", [Lasso, LassoCV])
def test_a_gram_matrix_and_random_selection_change_nothing(kind, rng):
    (X, y), weights = gaussian(50, 4), rng.uniform(0.1, 2, 50)
    X = X * [1e-6, 1, 1e6, 0] + 3
    centred = X - np.average(X, axis=0, weights=weights)
    for gram, s in [(X.T @ X, None), (centred.T * (weights / weights.mean()) @ centred, weights)]:
        model = kind(precompute=gram.astype(np.float32), selection="random").fit(X, y, s)
        assert_array_equal(model.coef_, kind().fit(X, y, s).coef_)
    with pytest.raises(ValueError, match="not X'X"):
        kind(precompute=np.eye(4)).fit(X, y)


def test_a_path_checks_the_products_that_it_is_given():
    X, y = gaussian(50, 4)
    assert_array_equal(lasso_path(X, y, precompute=X.T @ X, Xy=X.T @ y)[1], lasso_path(X, y)[1])
    with pytest.raises(ValueError, match="not X'y"):
        lasso_path(X, y, precompute=X.T @ X, Xy=X.T @ y / 50)


def test_a_count_of_alphas_that_would_exhaust_memory_is_refused():
    with pytest.raises(ValueError, match="at most 100,000"):
        LassoCV(alphas=10**10).fit(*gaussian(20, 2))


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(ConvergenceWarning) as caught:
        Lasso(1e-3, max_iter=1).fit(*gaussian(200, 60))
    assert caught[0].filename == __file__
