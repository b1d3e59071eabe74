"""Timings made elsewhere, as rows of this study: one series for each thing that was timed."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from fastreg.data.options import ReadOptions
from fastreg.measure.foreign import BenchmarkResult, Run, read_runs
from fastreg.measure.store import load
from fastreg.studies.complexity.operations import IMPORTED, MAP, Row

SIZE_NAMES = {
    "n": ("n", "n_samples", "n_rows", "rows"),
    "d": ("d", "n_features", "n_cols", "cols", "columns", "p"),
}
SHAPE = re.compile(r"(?<![\d.])(\d+)[x×](\d+)|[(\[](\d+), (\d+)[)\]]")
# Timings that differ in one of these columns are of different things, and are never pooled.
SERIES_COLUMNS = (
    *("benchmark", "solver", "method", "algorithm", "name", "operation", "phase"),
    *("library", "machine", "threads"),
)


def imported_rows(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the columns `operation`, `solver` (the series), `n`, `d`, `seconds` and `source`."""
    stored = path / "complexity.csv" if path.is_dir() else path
    if _is_ours(stored := stored.with_suffix(".csv") if path.suffix == ".json" else stored):
        return _stored_rows(stored)
    from_a_suite = path.is_dir() or path.suffix.lower() == ".json"
    rows = _suite_rows(path) if from_a_suite else _table_rows(path, options)
    for column in ("n", "d", "seconds"):
        bad = rows[~(np.isfinite(rows[column]) & (rows[column] > 0))]
        if len(bad):
            first = bad.iloc[0]
            raise ValueError(
                f"{path}: {column} must be positive, but one timing has "
                f"n = {first.n:g}, d = {first.d:g}, seconds = {first.seconds:g}"
            )
    if (rows[["n", "d"]] % 1).any(axis=None):
        raise ValueError(f"{path}: n and d count rows and columns, so they must be whole numbers")
    varies = rows.groupby("solver")[["n", "d"]].transform("nunique").gt(1).any(axis=1)
    if not varies.any():
        raise ValueError(f"{path}: nothing was timed at more than one size, so no growth shows")
    return rows[varies].assign(operation=IMPORTED)


def _is_ours(path: Path) -> bool:
    header = ",".join(column.name for column in fields(Row) if column.name != "sampler").encode()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _stored_rows(path: Path) -> pd.DataFrame:
    """Read an earlier run of this study, less its map, which holds only for that run's ε."""
    if not path.with_suffix(".json").exists():
        raise ValueError(
            f"{path} was written by this study, and needs {path.stem}.json beside it. "
            "Or keep only the rows of one operation, and the columns n, d and seconds"
        )
    earlier = load(path.parent, path.stem)
    origin = f"{path.name} (fastreg complexity, on {earlier.machine['cpu']})"
    rows = earlier.table[earlier.table.operation != MAP]
    return rows if "source" in rows else rows.assign(source=origin)


def _table_rows(path: Path, options: ReadOptions) -> pd.DataFrame:
    from fastreg.data.tables import read_columns  # slow to import, and needed only here

    columns = read_columns(path, ["n", "d", "seconds"], SERIES_COLUMNS, SERIES_COLUMNS, options)
    labels = [
        [f"{name} = {cell}" if cell.isdigit() else cell for cell in columns.pop(name)]
        for name in SERIES_COLUMNS
        if name in columns
    ]
    series = [", ".join(parts) for parts in zip(*labels, strict=True)] or "timings"
    return pd.DataFrame(columns).assign(solver=series, source=path.name)


def _suite_rows(path: Path) -> pd.DataFrame:
    """Read the newest run that has sized timings: commits and machines are never mixed."""
    runs = read_runs(path)
    for run in reversed(runs):
        rows = [
            (*sized, seconds)
            for result in run.results
            if result.unit == "seconds" and result.value is not None and (sized := _sized(result))
            for seconds in result.samples or (result.value,)
        ]
        if rows:
            table = pd.DataFrame(rows, columns=["solver", "n", "d", "seconds"])
            return table.assign(source=_describe(run, len(runs)))
    raise ValueError(
        f"{path}: no successful timing has a parameter called n or d, or one such as 1000x10. "
        "asv keeps parameter names in benchmarks.json, a level above the machine's folder"
    )


def _sized(result: BenchmarkResult) -> tuple[str, float, float] | None:
    """Find the series, N and D of a result. Its other parameters tell the series apart."""
    sizes: dict[str, float] = {}
    others = []
    for name, text in result.params.items():
        if size := _size(name, text):
            sizes |= size
            continue
        if shape := SHAPE.search(text):
            sizes = dict(zip("nd", map(float, filter(None, shape.groups())), strict=True)) | sizes
        others.append(f"{name}={SHAPE.sub('NxD', text)}")
    for name, value in result.extra.items():
        sizes = _size(name, str(value)) | sizes
    if len(sizes) == 1 and all(size >= 1 and size.is_integer() for size in sizes.values()):
        (absent,) = SIZE_NAMES.keys() - sizes.keys()
        sizes[absent] = 1  # a constant, whose exponent is then unknown
        others.append(f"no {absent.upper()}, taken as 1")
    if len(sizes) < 2:
        return None
    series = f"{result.name}({', '.join(others)})" if others else result.name
    return series, sizes["n"], sizes["d"]


def _size(name: str, text: str) -> dict[str, float]:
    number = pd.to_numeric(text, errors="coerce")
    variables = (key for key, names in SIZE_NAMES.items() if name.lower() in names)
    return {} if pd.isna(number) else dict.fromkeys(variables, float(number))


def _describe(run: Run, count: int) -> str:
    machine = run.machine.get("cpu") or run.machine.get("machine", "an unnamed machine")
    choice = f", the newest usable of {count} runs" if count > 1 else ""
    return f"{run.path.name} ({run.tool}, commit {run.commit[:12]}, on {machine}{choice})"
