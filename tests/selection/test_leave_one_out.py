import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.model_selection import LeaveOneOut

from fastreg import Problem, Ridge, RidgeCV
from fastreg.core.sparse import compressed_differences
from fastreg.selection import search
from fastreg.solvers import ridge
from fastreg.solvers.conjugate import ConjugateGradient

pytestmark = pytest.mark.filterwarnings("error")

ALPHAS = [0.125, 8.0]


def lone(rng, size):
    return np.c_[rng.normal(size=(14, 2)), size * np.eye(14)[:, [3, 9]]]


def with_times(rng, spread):
    words = rng.random((8, 11)) < 0.3
    return np.c_[words, 170 * spread + spread * rng.normal(size=8)]


DESIGNS = {
    "rows that alone fix a slope": lambda rng: lone(rng, 1e6),
    "the same, in larger units": lambda rng: lone(rng, 1e12),
    "every row extreme": lambda rng: 1e7 * rng.normal(size=(5, 4)),
    "tall in wild units": lambda rng: rng.normal(size=(12, 4)) * [1e-3, 1e16, 1, 1e8],
    "dependent columns": lambda rng: np.c_[np.eye(3)[np.arange(12) % 3] * 1e6, rng.normal(size=12)],
    "wide with seconds": lambda rng: with_times(rng, 1e7),
    "wide with nanoseconds": lambda rng: with_times(rng, 1e16),
}


def refitted_squares(exact_fit, X, y, weights):
    """Rows by alphas, from a rational fit without each row."""
    errors = np.empty((len(y), len(ALPHAS)))
    for i, t in np.ndindex(errors.shape):
        centred = X - X[i]  # so that the intercept is the prediction, with no cancellation
        others = weights * (np.arange(len(y)) != i)
        errors[i, t] = y[i] - exact_fit(centred, y, ALPHAS[t], others)[0]
    return weights[:, None] * errors**2


@pytest.mark.parametrize("design", DESIGNS)
def test_errors_equal_exact_refits_on_every_route(design, rng, exact_fit, monkeypatch):
    X = DESIGNS[design](rng)
    y, weights = rng.normal(size=len(X)), rng.integers(1, 4, len(X)) / 2
    expected = refitted_squares(exact_fit, X, y, weights)
    monkeypatch.setattr(ridge, "_DENSE_ENTRIES", 0)  # as for a sparse X too large to copy
    for given in X, sparse.csr_array(X):
        model = RidgeCV(ALPHAS, store_cv_results=True).fit(given, y, weights)
        assert_allclose(model.cv_results_, expected, rtol=1e-6)
        assert_allclose(model.coef_, exact_fit(X, y, model.alpha_, weights)[1:], 1e-6, 1e-20)
    chunks = pytest.importorskip("dask.array").from_array(X, chunks=(4, -1))
    best = RidgeCV(ALPHAS).fit(chunks, y, weights).best_score_
    assert_allclose(best, -expected.mean(axis=0).min(), rtol=1e-6)


def test_folds_of_one_row_choose_by_their_pooled_errors(rng):
    X = rng.normal(size=(30, 4))
    y, alphas = X.sum(axis=1) + rng.normal(size=30), [1e4, 1.0, 100.0]
    exact, folded = RidgeCV(alphas).fit(X, y), RidgeCV(alphas, cv=LeaveOneOut()).fit(X, y)
    assert folded.alpha_ == exact.alpha_ == 1
    assert_allclose(folded.best_score_, 1 + exact.best_score_ / y.var())


@pytest.mark.parametrize("shape", [(40, 5), (12, 30)])
def test_many_targets_each_get_their_own_fit_in_linear_memory(shape, rng):
    X, Y = rng.normal(2, size=shape), rng.normal(3, size=(shape[0], 3000))
    Y[:, ::2] += 10 * X[:, :1]
    model = RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y[:, :60])  # compile first
    tracemalloc.start()
    model.fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * Y.nbytes
    for k in 0, 1, 2998, 2999:
        alone = RidgeCV(ALPHAS).fit(X, Y[:, k])
        assert model.alpha_[k] == alone.alpha_
        assert_allclose(model.predict(X)[:, k], alone.predict(X))


@pytest.mark.parametrize("shape", [(60, 20), (20, 60)])
@pytest.mark.parametrize(("limit", "error"), [(1000, 1e-9), (1, 1e-2)], ids=["direct", "iterated"])
def test_sparse_ridge_paths(shape, limit, error, rng, monkeypatch):
    monkeypatch.setattr(search, "_MAX_DECOMPOSED", limit)
    X, y = rng.random(shape) * (rng.random(shape) < 0.3), rng.normal(size=shape[0]) + 9
    alphas, loose = np.geomspace(10, 0.01, 10) * len(y), ConjugateGradient(tol=1e-6, max_iter=20)
    fits = search.ridge_path(Problem(sparse.csr_array(X), y), alphas, loose)
    for alpha, (coef,), (intercept,) in zip(alphas, *fits, strict=True):
        assert_allclose(X @ coef + intercept, Ridge(alpha).fit(X, y).predict(X), atol=error)


@pytest.mark.parametrize("shape", [(12, 30), (30, 5)])
def test_an_svd_that_does_not_converge_is_taken_another_way(shape, monkeypatch, rng):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    svd, failures = linalg.svd, []

    def failing(*args, lapack_driver="gesdd", **options):
        if lapack_driver == "gesdd":
            failures.append(lapack_driver)
            raise linalg.LinAlgError("SVD did not converge")
        return svd(*args, lapack_driver=lapack_driver, **options)

    monkeypatch.setattr(linalg, "svd", failing)
    model, centred = RidgeCV([2.0], gcv_mode="svd").fit(X, y), X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 2 * np.eye(shape[1]), centred.T @ y)
    assert failures
    np.testing.assert_allclose(model.coef_, expected, atol=1e-12)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_columns_that_are_mostly_one_value_give_the_hat_matrix_errors(fit_intercept, rng):
    X = np.eye(200)[rng.integers(0, 200, 600)] * 8 + rng.normal(size=200) / 4
    y, alphas = X @ rng.normal(size=200) + rng.normal(size=600), [0.1, 30.0]
    assert compressed_differences(X) is not None
    found = RidgeCV(alphas, fit_intercept=fit_intercept, store_cv_results=True).fit(X, y)
    centred = X - X.mean(axis=0) * fit_intercept
    for alpha, squares in zip(alphas, found.cv_results_.T, strict=True):
        hat = centred @ np.linalg.solve(centred.T @ centred + alpha * np.eye(200), centred.T)
        hat += fit_intercept / 600
        assert_allclose(squares**0.5, np.abs(y - hat @ y) / (1 - hat.diagonal()), atol=1e-8)
