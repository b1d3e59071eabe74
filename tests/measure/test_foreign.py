import json

import pytest

from fastreg.measure.foreign import read_runs

COLUMNS = ["result", "params", "version", "stats_q_25", "stats_q_75", "samples"]


def write_asv(folder, results, date=1000, **changes):
    (folder / "box").mkdir(exist_ok=True)
    (folder / "box" / "machine.json").write_text('{"machine": "box", "version": 1}')
    stored = {
        "commit_hash": f"c{date}",
        "env_name": "py3",
        "date": date,
        "params": {"machine": "box", "cpu": "Z80", "numba": "0.61"},
        "result_columns": COLUMNS,
        "results": results,
        "version": 2,
    }
    path = folder / "box" / f"{-date}.json"
    path.write_text(json.dumps(stored | changes))
    return path


def test_asv_parameters_samples_failures_and_skips(tmp_path):
    axes = [["10", "20"], ["'qr'", "'gd'"]]
    row = [[1.0, None, float("nan"), 4.0], axes, "v", None, None, [[0.9, 1.1], None, None, [4.0]]]
    file = write_asv(tmp_path, {"a.time_fit": row, "a.peakmem_fit": [None, []]})
    index = {"a.time_fit": {"param_names": ["n", "solver"], "unit": "seconds"}, "version": 2}
    (tmp_path / "benchmarks.json").write_text(json.dumps(index))
    (run,) = read_runs(tmp_path)
    assert [(r.label, r.unit, r.value, r.samples) for r in run.results] == [
        ("a.time_fit(n=10, solver=qr)", "seconds", 1.0, (0.9, 1.1)),
        ("a.time_fit(n=10, solver=gd)", "seconds", None, ()),
        ("a.time_fit(n=20, solver=gd)", "seconds", 4.0, (4.0,)),
        ("a.peakmem_fit", "bytes", None, ()),
    ]
    assert run.machine == {"machine": "box", "cpu": "Z80"}
    assert read_runs(file) == [run]


def test_runs_come_oldest_first(tmp_path):
    for date in (1000, 3000, 2000):
        write_asv(tmp_path, {}, date)
    assert [run.commit for run in read_runs(tmp_path)] == ["c1000", "c2000", "c3000"]


def test_pytest_benchmark(tmp_path):
    entry = {
        "fullname": "t.py::test_fit[5-qr]",
        "param": "5-qr",
        "params": {"n": 5, "solver": "UNSERIALIZABLE[<function qr at 0x7f>]"},
        "extra_info": {"iterations": 3},
        "stats": {"median": 0.5, "q1": 0.4, "q3": 0.6, "data": [0.4, 0.5, 0.6]},
    }
    stored = {
        "machine_info": {"node": "box", "cpu": {"brand_raw": "Z80", "count": 2}},
        "datetime": "2025-01-01T00:00:00+00:00",
        "benchmarks": [entry],
    }
    (tmp_path / "run.json").write_text(json.dumps(stored))
    (run,) = read_runs(tmp_path / "run.json")
    (result,) = run.results
    assert result.label == "t.py::test_fit(n=5, id=qr)"
    assert (result.value, result.samples, result.extra) == (0.5, (0.4, 0.5, 0.6), {"iterations": 3})
    assert run.machine == {"machine": "box", "cpu": "Z80", "num_cpu": "2"}


def test_bad_files_name_the_cause(tmp_path):
    with pytest.raises(ValueError, match="holds no asv or pytest-benchmark results"):
        read_runs(tmp_path)
    file = write_asv(tmp_path, {}, version=3)
    with pytest.raises(ValueError, match="asv format 3"):
        read_runs(tmp_path)
    file.write_text('{"commit_hash": "cut sho')
    with pytest.raises(ValueError, match=f"{file.name} is not valid JSON"):
        read_runs(tmp_path)
    file.write_text('{"commit_hash": "a", "results": {}}')
    with pytest.raises(ValueError, match=f"cannot read the results in .*{file.name}"):
        read_runs(tmp_path)
    file.write_text("[" * 10**5 + "]" * 10**5)
    with pytest.raises(ValueError, match="nested deeper than the limit"):
        read_runs(tmp_path)
