"""The runner's promises, on a toy study whose every measurement is counted."""

import json
import sys
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest

from fastreg.measure import machine, recorder
from fastreg.measure.recorder import Task
from fastreg.measure.settings import DataSettings, option
from fastreg.measure.store import load
from fastreg.studies.runner import Study


@dataclass(frozen=True)
class ToySettings(DataSettings):
    sizes: tuple[int, ...] = option((1, 2, 3, 4, 5, 6), "Sizes.", low=1)
    solver: tuple[str, ...] = option((), "Code.", code=True)


run = Study("toy", ToySettings(), quick=ToySettings(sizes=(1, 2)), full=ToySettings())


@pytest.fixture
def toy(monkeypatch):
    def rows(size):
        if len(toy.measured) == toy.interrupt_at:
            toy.interrupt_at = None
            raise KeyboardInterrupt
        toy.measured.append(size)
        yield {"size": size, "turn": len(toy.measured)}

    def measure(settings, record):
        record.run(Task(f"size {n}", partial(rows, n), bytes=n) for n in settings.sizes)

    def analyse(table, settings):
        return {"summary": ["Done."], "total": table["size"].sum(), "undefined": float("nan")}

    toy = SimpleNamespace(measure=measure, analyse=analyse, measured=[], interrupt_at=None)
    monkeypatch.setitem(sys.modules, "fastreg.studies.toy", toy)
    toy.__spec__ = None
    return toy


def interrupt(toy, folder, **options):
    toy.interrupt_at = len(toy.measured) + 2
    with pytest.raises(KeyboardInterrupt):
        run(out=folder, **options)


def test_tasks_run_in_random_order_and_are_stored_in_planned_order(toy, tmp_path):
    table, findings = run(out=tmp_path, threads=1)
    assert table["size"].tolist() == sorted(toy.measured) != toy.measured
    assert findings == {"summary": ["Done."], "total": 21, "undefined": None}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["toy.csv", "toy.json"]
    record = json.loads((tmp_path / "toy.json").read_text(), parse_constant=pytest.fail)
    assert (record["format"], record["machine"]["threads"]) == (1, 1)
    assert "/" not in json.dumps(record["machine"])


def test_an_interrupted_run_resumes_even_after_a_torn_write(toy, tmp_path):
    interrupt(toy, tmp_path)
    with next(tmp_path.glob("*.jsonl")).open("a") as journal:
        journal.write('\n{"key": "size')
    interrupt(toy, tmp_path)
    run(out=tmp_path, budget=100)
    assert sorted(toy.measured) == [1, 2, 3, 4, 5, 6]
    assert load(tmp_path, "toy").run["resumed"] == 4


def test_a_finished_run_is_measured_afresh(toy, tmp_path):
    run(out=tmp_path)
    assert run(out=tmp_path)[0]["turn"].min() == 7


@pytest.mark.parametrize("change", ["settings", "machine", "data"])
def test_unlike_runs_are_never_mixed(toy, tmp_path, monkeypatch, change):
    data = tmp_path / "data.txt"
    data.write_text("old")
    interrupt(toy, tmp_path, data=data)
    if change == "machine":
        monkeypatch.setattr(machine, "_processor", lambda: "another")
    if change == "data":
        data.write_text("newer")
    table, _ = run(out=tmp_path, data=data, seed=int(change == "settings"))
    assert table["turn"].min() == 3
    assert len(list(tmp_path.glob("*.jsonl"))) == 1


def test_a_failed_run_keeps_the_earlier_result_and_its_own_measurements(toy, tmp_path):
    run("quick", out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    analyse, toy.analyse = toy.analyse, lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        run(out=tmp_path)
    assert before == {path: path.read_bytes() for path in before}
    toy.analyse = analyse
    assert len(run(out=tmp_path)[0]) == 6 == len(toy.measured) - 2


def test_a_point_too_large_for_memory_is_never_started(toy, tmp_path):
    run(out=tmp_path, sizes=(1, 10**15))
    assert toy.measured == [1]
    assert "1.0 PB of memory" in load(tmp_path, "toy").skipped[0]["reason"]
    with pytest.raises(ValueError, match=r"nothing could be measured.*memory"):
        run(sizes=10**15)


def test_the_budget_stops_new_tasks(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "time", SimpleNamespace(monotonic=lambda: len(toy.measured)))
    table, _ = run(out=tmp_path, budget=2.5)
    assert (len(table), len(load(tmp_path, "toy").skipped)) == (3, 3)


def test_stored_settings_rerun_a_study_but_never_its_code(toy, tmp_path, caplog):
    run("quick", out=tmp_path, seed=7, solver="theirs.py:fit")
    stored = tmp_path / "toy.json"
    assert run.configure(None, stored) == ToySettings(sizes=(1, 2), seed=7)
    assert "theirs.py:fit" in caplog.text
    assert run.configure(None, stored, solver="mine.py:fit").solver == ("mine.py:fit",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 2}', "format 2"),
        ('{"study": "other"}', "settings of other"),
        ('{"size": 3}', "no setting 'size'"),
        ('{"sizes": [0]}', "--sizes must be at least 1"),
        ('{"sizes": [1.5]}', "whole number"),
        ('{"seed": null}', "--seed must be"),
        ('{"budget": NaN}', "finite"),
        ('{"reading": 3}', "reading"),
        ('{"target": "y"}', "--data"),
        ("[1]", "JSON object"),
        ("{", "not valid JSON"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, content, cause):
    (tmp_path / "s.json").write_text(content)
    with pytest.raises(ValueError, match=cause):
        run.configure(None, tmp_path / "s.json")
