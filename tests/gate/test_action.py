"""The steps of action.yml, with a stand-in for GitHub's API on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from fastreg.gate.github import publish


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        page = int(self.path.rpartition("&page=")[2])
        self.answer(self.server.comments[100 * (page - 1) : 100 * page])

    def do_POST(self):
        assert self.path == "/repos/team/lib/issues/7/comments"
        self.write(len(self.server.comments))

    def do_PATCH(self):
        self.write(int(self.path.removeprefix("/repos/team/lib/issues/comments/")))

    def write(self, number):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        if self.headers["Authorization"] != "Bearer writer" or len(body) > 65_536:
            return self.send_error(403)
        comment = {"id": number, "body": body, "user": {"type": "Bot"}}
        self.server.comments[number : number + 1] = [comment]
        self.answer(comment)

    def answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@pytest.fixture
def comments(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.comments = []
        (tmp_path / "event.json").write_text('{"pull_request": {"number": 7}}')
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GITHUB_REPOSITORY", "team/lib")
        monkeypatch.setenv("GITHUB_TOKEN", "writer")
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.comments
        server.shutdown()


def test_one_comment_is_kept_up_to_date_among_many(comments, tmp_path):
    report = tmp_path / "check.md"
    publish(report, "job")
    ours = comments.pop()
    assert "No verdict" in ours["body"]
    comments += [ours | {"id": k, "user": {"type": "User"}} for k in range(150)]  # they quote it
    for text in "first\n", "second\n" * 20_000:
        report.write_text(text)
        publish(report, "job")
    assert len(comments) == 151
    assert "second" in comments[150]["body"]
    publish(report, "another job")
    assert len(comments) == 152


def test_a_fork_gets_the_summary(comments, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "reader")
    (tmp_path / "check.md").write_text("verdicts")
    publish(tmp_path / "check.md", "job")
    assert (comments, (tmp_path / "summary.md").read_text()) == ([], "verdicts")


def test_the_steps_fail_on_a_regression_and_treat_names_as_text(repo, comments, tmp_path):
    yaml = pytest.importorskip("yaml")  # asv needs it
    action = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
    assert not any("${{" in step["run"] for step in action["runs"]["steps"])
    branch = "$(touch${IFS}ran)"
    repo.git("update-ref", f"refs/remotes/origin/{branch}", repo.start())
    repo.commit({"lib.py": "STEPS = 20"}, "Slow\n\nAccept-Slowdown: `touch ran`")
    (tmp_path / "venv").symlink_to(sys.prefix)  # in place of the first step, which installs
    given = {"FOLDER": str(tmp_path), "GITHUB_BASE_REF": branch, "BASE": "", "NAME": "job"}
    given["ARGUMENTS"] = "--bench=steps\n\n--accept=a b; touch ran"
    codes = [
        subprocess.run(["bash", "-e", "-c", step["run"]], env=os.environ | given).returncode
        for step in action["runs"]["steps"][1:]
    ]
    assert codes == [1, 0]
    assert "Regression: 1 slower" in comments[0]["body"]
    assert not (repo.root / "ran").exists()
