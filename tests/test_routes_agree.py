"""Every route to a fit, held to one answer in rational arithmetic.

Each X is made from independent columns by a known combination, so the exact least-norm answer
follows from a fit to those columns, whatever rounding the combination then suffered.
"""

from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse

import fastreg
from fastreg.filefit.fit import Job, fit_file
from fastreg.solvers.least_norm import LeastNorm

pytestmark = pytest.mark.filterwarnings("error")

N = 90
rational = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def blocks(rng):
    """Each kind of dependence as (independent columns, their combinations, offsets)."""
    normal, level = rng.normal(size=(N, 5)), rng.permutation(N) % 4
    celsius = 37 + normal[:, 3:4] / 2
    return {
        "none": (normal[:, :2], [[1, 0], [0, 1]], [5, 0]),
        "multiple": (normal[:, 2:3] * (rng.random((N, 1)) < 0.3), [[1, 2.54]], 0),
        "shifted copy": (normal[:, 4:], [[1, 1]], [0, 1000]),
        "constant": (np.empty((N, 0)), np.empty((0, 2)), [0.1, 0]),
        "one-hot": (np.eye(4)[level, :3], np.c_[np.eye(3), -np.ones(3)], [0, 0, 0, 1]),
        "shares": (rng.dirichlet([2, 2, 2], N)[:, :2], [[1, 0, -1], [0, 1, -1]], [0, 0, 1]),
        "standardised copy": (
            (celsius - 37) * 2,
            [[1, 1]],
            2 * (celsius + 273.15 - 310.15) * [0, 1],
        ),
    }


def solve_exactly(A, b):
    system = np.column_stack([A, b])
    for j in range(len(system)):
        row = system[j] / system[j, j]
        system = system - np.outer(system[:, j], row)
        system[j] = row
    return system[:, -1]


@cache
def case(seed, alpha):
    """X, y and the exact slopes. Odd seeds are rounded to float32."""
    rng = np.random.default_rng(seed)
    kinds = list(blocks(rng).items())
    chosen = [kinds[k] for k in sorted({0, *rng.choice(len(kinds), 3), seed // 2 % len(kinds)})]
    parts, combinations = [], []
    for name, (base, combination, offset) in chosen:
        unit = 10.0 ** rng.integers(-4, 5)
        columns = base @ combination
        if name == "standardised copy":
            columns[:, 1] = 0.0  # the offset holds this column, as centring would have left it
        parts.append((columns + offset) * unit)
        combinations.append(np.multiply(combination, unit))
    base = np.hstack([block[0] for _, block in chosen])
    y = 3 + base @ rng.normal(size=base.shape[1]) + rng.normal(size=N)
    B, C, t = rational(base), rational(linalg.block_diag(*combinations)), rational(y)
    B, outer = B - B.sum(axis=0) / N, C @ C.T
    ridge = np.diag([Fraction(alpha)] * len(C))
    coef = C.T @ solve_exactly(B.T @ B @ outer + ridge, B.T @ t)  # w = C'u lies in the row space
    return np.hstack(parts).astype(np.float32 if seed % 2 else np.float64), y, coef.astype(float)


def ridge(alpha):
    return fastreg.Ridge(alpha) if alpha else fastreg.LinearRegression()


def streamed(X, y, alpha, count):
    model = ridge(alpha)
    for rows in np.array_split(np.arange(N), count):
        model.partial_fit(X[rows], y[rows])
    return model.coef_


def on_dask(X, y, alpha):
    array = pytest.importorskip("dask.array")
    return ridge(alpha).fit(array.from_array(X, chunks=(40, -1)), y).coef_


def by(solver, convert=np.asarray):
    return lambda X, y, alpha: (
        fastreg.solve(fastreg.Problem(convert(X), y, l2=alpha / N), solver).coef
    )


def given(convert):
    return lambda X, y, alpha: ridge(alpha).fit(convert(X), y).coef_


ROUTES = {
    "C order": given(np.ascontiguousarray),
    "Fortran order": given(np.asfortranarray),
    "strided": given(lambda X: np.repeat(X, 2, axis=1)[:, ::2]),
    "list": given(np.ndarray.tolist),
    "DataFrame": given(pd.DataFrame),
    "CSR": given(sparse.csr_array),
    "CSC": given(sparse.csc_matrix),
    "QR": by(fastreg.QR()),
    "conjugate gradients": by(LeastNorm(), sparse.csr_array),
    "chunks": lambda *data: streamed(*data, 4),
    "single rows": lambda *data: streamed(*data, N),
    "Dask": on_dask,
    "descent": lambda X, y, alpha: fastreg.GDRegressor(alpha, tol=1e-22).fit(X, y).coef_,
}


def assert_right(coef, X, exact):
    """Each slope, weighed by its column's spread, is as close as X's own rounding allows."""
    spread = X.std(axis=0, dtype=np.float64)
    tolerance = 1e-3 if X.dtype == np.float32 else 1e-7
    assert np.abs((coef - exact) * spread).max() < tolerance * np.linalg.norm(exact * spread)
    assert np.linalg.norm(coef - exact) < tolerance * np.linalg.norm(exact)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("alpha", [0.0, 2.0])
def test_every_route_gives_the_exact_least_norm_answer(route, alpha):
    for seed in range(14):
        X, y, exact = case(seed, alpha)
        assert_right(ROUTES[route](X, y, alpha), X, exact)


@pytest.mark.parametrize("seed", range(14))
def test_a_file_gives_it_too(seed, tmp_path):
    X, y, exact = case(seed, 0.0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(tmp_path / "t.parquet")
    assert_right(fit_file(Job(tmp_path / "t.parquet", "y")).model.coef, X, exact)
