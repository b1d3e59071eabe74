"""Stored results of any of three tools, as named values that `diff` can compare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pandas as pd

from fastreg.core.wording import listed
from fastreg.data.json_files import read_json
from fastreg.measure.foreign import Run, read_runs
from fastreg.measure.status import RunStatus
from fastreg.measure.store import Result, load

_FAILURES = (
    *(RunStatus.WRONG, RunStatus.NOT_CONVERGED, RunStatus.CENSORED, RunStatus.DIVERGED),
    *(RunStatus.ERROR, RunStatus.CRASHED, RunStatus.TIMEOUT),
)
_PROBLEM_SETTINGS = ("seed", "epsilon", "kappa", "correlation")


class TrackedColumns(Protocol):
    """A study's `tracked`: the unit of each measured column, and the rows of each series."""

    @property
    def measures(self) -> Mapping[str, str]: ...

    def series(self, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]: ...


@dataclass(frozen=True)
class StoredValue:
    unit: str
    median: float | None  # None if the benchmark failed
    quartiles: tuple[float, float] | None = None
    version: str | None = None
    failure: str = ""


@dataclass(frozen=True)
class StoredRun:
    tool: str
    label: str
    values: dict[str, StoredValue]
    conditions: dict[str, str]  # must agree for a verdict
    software: dict[str, str]  # may differ, and is then named


def read_stored(path: Path, studies: Mapping[str, TrackedColumns]) -> StoredRun:
    """Read a study's file, a folder of studies, or the results of asv or pytest-benchmark."""
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    files = [path / f"{name}.json" for name in studies] if path.is_dir() else [path]
    found = [file for file in files if file.stem in studies and file.with_suffix(".csv").exists()]
    return _read_studies(path, found, studies) if found else _read_foreign(path)


def _read_studies(
    path: Path, files: list[Path], studies: Mapping[str, TrackedColumns]
) -> StoredRun:
    values: dict[str, StoredValue] = {}
    conditions: dict[str, str] = {}
    software: dict[str, str] = {}
    for file in files:
        result = load(file.parent, file.stem)
        machine = result.machine
        values |= dict(_study_values(result, studies[file.stem]))
        conditions |= {key: str(machine.get(key)) for key in ("cpu", "cores", "system")}
        conditions[f"{result.name} threads"] = str(machine.get("threads"))
        for key in _PROBLEM_SETTINGS:
            if isinstance(setting := result.settings.get(key), int | float):
                conditions[f"{result.name} {key}"] = f"{setting:g}"
        software |= machine.get("versions", {})
        software |= {key: str(machine.get(key)) for key in ("python", "environment")}
    return StoredRun("fastreg", str(path), values, conditions, software)


def _study_values(result: Result, tracked: TrackedColumns) -> Iterator[tuple[str, StoredValue]]:
    for label, rows in tracked.series(result.table):
        failures = rows["status"][rows["status"].isin(_FAILURES)]
        for column, unit in tracked.measures.items():
            name = f"{result.name}({label}) {unit}"
            samples = rows[column].dropna() * (-1 if unit.startswith("negated") else 1)
            if len(failures):
                yield name, StoredValue(unit, None, failure=failures.iloc[0])
                break
            if len(samples):
                low, median, high = samples.quantile([0.25, 0.5, 0.75])
                yield name, StoredValue(unit, median, (low, high) if unit == "seconds" else None)


def _read_foreign(path: Path) -> StoredRun:
    """Read the latest run of asv or pytest-benchmark."""
    runs = read_runs(path)
    kinds = {
        f"{run.tool} on {', '.join(_hardware(run).values())}, {run.environment}" for run in runs
    }
    if len(kinds) > 1:
        raise ValueError(f"{path} mixes results ({listed(sorted(kinds), 4, '; ')}): name one file")
    run = runs[-1]
    values = {}
    for name, result in zip(_names(run), run.results, strict=True):
        values[name] = StoredValue(result.unit, result.value, result.quartiles, result.version)
        if isinstance(count := result.extra.get("iterations"), int):
            values[f"{name} iterations"] = StoredValue("iterations", count)
    software = {"environment": run.environment, "os": run.machine.get("os", "")}
    software["host"] = run.machine.get("machine", "")
    return StoredRun(run.tool, str(run.path), values, _hardware(run), software)


def _names(run: Run) -> list[str]:
    """Name a pytest test by its id: the text of its parameters can change from run to run."""
    if run.tool == "asv":
        return [result.label for result in run.results]
    return [entry["fullname"] for entry in read_json(run.path)["benchmarks"]]


def _hardware(run: Run) -> dict[str, str]:
    """Return what identifies the machine. Its name counts only if its processor is unknown.

    Hosted CI gives every run a new name, and the reported memory moves a little with the kernel.
    """
    keys = ("cpu" if run.machine.get("cpu") else "machine", "arch", "num_cpu")
    return {"cpu": "unknown"} | {key: run.machine[key] for key in keys if key in run.machine}
