"""Stored results of any of three tools, as named values that `diff` can compare."""

from dataclasses import dataclass
from pathlib import Path

from fastreg.measure.foreign import Run, read_runs


@dataclass(frozen=True)
class Value:
    unit: str
    median: float | None  # None if the benchmark failed
    quartiles: tuple[float, float] | None = None
    version: str | None = None
    failure: str = ""


@dataclass(frozen=True)
class Stored:
    tool: str
    label: str
    values: dict[str, Value]
    conditions: dict[str, str]  # must agree for a verdict
    software: dict[str, str]  # may differ, and is then named


def read_stored(path: Path) -> Stored:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return _foreign(_latest(path))


def _latest(path: Path) -> Run:
    runs = read_runs(path)
    kinds = {f"{run.tool} on {run.machine.get('machine')}, {run.environment}" for run in runs}
    if len(kinds) > 1:
        raise ValueError(f"{path} mixes results ({'; '.join(sorted(kinds))}): name one file")
    return runs[-1]


def _foreign(run: Run) -> Stored:
    values = {}
    for result in run.results:
        values[result.label] = Value(result.unit, result.value, result.quartiles, result.version)
        if isinstance(count := result.extra.get("iterations"), int):
            values[f"{result.label} iterations"] = Value("iterations", count)
    # The memory that a system reports moves a little with its kernel, so it identifies nothing.
    conditions = {key: value for key, value in run.machine.items() if key not in ("os", "ram")}
    software = {"environment": run.environment, "os": run.machine.get("os", "")}
    return Stored(run.tool, str(run.path), values, conditions, software)
