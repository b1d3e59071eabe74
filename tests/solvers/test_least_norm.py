import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from fastreg import QR, ConjugateGradient, Problem, solve
from fastreg.solvers.least_norm import LeastNorm

pytestmark = pytest.mark.filterwarnings("error")


def factors(rng, n, levels):
    """Pupils nested in classes and crossed with teachers, all very unevenly."""
    pupil, teacher = rng.zipf(1.3, n) % levels, rng.zipf(1.3, n) % (levels // 5)
    X = OneHotEncoder().fit_transform(np.c_[pupil, pupil // 8, teacher])
    return sparse.csr_array(X), np.sin(pupil) + np.cos(teacher) + rng.normal(size=n), pupil


EXTRA = {
    "nothing": lambda x, pupil: [],
    "raw columns": lambda x, pupil: [1e9 + 1e6 * x, 1e-4 * np.sin(50 * x)],
    "a function of a factor": lambda x, pupil: [1e5 * np.sqrt(pupil)],
    "a shifted copy": lambda x, pupil: [x, x + 1000],
    "a shifted copy of a sparse column": lambda x, pupil: [x * (x > 1), x * (x > 1) + 1000],
    "large sparse multiples": lambda x, pupil: [1e6 * x * (x > 1), 3e6 * x * (x > 1)],
    "powers of a year": lambda x, pupil: [(2005 + 8 * x) ** k for k in (1, 2, 3)],
    "constants": lambda x, pupil: [0 * x + 0.1, 0 * x],
}


@pytest.mark.parametrize("extra", EXTRA)
@pytest.mark.parametrize("n", [70, 2000])
@pytest.mark.parametrize("options", [{}, {"l2": 1e-11}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("absorb", [False, True])
def test_it_gives_the_answer_of_qr(absorb, extra, n, options, rng):
    X, y, pupil = factors(rng, n, 200)
    x, weights = rng.normal(size=n), rng.uniform(0.1, 3, n)
    X = np.column_stack([X.toarray(), *EXTRA[extra](x, pupil)])
    expected = solve(Problem(X, y + x, sample_weight=weights, **options), QR())
    found = solve(
        Problem(sparse.csr_array(X), y + x, sample_weight=weights, **options),
        LeastNorm(absorb=absorb),
    )
    assert found.converged
    assert np.linalg.norm(found.coef - expected.coef) < 1e-5 * np.linalg.norm(expected.coef)
    assert_allclose(
        X @ found.coef + found.intercept, X @ expected.coef + expected.intercept, atol=1e-4
    )


@pytest.mark.parametrize("further", ["constants", "large sparse multiples", "a shifted copy"])
@pytest.mark.parametrize("of_factor", [False, True])
@pytest.mark.parametrize("l2", [0.0, 1e-11])
def test_a_cubic_and_a_factor_may_both_span_the_constant(l2, of_factor, further, rng):
    X, y, pupil = factors(rng, 600, 100)
    x, year = rng.normal(size=600), 1990.0 + (pupil if of_factor else rng.permutation(600)) % 30
    X = np.column_stack([X.toarray(), year, year**2, year**3, *EXTRA[further](x, pupil)])
    options, seen = {"l2": l2, "fit_intercept": False}, []
    expected = solve(Problem(X, y + x, **options), QR()).coef
    found = solve(Problem(sparse.csr_array(X), y + x, **options), LeastNorm(), callback=seen.append)
    assert found.converged
    assert np.linalg.norm(found.coef - expected) < 1e-4 * np.linalg.norm(expected)
    assert_allclose(X @ found.coef, X @ expected, atol=1e-5)
    assert_allclose(X @ seen[-1], X @ expected, atol=1e-2)


@pytest.mark.parametrize(
    ("solver", "route"), [(None, "absorbed"), (LeastNorm(), "scaled and projected")]
)
def test_a_large_one_hot_fit_is_stationary_and_orthogonal_to_the_null_space(solver, route, rng):
    X, y, pupil = factors(rng, 30_000, 4000)
    found = solve(Problem(X, y), solver)
    assert (found.route, found.converged) == (route, True)
    assert_allclose(X.T @ (y - X @ found.coef - found.intercept), 0, atol=1e-8)
    pupils = np.unique(pupil)
    classes = np.unique(pupils // 8, return_inverse=True)[1]
    of_pupils, of_classes, of_teachers = np.split(
        found.coef, [len(pupils), len(pupils) + classes.max() + 1]
    )
    assert_allclose(np.bincount(classes, of_pupils), of_classes, atol=1e-7)
    assert_allclose([of_pupils.sum(), of_teachers.sum()], 0, atol=1e-6)


@pytest.mark.parametrize(("rest", "route"), [(1, "unscaled"), (0.01, "scaled and projected")])
def test_a_wide_x_is_scaled_only_if_its_short_columns_slow_the_run(rest, route, rng):
    X, y = sparse.random_array((400, 1000), density=0.01, rng=rng), rng.normal(size=400)
    X = (X.toarray() > 0) * np.r_[np.geomspace(1, 0.01, 400), np.full(600, rest)]
    found = solve(Problem(sparse.csr_array(X), y), LeastNorm())
    assert found.route == route
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert np.linalg.norm(found.coef - expected) < 1e-6 * np.linalg.norm(expected)


def test_float32_rows_that_sum_to_one_get_no_slope_along_their_rounding(rng):
    X = (
        sparse.random_array((3000, 60), density=0.1, rng=rng).toarray()
        + np.eye(60)[np.arange(3000) % 60]
    )
    X, y = X / X.sum(axis=1, keepdims=True), rng.normal(size=3000)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    for solver in LeastNorm(), ConjugateGradient():
        found = solve(Problem(sparse.csr_array(X, dtype=np.float32), y), solver)
        assert_allclose(found.coef, expected, atol=1e-5)


@pytest.mark.parametrize("explains_y", [False, True])
def test_printed_rows_that_sum_to_one_get_a_huge_slope_only_if_y_follows_it(explains_y, rng):
    X = sparse.random_array((3000, 60), density=0.1, rng=rng).toarray()
    X += np.eye(60)[np.arange(3000) % 60]
    X /= X.sum(axis=1, keepdims=True)
    printed = X.round(6)
    y = rng.normal(size=3000) + explains_y * 1e6 * (printed.sum(axis=1) - 1)
    source = printed if explains_y else X
    expected = np.linalg.lstsq(source - source.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    found = solve(Problem(sparse.csr_array(printed), y), LeastNorm())
    assert_allclose(found.coef, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("precondition", [False, True])
def test_conjugate_gradients_do_not_run_off_along_the_null_space(precondition, rng):
    X, y, _ = factors(rng, 30_000, 1000)
    solver = ConjugateGradient(tol=1e-30, max_iter=4000, precondition=precondition)
    found, least = solve(Problem(X, y), solver), solve(Problem(X, y), LeastNorm())
    assert_allclose(X @ found.coef + found.intercept, X @ least.coef + least.intercept, atol=1e-7)
    assert np.linalg.norm(found.coef) < (1.5 if precondition else 1 + 1e-6) * np.linalg.norm(
        least.coef
    )


def test_a_callback_and_a_start_are_in_the_callers_columns(rng):
    X, y, _ = factors(rng, 500, 40)
    x, seen = rng.normal(size=500), []
    problem = Problem(sparse.hstack([X, np.c_[x, x + 1000]]), y + x)
    found = solve(problem, LeastNorm(), callback=seen.append)
    assert_allclose(seen[-1][-2:], found.coef[-2:])
    assert solve(problem, LeastNorm(), start=found.coef).n_iter < found.n_iter / 2
