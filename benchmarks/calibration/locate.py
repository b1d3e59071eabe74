"""Measure how well `bisect`, the causes and `history` locate a slowdown of 10%.

python benchmarks/calibration/locate.py bisect fastreg --runs 20    # or: asv
python benchmarks/calibration/locate.py steps
python benchmarks/calibration/locate.py files
"""

import json
import re
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from calibrate import HERE, WORK, commit, load, python, recorded_noise
from tabulate import tabulate

from fastreg.gate.changes import step_spans
from fastreg.gate.evidence import Estimate
from fastreg.gate.verdicts import Policy

COMMITS = 8
STAGES = ("read", "clean", "fit", "write")
STAGE = "def {}():\n    total = 0\n    for i in range({}):\n        total ^= i & 7\n\n\n"
SUITE = "from toy import stages\n\n\ndef time_stages():\n" + "".join(
    f"    stages.{name}()\n" for name in STAGES
)
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def bisect(tool: str, runs: int = 20, record: Path = HERE / "bisections.jsonl") -> None:
    """In one of eight commits, one of four equal functions starts to do 40% more work."""
    for seed in range(sum(each["tool"] == tool for each in load(record)), runs):
        rng = np.random.default_rng(seed)
        culprit, stage = int(rng.integers(1, COMMITS + 1)), str(rng.choice(STAGES))
        folder, commits = _plant(culprit, stage)
        start = time.monotonic()
        if tool == "asv":
            done = python(folder, ["asv", "find", f"{commits[0]}..{commits[-1]}", "time_stages"])
            named = re.findall(r"Greatest regression found: (\w+)", done.stdout)
            result = {"right": bool(named) and commits[culprit].startswith(named[0])}
        else:
            path = WORK / "bisect.json"
            path.unlink(missing_ok=True)
            python(folder, ["fastreg", "bisect", commits[0], commits[-1], "--json", str(path)])
            found = json.loads(path.read_text())
            causes = [cause for step in found["steps"] for cause in step["result"]["causes"]]
            result = {"right": found["commit"] == commits[culprit]}
            result["right_cause"] = bool(causes) and causes[0]["function"] == stage
        result |= {"tool": tool, "seed": seed, "seconds": round(time.monotonic() - start, 1)}
        with record.open("a") as file:
            print(json.dumps(result), file=file)
        print(result, flush=True)


def _plant(culprit: int, stage: str) -> tuple[Path, list[str]]:
    folder = WORK / "stages"
    shutil.rmtree(folder / ".git", ignore_errors=True)  # asv's environment stays
    shutil.copytree(
        HERE / "project", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*jobs.py")
    )
    for clone in folder.glob(".asv/env/*/project"):
        shutil.rmtree(clone)
    (folder / ".gitignore").write_text(".asv\n")
    (folder / "toy" / "__init__.py").write_text('"""Stages."""')
    (folder / "benchmarks" / "stages.py").write_text(SUITE)
    commits = []
    for k in range(COMMITS + 1):
        sizes = {name: 7000 if name == stage and k >= culprit else 5000 for name in STAGES}
        source = "".join(STAGE.format(*item) for item in sizes.items())
        (folder / "toy" / "stages.py").write_text(f"{source}# commit {k}\n")
        commits.append(commit(folder, f"c{k}"))
    return folder, commits


@app.command()
def steps(series: int = 1000, commits: int = 20) -> None:
    """Replay `history` on recorded rounds of identical code: flat, and with one step of 10%."""
    rng, rows = np.random.default_rng(0), []
    for source, pools in recorded_noise().items():
        placed = false = 0
        for k in range(series):
            points = [_point(pools[k % len(pools)], rng) for _ in range(commits)]
            values, widths = np.transpose(points)
            noise, start = float(np.median(widths) / 4), rng.integers(1, commits)
            false += len(step_spans(values, 0.05, noise)) > 1
            spans = step_spans(values * np.where(np.arange(commits) < start, 1, 1.1), 0.05, noise)
            placed += any(abs(first - start) <= 1 for first, _ in spans[1:])
        rows.append([*source, f"{placed / series:.1%}", f"{false / series:.1%}"])
    headers = ["project", "machine", "steps placed within one commit", "flat series with a step"]
    print(tabulate(rows, headers, "github"))


def _point(pool: list[float], rng: np.random.Generator) -> tuple[float, float]:
    """Return one commit's ratio to the reference, and the width of its interval in logarithms."""
    estimate = Estimate(Policy(), tail=0.025)
    draws = iter(np.exp(rng.choice(pool, 80)).tolist())
    while not estimate.suffices:
        estimate.rounds.append((1.0, next(draws)))
    found = estimate.comparison("", "")
    return found.ratio, np.log(found.interval[1] / found.interval[0])


@app.command()
def files(count: int = 4000, benchmarks: int = 50) -> None:
    """Time `history --from` on made-up asv results, in which every fifth benchmark has a step."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(-5, 0.02, (count, benchmarks))
    values[count // 2 :, ::5] *= 1.1
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "results", "box")
        folder.mkdir(parents=True)
        for k, row in enumerate(values):
            stored = {"version": 2, "commit_hash": f"{k:040x}", "date": 1000 * k, "params": {}}
            stored |= {"env_name": "py", "result_columns": ["result", "params", "version"]}
            stored["results"] = {f"time_{j}": [[value], [], "v"] for j, value in enumerate(row)}
            (folder / f"{k}.json").write_text(json.dumps(stored))
        start = time.monotonic()
        done = python(Path(scratch), ["fastreg", "history", "--from", "results", "--out", "out"])
        print(f"{done.stdout}{time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    app()
