"""The study commands as a user meets them: options, files and exit codes."""

import json
import subprocess
import sys

import pytest

from fastreg.cli import studies
from fastreg.cli.main import main
from fastreg.studies import NAMES
from fastreg.studies.accuracy import analyse, measure

SMALL = ["accuracy", "--quick", "--peers", "numpy"]


def exit_code(*args):
    with pytest.raises(SystemExit) as ended:
        main([str(arg) for arg in args])
    return ended.value.code


def test_help_imports_nothing_heavy():
    script = f"""
import contextlib, sys
from fastreg.cli.main import main
for args in [[], *([name] for name in {NAMES})]:
    with contextlib.suppress(SystemExit):
        main([*args, "--help"])
print("loaded:", *sorted({{"pandas", "sklearn", "numba", "vl_convert"}} & set(sys.modules)))
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"--size-betas" in shown
    assert shown.splitlines()[-1] == b"loaded:"


def test_a_study_reruns_from_its_settings_and_renders_again(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert (
        exit_code(*SMALL, "--kappas", "1, 1e4", "--kappas", "1e8", "--n", "1e2", "--out", first)
        == 0
    )
    assert exit_code("accuracy", "--settings", first / "accuracy.json", "--out", second) == 0
    settings = json.loads((second / "accuracy.json").read_bytes())["settings"]
    assert (settings["kappas"], settings["n"]) == ([1, 1e4, 1e8], [100])
    assert (first / "accuracy.csv").read_bytes() == (second / "accuracy.csv").read_bytes()

    page = (first / "index.html").read_bytes()
    (first / "index.html").unlink()
    assert exit_code("render", first) == 0
    assert (first / "index.html").read_bytes() == page


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["accuracy", "--draws", "x"], "--draws must be a whole number"),
        (["accuracy", "--quick", "--full"], "not both"),
        (["accuracy", "--threads", "99999"], "cores are usable"),
        (["accuracy", "--settings", "absent.json"], "absent.json"),
        (["momentum", "--betas", "1"], "--betas must be below 1"),
        (["momentum", "--data", "absent.csv", "--target", "y"], "absent.csv"),
        (["report", "--budget", "-1"], "--budget must be above 0"),
        (["render", "."], "no finished study"),
    ],
)
def test_bad_input_exits_2_with_its_cause(args, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert exit_code(*args) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert "Traceback" not in message


@pytest.mark.parametrize("fault", [KeyError, EOFError])
def test_an_internal_error_exits_2(fault, tmp_path, monkeypatch):
    def fail(*_):
        raise fault

    monkeypatch.setattr("fastreg.report.render.render", fail)
    assert exit_code("render", tmp_path) == 2
    monkeypatch.setattr(analyse, "analyse", fail)
    assert exit_code(*SMALL, "--out", tmp_path) == 2


@pytest.mark.parametrize(("fault", "code"), [(KeyboardInterrupt, 130), (ValueError, 2)])
def test_a_report_keeps_its_finished_studies(fault, code, tmp_path, monkeypatch):
    def fail(*_):
        raise fault

    monkeypatch.setattr(studies, "NAMES", ["accuracy", "momentum"])
    monkeypatch.setattr("fastreg.studies.momentum.measure.measure", fail)
    monkeypatch.setattr(measure, "solvers_of", lambda _: {"fastreg": measure._exact})
    assert exit_code("report", "--quick", "--out", tmp_path) == code
    assert (tmp_path / "accuracy.json").exists()
    assert any(tmp_path.glob("accuracy.partial-*")) == (fault is KeyboardInterrupt)
    assert (tmp_path / "index.html").exists() == (fault is ValueError)
