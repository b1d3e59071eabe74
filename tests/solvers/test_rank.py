import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import QR, Moments, Problem, check_rank, solve


def standardised_copies(rng, offset, dtype=np.float64):
    x = rng.normal(size=1000).astype(dtype)
    X = np.c_[x, x + dtype(offset)]
    return (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("offset", "dtype"),
    [(500, np.float64), (1e6, np.float64), (1e8, np.float64), (500, np.float32)],
)
def test_an_offset_that_standardising_hid_gets_no_slope(offset, dtype, fit_intercept, rng):
    X = standardised_copies(rng, offset, dtype)
    y = 70 + 2 * X[:, 0] + rng.normal(size=1000)
    found = solve(Problem(X, y, fit_intercept=fit_intercept))
    half = np.polyfit(X[:, 0].astype(float), y, 1)[0] / 2
    assert found.rank == 1
    assert_allclose(found.coef, [half, half], rtol=1e-3)


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("seed", range(20))
def test_float32_shares_have_the_rank_of_their_float64_source(seed, noise):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(3 + 5 * (seed % 3), 2.0), 500)
    y = shares @ np.arange(shares.shape[1]) + noise * rng.normal(size=500)
    expected = np.linalg.lstsq(shares - shares.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    for X in shares.astype(np.float32), shares.astype(np.float32).astype(np.float64):
        found = solve(Problem(X, y))
        assert found.rank == check_rank(X).rank == shares.shape[1] - 1
        assert_allclose(found.coef, expected, atol=1e-4)


def test_a_float32_copy_with_a_large_offset_is_a_copy(rng):
    x = rng.normal(size=400)
    found = solve(Problem(np.c_[x, x + 3e4].astype(np.float32), x + rng.normal(size=400)))
    assert found.rank == 1
    assert_allclose(found.coef[0], found.coef[1], rtol=1e-3)


def test_a_wide_float32_x_of_low_rank_keeps_that_rank(rng):
    X, y = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 50)), rng.normal(size=20)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert_allclose(solve(Problem(X.astype(np.float32), y)).coef, expected, atol=1e-7)


def test_a_float32_direction_as_small_as_rounding_is_kept_if_it_explains_y(rng, exact_fit):
    seconds = (1.7e9 + 128 * rng.integers(0, 6, 200)).astype(np.float32)[:, None]
    y = (seconds[:, 0].astype(float) - 1.7e9) / 100 + rng.normal(size=200)
    assert_allclose(solve(Problem(seconds, y)).coef, exact_fit(seconds, y)[1:], rtol=1e-12)


def test_raw_polynomials_keep_powers_that_explain_nothing(rng, exact_fit):
    X, y = rng.uniform(1990, 2020, (200, 1)) ** np.arange(1, 6), rng.normal(size=200)
    assert_allclose(solve(Problem(X, y)).coef, exact_fit(X, y)[1:], rtol=1e-9)


def test_positive_slopes_do_not_grow_along_float32_rounding():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        shares = rng.dirichlet([2, 2, 2], 500)
        y = shares @ [1, 2, 3] + 0.1 * rng.normal(size=500)
        assert solve(Problem(shares.astype(np.float32), y, positive=True)).coef.max() < 2.1


@pytest.mark.parametrize("digits", [3, 5, 7, 9, 11])
@pytest.mark.parametrize("seed", range(5))
def test_a_near_dependence_puts_no_blame_on_unrelated_columns(digits, seed):
    rng = np.random.default_rng(seed)
    shares, group = (100 * rng.dirichlet([8, 2, 1], 60)).round(digits), np.arange(60) % 3
    X = pd.DataFrame(shares, columns=list("abc")).assign(area=rng.normal(size=60))
    X = X.assign(urban=group > 0, town=group == 1, city=group == 2)
    found = check_rank(X).dependent
    assert found.pop("city") == ("urban", "town")
    assert found in ({}, {"c": ("a", "b")})


def printed(X, form):
    return np.char.mod(form, X).astype(float)


PREPARED = {
    "as read": lambda X: X,
    "standardised": lambda X: (X - X.mean(axis=0)) / X.std(axis=0),
    "beside a cubic": lambda X: np.c_[X, (1990.0 + np.arange(len(X))[:, None] % 30) ** [1, 2, 3]],
}


@pytest.mark.parametrize(
    ("form", "prepared"),
    [("%g", "as read"), ("%.5f", "as read"), ("%.7f", "as read")] + [("%.6f", p) for p in PREPARED],
)
def test_printed_shares_get_the_slopes_of_the_exact_ones(form, prepared):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        shares = rng.dirichlet([2, 2, 2], 300)
        y = shares @ [1, 2, 3] + 0.1 * rng.normal(size=300)
        X = PREPARED[prepared](printed(shares, form))
        expected = solve(Problem(PREPARED[prepared](shares), y)).coef[:3]
        chunks = [Moments.of(X[k::3], y[k::3], stable=True) for k in range(3)]
        streamed = Problem(chunks[0] + chunks[1] + chunks[2])
        for problem in Problem(X, y), Problem(sparse.csr_array(X), y), streamed:
            assert_allclose(solve(problem).coef[:3], expected, atol=1e-4)
        assert check_rank(X).rank == X.shape[1] - 1


def test_a_wide_printed_x_of_low_rank_keeps_that_rank(rng):
    X, y = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 50)), rng.normal(size=20)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert_allclose(solve(Problem(printed(X, "%.6f"), y)).coef, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["near copy", "explains y", "standardised cubic", "coarse"])
def test_what_printing_does_not_account_for_is_kept(kind, rng, exact_fit):
    x, noise, y = rng.normal(size=(3, 200))
    X = np.c_[x, x + 2e-6 * noise]
    if kind == "explains y":
        X, y = printed(X, "%.6f"), y + noise
    if kind == "standardised cubic":
        X = PREPARED["standardised"](rng.integers(2010, 2020, (200, 1)) ** [1.0, 2, 3])
    if kind == "coarse":
        X = printed(rng.dirichlet([2, 2, 2], 200), "%.3f")
    assert_allclose(solve(Problem(X, y)).coef, exact_fit(X, y)[1:], rtol=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_drift_of_a_long_sum_of_equal_values_is_no_direction(fit_intercept, rng):
    level = rng.integers(0, 9, 60_000)
    X = PREPARED["standardised"](np.c_[np.eye(9)[level], np.eye(5)[level // 2]])
    y = 5 + np.arange(60_000) % 3 + rng.normal(size=60_000)
    chunks = [Moments.of(sparse.csr_array(X[k::3]), y[k::3], stable=True) for k in range(3)]
    found = solve(Problem(chunks[0] + chunks[1] + chunks[2], fit_intercept=fit_intercept))
    assert_allclose(found.coef, np.linalg.lstsq(X, y - y.mean(), rcond=1e-10)[0], atol=1e-9)


def test_an_error_of_float64s_size_is_no_direction_even_if_it_follows_y(rng):
    level = np.arange(300) % 10
    y = rng.normal(size=300)
    X = np.eye(10)[level] + 1e-15 * y[:, None]
    assert np.abs(solve(Problem(X, y), QR()).coef).max() < 1
