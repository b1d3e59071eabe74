"""The grid of `fastreg compare`: its axes, its data, --reuse, --scheduler and `merge`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso
from typer.testing import CliRunner

from fastreg.cli.main import app
from fastreg.core.limits import usable_cores
from fastreg.data import catalogue
from fastreg.data.synthetic import gaussian, sparse_gaussian
from fastreg.measure.store import load
from fastreg.report.render import render
from fastreg.studies import compare
from fastreg.studies.compare.grid import Race
from fastreg.studies.compare.races import goal_for

ALONE = {"peer": "none", "builtin": "none", "draws": 1, "repeats": 1, "timeout": 200}
ISTA = """
import numpy as np
from helper import shrink

def ista(X, y, l1, w0, eta=1.0):
    w, step = w0, eta * len(y) / np.linalg.norm(X @ np.eye(X.shape[1]), 2) ** 2
    while True:
        yield (w := shrink(w - step * X.T @ (X @ w - y) / len(y), step * l1))
ista.sparse = True

def dense_only(X, y, l1, w0): return ista(np.asarray(X, float), y, l1, w0)
def make(n): return np.random.default_rng(0).normal(size=(n, 3)), np.arange(n)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(ISTA)
    (tmp_path / "helper.py").write_text("def shrink(w, by): return w - w.clip(-by, by)\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def results(table):
    return table[table.kind == "run"]


def test_every_point_of_the_grid_is_raced_on_every_kind_of_data(folder):
    X, y = sparse_gaussian(40, 4, density=0.5)
    np.savez(
        "s.npz", data=X.data, indices=X.indices, indptr=X.indptr, shape=X.shape, format="csc", y=y
    )
    pd.DataFrame(X.toarray(), columns=list("abcd")).assign(price=y).to_csv("t.csv", index=False)
    threads = list(range(1, min(2, usable_cores()) + 1))
    table, findings = compare.run(
        solver=["mine.py:ista", "mine.py:dense_only"],
        data=["s.npz", "t.csv:price", "mine.py:make[n=20]"],
        model=["lasso", "lasso-path"],
        l1_share=[0.3, 0.05],
        path_length=3,
        threads=threads,
        holdout=0.25,
        out="out",
        **ALONE,
    )
    runs = results(table)
    points = runs.groupby(["problem", "model", "l1_share", "threads", "solver"])
    assert points.ngroups == 3 * 2 * 2 * len(threads) * 2
    assert set(runs.status) == {"converged"}
    copied = runs[runs.input == "dense copy"]
    assert set(zip(copied.problem, copied.solver, strict=True)) == {("s.npz 40x4", "dense_only")}
    assert set(runs.problem[runs.variant.str.contains("no intercept")]) == {"s.npz 40x4"}
    assert findings["summary"][1].startswith("Your solver dense_only (dense copy) reached")
    page = render("out").read_text(encoding="utf-8")
    assert "test error against time" in page
    assert ("speed-up with more threads" in page) == (len(threads) > 1)


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_the_test_error_is_that_of_a_lasso_fitted_to_the_other_rows(kind, standardise):
    X, y = gaussian(60, 4)
    X, y = X * [1, 10, 0.1, 3] + 2, 7 * y + 5
    problem = catalogue.RealData("d", catalogue.checked_arrays(kind(X), y))
    settings = compare.CompareSettings(holdout=0.25, standardise=standardise)
    goal = goal_for(Race(problem, "lasso", l1_share=0.2, epsilon=1e-8), kind(X), y, settings)
    held = np.random.default_rng(0).permutation(60) < 15
    X = X / X[~held].std(axis=0) if standardise and kind is np.asarray else X
    alpha = 0.2 * np.abs(X[~held].T @ (y[~held] - y[~held].mean())).max() / 45
    expected = Lasso(alpha, tol=1e-14).fit(X[~held], y[~held]).predict(X[held]) - y[held]
    assert goal.test_error(goal.scorer.coef) == pytest.approx(np.mean(expected**2), rel=1e-7)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": np.eye(3)}, "needs arrays X and y"),
        ({"X": np.eye(3), "y": [1, 2]}, "shapes"),
        ({"X": np.eye(3), "y": [1, 2, np.nan]}, "NaN"),
        ({"X": np.eye(3, dtype=object), "y": [1, 2, 3]}, "pickle"),
        (
            {
                "data": [1],
                "indices": [9],
                "indptr": [0, 1],
                "shape": [1, 2],
                "format": "csr",
                "y": [1],
            },
            "ind",
        ),
    ],
)
def test_a_bad_archive_is_refused_with_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=f"a.npz: .*{cause}"):
        catalogue.load_arrays(tmp_path / "a.npz")


def test_a_settings_file_names_data_but_runs_no_function(folder):
    Path("s.json").write_text('{"data": ["boston", "a.csv:y", "mine.py:make", "os:abort"]}')
    assert compare.run.configure(None, "s.json").data == ("boston", "a.csv:y")


def test_a_users_solver_enters_a_workload_and_leads_the_findings(folder):
    table, findings = compare.run(
        solver="mine.py:ista", workload=["lasso-100x10", "ridge-200x2000"], **ALONE
    )
    assert results(table).groupby("problem").status.agg(set).to_dict() == {
        "lasso-100x10": {"converged"},
        "ridge-200x2000": {"unsupported"},
    }
    assert findings["summary"][0].startswith("Your solver ista reached the target in 2 of 4")
    assert "it declares no l2" in findings["summary"][0]


