import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastreg import QR, NormalEquations, Problem, solve
from fastreg.data.bundled import nist
from fastreg.data.synthetic import conditioned


@pytest.fixture(params=[NormalEquations(), QR()], ids=repr)
def fit(request):
    return lambda *data, **options: solve(Problem(*data, **options), request.param)


def terms(solution):
    return np.append(solution.intercept, solution.coef)


@pytest.mark.parametrize("name", [name for name, s in nist().items() if s.fit_intercept])
def test_nist_sets_are_solved_as_exactly_as_float64_can_say(name, fit, exact_fit):
    data = nist()[name]
    assert_allclose(terms(fit(data.X, data.y)), exact_fit(data.X, data.y), rtol=1e-15)


@pytest.mark.parametrize("name", ["NoInt1", "NoInt2"])
def test_nist_sets_without_an_intercept(name, fit):
    data = nist()[name]
    assert_allclose(fit(data.X, data.y, fit_intercept=False).coef, data.estimates, rtol=3e-15)


@pytest.mark.parametrize("kappa", [1, 1e5, 1e8, 1e14, 1e22])
@pytest.mark.parametrize("alpha", [0.0, 2.0**-30, 4.0])
def test_ill_conditioned_weighted_problems_match_exact_arithmetic(
    kappa, alpha, fit, exact_fit, rng
):
    X, y = conditioned(64, 6, kappa)
    X, weights = (X + 3) * 10.0 ** rng.integers(-6, 6, 6), np.tile([0.25, 1.75], 32)
    found = fit(X, y, l2=alpha / 64, sample_weight=weights)
    assert_allclose(terms(found), exact_fit(X, y, alpha, weights), rtol=1e-14)


def test_a_large_offset_moves_only_the_intercept(fit, rng):
    X = rng.normal(size=(200, 2))
    y = X @ [1, 2] + rng.normal(size=200)
    assert_allclose(fit(X + np.array([1e8, 0]), y).coef, fit(X, y).coef, rtol=1e-7)


def test_small_float32_columns_keep_their_rank(fit, rng):
    X = (rng.normal(size=(100_000, 2)) * [1, 1e-3]).astype(np.float32)
    found = fit(X, X[:, 0] + 1000 * X[:, 1])
    assert_allclose(found.coef, [1, 1000], rtol=1e-6)
    assert found.rank == 2


@pytest.mark.parametrize("unit", [1.0, 1e-12, 1e12])
@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
def test_a_shifted_copy_shares_its_coefficient(unit, offset, fit, rng):
    a, b, noise = rng.normal(size=(3, 300))
    y = a + 4 * b + noise / 10
    found, reduced = fit(np.c_[a * unit, b, b + offset], y), fit(np.c_[a * unit, b], y).coef
    assert found.rank == 2
    assert_allclose(found.coef, [reduced[0], reduced[1] / 2, reduced[1] / 2], rtol=1e-6)


@pytest.mark.parametrize("n", [40, 200_000])
def test_a_full_one_hot_block_gets_effects_that_sum_to_zero(n, fit, rng):
    level, y = np.arange(n) % 7 // 2, rng.normal(size=n)
    means = np.array([y[level == k].mean() for k in range(4)])
    found = fit(np.eye(4)[level], y)
    assert found.rank == 3
    assert_allclose(found.coef, means - means.mean(), atol=1e-13)


@pytest.mark.parametrize("seed", range(30))
def test_any_shape_and_rank_gets_the_minimum_norm_answer(seed, fit):
    rng = np.random.default_rng(seed)
    (n, d, inner), intercept = rng.integers(1, 20, 3), bool(seed % 2)
    X = (rng.integers(-9, 9, (n, inner)) @ rng.integers(-9, 9, (inner, d))).astype(float)
    y, weights, l2 = rng.normal(size=n), rng.integers(0, 3, n), (seed % 3 == 0) * 0.5
    weights[0] = 1
    A, b = np.repeat(X, weights, axis=0), np.repeat(y, weights)
    A, b = A - intercept * A.mean(axis=0), b - intercept * b.mean()
    expected, _, rank, _ = np.linalg.lstsq(
        np.vstack([A, np.sqrt(l2 * len(A)) * np.eye(d)]), np.pad(b, (0, d)), rcond=1e-11
    )
    found = fit(X, y, l2=l2, sample_weight=weights, fit_intercept=intercept)
    assert_allclose(found.coef, expected, atol=1e-10)
    assert found.rank == (None if l2 else rank)


