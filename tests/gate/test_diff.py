import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fastreg
from fastreg.cli.main import app
from fastreg.gate.diff import diff
from fastreg.gate.verdicts import Policy
from fastreg.measure.store import Result, save


def write_asv(folder, values, *, cpu="Z80", version="v", date=1000, env="py3"):
    """Each time has an interquartile range of 2%."""
    results = {
        name: [[value], [], version, *([[0.99 * value], [1.01 * value]] if value else [])]
        if "time" in name
        else [[value], [], version]
        for name, value in values.items()
    }
    stored = {
        "commit_hash": f"c{date}",
        "env_name": env,
        "date": date,
        "params": {"machine": "box", "cpu": cpu},
        "result_columns": ["result", "params", "version", "stats_q_25", "stats_q_75"],
        "results": results,
        "version": 2,
    }
    (folder / "box").mkdir(parents=True, exist_ok=True)
    (folder / "box" / f"{date}-{env}.json").write_text(json.dumps(stored))
    return folder


def write_pytest(path, median, iterations):
    stats = {"median": median, "q1": 0.99 * median, "q3": 1.01 * median}
    entry = {"fullname": "fit", "stats": stats, "extra_info": {"iterations": iterations}}
    stored = {"machine_info": {"node": "box"}, "datetime": "2025-01-01", "benchmarks": [entry]}
    path.write_text(json.dumps(stored))
    return path


def write_samples(path, samples, params=None, **machine):
    """`samples` holds the timings of each test's id."""
    entries = [
        {
            "fullname": f"t.py::test_fit[{name}]",
            "param": name,
            "params": params or {"case": name},
            "stats": dict(
                zip(("q1", "median", "q3"), np.percentile(times, [25, 50, 75]), strict=True)
            ),
        }
        for name, times in samples.items()
    ]
    path.write_text(
        json.dumps({"machine_info": machine, "datetime": "2025-01-01", "benchmarks": entries})
    )
    return path


def interrupted(seconds, share, rng):
    """Timings of which this share lost up to ten times their length to another process."""
    delays = (np.arange(200) < 200 * share) * rng.uniform(0, 10, 200)
    return seconds * (rng.lognormal(0, 0.01, 200) + delays)


def verdicts(outcome):
    return {each.name: each.verdict for each in outcome.benchmarks}


def test_asv_results(tmp_path):
    old = {"time_a": 1, "time_b": 1, "time_c": 1, "time_d": 1, "time_e": 1, "track_n": 10}
    new = {"time_a": 1.2, "time_b": 0.5, "time_c": 1, "time_d": None, "time_f": 1, "track_n": 11}
    outcome = diff(write_asv(tmp_path / "old", old), write_asv(tmp_path / "new", new), Policy())
    assert verdicts(outcome) == {
        "time_a": "slower",
        "time_b": "faster",
        "time_c": "same",
        "time_d": "failed",
        "time_e": "removed",
        "time_f": "new",
        "track_n": "slower",
    }
    assert outcome.exit_code == 1
    assert "unpaired" in outcome.notes[-1]


def test_pytest_benchmark_results_with_their_iterations(tmp_path):
    old, new = write_pytest(tmp_path / "a.json", 1, 20), write_pytest(tmp_path / "b.json", 1, 30)
    assert verdicts(diff(old, new, Policy())) == {"fit": "same", "fit iterations": "slower"}


@pytest.mark.parametrize("shares", [(0, 0.3), (0.3, 0), (0.3, 0.4), (0, 0.6), (0, 0.9)])
def test_interruptions_do_not_hide_a_threefold_change(tmp_path, rng, shares):
    old = write_samples(tmp_path / "a.json", {"a": interrupted(1, shares[0], rng)})
    new = write_samples(tmp_path / "b.json", {"a": interrupted(3, shares[1], rng)})
    assert list(verdicts(diff(old, new, Policy())).values()) == ["slower"]
    assert list(verdicts(diff(new, old, Policy())).values()) == ["faster"]


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7])
def test_interruptions_alone_are_no_regression(tmp_path, rng, share):
    for _ in range(20):
        old = write_samples(tmp_path / "a.json", {"a": interrupted(1, 0, rng)})
        new = write_samples(tmp_path / "b.json", {"a": interrupted(1, share, rng)})
        assert diff(old, new, Policy()).exit_code != 1


