"""Ridge by passes over uncorrelated columns, against Householder QR of the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import QR, Problem, Ridge, solve
from fastreg.solvers import uncorrelated


@pytest.fixture(autouse=True)
def slow_arithmetic(monkeypatch):
    """Make the passes pay at a size that a test can afford."""
    monkeypatch.setattr(uncorrelated, "_FLOPS_PER_READ", 1)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(3000, 260))
    return X, X @ rng.normal(size=260) + rng.normal(size=3000) + 5


def route_of_right_answer(X, y, l2=1e-3, **options):
    problem = Problem(X, y, l2=l2, **options)
    found, expected = solve(problem), solve(problem, QR())
    spread = X.std(axis=0, dtype=float)
    assert_allclose(found.coef * spread, expected.coef * spread, rtol=0, atol=1e-12)
    assert_allclose(found.intercept, expected.intercept, rtol=1e-10)
    assert found.converged
    return found.route


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_passes_reach_the_direct_answer_whatever_the_units(layout, data, rng):
    X, y = data
    assert route_of_right_answer(layout(X), y, fit_intercept=False) == "uncorrelated"
    scaled = (X + 30) * 10.0 ** rng.uniform(-1, 1, 260)
    assert route_of_right_answer(layout(scaled), y) == "uncorrelated"


def test_correlated_columns_cost_no_pass(data):
    X, y = data
    X[:, 1:] += 0.3 * X[:, :-1]
    assert not uncorrelated.favours_passes(Problem(X, y, l2=1e-3))


@pytest.mark.parametrize("l2", [1e-5, 1e-15])
@pytest.mark.parametrize("noise", [0.0, 1e-3])
def test_a_copy_that_the_sample_misses_is_left_to_the_direct_solver(l2, noise, data, rng):
    X, y = data
    X[:, 20] = 3 * X[:, 200] + noise * rng.normal(size=len(X))
    problem = Problem(X, y, l2=l2)
    assert uncorrelated.favours_passes(problem)
    assert solve(problem).solver in ("NormalEquations", "QR")
    assert_allclose(X @ solve(problem).coef, X @ solve(problem, QR()).coef, atol=1e-11)


def test_a_limit_on_the_steps_is_never_passed(data):
    assert Ridge().fit(*data).solver_ == "ConjugateGradient"
    assert Ridge(max_iter=3).fit(*data).n_iter_ == [1]


def test_a_missing_value_is_named(data):
    data[0][7, 20] = np.nan
    with pytest.raises(ValueError, match="column 20, row 7"):
        Ridge().fit(*data)
