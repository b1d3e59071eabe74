import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import LinearRegression, Moments, check_rank
from fastreg.data.bundled import boston, nist
from fastreg.data.synthetic import conditioned


@pytest.mark.parametrize("name", nist())
def test_summary_matches_nist_certified_values(name):
    data = nist()[name]
    found = LinearRegression(fit_intercept=data.fit_intercept).fit(data.X, data.y).summary()
    close = {"rtol": 1e-6 if name == "Filip" else 1e-9, "atol": 0 if data.residual_sd else 1e-12}
    assert_allclose(found.coefficients["std_error"], data.standard_errors, **close)
    assert_allclose([found.residual_sd, found.r2], [data.residual_sd, data.r2], **close)
    assert_allclose(1 / found.f, 1 / data.f, **close)


@pytest.mark.parametrize("intercept", [True, False])
def test_summary_matches_statsmodels(intercept, rng):
    sm = pytest.importorskip("statsmodels.api")
    data, weights = boston(), rng.uniform(0.5, 2, 506)
    found = LinearRegression(fit_intercept=intercept).fit(data.X, data.y, weights).summary(0.9)
    fit = sm.WLS(data.y, sm.add_constant(data.X) if intercept else data.X, weights).fit()
    expected = np.c_[fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(0.1)]
    assert_allclose(found.coefficients, expected, rtol=1e-7)
    assert_allclose(
        [found.r2, found.adjusted_r2, found.f, found.f_p],
        [fit.rsquared, fit.rsquared_adj, fit.fvalue, fit.f_pvalue],
    )


def test_summary_withholds_errors_that_the_data_do_not_determine(rng):
    a, b, y = rng.normal(size=(3, 50))
    found = LinearRegression().fit(pd.DataFrame({"a": a, "b": b, "c": b + 1000}), y).summary()
    reduced = LinearRegression().fit(pd.DataFrame({"a": a, "b": b}), y).summary()
    assert_allclose(found.coefficients.loc["a"], reduced.coefficients.loc["a"])
    assert "not identifiable: intercept, b, c" in str(found)
    wide = LinearRegression().fit(rng.normal(size=(4, 9)), y[:4]).summary()
    assert "No residual degrees of freedom" in str(wide)


@pytest.mark.parametrize("seed", range(8))
def test_dependent_columns_are_named_whatever_their_units(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, 500))
    level = rng.integers(0, 3, 500)
    columns = {"a": a, "b": b, "shifted": b + 1000, "c": c, "sum": a - 3 * c, "fixed": 0.1}
    frame = pd.DataFrame(columns | {f"is{k}": level == k for k in range(3)})
    frame = frame * 10.0 ** rng.integers(-9, 9, 9)
    expected = {"shifted": ("b",), "sum": ("a", "c"), "fixed": (), "is2": ("is0", "is1")}
    for found in (
        check_rank(frame),
        check_rank(Moments.of(frame, a, stable=True), names=list(frame)),
    ):
        assert (found.rank, found.strictly_convex, found.dependent) == (5, False, expected)
    assert "'sum' depends on 'a', 'c'" in str(found)


def test_an_ill_conditioned_x_still_has_full_rank():
    assert check_rank(nist()["Filip"].X).strictly_convex
    assert check_rank(conditioned(100, 8, 1e16)[0]).kappa == pytest.approx(1e16, rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_the_dependent_columns_are_those_that_add_nothing_to_the_earlier_ones(seed):
    rng = np.random.default_rng(seed)
    n, d, rank = rng.integers(3, 30, 3)
    mix = rng.integers(-2, 3, (rank, d)) * (rng.random((rank, d)) < 0.2)
    X = rng.integers(-9, 10, (n, rank)) @ mix
    ranks = [0, *(np.linalg.matrix_rank(X[:, : j + 1]) for j in range(d))]
    found = check_rank(X * 10.0 ** rng.integers(-3, 4, d), fit_intercept=False).dependent
    assert sorted(found) == np.flatnonzero(np.diff(ranks) == 0).tolist()
    assert all(earlier < j for j, others in found.items() for earlier in others)


def test_the_rank_of_a_wide_x_needs_no_square_of_its_columns(rng):
    X = rng.normal(size=(5, 5_000))
    check_rank(X[:, :10])  # compiles
    tracemalloc.start()
    found = check_rank(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(found.dependent) == list(range(4, 5_000))
    assert peak < 50 * X.nbytes


def test_rank_of_wide_constant_and_sparse_input(rng):
    X = rng.normal(size=(6, 15))
    assert list(check_rank(X).dependent) == list(range(5, 15))
    assert check_rank(sparse.csr_array(X), fit_intercept=False).rank == 6
    assert check_rank(np.ones((5, 2))).dependent == {0: (), 1: ()}
    assert check_rank(np.ones((1, 2))).rank == 0


@pytest.mark.parametrize("kind", ["ones", "one-hot", "shifted copy", "wide", "many targets"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_within_x_counts_as_the_intercept(kind, weighted, rng):
    x, levels = rng.normal(size=(40, 1)), np.arange(40)[:, None] % 4 == np.arange(4)
    X = {
        "ones": np.c_[x, np.full(40, 0.1)],
        "shifted copy": np.c_[x, x + 1000],
        "wide": rng.normal(size=(37, 50))[np.arange(40) % 37],
    }.get(kind, np.c_[x, levels])
    y = 50 + rng.normal(size=(40, 60 if kind == "many targets" else 1))
    weights = rng.uniform(0.5, 2, 40) if weighted else None
    found = LinearRegression(fit_intercept=False).fit(X, y, weights).summary()
    expected = LinearRegression().fit(X, y, weights).summary()
    for name in ("r2", "adjusted_r2", "f", "f_p", "df_model", "df_residual"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-6)


@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
def test_a_column_with_an_offset_is_no_constant(offset, rng):
    X, y = offset + rng.normal(size=(40, 1)), 50 + rng.normal(size=40)
    model = LinearRegression(fit_intercept=False).fit(X, y)
    assert model.summary().r2 == pytest.approx(1 - np.sum((y - model.predict(X)) ** 2) / (y @ y))