def test_a_noisy_file_is_the_same_as_itself(tmp_path, rng):
    path = write_samples(tmp_path / "a.json", {"a": rng.lognormal(0, 1, 50)})
    assert list(verdicts(diff(path, path, Policy(strict=True))).values()) == ["same"]


def test_pytest_tests_are_paired_by_id_whatever_the_text_of_their_parameters(tmp_path, rng):
    def write(name, second, params):
        samples = {"a": interrupted(1, 0, rng), "b": interrupted(second, 0, rng)}
        return write_samples(tmp_path / name, samples, params)

    old = write("a.json", 1, {"job": {"f": "UNSERIALIZABLE[<f at 0x1>]"}, "file": "run-1/x"})
    new = write("b.json", 2, {"job": {"f": "UNSERIALIZABLE[<f at 0x2>]"}, "file": "run-2/x"})
    found = verdicts(diff(old, new, Policy()))
    assert found == {"t.py::test_fit[a]": "same", "t.py::test_fit[b]": "slower"}


@pytest.mark.parametrize(("cpu", "code"), [({"brand_raw": "Z80", "count": 2}, 1), ({}, 2)])
def test_a_new_host_name_matters_only_if_the_processor_is_unknown(tmp_path, rng, cpu, code):
    old = write_samples(tmp_path / "a.json", {"a": interrupted(1, 0, rng)}, node="ci-1", cpu=cpu)
    new = write_samples(tmp_path / "b.json", {"a": interrupted(2, 0, rng)}, node="ci-2", cpu=cpu)
    outcome = diff(old, new, Policy())
    assert outcome.exit_code == code
    assert "ci-1 against ci-2" in outcome.notes[0]


def test_another_machine_is_no_regression(tmp_path):
    old = write_asv(tmp_path / "old", {"time_a": 1, "time_b": 1})
    new = write_asv(tmp_path / "new", {"time_a": 3, "time_b": None}, cpu="6502")
    outcome = diff(old, new, Policy(strict=True))
    assert (outcome.exit_code, set(verdicts(outcome).values())) == (2, {"undecided"})
    assert "Z80 against 6502" in outcome.notes[0]


def test_a_rewritten_benchmark_is_not_compared(tmp_path):
    old = write_asv(tmp_path / "old", {"time_a": 1})
    new = write_asv(tmp_path / "new", {"time_a": 3}, version="w")
    assert verdicts(diff(old, new, Policy())) == {"time_a": "undecided"}


def test_scatter_between_runs_is_learnt_from_the_suite(tmp_path, rng):
    """Within a run each time is steady, yet between runs it moves by 10%. Half really tripled."""
    names = [f"time_{i:02}" for i in range(60)]
    changes = np.exp(rng.normal(0, 0.07, 60)) * np.repeat([1, 3], 30)
    old = write_asv(tmp_path / "old", dict.fromkeys(names, 1.0))
    new = write_asv(tmp_path / "new", dict(zip(names, changes, strict=True)))
    found = verdicts(diff(old, new, Policy()))
    assert [name for name in names if found[name] == "slower"] == names[30:]


def test_a_folder_stands_for_its_latest_run_unless_it_mixes_environments(tmp_path):
    old = write_asv(tmp_path / "old", {"time_a": 1})
    write_asv(tmp_path / "new", {"time_a": 1}, date=1000)
    new = write_asv(tmp_path / "new", {"time_a": 2}, date=2000)
    assert verdicts(diff(old, new, Policy())) == {"time_a": "slower"}
    write_asv(new, {"time_a": 1}, env="py4")
    with pytest.raises(ValueError, match="mixes results"):
        diff(old, new, Policy())


