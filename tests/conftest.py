from fractions import Fraction

import numpy as np
import pytest

from fastreg.data.bundled import external


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data_file():
    """Find a file that fastreg does not bundle, or skip the test."""

    def find(name):
        return external(name) or pytest.skip(f"{name} is not in the folder named by FASTREG_DATA")

    return find


@pytest.fixture(scope="session")
def exact_fit():
    """(intercept, *slopes) of weighted ridge regression in rational arithmetic, rounded once."""

    def fit(X, y, alpha=0.0, weights=None):
        rational = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])
        Z = rational(np.column_stack([np.ones(len(y)), X, y]))
        A = Z[:, :-1].T @ (Z if weights is None else Z * rational(weights)[:, None])
        for j in range(1, len(A)):
            A[j, j] += Fraction(alpha)
        for j in range(len(A)):
            row = A[j] / A[j, j]
            A = A - np.outer(A[:, j], row)
            A[j] = row
        return A[:, -1].astype(float)

    return fit


@pytest.fixture(scope="session")
def cluster():
    """A client of two Dask worker processes on loopback. Use it through `as_current()`."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def current_sklearn():
    """For tests that take scikit-learn's own estimators as the reference for our meanings."""
    pytest.importorskip("sklearn", minversion="1.9")
