"""Stored results of any of three tools, as named values that `diff` can compare."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fastreg.core.wording import listed
from fastreg.measure.foreign import read_runs
from fastreg.measure.status import RunStatus
from fastreg.measure.store import Result, load, table_file
from fastreg.studies import NAMES, study_named

_FAILURES = (
    *(RunStatus.WRONG, RunStatus.NOT_CONVERGED, RunStatus.CENSORED, RunStatus.DIVERGED),
    *(RunStatus.ERROR, RunStatus.CRASHED, RunStatus.TIMEOUT),
)
_PROBLEM_SETTINGS = ("seed", "epsilon", "kappa", "correlation")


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


def read_stored(path: Path) -> StoredRun:
    """Read a study's file, a folder of studies, or the results of asv or pytest-benchmark."""
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    files = [path / f"{name}.json" for name in NAMES] if path.is_dir() else [path]
    found = [file for file in files if file.stem in NAMES and table_file(file).exists()]
    return _read_studies(path, found) if found else _read_foreign(path)


def _read_studies(path: Path, files: list[Path]) -> StoredRun:
    values: dict[str, StoredValue] = {}
    conditions: dict[str, str] = {}
    software: dict[str, str] = {}
    for file in files:
        result = load(file.parent, file.stem)
        machine = result.machine
        values |= dict(_study_values(result))
        conditions |= {key: str(machine.get(key)) for key in ("cpu", "cores", "system")}
        conditions[f"{result.name} threads"] = str(machine.get("threads"))
        for key in _PROBLEM_SETTINGS:
            setting = result.settings.get(key)
            if result.name == "compare" and isinstance(setting, list) and len(setting) == 1:
                setting = setting[0]  # several values are an axis, which names each series
            if isinstance(setting, int | float):
                conditions[f"{result.name} {key}"] = f"{setting:g}"
        software |= machine.get("versions", {})
        software |= {key: str(machine.get(key)) for key in ("python", "environment")}
    return StoredRun("fastreg", str(path), values, conditions, software)


def _study_values(result: Result) -> Iterator[tuple[str, StoredValue]]:
    tracked = study_named(result.name).tracked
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
    kinds = {f"{run.tool} on {', '.join(run.hardware.values())}, {run.environment}" for run in runs}
    if len(kinds) > 1:
        raise ValueError(f"{path} mixes results ({listed(sorted(kinds), 4, '; ')}): name one file")
    run = runs[-1]
    values = {}
    for result in run.results:
        name = result.identity
        values[name] = StoredValue(result.unit, result.value, result.quartiles, result.version)
        if isinstance(count := result.extra.get("iterations"), int):
            values[f"{name} iterations"] = StoredValue("iterations", count)
    software = {"environment": run.environment, "os": run.machine.get("os", "")}
    software["host"] = run.machine.get("machine", "")
    return StoredRun(run.tool, str(run.path), values, run.hardware, software)
