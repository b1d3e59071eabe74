import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import GDRegressor, LinearRegression, Momentum, Problem, Status, solve
from fastreg.data.synthetic import conditioned, gaussian

pytestmark = pytest.mark.filterwarnings("error")


def spectra(rng, n, d):
    """Mixtures of broad peaks, recorded to five places."""
    peaks = np.exp(-(((np.linspace(0, 1, d) - rng.random((12, 1))) / 0.3) ** 2))
    amounts = rng.random((n, 12))
    return (amounts @ peaks).round(5), amounts[:, 0] + 0.01 * rng.normal(size=n)


def objective(X, y, solution):
    return np.mean((y - X @ solution.coef - solution.intercept) ** 2)


@pytest.mark.parametrize("shape", [(200, 50), (40, 350)])
def test_the_default_fits_spectra_as_least_squares_does(shape, rng):
    X, y = spectra(rng, *shape)
    assert GDRegressor().fit(X, y).score(X, y) > LinearRegression().fit(X, y).score(X, y) - 1e-6


def test_a_short_run_of_momentum_gets_the_fast_modes():
    X, y = conditioned(200, 8, 1e14)
    found = solve(Problem(X, y), Momentum(max_iter=500))
    assert not found.converged
    assert objective(X, y, found) < 0.75 * y.var()


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    "solver",
    [
        Momentum(tol=0, max_iter=30),
        Momentum(beta=0.99, step=3.0, max_iter=5),
        fastreg.GradientDescent(step=100.0),
        fastreg.Nesterov(step=3.0, max_iter=3),
    ],
    ids=repr,
)
def test_no_answer_is_worse_than_its_start(solver, warm, history):
    X, y = conditioned(100, 5, 1e12)
    start = np.full(5, 0.01 * warm)
    found = solve(Problem(X, y), solver, start=start, history=history)
    assert found.status is not Status.CONVERGED
    assert objective(X, y, found) <= (y - X @ start).var() * (1 + 1e-12)


@pytest.mark.parametrize("unit", [1e8, 1e16])
def test_the_projection_to_least_norm_keeps_the_fit(unit):
    X, y = gaussian(10, 12)
    X[:, :3] *= unit
    model = GDRegressor(tol=1e-20).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-8)
    assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_, rtol=1e-6)


def test_many_one_hot_columns_get_the_least_norm_answer(rng):
    level = np.r_[np.arange(400), rng.zipf(1.5, 600) % 400]
    X, y = np.eye(400)[level], rng.normal(size=1000)
    means = np.bincount(level, y) / np.bincount(level)
    assert_allclose(GDRegressor().fit(X, y).coef_, means - means.mean(), atol=1e-4)


def test_the_default_sgd_fits_standardised_rare_categories(rng):
    level = np.r_[np.arange(40), rng.integers(0, 3, 3000)]
    X, y = np.eye(40)[level], level % 2 + 0.1 * rng.normal(size=3040)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    assert fastreg.SGDRegressor(random_state=0).fit(X, y).score(X, y) > 0.9
