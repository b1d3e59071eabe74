"""The one-line extensions of docs/compare.md, each added to its list and then run."""

import re
from pathlib import Path

import pandas as pd

from fastreg.data import catalogue
from fastreg.data.synthetic import gaussian
from fastreg.measure import workloads
from fastreg.measure.race import entrants, peers
from fastreg.studies import compare
from fastreg.studies.compare import bench

PAGE = (Path(__file__).parents[2] / "docs" / "compare.md").read_text(encoding="utf-8")


def documented(name, module, brackets="[]"):
    """Evaluate the line that the page gives for a list, as if it stood in that list's file."""
    found = re.search(rf"goes in `{name}`, in `(.*?)`.*?```py\n([^\n]*)\n```", PAGE, re.DOTALL)
    assert Path(module.__file__).match(found[1])
    assert hasattr(module, name)
    return eval(brackets[0] + found[2] + brackets[1], dict(vars(module)))


def test_one_line_adds_a_data_set_a_workload_a_peer_or_a_solver(tmp_path, monkeypatch):
    X, y = gaussian(50, 3)
    pd.DataFrame(X, columns=list("abc")).assign(price=y).to_csv(
        tmp_path / "houses.csv", index=False
    )
    monkeypatch.setenv("FASTREG_DATA", str(tmp_path))
    ((name, loader),) = documented("REAL_SETS", catalogue, "{}").items()
    monkeypatch.setitem(catalogue.REAL_SETS, name, loader)
    on_real_sets = [workloads.Workload("ridge", name, "Real") for name in ("houses", "wine")]
    added = documented("WORKLOADS", workloads) + on_real_sets
    monkeypatch.setattr("fastreg.studies.compare.workloads.WORKLOADS", added)
    monkeypatch.setattr(bench, "PEERS", documented("PEERS", peers))
    monkeypatch.setattr(bench, "RECIPES", [])
    monkeypatch.setattr(bench, "SOLVERS", documented("SOLVERS", entrants))

    options = {"draws": 1, "repeats": 1, "threads": 1, "timeout": 200, "out": tmp_path}
    table, _ = compare.run(problem="houses", model=["ridge", "lasso"], workload="all", **options)
    runs = table[table.kind == "run"]
    assert set(runs.status) == {"converged"}
    assert set(zip(runs.problem, runs.solver, strict=True)) == {
        ("Houses 50x3", "sklearn Ridge SAG"),
        ("Houses 50x3", "fastreg plain CD"),
        ("lasso-300x40", "fastreg"),
        ("ridge-houses", "fastreg"),
        ("ridge-houses", "sklearn Ridge SAG"),
    }
    assert "winequality-white.csv is not in" in (tmp_path / "compare.json").read_text("utf-8")