@pytest.mark.parametrize("n", [4, 60])
@pytest.mark.parametrize("l2", [0, 0.1])
def test_constant_columns_get_exactly_zero(n, l2, fit, rng):
    X, y, weights = rng.normal(size=(n, 3)), rng.normal(size=n), rng.uniform(0.1, 9, n)
    found = fit(np.c_[np.full(n, 0.1), X, np.zeros(n)], y, l2=l2, sample_weight=weights)
    assert_array_equal(found.coef[[0, 4]], 0)
    assert_allclose(found.coef[1:4], fit(X, y, l2=l2, sample_weight=weights).coef)


@pytest.mark.parametrize("n", [3, 50])
@pytest.mark.parametrize("level", [0.0, 2.5])
def test_a_constant_target_gets_zero_slopes(n, level, fit, rng):
    assert_array_equal(terms(fit(rng.normal(size=(n, 3)), np.full(n, level))), [level, 0, 0, 0])


def test_the_intercept_is_never_penalised(fit, rng):
    X = rng.normal(size=(100, 3))
    y = 500 + X @ [1, 2, 3]
    assert_allclose(terms(fit(X, y)), [500, 1, 2, 3])
    assert_allclose(terms(fit(X, y, l2=1e30)), [y.mean(), 0, 0, 0], atol=1e-25)


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input_agrees_with_dense(convert, fit, rng):
    X = rng.normal(size=(300, 20)) * (rng.random((300, 20)) < 0.3)
    X[:, 0] += 1e7
    y, weights = 50 + X[:, 1] + rng.normal(size=300), rng.uniform(0, 3, 300)
    found = fit(convert(X), y, sample_weight=weights)
    assert_allclose(terms(found), terms(fit(X, y, sample_weight=weights)), rtol=1e-12)


def test_types_and_containers_do_not_change_the_answer(fit, rng, tmp_path):
    X, y = rng.integers(0, 2, (40, 3)), rng.integers(0, 9, 40)
    np.save(tmp_path / "X.npy", X.astype(float))
    mixed = pd.DataFrame(X).astype({0: bool, 1: "Int64", 2: np.float32})
    forms = [X.astype(kind) for kind in (bool, np.uint8, np.float16, np.float32, ">f8", object)]
    expected = terms(fit(X.astype(float), y.astype(float)))
    for form in [*forms, X.tolist(), mixed, np.load(tmp_path / "X.npy", mmap_mode="r")]:
        assert_allclose(terms(fit(form, pd.Series(y))), expected, rtol=1e-14)


@pytest.mark.parametrize("shape", [(30, 4), (4, 30)])
def test_the_callers_arrays_are_untouched(shape, fit, rng):
    arrays = rng.normal(size=shape), rng.normal(size=shape[0]), rng.random(shape[0])
    before = [array.tobytes() for array in arrays]
    fit(*arrays[:2], sample_weight=arrays[2])
    assert [array.tobytes() for array in arrays] == before
    assert all(array.flags.writeable for array in arrays)


@pytest.mark.parametrize("k", [3, 120])
def test_several_targets_are_solved_as_if_alone(k, fit, rng):
    X, Y = rng.normal(size=(30, 4)), rng.normal(size=(30, k))
    found = fit(X, Y)
    expected = np.linalg.lstsq(np.c_[np.ones(30), X], Y)[0].T
    assert_allclose(np.c_[found.intercept, found.coef], expected, atol=1e-13)


