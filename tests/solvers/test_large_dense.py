"""The routes for many columns and for many targets, against Householder QR of the rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import QR, LinearRegression, Problem, solve
from fastreg.core.limits import MAX_KEPT_COLUMNS
from fastreg.core.rows import Rows
from fastreg.solvers import mixed

MIXED, MANY = "mixed precision", "many targets"
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": np.float32,
    "strided": lambda A: np.repeat(A, 2, axis=1)[:, ::2],
}


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(mixed, "_pays", lambda problem: True)


def draw(rng, n=3001, d=61, targets=()):
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=(d, *targets)) + rng.normal(size=(n, *targets)) + 5


def route_of_right_answer(problem, rtol=1e-14, atol=0):
    found, expected = solve(problem), solve(problem, QR())
    assert_allclose(found.coef, expected.coef, rtol=rtol, atol=atol)
    assert_allclose(found.intercept, expected.intercept, rtol=rtol, atol=atol)
    if not problem.l2:
        assert_allclose(found.fit.rss, expected.fit.rss, rtol=1e-9, atol=1e-20)
    assert_allclose(found.fit.tss, expected.fit.tss, rtol=1e-12, atol=1e-20)
    assert found.rank == expected.rank
    return found.route


def standard_errors(X, y):
    design = np.c_[np.ones(len(X)), X]
    residual = y - design @ np.linalg.lstsq(design, y)[0]
    variance = residual @ residual / (len(X) - design.shape[1])
    return np.sqrt(variance * np.linalg.inv(design.T @ design).diagonal())


def test_a_large_fit_is_exact_and_its_summary_outlives_the_rows(rng):
    X, y = draw(rng, 15_000, 640)
    assert solve(Problem(X, y)).route == MIXED
    model, expected = LinearRegression().fit(X, y), standard_errors(X, y)
    assert np.abs((y - model.predict(X)) @ X).max() / len(X) < 1e-14
    X[:] = 0
    summary = pickle.loads(pickle.dumps(model)).summary()
    assert_allclose(summary.coefficients["std_error"], expected, rtol=1e-6)


def test_no_fit_whose_moments_are_kept_uses_float32():
    X = np.broadcast_to(0.0, (10**7, MAX_KEPT_COLUMNS))
    assert not mixed._pays(Problem(Rows(X, X[:, :1])))


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("l2", "fit_intercept"), [(0.0, True), (0.1, True), (0.1, False)])
@pytest.mark.parametrize("weighted", [False, True])
def test_mixed_precision_reaches_the_exact_minimiser(layout, l2, fit_intercept, weighted, rng):
    X, y = draw(rng, targets=(2,))
    X = LAYOUTS[layout]((X + 30 * fit_intercept) * 10.0 ** rng.integers(-6, 6, 61))
    weights = rng.uniform(1, 2, len(X)) if weighted else None
    problem = Problem(X, y, l2=l2, fit_intercept=fit_intercept, sample_weight=weights)
    assert route_of_right_answer(problem) == MIXED


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("rows", [slice(None), slice(200, None)], ids=["all", "after the trial"])
@pytest.mark.parametrize("fault", ["copy", "near copy", "huge"])
def test_what_float32_cannot_resolve_is_left_to_float64(fault, rows, rng):
    X, y = draw(rng)
    if fault == "huge":
        X[rows, 3] *= 1e25
    else:
        X[rows, 4] *= 1e4
        X[rows, 3] = X[rows, 4] + (fault == "near copy") * X[rows, 3]
    assert route_of_right_answer(Problem(X, y), rtol=1e-9) != MIXED


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("unit", [0.0, 1e-22, 1e-30])
def test_a_column_that_underflows_in_float32_keeps_its_slope(unit, rng):
    X, y = draw(rng)
    X[:, 3] *= unit
    assert route_of_right_answer(Problem(X, y), rtol=1e-9) != MIXED


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("levels", [3, 1000])
@pytest.mark.parametrize("closeness", [0, 1, 2, 3, 5, 10, 100])
def test_standard_errors_keep_six_digits_on_either_route(levels, closeness, rng):
    X = rng.integers(levels, size=(5000, 40)) / 0.7
    X[:, 1] += closeness * X[:, 0]
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), rng.normal(size=5000)
    errors = LinearRegression().fit(X, y).summary().coefficients["std_error"]
    assert_allclose(errors, standard_errors(X, y), rtol=1e-6)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("row", [0, 3000])
def test_mixed_precision_names_a_nan(row, rng):
    X, y = draw(rng)
    X[row, 7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        solve(Problem(X, y))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("l2", "fit_intercept"), [(0.0, True), (0.1, False)])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_targets_share_one_factor(layout, l2, fit_intercept, weighted, rng):
    X, Y = map(LAYOUTS[layout], draw(rng, 701, 16, targets=(101,)))
    weights = rng.integers(3, size=len(X)) if weighted else None
    problem = Problem(X, Y, l2=l2, fit_intercept=fit_intercept, sample_weight=weights)
    assert route_of_right_answer(problem, atol=1e-13) == MANY


def test_each_of_many_targets_is_refined_if_it_needs_to_be(rng):
    X, Y = draw(rng, 3000, 13, targets=(60,))
    X[:, 2] += 1e4
    Y[:, 50], Y[:, 51], Y[:, 52] = 7.0, Y[:, 51] + 1e6, X[:, :3] @ [1, 2, 3]
    assert route_of_right_answer(Problem(X, Y), atol=1e-13) == MANY


def test_many_targets_on_dependent_columns_get_the_least_norm(rng):
    X, Y = draw(rng, 3000, 13, targets=(60,))
    X[:, 0], X[:, 5] = X[:, 1] + X[:, 2], 3.0
    assert route_of_right_answer(Problem(X, Y), atol=1e-12) == MANY


@pytest.mark.parametrize(
    ("factor", "message"), [(np.nan, "NaN"), (np.inf, "inf"), (1e200, "scale"), (1e-200, "scale")]
)
def test_a_late_target_that_cannot_be_squared_is_refused(factor, message, rng):
    X, Y = draw(rng, 300, 5, targets=(60,))
    Y[:, 55] *= factor
    with pytest.raises(ValueError, match=message):
        solve(Problem(X, Y))
