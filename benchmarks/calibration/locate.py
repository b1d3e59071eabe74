"""Measure how well `bisect`, the causes and `history` locate a planted slowdown.

    python benchmarks/calibration/locate.py bisect CLONE fastreg --runs 20    # or: asv
    python benchmarks/calibration/locate.py steps
    python benchmarks/calibration/locate.py files

CLONE is a clone of pypa/packaging, which is only read.
"""

import ast
import json
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from calibrate import (
    HERE,
    WORK,
    append,
    commit,
    git,
    introduce_machine,
    load,
    python,
    recorded_noise,
)
from tabulate import tabulate

from fastreg.gate.changes import step_spans
from fastreg.gate.evidence import Estimate
from fastreg.gate.verdicts import Policy

COMMITS = 8
START = "053c884615f2e83d80705251b447769ec2599653"
BENCHMARK = "requirement.TimeRequirementSuite.time_constructor"
# Functions that it calls, and the length of an empty loop in each that adds 10% to its time.
LOOPS = {
    ("_parser.py", "_parse_requirement"): 245,
    ("_parser.py", "_parse_extras"): 255,
    ("_parser.py", "_parse_version_many"): 245,
    ("_parser.py", "_parse_marker_item"): 545,
    ("_tokenizer.py", "Tokenizer.__init__"): 270,
    ("specifiers.py", "Specifier.__init__"): 210,
}
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def bisect(
    clone: Path, tool: str, runs: int = 20, record: Path = HERE / "bisections.jsonl"
) -> None:
    """Add eight commits to packaging. One of them slows one function, both drawn at random."""
    for seed in range(sum(each["tool"] == tool for each in load(record)), runs):
        rng = np.random.default_rng(seed)
        culprit, site = int(rng.integers(1, COMMITS + 1)), list(LOOPS)[rng.integers(len(LOOPS))]
        folder, commits = _reset(clone), [START]
        for k in range(1, COMMITS + 1):
            if k == culprit:
                _plant(folder, site)
            with (folder / "src" / "packaging" / "requirements.py").open("a") as file:
                print(f"# commit {k}", file=file)
            commits.append(commit(folder, f"c{k}"))
        introduce_machine(folder)
        start = time.monotonic()
        if tool == "asv":
            command = ["asv", "find", "--python", "3.11", f"{START}..{commits[-1]}", BENCHMARK]
            done = python(folder, command)
            if done.returncode:
                raise RuntimeError(done.stdout)
            named = re.findall(r"Greatest regression found: (\w+)", done.stdout)
            result = {"right": bool(named) and commits[culprit].startswith(named[0])}
        else:
            found = _fastreg(folder, "bisect", START, commits[-1])
            causes = [cause for step in found["steps"] for cause in step["result"]["causes"]]
            result = {"right": found["commit"] == commits[culprit], "ratio": found["ratio"]}
            result["right_cause"] = bool(causes) and causes[0]["function"] == site[1]
            result["spread"] = found["spread"]
        result |= {"tool": tool, "seed": seed, "seconds": round(time.monotonic() - start, 1)}
        append(record, result)


def _reset(clone: Path) -> Path:
    """Return our own copy of packaging, at START. asv's environment stays in it."""
    folder = WORK / "packaging"
    if not folder.exists():
        git(Path(), "clone", "--quiet", str(clone), str(folder))
        (folder / ".git" / "info" / "exclude").write_text("/env\n/results\n")
    git(folder, "checkout", "--quiet", "--force", "-B", "main", START)
    return folder


def _plant(folder: Path, site: tuple[str, str]) -> None:
    """Start the function with an empty loop, which adds 10% to the benchmark's time."""
    path = folder / "src" / "packaging" / site[0]
    lines = path.read_text().splitlines(keepends=True)
    node = ast.parse("".join(lines))
    for name in site[1].split("."):
        node = next(each for each in node.body if getattr(each, "name", "") == name)
    first = node.body[1 if ast.get_docstring(node) else 0]
    length = LOOPS[site]
    lines.insert(first.lineno - 1, " " * first.col_offset + f"for _ in [0] * {length}: pass\n")
    path.write_text("".join(lines))


def _fastreg(folder: Path, *arguments: str) -> dict:
    path = WORK / "result.json"
    path.unlink(missing_ok=True)
    done = python(folder, ["fastreg", *arguments, "--bench", BENCHMARK, "--json", str(path)])
    if not path.exists():
        raise RuntimeError(done.stdout)
    return json.loads(path.read_text())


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
