"""Publishes the Markdown of `check` from a GitHub Actions job: `python -m fastreg.gate.github`."""

import hashlib
import itertools
import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

MAX_COMMENT = 60_000  # characters; GitHub refuses more than 65,536
_PAGE = 100
_NO_VERDICT = "### No verdict\n\n`fastreg check` could not run. The job's log has the cause.\n"


def publish(report: Path, name: str) -> None:
    """Write the job's summary, and keep the pull request's comment of this `name` up to date."""
    text = report.read_text("utf-8") if report.exists() else _NO_VERDICT
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        summary.write(text)
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text("utf-8"))
    if "pull_request" not in event or not os.environ.get("GITHUB_TOKEN"):
        return
    if len(text) > MAX_COMMENT:  # cut between lines, so that no name leaves its code span
        text = text[:MAX_COMMENT].rpartition("\n")[0] + "\n\nThe job's summary has the rest.\n"
    marker = f"<!-- fastreg check {hashlib.sha256(name.encode()).hexdigest()[:12]} -->\n"
    try:
        _comment(int(event["pull_request"]["number"]), marker, text)
    except OSError as error:  # the token of a fork's pull request may only read
        print(f"::notice::The verdicts are in the job's summary, as commenting failed: {error}")


def _comment(number: int, marker: str, text: str) -> None:
    body = {"body": marker + text}
    for page in itertools.count(1):
        comments = _call("GET", f"issues/{number}/comments?per_page={_PAGE}&page={page}")
        for comment in comments:
            # Anyone can write the marker, but only a workflow or an app writes as a bot.
            if comment["body"].startswith(marker) and comment["user"]["type"] == "Bot":
                _call("PATCH", f"issues/comments/{comment['id']}", body)
                return
        if len(comments) < _PAGE:
            _call("POST", f"issues/{number}/comments", body)
            return


def _call(method: str, path: str, body: dict[str, str] | None = None) -> Any:
    url = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/{path}"
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    request = Request(url, json.dumps(body).encode() if body else None, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    with urlopen(request, timeout=30) as response:
        return json.load(response)


if __name__ == "__main__":
    publish(Path(sys.argv[1]), sys.argv[2])
