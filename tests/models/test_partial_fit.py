import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fastreg import ElasticNet, Lasso, LinearRegression, Ridge

pytestmark = pytest.mark.filterwarnings("error")

MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    LinearRegression(positive=True),
    Ridge(3.0),
    Lasso(0.05),
    Lasso(0.0),
    ElasticNet(0.05, fit_intercept=False),
]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(120, 6)) + np.arange(6)
    return X, X @ [1, -2, 0, 0, 3, 0.5] + 7 + rng.normal(size=120)


def stream(model, chunks, X, y, weights=None):
    for rows in chunks:
        model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    return model


def assert_same(model, expected, tolerance=1e-10):
    for name in ("coef_", "intercept_"):
        actual, wanted = getattr(model, name), getattr(expected, name)
        assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("count", [1, 3, 40, 120, 150])
def test_any_chunking_and_order_equals_one_fit(model, data, rng, count):
    weights = rng.uniform(0, 3, 120) * (rng.random(120) < 0.7)
    chunks = np.array_split(rng.permutation(120), count)
    assert_same(stream(model, chunks, *data, weights), clone(model).fit(*data, weights))


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), ElasticNet(0.1)], ids=repr)
def test_the_answer_is_right_after_every_row(model, data):
    model, (X, y) = clone(model), data
    for n in range(1, 12):
        assert_same(model.partial_fit(X[n - 1 : n], y[n - 1 : n]), clone(model).fit(X[:n], y[:n]))


@pytest.mark.parametrize("k", [1, 3])
def test_several_targets(model, data, rng, k):
    X, Y = data[0], data[1][:, None] + rng.normal(size=(120, k))
    assert_same(stream(model, np.split(np.arange(120), 4), X, Y), clone(model).fit(X, Y))


def test_sparse_and_dense_chunks_mix(model, data, rng):
    X, y = data[0] * (rng.random((120, 6)) < 0.3), data[1]
    for k, form in enumerate([sparse.csr_array, np.asarray, sparse.csc_matrix, sparse.coo_array]):
        model.partial_fit(form(X[k::4]), y[k::4])
    assert_same(model, clone(model).fit(X, y))


def test_dependent_columns_get_the_minimum_norm_answer(rng):
    a, b = rng.normal(size=(2, 600))
    X, y = np.column_stack([a, b, b + 1000, np.full(600, 0.1)]), a + 4 * b
    model = stream(LinearRegression(), np.split(np.arange(600), 300), X, y)
    assert_allclose(model.coef_, [1, 2, 2, 0], atol=1e-9)
    assert model.rank_ == 2


@pytest.mark.parametrize(("offset", "count"), [(0, 3), (0, 3000), (1e4, 1500)])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_ill_conditioned_streams_match_exact_arithmetic(rng, exact_fit, offset, count, noise):
    left = np.linalg.qr(rng.normal(size=(3000, 5)))[0] * 3000**0.5
    X = left * np.geomspace(1, 1 / 3e6, 5) @ np.linalg.qr(rng.normal(size=(5, 5)))[0]
    X = X[np.argsort(X[:, 0])] + offset  # sorted, so that the chunks' means drift
    y = X @ rng.normal(size=5) + noise * rng.normal(size=3000)
    exact = exact_fit(X, y)[1:]
    model = stream(LinearRegression(), np.array_split(np.arange(3000), count), X, y)
    assert np.linalg.norm(model.coef_ - exact) < 1e-8 * np.linalg.norm(exact)


def test_a_lasso_too_fine_for_cross_products_becomes_least_squares(rng, exact_fit):
    X = rng.normal(size=(400, 5)) * np.geomspace(1, 1e-9, 5)
    X, y = X @ np.linalg.qr(rng.normal(size=(5, 5)))[0], rng.normal(size=400)
    model = stream(Lasso(1e-25), np.split(np.arange(400), 8), X, y)
    assert_allclose(model.coef_, exact_fit(X, y)[1:], rtol=1e-4)


