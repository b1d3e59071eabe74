"""Results that other benchmark tools stored: asv's files and pytest-benchmark's JSON."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal

from fastreg.data.json_files import read_json

ASV_FORMAT = 2
ASV_MACHINE = ("machine", "cpu", "arch", "num_cpu", "ram", "os")
ASV_UNITS = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}


@dataclass(frozen=True)
class BenchmarkResult:
    """One benchmark at one choice of parameters."""

    name: str
    params: dict[str, str]
    unit: str
    value: float | None  # the median; None if the benchmark failed
    samples: tuple[float, ...] = ()  # empty unless the tool was asked to keep them
    quartiles: tuple[float, float] | None = None
    version: str | None = None  # asv's hash of the benchmark's code
    extra: dict[str, object] = field(default_factory=dict)  # pytest-benchmark's extra_info
    test_id: str = ""  # pytest's

    @property
    def label(self) -> str:
        params = ", ".join(f"{name}={value}" for name, value in self.params.items())
        return f"{self.name}({params})" if params else self.name

    @property
    def identity(self) -> str:
        """Its name in every run. The text of a pytest test's parameters can change; its id not."""
        return self.test_id or self.label


@dataclass(frozen=True)
class Run:
    """One result file: one commit, on one machine, in one environment."""

    tool: Literal["asv", "pytest-benchmark"]
    path: Path
    machine: dict[str, str]  # those of machine, cpu, arch, num_cpu, ram, os that were recorded
    environment: str
    commit: str
    date: datetime  # asv: of the commit; pytest-benchmark: of the run
    results: list[BenchmarkResult]
    committed: datetime | None = None  # pytest-benchmark: the date of the commit, if recorded

    @property
    def hardware(self) -> dict[str, str]:
        """What identifies the machine. Its name counts only if its processor is unknown.

        Hosted CI gives every run a new name, and the reported memory moves with the kernel.
        """
        keys = ("cpu" if self.machine.get("cpu") else "machine", "arch", "num_cpu")
        return {"cpu": "unknown"} | {key: self.machine[key] for key in keys if key in self.machine}


def read_runs(path: Path) -> list[Run]:
    """Read the runs in a result file, or anywhere below a folder, oldest first."""
    files = sorted(path.rglob("*.json")) if path.is_dir() else [path]
    read_index = cache(read_json)  # thousands of asv's files share one index
    runs = [run for file in files if (run := _read_run(file, read_index))]
    if not runs:
        raise ValueError(f"{path} holds no asv or pytest-benchmark results")
    return sorted(runs, key=lambda run: run.date)


def _read_run(path: Path, read_index: Callable[[Path], Any]) -> Run | None:
    """Read one file. Returns None for JSON of another kind, such as asv's machine.json."""
    stored = read_json(path)
    try:
        match stored:
            case {"commit_hash": _, "results": _}:
                return _asv_run(path, stored, read_index)
            case {"machine_info": _, "benchmarks": _}:
                return _pytest_run(path, stored)
        return None
    except KeyError as error:
        raise ValueError(f"cannot read the results in {path}: {error} is missing") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"cannot read the results in {path}: {error}") from error


def _asv_run(path: Path, stored: dict[str, Any], read_index: Callable[[Path], Any]) -> Run:
    if stored["version"] != ASV_FORMAT:
        advice = ": run `asv update`" if stored["version"] < ASV_FORMAT else ""
        raise ValueError(f"asv format {stored['version']}, expected {ASV_FORMAT}{advice}")
    # Parameter names and units are kept once for all runs, a level above the machine's folder.
    index = path.resolve().parent.parent / "benchmarks.json"
    described = read_index(index) if index.exists() else {}
    results: list[BenchmarkResult] = []
    for name, cells in stored["results"].items():
        row = dict(zip(stored["result_columns"], cells, strict=False))  # trailing nulls are cut
        results += _asv_results(name, row, described.get(name, {}))
    machine = {key: str(stored["params"][key]) for key in ASV_MACHINE if key in stored["params"]}
    date = datetime.fromtimestamp((stored["date"] or 0) / 1000, UTC)
    return Run("asv", path, machine, stored["env_name"], stored["commit_hash"], date, results)


def _asv_results(
    name: str, row: dict[str, Any], described: dict[str, Any]
) -> Iterator[BenchmarkResult]:
    """Each column lists the product of the parameters; null is a failure and NaN a skip."""
    axes = row.get("params") or []
    names = described.get("param_names", [])
    if len(names) != len(axes):
        names = [f"param{i + 1}" for i in range(len(axes))]
    kind = name.rpartition(".")[2].partition("_")[0]
    unit = described.get("unit") or ASV_UNITS.get(kind, "unit")
    keys = ("result", "samples", "stats_q_25", "stats_q_75")
    columns = [row.get(key) or itertools.repeat(None) for key in keys]
    for choice, value, samples, low, high in zip(itertools.product(*axes), *columns, strict=False):
        if value is None or not math.isnan(value):
            params = {key: text.strip("'") for key, text in zip(names, choice, strict=True)}
            quartiles = None if low is None else (low, high)
            samples = tuple(samples or ())
            yield BenchmarkResult(name, params, unit, value, samples, quartiles, row.get("version"))


def _pytest_run(path: Path, stored: dict[str, Any]) -> Run:
    """pytest-benchmark leaves out a benchmark that raised, so no result here is a failure."""
    info = stored["machine_info"]
    cpu = info.get("cpu") or {}
    committed = stored.get("commit_info", {}).get("time")
    recorded = {
        "machine": info.get("node"),
        "cpu": cpu.get("brand_raw"),
        "arch": info.get("machine"),
        "num_cpu": cpu.get("count"),
        "os": f"{info.get('system', '')} {info.get('release', '')}".strip(),
    }
    return Run(
        "pytest-benchmark",
        path,
        {key: str(value) for key, value in recorded.items() if value},
        environment=f"Python {info.get('python_version', 'unknown')}",
        commit=stored.get("commit_info", {}).get("id", "unknown"),
        date=datetime.fromisoformat(stored["datetime"]).replace(tzinfo=UTC),
        results=[_pytest_result(entry) for entry in stored["benchmarks"]],
        committed=datetime.fromisoformat(committed) if committed else None,
    )


def _pytest_result(entry: dict[str, Any]) -> BenchmarkResult:
    stats = entry["stats"]
    params = {key: str(value) for key, value in (entry.get("params") or {}).items()}
    if any(text.startswith("UNSERIALIZABLE") for text in params.values()):
        # Such a value holds an address that changes with every run; its part of the id does not.
        params = {key: text for key, text in params.items() if "UNSERIALIZABLE" not in text}
        rest = Counter(entry["param"].split("-")) - Counter(params.values())
        params["id"] = "-".join(rest.elements())
    return BenchmarkResult(
        entry["fullname"].removesuffix(f"[{entry.get('param')}]"),
        params,
        "seconds",
        float(stats["median"]),
        tuple(stats.get("data", ())),
        (stats["q1"], stats["q3"]) if "q1" in stats else None,
        extra=entry.get("extra_info") or {},
        test_id=entry["fullname"],
    )
