"""`fastreg bisect` on counts, which have no noise."""

import json

import pytest
from typer.testing import CliRunner

from fastreg.cli.main import app
from fastreg.gate.verdicts import Policy, Verdict


def bisect(repo, good, bad):
    path = repo.root.parent / "bisect.json"
    result = CliRunner().invoke(app, ["bisect", good, bad, "--bench", "steps", "--json", str(path)])
    return result, json.loads(path.read_text()) if path.exists() else None


def commits(repo, counts):
    """The first has 100 steps. None stands for a commit that does not build."""
    made = [repo.start("STEPS = 100", launch_method="forkserver")]
    for count in counts:
        made.append(
            repo.commit({"lib.py": f"STEPS = {count}", "pyproject.toml": "" if count else "["})
        )
    return made


def test_it_names_the_commit_past_one_that_does_not_build(repo):
    made = commits(repo, [100, None, 100, 120])
    result, found = bisect(repo, made[0], "HEAD")
    assert (result.exit_code, found["commit"], found["spread"]) == (0, made[4], False)
    assert list(found["skipped"]) == [made[2]]
    assert found["steps"][0]["against"] == made[3]
    assert f"The first slow commit is {made[4]}." in result.output


def test_it_names_the_first_of_two_steps_though_the_second_is_larger(repo):
    made = commits(repo, [110, 200])
    result, found = bisect(repo, made[0], "HEAD")
    assert (found["commit"], [step["commit"] for step in found["steps"]]) == (made[1], made[1:])
    assert "spread over several commits" in result.output


def test_it_follows_a_merged_branch(repo):
    good = repo.start("STEPS = 100")
    repo.git("switch", "-qc", "topic")
    slow = repo.commit({"lib.py": "STEPS = 150"})
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "topic")
    assert bisect(repo, good, "HEAD")[1]["commit"] == slow


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([103, 106, 109], "spread over several commits"),
        ([101], "cannot be reproduced"),
        ([None, 120], "leave it open"),
    ],
)
def test_it_names_no_commit_that_it_cannot_confirm(repo, counts, words):
    result, found = bisect(repo, commits(repo, counts)[0], "HEAD")
    assert (result.exit_code, found["commit"]) == (2, None)
    assert words in found["headline"]
    assert ("below the threshold" in result.output) == (counts == [101])


def test_ends_that_stay_undecided_are_not_said_to_be_alike(repo, monkeypatch):
    monkeypatch.setattr(Policy, "judge", lambda *_: Verdict.UNDECIDED)
    result, found = bisect(repo, commits(repo, [100])[0], "HEAD")
    assert (result.exit_code, found["commit"]) == (2, None)
    assert found["headline"].startswith("Inconclusive")


def test_ends_in_the_wrong_order_are_refused(repo):
    made = commits(repo, [120])
    result, _ = bisect(repo, made[1], made[0])
    assert result.exit_code == 2
    assert "must be an ancestor" in result.output