def test_a_large_offset_costs_no_digits(data, exact_fit):
    X, y = data[0] + [1e12, 0, 0, 1e8, 0, 0], data[1]
    model = stream(Ridge(2.0), np.split(np.arange(120), 60), X, y)
    assert_allclose(model.coef_, exact_fit(X, y, 2.0)[1:], rtol=1e-11)


def test_a_refused_chunk_loses_nothing(model, data):
    X, y = pd.DataFrame(data[0], columns=list("abcdef")), data[1]
    stream(model, [slice(0, 30), slice(30, 60)], X, y)
    for message, *chunk in [
        ("NaN in column 'c', row 0", X.assign(c=np.nan), y),
        ("feature names", X[list("bacdef")], y),
        ("too large", X * 1e200, y),
        ("targets", X, np.column_stack([y, y])),
        ("inconsistent", X, y[1:]),
        ("not negative", X, y, -y),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*chunk)
    kept = model.fit_intercept
    with pytest.raises(ValueError, match="fit_intercept"):
        model.set_params(fit_intercept="no").partial_fit(X, y)
    model.set_params(fit_intercept=kept).partial_fit(X[60:], y[60:])
    assert_same(model, clone(model).fit(X, y))
    assert_array_equal(model.feature_names_in_, X.columns)


def test_rows_of_no_weight_fit_nothing(model, data):
    with pytest.raises(NotFittedError):
        model.partial_fit(*data, np.zeros(120)).predict(data[0])


def test_too_many_columns_are_refused_with_the_size_needed(model):
    with pytest.raises(ValueError, match=r"1,000,001 columns needs [\d,.]+ GB"):
        model.partial_fit(sparse.eye_array(2, 10**6), [0, 1])


def test_fit_starts_afresh(model, data):
    X, y = data
    stream(model, [slice(0, 20), slice(20, 40)], X, -y).fit(X, y)
    assert_same(model, clone(model).fit(X, y), 0)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.05)], ids=repr)
@pytest.mark.parametrize("noise", [0, 1])
def test_partial_fit_continues_a_fit(model, data, noise):
    X, y = data[0], data[0].sum(axis=1) + noise * data[1]
    model = clone(model).partial_fit(X, -y).fit(X[:50], y[:50])
    assert_same(stream(model, [slice(50, 52), slice(52, 120)], X, y), clone(model).fit(X, y))


def test_a_fit_that_kept_too_little_is_not_forgotten(data):
    X, y = data
    wide = Ridge().fit(X[:3], y[:3])
    with pytest.raises(ValueError, match="kept no summary"):
        wide.partial_fit(X, y)
    assert_same(wide, Ridge().fit(X[:3], y[:3]), 0)
    X = np.column_stack([X, X[:, 0] + 1e-7 * y[::-1]])
    with pytest.raises(ValueError, match="accurately enough"):
        Ridge().fit(X, y).set_params(alpha=0).partial_fit(X, y)


def test_pickling_mid_stream(model, data):
    stream(model, [slice(0, 20), slice(20, 40)], *data)
    model = stream(pickle.loads(pickle.dumps(model)), [slice(40, 120)], *data)
    assert_same(pickle.loads(pickle.dumps(model)), clone(model).fit(*data))


def test_chunks_are_solved_for_only_when_read(data, monkeypatch):
    solves, solve = [], Ridge._solve
    monkeypatch.setattr(Ridge, "_solve", lambda *args: solves.append(1) or solve(*args))
    model = stream(Ridge(5.0), np.split(np.arange(120), 40), *data).set_params(alpha=0.0)
    assert len(solves) == 1
    assert_same(model, Ridge(5.0).fit(*data))
    assert len(solves) == 3  # the first chunk, the stream and the reference


def test_summary_of_a_stream(data):
    model = stream(LinearRegression(), np.split(np.arange(120), 8), *data)
    assert_allclose(model.summary().coefficients, clone(model).fit(*data).summary().coefficients)
