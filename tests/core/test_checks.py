import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastreg
from fastreg import Problem, solve


@pytest.mark.parametrize("shape", [(30, 4), (6, 9)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_located(shape, convert, value, word, rng):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    bad_X, bad_y = X.copy(), y.copy()
    bad_X[5, 2] = bad_y[3] = value
    with pytest.raises(ValueError, match=f"X contains {word} in column 2, row 5"):
        solve(Problem(convert(bad_X), y))
    with pytest.raises(ValueError, match=f"y contains {word} in column 0, row 3"):
        solve(Problem(convert(X), bad_y))


@pytest.mark.parametrize("cell", ["n/a", None, pd.NA, np.nan])
def test_a_bad_cell_of_a_frame_is_named(cell):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": pd.Series([1.0, 5, cell, 2], dtype=object)})
    with pytest.raises(ValueError, match="column 'b', row 2"):
        solve(Problem(frame, [1, 2, 3, 4]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [1, 2]}, r"\(3, 1\) and y has shape \(2,\)"),
        ({"X": [1, 2, 3]}, "must be 2-D"),
        ({"X": np.empty((0, 2)), "y": []}, "no rows"),
        ({"X": [[1], [2, 3], [4]]}, "differ in length"),
        ({"X": np.ones((3, 1), complex)}, "Complex"),
        ({"X": np.zeros((3, 1), "datetime64[D]")}, "dates"),
        ({"X": np.ma.array([[1], [2], [3]], mask=[0, 1, 0])}, "NaN in column 0, row 1"),
        ({"X": [[1e200], [0], [1]]}, "rescale"),
        ({"X": [[1e-200], [3e-200], [2e-200]]}, "rescale"),
        ({"X": [[1e-200, 0, 0], [3e-200, 0, 0], [2e-200, 0, 0]]}, "rescale"),
        ({"sample_weight": [1, -1, 1]}, "row 1 holds -1"),
        ({"sample_weight": [0, 0, 0]}, "all zero"),
        ({"sample_weight": [1, 1]}, r"shape \(2,\)"),
        ({"l2": -1}, "l2 must be"),
        ({"l1": np.nan}, "l1 must be"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        solve(Problem(**{"X": [[1], [2], [4]], "y": [1, 2, 3], **changes}))


@pytest.mark.parametrize("solver", [fastreg.NormalEquations(), fastreg.QR()])
def test_a_direct_solver_refuses_an_l1_penalty(solver):
    with pytest.raises(fastreg.UnsupportedProblem, match="CoordinateDescent"):
        solve(Problem([[1], [2]], [1, 2], l1=0.1), solver)


@pytest.mark.parametrize(("library", "table"), [("pyarrow", "table"), ("polars", "DataFrame")])
def test_other_libraries_tables_have_names(library, table, rng):
    make, (a, b) = getattr(pytest.importorskip(library), table), rng.normal(size=(2, 20))
    model = fastreg.LinearRegression().fit(make({"a": a, "b": b}), 3 * a)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_allclose(model.predict(make({"a": a, "b": b})), 3 * a)
    with pytest.raises(ValueError, match="same order"):
        model.predict(make({"b": b, "a": a}))
    with pytest.raises(ValueError, match="NaN in column 'b', row 1"):
        model.fit(make({"a": [1.0, 2, 3], "b": [1.0, None, 5]}), [1, 2, 3])


def test_a_sparse_frame_stays_sparse(rng):
    dummies = pd.get_dummies(rng.integers(0, 6, 40), prefix="is", sparse=True)
    ones = pd.arrays.SparseArray(rng.integers(1, 3, 40), fill_value=1)
    for frame in (dummies, dummies.assign(raw=rng.normal(size=40), ones=ones)):
        rows = Problem(frame, np.zeros(40)).rows
        assert rows.is_sparse and rows.names == list(frame)
        np.testing.assert_array_equal(rows.X.toarray(), frame.to_numpy(float))
    gaps = dummies.assign(gaps=pd.arrays.SparseArray([1.0] * 39 + [np.nan]))
    with pytest.raises(ValueError, match="NaN in column 'gaps', row 39"):
        solve(Problem(gaps, np.zeros(40)))
