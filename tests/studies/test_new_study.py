"""The study of docs/architecture.md, added as one file."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from fastreg.measure.units import seconds
from fastreg.studies.runner import Tracked

# The command line, with the working folder standing in for fastreg/studies.
LAUNCHER = """
import importlib.util, os, sys
spec = importlib.util.find_spec("fastreg.studies")
spec.submodule_search_locations.append(os.getcwd())
sys.modules[spec.name] = studies = importlib.util.module_from_spec(spec)
spec.loader.exec_module(studies)
from fastreg.cli.main import main
main()
"""


def test_one_file_gives_a_command_a_page_and_a_diff(tmp_path):
    def fastreg(*args):
        return subprocess.run([sys.executable, "-c", LAUNCHER, *args], cwd=tmp_path).returncode

    docs = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    example = re.search(r"## Adding a study.*?```py\n(.*?)```", docs, re.DOTALL)[1]
    (tmp_path / "rows.py").write_text(example)

    assert fastreg("rows", "--n", "100,200", "--out", "old") == 0
    table = pd.read_csv(tmp_path / "old" / "rows.csv")
    page = (tmp_path / "old" / "index.html").read_text(encoding="utf-8")
    assert f"The slowest fit took {table.seconds.max():.2g} s." in page
    median = seconds(table.seconds[table.n == 200].median())
    assert f'<td>n=200</td><td class="number">{median}</td>' in page

    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "rows.json").write_bytes((tmp_path / "old" / "rows.json").read_bytes())
    table.assign(seconds=1e-3).to_csv(tmp_path / "old" / "rows.csv", index=False)
    table.assign(seconds=1e-7 * table.n**2).to_csv(tmp_path / "new" / "rows.csv", index=False)
    assert fastreg("diff", "old", "new", "--json", "diff.json") == 1
    benchmarks = json.loads((tmp_path / "diff.json").read_bytes())["benchmarks"]
    assert [each["name"] for each in benchmarks if each["verdict"] == "slower"] == [
        "rows(n=200) seconds"
    ]


def test_by_default_every_other_column_identifies_a_series():
    table = pd.DataFrame({"solver": ["a", "a", "b"], "n": [1, 1, None], "seconds": [1, 2, 3]})
    series = {label: rows.seconds.tolist() for label, rows in Tracked().series(table)}
    assert series == {"a, n=1": [1, 2], "b": [3]}