def test_a_pattern_that_matches_nothing_is_named(tmp_path):
    old = write_asv(tmp_path, {"time_fit": 1.0})
    outcome = diff(old, old, Policy(accept=["fit", "predcit"]), ["fit", "solv"])
    assert [note for note in outcome.notes if "matches no" in note] == [
        "--bench solv matches no benchmark.",
        "--accept predcit matches no benchmark.",
    ]


def test_results_of_two_tools_are_refused(tmp_path):
    old, new = write_asv(tmp_path / "old", {"time_a": 1}), write_pytest(tmp_path / "b.json", 1, 1)
    with pytest.raises(ValueError, match="asv with results of pytest-benchmark"):
        diff(old, new, Policy())


def write_compare(folder, seconds, status="converged", threads=2):
    shared = {"problem": "tall", "model": "ols", "kind": "run"}
    ours = shared | {"solver": "QR", "role": "fastreg", "status": status, "iterations": 1}
    peer = shared | {"solver": "lstsq", "role": "peer", "status": "converged"}
    rows = [row | {"seconds": seconds * scale} for row in (ours, peer) for scale in (0.99, 1, 1.01)]
    machine = {"cpu": "Z80", "threads": threads}
    save(Result("compare", pd.DataFrame(rows), {}, {"seed": 0}, machine, {}, []), folder)
    return folder


@pytest.mark.parametrize(
    ("new", "expected", "code"),
    [
        ({"seconds": 1}, "same", 0),
        ({"seconds": 1.5}, "slower", 1),
        ({"seconds": 1, "status": "wrong"}, "failed", 1),
        ({"seconds": 1.5, "threads": 1}, "undecided", 2),
    ],
)
def test_a_study_is_judged_on_our_solvers_and_not_the_peers(tmp_path, new, expected, code):
    old = write_compare(tmp_path / "old", 1)
    outcome = diff(old, write_compare(tmp_path / "new", **new), Policy())
    assert verdicts(outcome)["compare(tall, ols, QR) seconds"] == expected
    assert outcome.exit_code == code
    assert not any("lstsq" in name for name in verdicts(outcome))


NEW_STUDY = """
"A study that declares nothing."
from fastreg.measure.settings import Settings
from fastreg.studies.runner import Study

run = Study("ladder", Settings(), Settings(), Settings())
"""


def test_a_new_study_is_compared_with_no_edit(tmp_path):
    """The study is one more file in a copy of the package."""
    package = shutil.copytree(Path(fastreg.__file__).parent, tmp_path / "fastreg")
    (package / "studies" / "ladder.py").write_text(NEW_STUDY)
    for folder, slowdown in ("old", 1), ("new", 3):
        seconds = np.outer([1, slowdown], [0.999, 1, 1.001]).ravel()
        table = pd.DataFrame({"n": [10] * 3 + [20] * 3, "seconds": seconds})
        save(Result("ladder", table, {}, {}, {}, {}, []), tmp_path / folder)
    command = [sys.executable, "-m", "fastreg", "diff", "old", "new", "--json", "diff.json"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 1
    found = json.loads((tmp_path / "diff.json").read_text())["benchmarks"]
    assert {each["name"]: each["verdict"] for each in found} == {
        "ladder(n=10) seconds": "same",
        "ladder(n=20) seconds": "slower",
    }


def test_studies_of_the_first_release_give_the_values_that_it_read(tmp_path):
    released = Path(__file__).parent / "fixtures"
    studies, output = str(released / "studies"), tmp_path / "diff.json"
    assert CliRunner().invoke(app, ["diff", studies, studies, "--json", str(output)]).exit_code == 0
    then, now = (json.loads(path.read_text()) for path in (released / "diff.json", output))
    assert then.keys() <= now.keys()
    values = [{each["name"]: each["base"] for each in run["benchmarks"]} for run in (then, now)]
    assert values[1] == pytest.approx(values[0])


def test_a_missing_argument_is_named():
    """Typer before 0.18 passes None for it under Click 8.3 and later."""
    result = CliRunner().invoke(app, ["diff", "old"])
    assert result.exit_code == 2
    assert "Missing argument" in result.output