@pytest.mark.parametrize("l2", [0, 0.3])
@pytest.mark.parametrize("n", [6, 80])
def test_positive_coefficients_meet_the_optimality_conditions(n, l2, rng):
    X, y = rng.normal(2, 1, (n, 8)), rng.normal(size=n)
    found = solve(Problem(X, y, l2=l2, positive=True))
    gradient = X.T @ (X @ found.coef + found.intercept - y) / n + l2 * found.coef
    assert found.coef.min() == 0 < found.coef.max()
    assert gradient.min() > -1e-12
    assert_allclose(gradient * found.coef, 0, atol=1e-12)


@pytest.mark.parametrize("gap", [1e-6, 1e-9, 1e-12])
def test_a_near_copy_is_kept_if_it_is_no_rounding_or_explains_y(gap, fit, exact_fit, rng):
    X, y = rng.normal(size=(100, 5)), rng.normal(size=100)
    if gap < 1e-6:
        y += X[:, 4]
    X[:, 4] = X[:, 0] + gap * X[:, 4]
    assert_allclose(terms(fit(X, y)), exact_fit(X, y), rtol=1e-13)


@pytest.mark.parametrize("unit", [1.0, 1e-9])
def test_repeated_rows_of_a_wide_x_are_told_from_rows_that_differ_in_a_small_column(unit, fit, rng):
    X, y = rng.normal(size=(12, 40)), rng.normal(size=12)
    X[1], X[:, 0] = X[0], 0
    found = fit(X, y)
    assert found.rank == 10
    assert_allclose(X @ found.coef + found.intercept, np.r_[[y[:2].mean()] * 2, y[2:]])
    X[0, 0] = unit
    found = fit(X, y)
    assert found.rank == 11
    assert_allclose(found.coef[0], (y[0] - y[1]) / unit, rtol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_wide_ridge_keeps_its_digits_in_any_units(seed, fit, exact_fit):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(4, 7)) * 10.0 ** rng.integers(-8, 8, 7), rng.normal(size=4)
    assert_allclose(terms(fit(X, y, l2=0.25)), exact_fit(X, y, 1.0), rtol=1e-9)


@pytest.mark.parametrize("l2", [1e-9, 1e-3, 10.0])
@pytest.mark.parametrize("seed", range(5))
def test_a_wide_positive_ridge_is_optimal_in_linear_memory(l2, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(20, 1000)) * 10.0 ** rng.integers(-2, 3, 1000), rng.normal(size=20)
    solve(Problem(X[:, :50], y, l2=l2, positive=True))  # compile first
    tracemalloc.start()
    found = solve(Problem(X, y, l2=l2, positive=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.converged
    assert peak < 20 * X.nbytes
    used = found.coef > 0
    A, b = X - X.mean(axis=0), y - y.mean()
    left, singular, _ = np.linalg.svd(A[:, used], full_matrices=False)
    dual = left[:, :19] @ (b @ left[:, :19] / (singular[:19] ** 2 + 20 * l2))
    assert_allclose(found.coef, np.maximum(dual @ A, 0), atol=1e-9 * found.coef.max())


def test_one_hot_blocks_beside_raw_columns_need_no_qr(rng):
    level, raw = np.arange(900) % 12, rng.normal(size=(900, 2)) * [1e-6, 1e7]
    X = np.c_[raw, np.eye(12)[level], np.eye(4)[level // 3], np.full(900, 0.1)]
    problem = Problem(X, rng.normal(size=900), sample_weight=rng.uniform(0, 2, 900))
    found, expected = solve(problem), solve(problem, QR())
    assert (found.route, found.rank) == ("dependent columns", 13)
    assert_allclose(terms(found), terms(expected), rtol=1e-11)
    ours, theirs, mean = found.fit.factor, expected.fit.factor, found.fit.mean[:-1]
    assert_array_equal(ours.identifiable(mean), theirs.identifiable(mean))
    assert_allclose(*(np.square(f.inverse_root()).sum(axis=1) for f in (ours, theirs)), rtol=1e-9)
    assert_allclose(ours.singular_values()[0], theirs.singular_values()[0])
