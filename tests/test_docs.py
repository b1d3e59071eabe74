import doctest
import pkgutil
import re
from pathlib import Path

import pytest

import fastreg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", [name for name in fastreg.__all__ if name != "UnsupportedProblem"])
def test_each_public_name_has_an_example_that_runs(name):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(fastreg, name)):
        runner.run(example)
    assert runner.tries
    assert not runner.failures


@pytest.mark.parametrize(
    "path",
    [
        "data.bundled:boston",
        "data.bundled:nist",
        "data.synthetic:conditioned",
        "data.synthetic:gaussian",
        "data.synthetic:sparse_gaussian",
        "data.tables:read_xy",
        "measure.recorder:Task",
        "measure.store:load",
        "measure.timing:interleave",
        "report.render:render",
        "solvers.base:Solver",
        *(
            f"studies.{s}:run"
            for s in ["accuracy", "compare", "complexity", "momentum", "reproduce"]
        ),
    ],
)
def test_the_dotted_paths_of_the_first_releases_docs_stay(path):
    assert callable(pkgutil.resolve_name(f"fastreg.{path}"))