def test_reuse_measures_what_changed_beside_the_fastest_that_did_not_and_merge_counts_it_once(
    folder,
):
    Path("other.py").write_text(
        ISTA.replace("from helper import shrink", Path("helper.py").read_text())
    )
    solvers = ["mine.py:dense_only", "other.py:ista[eta=[1,0.01]]"]
    options = ALONE | {"solver": solvers, "data": "tall:50x3", "model": "lasso", "out": "out"}

    def measured(**changes):
        runs = results(compare.run(reuse=True, **options | changes)[0])
        return runs, set(runs.solver[runs.reindex(columns=["drift"]).drift.isna()])

    before, _ = measured()
    shutil.copytree("out", "first")
    assert measured()[1] == set()
    Path("helper.py").write_text(Path("helper.py").read_text() + "# an edit\n")
    after, fresh = measured()
    assert fresh == {"dense_only", "ista[eta=1]"}
    old, new = (runs.groupby("solver").seconds.median() for runs in (before, after))
    assert new["ista[eta=0.01]"] == old["ista[eta=0.01]"]
    standings = pd.DataFrame(load("out", "compare").findings["standings"]).set_index("solver")
    margin = standings.seconds["ista[eta=0.01]"] / standings.seconds["ista[eta=1]"]
    assert margin == pytest.approx(old["ista[eta=0.01]"] / old["ista[eta=1]"])

    assert CliRunner().invoke(app, ["merge", "first", "out", "--out", "both"]).exit_code == 0
    assert results(load("both", "compare").table).solver.value_counts().to_dict() == {
        "ista[eta=1]": 2,
        "ista[eta=0.01]": 1,
        "dense_only (run 1)": 1,
        "dense_only (run 2)": 1,
    }
    record = json.loads(Path("first/compare.json").read_text("utf-8"))
    record["machine"]["cpu"] = "another"
    Path("first/compare.json").write_text(json.dumps(record))
    assert CliRunner().invoke(app, ["merge", "first", "out", "--out", "two"]).exit_code == 0
    races = pd.DataFrame(load("two", "compare").findings["standings"]).groupby("problem")
    assert (list(races.machine.nunique()), list(races.ratio.min())) == ([1, 1], [1, 1])
    assert "The machines" in Path("two/index.html").read_text("utf-8")
    assert len(measured(out="first")[1]) == 3


def test_reuse_on_a_narrower_grid_loses_no_stored_race(folder):
    options = ALONE | {
        "solver": "mine.py:ista",
        "data": "tall:50x3",
        "model": "lasso",
        "out": "out",
    }
    for shares in [0.3, 0.1], [0.1, 0.3]:
        whole = compare.run(reuse=True, l1_share=shares, **options)[0]
    assert not list(Path("out").glob("earlier-*"))
    assert set(results(compare.run(reuse=True, l1_share=0.3, **options)[0]).l1_share) == {0.3}
    (kept,) = Path("out").glob("earlier-*")
    assert list(results(load(kept, "compare").table).seconds) == pytest.approx(
        list(results(whole).seconds)
    )


@pytest.mark.parametrize("preset", [None, "quick", "full"])
@pytest.mark.parametrize("own", [{"data": "boston"}, {"workload": "real"}])
def test_a_preset_adds_no_problems_to_the_users_own(preset, own):
    assert compare.run.configure(preset, **own).problems == ()
    assert compare.run.configure(preset, problem="tall", **own).problems == ("tall",)


def test_tables_of_one_name_are_told_apart_by_folder_and_target(folder):
    for name in "ab":
        (folder / name).mkdir()
        pd.DataFrame(gaussian(30, 3)[0], columns=[*"xyz"]).to_csv(f"{name}/t.csv", index=False)
    data = ["a/t.csv:x", "a/t.csv:y", str(folder / "b/t.csv:x")]
    table = compare.run(**ALONE | {"peer": "numpy"}, data=data, model="ols")[0]
    assert set(results(table).problem) == {"a/t.csv:x 30x2", "a/t.csv:y 30x2", "b/t.csv:x 30x2"}


def test_a_cluster_gets_the_solvers_files_and_a_lost_worker_costs_only_its_race(folder):
    distributed = pytest.importorskip("distributed")
    (code := folder / "code").mkdir()
    shutil.move("helper.py", code)
    (code / "mine.py").write_text(f"""{ISTA}
import os, time
def fit(X, y, l1, w0):
    with open({str(folder / "calls")!r}, "a") as calls:
        print(os.getppid(), len(y), __file__, file=calls)
    if len(y) == 13:
        os.kill(os.getppid(), 9)
        time.sleep(100)
    return ista(X, y, l1, w0)
""")
    options = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "2", "--host", "127.0.0.1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, 200)
            table, _ = compare.run(
                solver="code/mine.py:fit",
                data=[f"tall:{n}x2" for n in (11, 12, 13, 14, 15)],
                model="lasso",
                scheduler=cluster.scheduler_address,
                out="out",
                **ALONE,
            )
        finally:
            for worker in workers:
                worker.kill(), worker.wait()
    assert set(results(table).n) == {11, 12, 14, 15}
    assert [it["task"] for it in load("out", "compare").skipped] == ["lasso on tall 13x2"]
    calls = pd.read_csv("calls", sep=" ", names=["worker", "n", "file"])
    assert set(calls.worker) <= {worker.pid for worker in workers}
    assert not calls.file.str.startswith(str(code)).any()
    assert calls.groupby("n").worker.nunique().max() == 1
    for _, own in calls.groupby("worker"):  # a worker ends one race before it starts another
        assert (own.n.diff() != 0).sum() == own.n.nunique()
