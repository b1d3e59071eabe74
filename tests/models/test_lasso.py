import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastreg
from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, Moments, enet_path, lasso_path
from fastreg.data import bundled
from fastreg.data.synthetic import gaussian
from fastreg.data.tables import read_xy
from fastreg.measure.objective import Centred

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

KINDS = [Lasso, ElasticNet, LassoCV, ElasticNetCV]
SHAPES = [(60, 8), (30, 90)]  # the whole Gram matrix, and a working set's
TIGHT = {"tol": 1e-13, "max_iter": 100_000}


@estimator_checks.parametrize_with_checks([Lasso(), ElasticNet(), LassoCV(), ElasticNetCV()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("current_sklearn")
def test_parameters_and_feature_names_are_scikit_learns(kind):
    assert kind().get_params().keys() == getattr(linear_model, kind.__name__)().get_params().keys()
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
def test_several_weighted_targets_mean_what_they_do_in_scikit_learn(shape, options, rng):
    X, Y = rng.normal(1, size=shape), rng.normal(3, size=(shape[0], 2))
    weights = rng.uniform(size=len(X))
    ours = ElasticNet(0.05, l1_ratio=0.7, **options).fit(X, Y, weights)
    theirs = linear_model.ElasticNet(0.05, l1_ratio=0.7, **options, **TIGHT).fit(X, Y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7, strict=True)
    assert_allclose(ours.sparse_coef_.toarray(), theirs.coef_, atol=1e-7)
    assert (len(ours.n_iter_), ours.dual_gap_.shape) == (2, (2,))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.usefixtures("current_sklearn")
def test_paths_mean_what_they_do_in_scikit_learn(shape, positive):
    X, y = gaussian(*shape, support=4)
    options = {"alphas": 12, "eps": 0.03, "positive": positive, "return_n_iter": True}
    ours, theirs = enet_path(X, y, **options), linear_model.enet_path(X, y, **options, **TIGHT)
    for mine, reference in zip(ours[:3], theirs[:3], strict=True):
        assert_allclose(mine, reference, atol=1e-8, strict=True)
    assert not ours[1][:, 0].any()
    assert len(ours[3]) == 12


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(2)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.usefixtures("current_sklearn")
def test_searches_mean_what_they_do_in_scikit_learn(shape, cv, fit_intercept, rng):
    X, y = gaussian(*shape, support=4)
    y, weights = y + 1, rng.uniform(0.5, 2, len(y))
    options = {"l1_ratio": [0.3, 0.9], "alphas": 8, "eps": 0.03, "fit_intercept": fit_intercept}
    ours = ElasticNetCV(cv=cv, **options).fit(X, y, weights)
    theirs = linear_model.ElasticNetCV(cv=cv, **options, **TIGHT).fit(X, y, weights)
    for name in ("alpha_", "alphas_", "l1_ratio_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6, strict=True)


def test_fold_errors_equal_a_plain_loop_and_an_outlying_fold_does_not_leak(rng):
    X = rng.normal(5, size=(2000, 10))
    X[:, :2] = rng.uniform(size=(2000, 2)) < 0.002
    y = X @ rng.normal(size=10) + rng.normal(size=2000)
    X[0] *= 1e4
    alphas = [0.3, 0.01, 0.001]
    errors = LassoCV(alphas=alphas, cv=4).fit(X, y).mse_path_
    for fold, (train, test) in enumerate(KFold(4).split(X)):
        fits = [Lasso(alpha).fit(X[train], y[train]) for alpha in alphas]
        expected = [np.mean((fit.predict(X[test]) - y[test]) ** 2) for fit in fits]
        assert_allclose(errors[:, fold], expected, rtol=1e-6)


@pytest.mark.parametrize("alpha", [0.1, 0.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_moments_give_the_fit_of_their_rows(alpha, fit_intercept):
    X, y = gaussian(90, 7, correlation=0.8)
    X, y = X + 2, y + 9
    parts = [Moments.of(X[k : k + 30], y[k : k + 30]) for k in (0, 30, 60)]
    model = ElasticNet(alpha, fit_intercept=fit_intercept)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit_moments(parts[0] + parts[1] + parts[2]).predict(X), expected, 1e-11)
    search = LassoCV(cv=3, fit_intercept=fit_intercept)
    expected = search.fit(X, y).mse_path_, search.coef_
    assert_allclose(search.fit_folds(parts).mse_path_, expected[0], rtol=1e-10)
    assert_allclose(search.coef_, expected[1], atol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
def test_integer_weights_equal_repeated_rows(shape, rng):
    X, y = gaussian(*shape, support=4)
    counts = rng.integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    assert_allclose(
        lasso_path(X, y, eps=0.05, sample_weight=counts)[1],
        lasso_path(X[rows], y[rows], eps=0.05)[1],
        atol=1e-9,
    )

    def folds(ids):
        return [(np.flatnonzero(ids % 3 != k), np.flatnonzero(ids % 3 == k)) for k in range(3)]

    weighted = LassoCV(eps=0.05, cv=folds(np.arange(len(y)))).fit(X, y, counts)
    repeated = LassoCV(eps=0.05, cv=folds(rows)).fit(X[rows], y[rows])
    assert_allclose(weighted.mse_path_, repeated.mse_path_, rtol=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("level", [0.0, 2.5])
def test_a_constant_y_gives_zero_slopes(shape, convert, level, rng):
    X, y = convert(rng.normal(size=shape)), np.full(shape[0], level)
    for model in (Lasso(1e-3), ElasticNet(1e-13), LassoCV(alphas=3)):
        assert (model.fit(X, y).coef_.any(), model.intercept_) == (False, level)
    assert not lasso_path(X, y - level)[1].any()


@pytest.mark.parametrize("alpha", [0, 1e-13])
def test_no_l1_term_is_least_squares(alpha):
    boston = bundled.boston()
    X, y = boston.X, boston.y
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[0]
    model = Lasso(alpha).fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], expected, rtol=1e-8)
    assert model.n_iter_ < 10


@pytest.mark.parametrize("shape", SHAPES)
def test_l1_ratio_zero_is_ridge(shape):
    X, y = gaussian(*shape)
    n, d = shape
    expected = [np.linalg.solve(X.T @ X / n + a * np.eye(d), X.T @ y / n) for a in (2, 0.1)]
    assert_allclose(enet_path(X, y, l1_ratio=0, alphas=[0.1, 2])[1].T, expected, atol=1e-10)
    model = ElasticNet(0.1, l1_ratio=0, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, expected[1], atol=1e-10)


def test_a_path_may_end_at_zero():
    X, y = gaussian(30, 90, support=4)
    coefs = lasso_path(X, y, alphas=[0, 0.1])[1]
    assert Centred(X, y, fit_intercept=False).gap(coefs[:, 0], 0.1) < 1e-12
    assert_allclose(coefs[:, 1], np.linalg.pinv(X) @ y, atol=1e-10)


def test_columns_that_a_gram_matrix_cannot_tell_apart_are_solved(rng):
    X = rng.normal(size=(100, 2)) + 1e8
    y = X[:, 0] - X[:, 1]
    assert_allclose(Lasso(1e-13, fit_intercept=False).fit(X, y).coef_, [1, -1], rtol=1e-7)
    shrunk = 1 - 2e-2 / np.var(y)  # the two slopes must cancel, which leaves y as the one feature
    assert_allclose(Lasso(1e-2, fit_intercept=False).fit(X, y).coef_, [shrunk, -shrunk], rtol=1e-7)


@pytest.mark.parametrize("name", ["riboflavin.csv", "surveying.svm", "california.csv"])
def test_defaults_converge_on_raw_data(name, data_file):
    target = {"riboflavin.csv": "y", "california.csv": "median_house_value"}.get(name)
    table = read_xy(data_file(name), target)
    alphas, coefs, _ = lasso_path(table.X, table.y)
    assert Centred(table.X, table.y, fit_intercept=False).gap(coefs.T, alphas).max() < 1e-9
    data = Centred(table.X, table.y)
    for alpha in data.l1_max * np.array([1e-2, 1e-4]):
        assert data.gap(Lasso(alpha).fit(table.X, table.y).coef_, alpha) < 1e-9


def test_a_warm_start_saves_iterations():
    X, y = gaussian(200, 60, correlation=0.9)
    model = Lasso(0.01, warm_start=True)
    cold, coef = model.fit(X, y).n_iter_, model.coef_
    assert model.fit(X, y).n_iter_ == 1 < cold
    assert_allclose(model.coef_, coef, atol=1e-12)
    assert lasso_path(X - X.mean(0), y, alphas=[0.01], coef_init=coef, return_n_iter=True)[3] == [1]


@pytest.mark.parametrize("shape", [(200, 60), (60, 400)])
def test_too_few_iterations_warn_and_report_the_true_gap(shape):
    X, y = gaussian(*shape)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = Lasso(0.01, max_iter=1).fit(X, y)
    data = Centred(X, y)
    assert_allclose(model.dual_gap_, data.gap(model.coef_, 0.01) * data.null_loss, rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "word"),
    [
        (Lasso(-1), "alpha"),
        (Lasso(selection="greedy"), "selection"),
        (Lasso(precompute=np.eye(2)), "precompute"),
        (ElasticNet(l1_ratio=2), "l1_ratio"),
        (LassoCV(alphas=[1, np.nan]), "alphas"),
        (LassoCV(alphas=[]), "alphas"),
        (LassoCV(eps=0), "eps"),
        (ElasticNetCV(l1_ratio=0), "l1_ratio"),
    ],
)
def test_bad_options_are_refused_by_name(model, word):
    with pytest.raises(ValueError, match=word):
        model.fit(*gaussian(10, 2))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit", [Lasso().fit, LassoCV().fit, LassoCV(alphas=[1]).fit, lasso_path])
def test_a_nan_is_named_by_its_place_in_the_whole(shape, fit):
    X, y = gaussian(*shape)
    X[20, 3] = np.nan
    with pytest.raises(ValueError, match="column 'x3', row 20"):
        fit(pd.DataFrame(X).add_prefix("x"), y)


def test_pipeline_grid_search_pickle_and_cross_validate():
    X, y = gaussian(80, 6, support=2)
    pipeline = make_pipeline(StandardScaler(), Lasso())
    search = GridSearchCV(pipeline, {"lasso__alpha": [1e-2, 1e2]}, cv=3).fit(X, y)
    assert search.best_params_ == {"lasso__alpha": 1e-2}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    errors = fastreg.cross_validate(Lasso(0.1), X, y, cv=4)["mse"]
    assert_allclose(errors, LassoCV(alphas=[0.1], cv=4).fit(X, y).mse_path_)
