"""Estimators pickled by fastreg 0.1.0: see fixtures/make_released.py."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

pytestmark = pytest.mark.filterwarnings("error")

CASES = pickle.loads((Path(__file__).parent / "fixtures" / "released.pickle").read_bytes())
EXACT = ("LinearRegression", "Ridge", "Lasso", "ElasticNet")


def named(*estimators):
    return [name for name in CASES if name.split("-")[0] in estimators]


def load(name):
    case = CASES[name]
    model = pickle.loads(case["pickle"])
    X = pd.DataFrame(case["X"], columns=list("abc")) if name.endswith("named") else case["X"]
    return model, X, case["y"]


@pytest.mark.parametrize("name", CASES)
def test_predicts_as_it_did_and_can_be_pickled_and_fitted_again(name):
    model, X, y = load(name)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.predict(X), CASES[name]["predicted"], rtol=1e-9, strict=True)
    assert_allclose(model.fit(X, y).coef_, clone(model).fit(X, y).coef_)


@pytest.mark.parametrize("name", named("LinearRegression"))
def test_summarises_as_it_did(name):
    model, (table, r2, rank, singular) = load(name)[0], CASES[name]["summary"]
    assert_allclose(model.summary().coefficients, table, rtol=1e-7)
    assert (model.summary().r2, model.rank_) == (pytest.approx(r2), rank)
    assert_allclose(model.singular_, singular, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in named(*EXACT) if "-fit-wide" not in name])
def test_partial_fit_adds_to_the_rows_that_it_had(name):
    model, X, y = load(name)
    twice = pd.concat([X, X]) if name.endswith("named") else np.vstack([X, X])
    expected = clone(model).fit(twice, np.concatenate([y, y[::-1]]))
    assert_allclose(model.partial_fit(X, y[::-1]).coef_, expected.coef_, atol=1e-8, strict=True)


@pytest.mark.parametrize("name", named("SGDRegressor"))
def test_sgd_goes_on_as_it_would_have(name):
    model, X, y = load(name)
    assert_allclose(model.partial_fit(X, y).coef_, CASES[name]["continued"], rtol=1e-12)
