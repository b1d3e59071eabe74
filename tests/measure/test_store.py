import csv

import numpy as np
import pandas as pd
import pytest

from fastreg.measure.store import Result, load, plain, save
from fastreg.measure.units import seconds

NAMES = ["=1+1", "-x", " @a", "'quoted", "NA", "007", "True", 'a,"b"\nc', "a\rb", "κ²"]


def test_names_and_numbers_come_back_exactly_and_no_cell_is_a_formula(tmp_path, rng):
    table = pd.DataFrame({"solver": NAMES, "seconds": -rng.random(10), "code": "007", "ok": True})
    table.loc[:1, "seconds"] = np.nan, np.inf
    save(Result("toy", table, {}, {}, {}, {}, []), tmp_path)
    pd.testing.assert_frame_equal(load(tmp_path, "toy").table, table, check_exact=True)
    with (tmp_path / "toy.csv").open(newline="", encoding="utf-8") as file:
        assert not any(row[0].strip()[0] in "=+-@" for row in csv.reader(file))


def test_other_json_is_refused_by_name(tmp_path):
    (tmp_path / "toy.json").write_text('{"format": 1}')
    with pytest.raises(ValueError, match=r"toy\.json is not the result of a study"):
        load(tmp_path, "toy")


def test_numpy_values_and_undefined_numbers_become_strict_json():
    values = {1: np.array([1.5, np.inf]), "rows": pd.DataFrame({"a": [np.int64(2), pd.NA]})}
    assert plain(values) == {"1": [1.5, None], "rows": [{"a": 2}, {"a": None}]}


def test_times_are_rounded_before_their_unit_is_chosen():
    shown = [seconds(value) for value in (0.9999, 0.01234, 3e-8, 1234.0)]
    assert shown == ["1 s", "12.3 ms", "30 ns", "1,230 s"]
