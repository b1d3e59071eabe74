"""Measure how often the gate is wrong, beside `asv continuous` on the same benchmarks.

    python benchmarks/calibration/calibrate.py run toy check identical --runs 20 [--busy]
    python benchmarks/calibration/calibrate.py summary
    python benchmarks/calibration/calibrate.py simulate

`run` adds to runs.jsonl until it holds that many such runs, so it can be stopped and resumed.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import typer
from tabulate import tabulate

from fastreg.gate.checkout import export, find_root, resolve
from fastreg.gate.evidence import Evidence, tail_probability
from fastreg.gate.verdicts import Policy, Verdict, log_ratio
from fastreg.measure.machine import fingerprint

HERE = Path(__file__).resolve().parent
RECORD = HERE / "runs.jsonl"
NOISE = HERE / "noise.jsonl"  # more rounds of identical code, for the replays alone
RATIOS = (1.05, 1.06, 1.08, 1.1)
LOADS = {False: "idle", True: "one core busy"}
WORK = HERE.parents[1] / "build" / "calibration"
Run = dict[str, Any]

# What is appended to a project's __init__.py to make it 10% slower.
SLOWDOWNS = {
    "toy": "REPEATS = 11\n",
    "fastreg": """
from time import perf_counter as _now

def solve(*args, _solve=__getattr__("solve"), **keywords):
    start = _now()
    solution = _solve(*args, **keywords)
    end = start + 1.1 * (_now() - start)
    while _now() < end:
        pass
    return solution
""",
}

Tool = StrEnum(
    "Tool", {"check": "check", "pytest": "check-pytest", "asv": "asv", "asv_105": "asv-1.05"}
)
Change = StrEnum("Change", ["identical", "slower"])
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def run(
    project: str,
    tool: Tool,
    change: Change,
    runs: int = 20,
    busy: bool = typer.Option(False, "--busy", help="Keep one core busy meanwhile."),
    bench: str = typer.Option("", help="A selection, in place of the project's default."),
    record: Path = RECORD,
) -> None:
    """Compare a commit with an identical or a 10% slower one, again and again.

    PROJECT is toy, fastreg, or the folder of any other repository.
    """
    if change == "slower" and project not in SLOWDOWNS:
        raise typer.BadParameter(f"a slowdown can be planted only in {' and '.join(SLOWDOWNS)}")
    name = Path(project).name
    kind = {"project": name, "bench": bench, "tool": tool, "change": change, "busy": busy}
    repository = _repository(project)
    done = sum(kind.items() <= stored.items() for stored in load(record))
    for _ in range(done, runs):
        start = time.monotonic()
        with _neighbour(busy):
            result = _check(repository, kind) if "check" in tool else _asv(repository, kind)
        result |= {"seconds": round(time.monotonic() - start, 1), "cpu": fingerprint()["cpu"]}
        append(record, kind | result)


@app.command()
def summary(record: Path = RECORD) -> None:
    """The recorded runs, as a Markdown table."""
    groups = defaultdict(list)
    for stored in load(record):
        subject = f"{stored['project']} {stored['bench']}".strip()
        groups[subject, stored["change"], LOADS[stored["busy"]], stored["tool"]].append(stored)
    rows = [
        [
            *kind,
            f"{sum(each['failed'] for each in runs)} of {len(runs)}",
            f"{sum(each['slower'] for each in runs)} of {sum(each['timed'] for each in runs)}",
            sum(each["undecided"] for each in runs) if "check" in kind[-1] else "",
            round(median(each["seconds"] for each in runs)),
        ]
        for kind, runs in sorted(groups.items())
    ]
    headers = ["project", "change", "machine", "tool", "runs failed", "timings flagged"]
    print(tabulate(rows, [*headers, "undecided", "median s"], "github"))


@app.command()
def simulate(runs: int = 1000, bench: str = "", record: Path = RECORD) -> None:
    """Replay the gate's decisions on rounds drawn from the recorded runs of identical code."""
    rng, rows = np.random.default_rng(0), []
    for source, suite in recorded_noise(bench, record).items():
        alarms = sum(_flagged(suite, 1.0, rng) > 0 for _ in range(runs))
        flagged = [sum(_flagged(suite, ratio, rng) for _ in range(runs)) for ratio in RATIOS]
        power = [f"{count / (runs * len(suite)):.1%}" for count in flagged]
        rows.append([*source, len(suite), sum(map(len, suite)), f"{alarms} of {runs}", *power])
    headers = ["project", "machine", "timings", "rounds recorded", "identical: runs failed"]
    print(tabulate(rows, headers + [f"flagged at {r - 1:.0%}" for r in RATIOS], "github"))


