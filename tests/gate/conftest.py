"""Small real repositories for the commands that build and measure."""

import json
import subprocess
import textwrap

import pytest
from typer.testing import CliRunner

from fastreg.cli.main import app

CONF = {"version": 1, "project": "lib", "repo": ".", "environment_type": "existing"}
COUNT = "import lib\ndef track_steps():\n    return lib.STEPS\n"


class Repository:
    def __init__(self, root):
        self.root = root
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=none", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(
            ["git", *identity, *arguments], cwd=self.root, text=True
        ).strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def commit(self, files, message="change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start(self, lib="STEPS = 10", suite=COUNT, **conf):
        files = {"lib.py": lib, "benchmarks/__init__.py": "", "benchmarks/b.py": suite}
        return self.commit(files | {"asv.conf.json": json.dumps(CONF | conf)})

    def check(self, *arguments):
        path = self.root.parent / "check.json"
        result = CliRunner().invoke(app, ["check", *arguments, "--json", str(path)])
        result.json = json.loads(path.read_text()) if path.exists() else {}
        found = result.json.get("benchmarks", [])
        result.found = {each["name"].removeprefix("b."): each for each in found}
        result.verdicts = {name: each["verdict"] for name, each in result.found.items()}
        return result


@pytest.fixture
def repo(tmp_path, tmp_path_factory, monkeypatch):
    pytest.importorskip("asv")
    pytest.importorskip("uv")
    monkeypatch.setenv("FASTREG_CACHE", str(tmp_path_factory.mktemp("builds")))
    root = tmp_path / "a project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Repository(root)
