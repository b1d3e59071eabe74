import operator
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg
from fastreg import Moments
from fastreg.core import products
from fastreg.core.sparse import compressed_differences

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "every other row": lambda X: np.repeat(X, 2, axis=0)[::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "float32": lambda X: X.astype(np.float32),
    "sparse": sparse.csc_array,
}


def two_pass(X, y, weights):
    Z = np.column_stack([X, y]).astype(np.longdouble)
    mean = np.average(Z, axis=0, weights=weights)
    return mean.astype(float), (((Z - mean).T * weights) @ (Z - mean)).astype(float)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_edge_of_a_tile_matches_two_passes(layout, rng):
    for n, d in [(1, 1), (7, 3), (129, 6), (128, 7), (300, 8), (257, 23), (90, 41)]:
        X = rng.normal(5, 1, (n, d)).astype(np.float32).astype(float)
        y, weights = rng.normal(size=(n, 1 + d % 3)), rng.uniform(0.5, 2, n)
        for given in (None, weights):
            found = Moments.of(LAYOUTS[layout](X), y, given)
            mean, cross = two_pass(X, y, np.ones(n) if given is None else given)
            assert_allclose(found.mean, mean, atol=1e-14)
            assert_allclose(found.cross, cross, atol=1e-11)


@pytest.mark.parametrize("threads", [2, 3, 16])
@pytest.mark.parametrize("shape", [(3000, 5), (1500, 40), (100, 70)])
def test_any_number_of_threads_shares_the_work_correctly(threads, shape, rng, monkeypatch):
    monkeypatch.setattr(products.threads, "thread_count", lambda work: threads)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    assert_allclose(Moments.of(X, y).cross, two_pass(X, y, np.ones(len(y)))[1], atol=1e-10)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_misleading_sample_of_rows_costs_no_accuracy(convert, rng):
    X, y, weights = rng.normal(size=(160, 2)), rng.normal(size=160), np.ones(160)
    X[::10] += 1e9
    weights[::10] = 1e-25
    found = Moments.of(convert(X), y, weights)
    assert_allclose(found.cross, two_pass(X, y, weights)[1], rtol=1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_merging_any_chunks_gives_the_moments_of_the_whole(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(1e9, 1, (200, 6)), rng.normal(size=200), rng.integers(0, 3, 200)
    chunks = np.split(rng.permutation(200), np.unique(rng.integers(1, 200, 60)))
    merged = reduce(operator.add, (Moments.of(X[c], y[c], weights[c], stable=True) for c in chunks))
    whole = Moments.of(X - 1e9, y, weights)
    assert (merged.n, merged.weight) == (np.count_nonzero(weights), weights.sum())
    assert_allclose(merged.cross, whole.cross, atol=1e-11)
    assert_allclose(merged.root.T @ merged.root, whole.cross, atol=1e-11)


def test_selecting_scaling_and_widening_act_as_on_the_rows(rng):
    X, y = rng.normal(3, 1, (50, 4)), rng.normal(size=50)
    found = Moments.of(X, y, stable=True).select([3, 0]).scaled([2.0, 0.5]).widened(3, [0, 2])
    expected = Moments.of(np.column_stack([2 * X[:, 3], np.zeros(50), X[:, 0] / 2]), y)
    assert_allclose(found.mean, expected.mean)
    assert_allclose(found.cross, expected.cross)
    assert_allclose(found.root.T @ found.root, expected.cross, atol=1e-12)


@pytest.mark.parametrize("stable", [False, True])
def test_squared_error_equals_that_of_the_rows(stable, rng):
    X, y, coef = rng.normal(size=(40, 3)), rng.normal(size=40), rng.normal(size=(5, 3))
    found = Moments.of(X, y, stable=stable).mean_squared_error(coef, np.arange(5))
    assert_allclose(found, np.mean((y[:, None] - X @ coef.T - np.arange(5)) ** 2, axis=0))


def test_a_summary_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"5,000,001 columns needs [\d,.]+ GB"):
        Moments.of(sparse.csr_array((2, 5_000_000)), np.zeros(2))


@pytest.mark.parametrize("name", ["LinearRegression", "Lasso", "GDRegressor", "SGDRegressor"])
def test_sparse_indices_of_either_width_give_one_answer(name, rng):
    X, y = (
        sparse.random_array((900, 400), density=0.02, format="csr", rng=rng),
        rng.normal(size=900),
    )
    wide = X.copy()
    wide.indices, wide.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    options = {
        "Lasso": {"alpha": 0.002},
        "SGDRegressor": {"tol": None, "max_iter": 2, "random_state": 0},
    }
    model = getattr(fastreg, name)(**options.get(name, {}))
    assert_allclose(model.fit(wide, y).coef_.copy(), model.fit(X, y).coef_, atol=1e-12)


@pytest.mark.parametrize("layout", ["C", "Fortran", "float32"])
@pytest.mark.parametrize("late_entries", [0.0, 0.9])
def test_columns_that_are_mostly_one_value_have_the_same_moments(layout, late_entries, rng):
    X = np.eye(300)[rng.integers(0, 300, 700)] * 8 + rng.integers(-999, 999, 300)
    X[:, 7], y, weights = rng.integers(0, 99, 700), rng.normal(size=700), rng.uniform(0.5, 2, 700)
    X[1::11] += rng.random(X[1::11].shape) < late_entries  # in rows that the sample mostly misses
    assert (compressed_differences(LAYOUTS[layout](X)) is None) == bool(late_entries)
    found, (mean, cross) = Moments.of(LAYOUTS[layout](X), y, weights), two_pass(X, y, weights)
    assert_allclose(found.mean, mean, rtol=1e-15, atol=1e-15)
    assert_allclose(found.cross, cross, atol=1e-9)
    X[600, 200] = np.nan
    with pytest.raises(ValueError, match="column 200, row 600"):
        Moments.of(LAYOUTS[layout](X), y)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("d", [255, 256, 321])
def test_differences_from_the_usual_values_are_all_found(order, d, rng):
    whole = np.asarray((rng.random((600, d + 3)) < 0.01) + np.arange(d + 3.0), order=order)
    X = whole[5:, 2:-1]  # its lines end within a vector, and other values follow them
    X[-1, -1] = X[0, 0] = -7
    differences, usual = compressed_differences(X)
    assert differences.nnz == np.count_nonzero(usual != X)
    assert (differences.toarray() + usual == X).all()