def recorded_noise(
    bench: str = "", record: Path = RECORD
) -> dict[tuple[str, str], list[list[float]]]:
    """Return each timing's log ratios between identical commits, by suite and load."""
    noise: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for stored in load(record) + (load(NOISE) if record == RECORD else []):
        if "check" in stored["tool"] and stored["change"] == "identical":
            suite = stored["project"] + ", pytest" * (stored["tool"] == "check-pytest")
            for name, ratios in stored["log_ratios"].items():
                if re.search(bench, name):
                    noise[suite, LOADS[stored["busy"]]][name] += ratios
    return {source: list(pools.values()) for source, pools in sorted(noise.items())}


def _flagged(suite: list[list[float]], ratio: float, rng: np.random.Generator) -> int:
    """Rounds keep their recorded signs, so a bias between the sides would show as alarms."""
    count = 0
    for pool in suite:
        evidence = Evidence(Policy(), tail_probability(len(suite)))
        while not evidence.suffices:
            evidence.rounds.append((1.0, ratio * np.exp(pool[rng.integers(len(pool))])))
        count += evidence.comparison("", "").verdict is Verdict.SLOWER
    return count


def _repository(project: str) -> Path:
    """A repository with the tags base, identical and slower. It is kept, as asv's builds are."""
    folder = WORK / Path(project).name
    if folder.exists():
        return folder
    if project == "toy":
        shutil.copytree(HERE / "project", folder)
    else:
        root = find_root(HERE if project == "fastreg" else Path(project))
        export(root, resolve(root, "HEAD"), folder)
    commit(folder, "base")
    commit(folder, "identical")
    if project in SLOWDOWNS:
        with (folder / project / "__init__.py").open("a") as file:
            file.write(SLOWDOWNS[project])
        commit(folder, "slower")
    return folder


def commit(folder: Path, tag: str) -> str:
    """Commit and tag all that is in the folder, and return the hash."""
    git(folder, "-c", "init.defaultBranch=main", "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", tag)
    git(folder, "update-ref", f"refs/tags/{tag}", "HEAD")
    return git(folder, "rev-parse", "HEAD")


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", folder, "-c", "user.name=calibration", "-c", "user.email=none"]
    return subprocess.check_output([*command, *arguments], text=True).strip()


def _check(repository: Path, kind: Run) -> Run:
    result = repository.parent / "check.json"
    command = ["fastreg", "check", "base", kind["change"], "--json", str(result)]
    if kind["tool"] == "check-pytest" and kind["project"] in SLOWDOWNS:  # these have both suites
        command += ["--tests", "benchmarks"]
    done = python(repository, command + ["--bench", kind["bench"]] * bool(kind["bench"]))
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stdout)
    timed = [
        b
        for b in json.loads(result.read_text())["benchmarks"]
        if re.search(r"\.time_|::", b["name"])
    ]
    return {
        "failed": bool(done.returncode),
        "timed": len(timed),
        "slower": sum(each["verdict"] == "slower" for each in timed),
        "undecided": sum(each["verdict"] == "undecided" for each in timed),
        "log_ratios": {b["name"]: [round(log_ratio(*r), 3) for r in b["rounds"]] for b in timed},
    }


def _asv(repository: Path, kind: Run) -> Run:
    """asv exits 1 for a set-up error too, so the verdicts are read from its table."""
    introduce_machine(repository)
    factor = kind["tool"].partition("-")[2] or "1.1"
    command = ["asv", "continuous", "base", kind["change"], "--factor", factor, "--no-only-changed"]
    done = python(repository, command + ["--bench", kind["bench"]] * bool(kind["bench"]))
    marks = re.findall(r"^\|\s*([-+~!x]?)\s*\|.*\.time_", done.stdout, re.MULTILINE)
    if not marks:
        raise RuntimeError(done.stdout)
    return {"failed": bool(done.returncode), "timed": len(marks), "slower": marks.count("+")}


def introduce_machine(repository: Path) -> None:
    if not (Path.home() / ".asv-machine.json").exists():
        python(repository, ["asv", "machine", "--yes"])


def python(folder: Path, command: list[str]) -> subprocess.CompletedProcess[str]:
    arguments = [sys.executable, "-P", "-m", *command]
    pipe, merged = subprocess.PIPE, subprocess.STDOUT
    return subprocess.run(arguments, cwd=folder, stdout=pipe, stderr=merged, text=True)


@contextmanager
def _neighbour(busy: bool) -> Iterator[None]:
    """A process that sorts a large array without pause, which takes a core and its cache."""
    job = "import numpy as np\nx = np.random.rand(2_000_000)\nwhile True: np.sort(x)"
    with subprocess.Popen([sys.executable, "-c", job if busy else ""]) as process:
        try:
            yield
        finally:
            process.kill()


def append(record: Path, result: Run) -> None:
    with record.open("a") as file:
        print(json.dumps(result, separators=(",", ":")), file=file)
    print({key: value for key, value in result.items() if key != "log_ratios"}, flush=True)


def load(record: Path) -> list[Run]:
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


if __name__ == "__main__":
    app()
