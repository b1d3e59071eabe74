"""`fastreg fit --scheduler`, on a real cluster of worker processes."""

import os
import pickle
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

from fastreg.data.tables import parquet
from fastreg.filefit import fit, passes
from fastreg.filefit.fit import Job, fit_file
from fastreg.filefit.training import Recipe


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame(rng.normal(size=(6000, 3)), columns=["a", "b", "y"])
    frame["kind"] = ["m", "z"] * 2990 + ["late"] * 20
    frame["y"] += frame.a + (frame.kind == "late")
    frame.loc[5, "b"] = np.nan
    return frame


def write_parts(frame, folder):
    for k, rows in enumerate([frame[:0], frame[:3], frame[3:4000], frame[4000:]]):
        rows.to_csv(folder / f"{k}.csv", index=False)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_cluster_gives_the_local_result(cluster, frame, tmp_path, monkeypatch, form):
    monkeypatch.setattr(parquet, "_PART_ROWS", 1000)
    if form == "csv":
        write_parts(frame, tmp_path)
    else:
        frame.to_parquet(tmp_path / "all.parquet", row_group_size=701)
    local, remote = (
        fit_file(Job(tmp_path, "y", recipe=Recipe("ridge"), plot=True, scheduler=address))
        for address in (None, cluster.scheduler.address)
    )
    assert (remote.model.encoding, remote.notes) == (local.model.encoding, local.notes)
    np.testing.assert_allclose(remote.model.coef, local.model.coef, rtol=1e-9)
    for name, values in local.scores.metrics.items():
        np.testing.assert_allclose(remote.scores.metrics[name], values, rtol=1e-9)
    np.testing.assert_array_equal(remote.scores.scatter.actual, local.scores.scatter.actual)


def test_a_worker_killed_mid_fit_changes_nothing(cluster, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_PART_ROWS", 200)
    frame.to_parquet(tmp_path / "all.parquet", row_group_size=200)
    job = Job(tmp_path, "y", scheduler=cluster.scheduler.address)
    expected, doomed = fit_file(job), [min(cluster.run(os.getpid).values())]
    result = fit_file(job, lambda step, rows: doomed and psutil.Process(doomed.pop()).kill())
    cluster.wait_for_workers(2)
    assert not doomed
    np.testing.assert_array_equal(result.model.coef, expected.model.coef)
    np.testing.assert_equal(result.scores.metrics, expected.scores.metrics)


def test_only_summaries_come_back(cluster, rng, tmp_path, monkeypatch):
    path, received = tmp_path / "t.parquet", []
    pd.DataFrame(rng.normal(size=(fit.EXACT_ROWS + 1, 2)), columns=["x", "y"]).to_parquet(path)
    for result in passes.TableSummary, passes.Validation:

        def watched(total, part, add=result.add):
            received.append(len(pickle.dumps(part)))
            add(total, part)

        monkeypatch.setattr(result, "add", watched)
    notes = fit_file(Job(path, "y", scheduler=cluster.scheduler.address)).notes
    summary, validation = received
    assert summary < 10_000
    assert validation < 8 * fit.EXACT_ROWS / 4  # far less than one column
    assert "MedAE comes from a bounded sketch" in notes[-1]


def test_a_workers_bad_cell_is_named(cluster, frame, tmp_path):
    frame = frame.astype({"a": str})
    frame.loc[5999, "a"] = "#DIV/0!"
    write_parts(frame, tmp_path)
    with pytest.raises(ValueError, match=r"3\.csv, row 2001, column 'a'"):
        fit_file(Job(tmp_path, "y", scheduler=cluster.scheduler.address))


def test_without_dask_the_install_command_is_given(frame, tmp_path, monkeypatch):
    write_parts(frame, tmp_path)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"pip install '\.\[dask\]'"):
        fit_file(Job(tmp_path, "y", scheduler="never opened"))
