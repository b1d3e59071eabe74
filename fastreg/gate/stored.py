"""Stored results of any of three tools, as named values that `diff` can compare."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fastreg.measure.foreign import Run, read_runs
from fastreg.measure.store import Result, load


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


@dataclass(frozen=True)
class _Layout:
    """Where a study's table holds what a change of our code can make worse."""

    keys: tuple[str, ...]
    measures: dict[str, str]  # column to unit
    only: dict[str, list[str]] = field(default_factory=dict)
    without: dict[str, list[str]] = field(default_factory=dict)


_LAYOUTS = {
    "complexity": _Layout(
        ("operation", "solver", "n", "d", "kappa"),
        {"seconds": "seconds"},
        without={"operation": ["fma", "gemm", "stream"]},  # these measure the machine
    ),
    "momentum": _Layout(
        ("problem", "solver", "n", "d", "beta", "step", "correlation", "penalty", "epsilon"),
        {"first": "iterations"},
        only={"experiment": ["solvers", "beta", "size", "sweeps"]},
    ),
    "compare": _Layout(
        ("problem", "model", "solver", "order"),
        {"seconds": "seconds", "iterations": "iterations"},
        only={"kind": ["run"], "role": ["fastreg", "user"]},
    ),
    "accuracy": _Layout(
        ("problem", "n", "d", "kappa"), {"digits": "negated digits"}, only={"solver": ["fastreg"]}
    ),
}
_FAILURES = ("wrong", "not converged", "censored", "diverged", "error", "crashed", "timeout")
_PROBLEM_SETTINGS = ("seed", "epsilon", "kappa", "correlation")


def read_stored(path: Path) -> Stored:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    files = [path / f"{name}.json" for name in _LAYOUTS] if path.is_dir() else [path]
    studies = [
        file for file in files if file.stem in _LAYOUTS and file.with_suffix(".csv").exists()
    ]
    if studies:
        return _own(path, [load(file.parent, file.stem) for file in studies])
    return _foreign(_latest(path))


def _own(path: Path, results: list[Result]) -> Stored:
    values: dict[str, Value] = {}
    conditions: dict[str, str] = {}
    software: dict[str, str] = {}
    for result in results:
        machine = result.machine
        values |= dict(_study_values(result))
        conditions |= {key: str(machine.get(key)) for key in ("cpu", "cores", "system")}
        conditions[f"{result.name} threads"] = str(machine.get("threads"))
        for key in _PROBLEM_SETTINGS:
            if isinstance(setting := result.settings.get(key), int | float):
                conditions[f"{result.name} {key}"] = f"{setting:g}"
        software |= machine.get("versions", {})
        software |= {key: str(machine.get(key)) for key in ("python", "environment")}
    return Stored("fastreg", str(path), values, conditions, software)


def _study_values(result: Result) -> Iterator[tuple[str, Value]]:
    layout = _LAYOUTS[result.name]
    # A column is absent if no task of this run wrote it.
    used = ["status", *layout.keys, *layout.measures, *layout.only, *layout.without]
    table = result.table.reindex(columns=list(dict.fromkeys(used)))
    for column, cells in layout.only.items():
        table = table[table[column].isin(cells)]
    for column, cells in layout.without.items():
        table = table[~table[column].isin(cells)]
    for choice, rows in table.groupby(list(layout.keys), dropna=False, sort=False):
        known = [
            (key, cell) for key, cell in zip(layout.keys, choice, strict=True) if pd.notna(cell)
        ]
        parts = [cell if isinstance(cell, str) else f"{key}={cell:.6g}" for key, cell in known]
        name = f"{result.name}({', '.join(parts)})"
        failures = rows["status"][rows["status"].isin(_FAILURES)]
        for column, unit in layout.measures.items():
            samples = rows[column].dropna() * (-1 if unit.startswith("negated") else 1)
            if len(failures):
                yield f"{name} {unit}", Value(unit, None, failure=failures.iloc[0])
                break
            if len(samples):
                low, median, high = samples.quantile([0.25, 0.5, 0.75])
                yield (
                    f"{name} {unit}",
                    Value(unit, median, (low, high) if unit == "seconds" else None),
                )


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
