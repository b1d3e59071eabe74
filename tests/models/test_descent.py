"""`GDRegressor`, `SGDRegressor` and the `SGD` solver."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastreg import SGD, GDRegressor, Problem, SGDRegressor, solve
from fastreg.data import bundled, synthetic
from fastreg.kernels.sgd import shuffle
from fastreg.measure.scoring import Scorer

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 3}


@pytest.fixture
def data(rng):
    X, y = synthetic.gaussian(300, 11)
    return X * (rng.random(X.shape) < 0.3), y + 2


def assert_same_model(a, b, atol=1e-10):
    np.testing.assert_allclose(a.coef_, b.coef_, atol=atol)
    np.testing.assert_allclose(a.intercept_, b.intercept_, atol=atol)


@pytest.mark.parametrize("estimator", [GDRegressor(), SGDRegressor()], ids=repr)
def test_scikit_learns_checks(estimator):
    warnings.simplefilter("ignore")
    failed = {
        result["check_name"]: result["exception"]
        for result in check_estimator(estimator, on_fail=None)
        if result["status"] == "failed"
    }
    if isinstance(estimator, SGDRegressor):  # a repeated row takes two steps, a weighted one one
        failed = {name: why for name, why in failed.items() if "weight_equivalence" not in name}
    assert not failed


@pytest.mark.parametrize("estimator", [GDRegressor(), SGDRegressor(random_state=0)], ids=repr)
def test_pipeline_search_and_pickle(estimator):
    X, y = synthetic.gaussian(200, 4)
    name = f"{type(estimator).__name__.lower()}__alpha"
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {name: [1e-4, 50]}, cv=3)
    search.fit(100 * X + 7, y)
    assert search.best_params_ == {name: 1e-4}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"learning_rate": "constant", "penalty": None},
        {"learning_rate": "optimal", "alpha": 5.0},
        {"power_t": 0.4, "fit_intercept": False},
        {"penalty": "l1", "alpha": 0.05},
        {"penalty": "elasticnet", "alpha": 0.1, "l1_ratio": 0.4},
        {"average": True, "alpha": 0.1},
        {"average": 500},
    ],
    ids=str,
)
def test_sgd_takes_scikit_learns_steps(data, rng, options):
    weights = rng.random(300)
    ours = SGDRegressor(**IN_ORDER, **options).fit(*data, sample_weight=weights)
    theirs = linear_model.SGDRegressor(**IN_ORDER, **options).fit(*data, sample_weight=weights)
    assert_same_model(ours, theirs)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)


def test_sgd_with_momentum_is_the_plain_loop(data):
    X, y = data
    w, v = np.zeros((2, 12))
    for t, (row, target) in enumerate(zip(np.c_[X, np.ones(300)], y, strict=True), 1):
        v = 0.8 * v - 0.01 / t**0.25 * ((row @ w - target) * row + 0.1 * np.r_[w[:-1], 0])
        w = w + v
    solution = solve(Problem(X, y, l2=0.1), SGD(momentum=0.8, shuffle=False, tol=0, max_iter=1))
    np.testing.assert_allclose([*solution.coef, solution.intercept], w, atol=1e-12)


@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("options", [{}, {"average": 200, "alpha": 9.0}], ids=str)
def test_sgd_is_the_same_in_every_layout(data, form, options):
    X, y = data
    ours = SGDRegressor(random_state=1, tol=None, max_iter=4, **options)
    assert_same_model(pickle.loads(pickle.dumps(ours)).fit(form(X), y), ours.fit(X, y))


def test_sparse_l1_takes_scikit_learns_steps(data):
    X, y = sparse.csr_matrix(data[0]), data[1]
    options = IN_ORDER | {"penalty": "elasticnet", "alpha": 0.3, "fit_intercept": False}
    theirs = linear_model.SGDRegressor(**options).fit(X, y)
    assert_same_model(SGDRegressor(**options).fit(X, y), theirs)


def test_partial_fit_continues_the_run(data):
    X, y = data
    options = {"shuffle": False, "momentum": 0.5, "average": 50, "penalty": "elasticnet"}
    pieces = SGDRegressor(**options)
    for rows in np.array_split(np.arange(300), 7):
        pieces = pickle.loads(pickle.dumps(pieces.partial_fit(X[rows], y[rows])))
    with pytest.raises(ValueError, match="NaN in column 0, row 0"):
        pieces.partial_fit(X * np.nan, y)
    whole = SGDRegressor(tol=None, max_iter=1, **options).fit(X, y)
    assert_same_model(pieces.partial_fit(X, y), whole.partial_fit(X, y))


def test_every_order_of_the_rows_is_as_likely(rng):
    counts = {}
    for seed in rng.integers(2**63, size=6000):
        shuffle(order := np.arange(3), int(seed))
        counts[tuple(order)] = counts.get(tuple(order), 0) + 1
    assert len(counts) == 6 and all(880 < count < 1120 for count in counts.values())


def test_sgd_stops_on_the_penalised_objective_in_any_units():
    X, y = synthetic.gaussian(500, 5)
    start, epochs = Scorer(X, y).coef, set()
    for unit in (1, 1e-4):
        model = SGDRegressor(alpha=1.0, random_state=0).fit(X, unit * y, coef_init=unit * start)
        assert Scorer(X, unit * y, l2=1.0).epsilon(model.coef_, model.intercept_[0]) < 0.01
        epochs.add(model.n_iter_)
    assert len(epochs) == 1


@pytest.mark.parametrize(
    "options", [{}, {"learning_rate": "adaptive"}, {"early_stopping": True}], ids=str
)
def test_sgd_stops_near_the_optimum(options):
    X, y = synthetic.gaussian(2000, 5)
    model = SGDRegressor(random_state=0, **options).fit(X, y + 500)
    assert Scorer(X, y + 500).epsilon(model.coef_, model.intercept_[0]) < 1e-2


@pytest.mark.parametrize(("scale", "advice"), [(1000, "scale the"), (1e-3, "standardise the")])
def test_sgd_on_unscaled_features_says_so(rng, scale, advice):
    X = rng.random((200, 3))
    with pytest.warns(ConvergenceWarning, match=advice):
        model = SGDRegressor(penalty=None, random_state=0).fit(scale * X, X @ [1, 2, 3])
    assert np.abs(model.coef_).max() < 100


@pytest.mark.parametrize(
    "option",
    [{"loss": "huber"}, {"epsilon": 1}, {"learning_rate": "pa1"}, {"penalty": "l0"}, {"eta0": 0}],
)
def test_what_sgd_cannot_do_is_refused_by_name(data, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        SGDRegressor(**option).fit(*data)


@pytest.mark.parametrize("estimator", [GDRegressor, SGDRegressor])
@pytest.mark.parametrize("level", [0.0, 2.5])
def test_a_constant_target_is_the_intercept(data, estimator, level):
    model = estimator().fit(data[0], np.full(300, level))
    assert not model.coef_.any() and model.intercept_ == level


def test_gd_converges_on_unscaled_features(rng):
    uniform, boston = 1000 * rng.random((200, 3)), bundled.boston()
    for X, y in [(uniform, uniform @ [1, 2, 3] + rng.normal(size=200)), (boston.X, boston.y)]:
        model = GDRegressor().fit(X, y)
        assert Scorer(X, y).epsilon(model.coef_, model.intercept_) <= 1e-10
        assert GDRegressor(warm_start=True).fit(X, y).fit(X, y).n_iter_ == 0
        with pytest.warns(ConvergenceWarning, match="diverged"):
            model = GDRegressor(step=100 / np.linalg.eigvalsh(np.cov(X.T))[-1]).fit(X, y)
        assert np.isfinite(model.coef_).all()


def test_gd_resolves_float32_columns_of_different_scales(rng):
    X = (rng.standard_normal((100_000, 2)) * [1, 1e-3]).astype(np.float32)
    np.testing.assert_allclose(GDRegressor().fit(X, X @ [1, 1000]).coef_, [1, 1000], rtol=1e-4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_gd_finds_the_least_norm_whatever_the_scales(rng, form):
    a = rng.standard_normal((50, 2))
    for X in (np.c_[a, 30 * a[:, 1]], rng.standard_normal((6, 15)), rng.standard_normal((9, 400))):
        y = rng.standard_normal(len(X))
        expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
        np.testing.assert_allclose(GDRegressor().fit(form(X), y).coef_, expected, atol=1e-5)


def test_gds_alpha_is_ridges(data):
    assert_same_model(GDRegressor(30.0).fit(*data), linear_model.Ridge(30.0).fit(*data), atol=1e-4)


@pytest.mark.parametrize("trained", [False, True])
def test_partial_fit_goes_on_from_assigned_coefficients(data, trained):
    models = SGDRegressor(shuffle=False), linear_model.SGDRegressor(shuffle=False)
    for model in models:
        if trained:
            model.partial_fit(*data)
        model.coef_, model.intercept_ = np.arange(11.0), np.array([-3.0])
        model.partial_fit(data[0][:9], data[1][:9])
        model.coef_[2], model.t_ = 50.0, 7.0
        model.partial_fit(data[0][:9], data[1][:9])
    assert_same_model(*models)


def test_early_stopping_holds_out_scikit_learns_rows(data):
    options = IN_ORDER | {"early_stopping": True, "random_state": 3}
    theirs = linear_model.SGDRegressor(**options).fit(*data)
    assert_same_model(SGDRegressor(**options).fit(*data), theirs)


@pytest.mark.parametrize("seed", range(4))
def test_sgd_from_the_optimum_stays_there(data, seed):
    best = linear_model.LinearRegression().fit(*data)
    model = SGDRegressor(penalty=None, random_state=seed).fit(*data, best.coef_, best.intercept_)
    assert_same_model(model, best)
    solution = solve(Problem(*data), SGD(seed=seed), start=best.coef_)
    np.testing.assert_array_equal(solution.coef, best.coef_)


def test_a_last_step_that_spoils_the_fit_is_not_returned(data):
    X, y = data
    X[-1] = 300  # its step comes after the epoch's last loss is counted
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model = SGDRegressor(shuffle=False, tol=None, max_iter=1).fit(X, y)
    assert not model.coef_.any()
    assert not solve(Problem(X, y), SGD(shuffle=False, tol=0, max_iter=1)).coef.any()
