"""`fastreg history`, measured on counts and imported from stored results."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from fastreg.cli.main import app

pytest.importorskip("asv")


def history(out, *arguments):
    result = CliRunner().invoke(app, ["history", *map(str, arguments), "--out", str(out)])
    if result.exit_code == 0:
        changes = json.loads((out / "history.json").read_text())["findings"]["changes"]
        result.changes = [(each["benchmark"], each["commit"], each["ratio"]) for each in changes]
    return result


def test_it_finds_the_step_skips_a_broken_commit_and_adds_only_new_ones(repo, tmp_path):
    out = tmp_path / "history"
    repo.start("STEPS = 100")
    repo.commit({})
    broken = repo.commit({"lib.py": "def"})
    slow = repo.commit({"lib.py": "STEPS = 120"}, "=1+1 <script>x</script>")
    assert history(out).changes == [("b.track_steps", slow, pytest.approx(1.2))]
    assert "<script>x" not in (out / "index.html").read_text()
    assert ",=1+1" not in (out / "history.csv").read_text()
    fast = repo.commit({"lib.py": "STEPS = 60"})
    result = history(out, f"{broken}..")
    assert [commit for _, commit, _ in result.changes] == [fast, slow]
    assert result.output.count("Commit ") == 1
    assert pd.read_csv(out / "history.csv")["value"].dropna().tolist() == [100, 100, 120, 60]


def write_asv(folder, k, value, version="v", cpu="Z80"):
    stored = {"version": 2, "commit_hash": f"{k:040x}", "date": 1000 * k, "env_name": "py"}
    stored |= {"params": {"cpu": cpu}, "result_columns": ["result", "params", "version"]}
    (folder / cpu).mkdir(parents=True, exist_ok=True)
    results = {"results": {"time_a": [[value], [], version]}}
    (folder / cpu / f"{k}.json").write_text(json.dumps(stored | results))


def test_asv_results_give_the_step_but_none_for_an_outlier_a_machine_or_an_edit(tmp_path, rng):
    for k in range(1, 61):
        value = rng.lognormal(0, 0.01) * (1.1 if k >= 20 else 1) * (3 if k in (7, 60) else 1)
        if k < 40:
            write_asv(tmp_path / "in", k, None if k == 30 else value)
        else:
            write_asv(tmp_path / "in", k, 2 * value, **{"version" if k < 50 else "cpu": "new"})
    result = history(tmp_path / "out", "--from", tmp_path / "in")
    assert result.changes == [("time_a", f"{20:040x}", pytest.approx(1.1, abs=0.015))]
    assert history(tmp_path / "out", "--from", tmp_path / "in").changes == result.changes


def test_pytest_results_are_ordered_by_their_commits_dates(tmp_path):
    for k in range(1, 9):
        stored = {"machine_info": {}, "datetime": f"2025-02-{20 - k}T00:00:00"}
        stored["commit_info"] = {"id": f"{k:040x}", "time": f"2025-01-0{k}T00:00:00+01:00"}
        stored["benchmarks"] = [{"fullname": "t.py::test", "stats": {"median": 1 + (k > 5)}}]
        (tmp_path / f"{k}.json").write_text(json.dumps(stored))
    assert history(tmp_path / "out", "--from", tmp_path).changes == [("t.py::test", f"{6:040x}", 2)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--from", "in", "HEAD", "--fresh"], "RANGE, --fresh cannot apply"),
        (["HEAD..HEAD"], "holds no commit"),
        (["HEAD...HEAD"], "two dots"),
        ([], "holds an imported history"),
    ],
)
def test_bad_input_leaves_the_stored_history_alone(repo, tmp_path, arguments, cause):
    repo.start()
    write_asv(tmp_path / "in", 1, 1.0)
    history(tmp_path / "out", "--from", tmp_path / "in")
    stored = (tmp_path / "out" / "history.csv").read_bytes()
    result = history(tmp_path / "out", *arguments)
    assert (result.exit_code, (tmp_path / "out" / "history.csv").read_bytes()) == (2, stored)
    assert cause in result.output
