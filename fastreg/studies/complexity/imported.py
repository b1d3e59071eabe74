"""Timings made elsewhere, as rows of this study: one series for each thing that was timed."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fastreg.core.wording import listed
from fastreg.data.options import ReadOptions
from fastreg.measure.foreign import BenchmarkResult, Run, read_runs
from fastreg.measure.store import load, table_file
from fastreg.stats.orders import Order, variables_of
from fastreg.studies.complexity.operations import IMPORTED, MAP

SIZE_NAMES = {
    "n": ("n", "n_samples", "n_rows", "rows"),
    "d": ("d", "n_features", "n_cols", "cols", "columns", "p"),
    "nnz": ("nnz",),
    "density": ("density",),
}
SHAPE = re.compile(r"(?<![\d.])(\d+)[x×](\d+)|[(\[](\d+), (\d+)[)\]]")
# Timings that differ in one of these columns are of different things, and are never pooled.
SERIES_COLUMNS = (
    *("benchmark", "solver", "method", "algorithm", "name", "operation", "phase"),
    *("library", "machine", "threads"),
)
# The study's own tables have these columns, so no size can.
RESERVED = (
    *("operation", "solver", "seconds", "source", "status", "detail", "sampler", "model", "claim"),
    *("load", "entry_seconds", "value", "modelled", "series", "unit", "variable", "slope"),
)
LARGEST = 1e20
# An unclaimed column is a size if the logarithms of repeated times scatter by this much, as those
# of times a factor of two apart do, and correlate with its own by this much.
_BEYOND_NOISE, _FOLLOWS = 0.3, 0.9
_OUR_HEADER = b"operation,n,d,seconds,bytes,work,solver,kappa,status,epsilon,detail"

log = logging.getLogger(__name__)


def imported_rows(path: Path, claim: Order, options: ReadOptions) -> pd.DataFrame:
    """Return the columns `operation`, `solver` (the series), `seconds`, `source`, and the sizes.

    The sizes are the claim's variables, and any of N, D and nnz that the timings have.
    """
    stored = path / "complexity.json" if path.is_dir() else path
    if _is_ours(stored := table_file(stored) if stored.suffix == ".json" else stored):
        return _stored_rows(stored)
    claimed = variables_of(claim)
    from_a_suite = path.is_dir() or path.suffix.lower() == ".json"
    rows = _suite_rows(path, claimed) if from_a_suite else _table_rows(path, claimed, options)
    if {"n", "d", "density"} <= set(rows) and "nnz" not in rows:
        rows["nnz"] = (rows.n * rows.d * rows.density).round()
    sizes = size_columns(rows)
    if absent := [name for name in claimed if name not in sizes]:
        raise ValueError(f"--claim has the variable {absent[0]}, which {path} does not give")
    _check_values(path, rows[[*sizes, "seconds"]])
    varies = rows.groupby("solver")[sizes].transform("nunique").gt(1).any(axis=1)
    if not varies.any():
        raise ValueError(f"{path}: nothing was timed at more than one size, so no growth shows")
    return rows[varies].assign(operation=IMPORTED)


def size_columns(rows: pd.DataFrame) -> list[str]:
    """Name the sizes of one or more imported series."""
    return [name for name in rows if name not in RESERVED and rows[name].notna().any()]


def _check_values(path: Path, numbers: pd.DataFrame) -> None:
    for column, values in numbers.dropna(axis=1, how="all").items():
        if len(bad := numbers[values.notna() & ~values.between(1 / LARGEST, LARGEST)]):
            cells = ", ".join(f"{name} = {value:g}" for name, value in bad.iloc[0].items())
            raise ValueError(
                f"{path}: {column} must be positive, from {1 / LARGEST:g} to {LARGEST:g}, "
                f"but one timing has {cells}"
            )
    if (numbers.filter(items=["n", "d"]) % 1).any(axis=None):
        raise ValueError(f"{path}: n and d count rows and columns, so they must be whole numbers")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with pa.input_stream(path) as file:
        return file.read(len(_OUR_HEADER)) == _OUR_HEADER


def _stored_rows(path: Path) -> pd.DataFrame:
    """Read an earlier run of this study, less its map, which holds only for that run's ε."""
    name = Path(path.name.removesuffix(".gz")).stem
    if not path.with_name(f"{name}.json").exists():
        raise ValueError(
            f"{path} was written by this study, and needs {name}.json beside it. "
            "Or keep only the rows of one operation, and the columns n, d and seconds"
        )
    earlier = load(path.parent, name)
    origin = f"{path.name} (fastreg complexity, on {earlier.machine['cpu']})"
    rows = earlier.table[earlier.table.operation != MAP]
    if "claim" not in rows:
        rows = rows.assign(claim=earlier.settings.get("claim"))
    return rows if "source" in rows else rows.assign(source=origin)


def _table_rows(path: Path, claimed: list[str], options: ReadOptions) -> pd.DataFrame:
    from fastreg.data.tables import read_columns  # slow to import, and needed only here
    from fastreg.data.tables.table import open_table

    header = open_table(path, ["seconds"], options).header
    spelled = {_variable(name, claimed): name for name in reversed(header.names)}
    known = [*dict.fromkeys([*SIZE_NAMES, *claimed])]
    sizes = {name: spelled[name] for name in known if name in spelled}
    others = [
        name for name in reversed(spelled) if name not in (*known, *SERIES_COLUMNS, "seconds")
    ]
    if not claimed and not sizes and len(others) == 1:
        sizes = {others[0]: spelled[others.pop()]}
    if not sizes or not {*claimed} - {"nnz"} <= sizes.keys():
        absent = next((name for name in claimed if name not in sizes), "n")
        raise ValueError(
            f"{path} has no column {absent}: --claim names the sizes, with * between factors. "
            f"{header.describe()}"
        )
    if taken := [name for name in sizes if name in RESERVED]:
        raise ValueError(f"{path}: a size cannot be called {taken[0]}; rename that column")
    text = [name for name in SERIES_COLUMNS if name not in sizes]
    columns = read_columns(path, [*sizes.values(), "seconds"], text, text, options)
    labels = [
        [f"{name} = {cell}" if cell.isdigit() else cell for cell in columns[name]]
        for name in text
        if name in columns
    ]
    series = [", ".join(parts) for parts in zip(*labels, strict=True)] or "timings"
    rows = pd.DataFrame({name: columns[column] for name, column in sizes.items()})
    rows = rows.assign(seconds=columns["seconds"], solver=series, source=path.name)
    for name in (name for name in others if name not in RESERVED):
        with suppress(ValueError):  # not all numbers
            (values,) = read_columns(path, [spelled[name]], options=options).values()
            if _is_a_size(values, rows):
                rows[name] = values
                log.warning("The times follow the column %s, so it counts as a size.", name)
    if pooled := [name for name in others if name in RESERVED or name not in rows]:
        log.warning("Rows that differ only in %s count as repeats of one size.", listed(pooled))
    return rows


def _is_a_size(values: np.ndarray, rows: pd.DataFrame) -> bool:
    """Say whether the times of what would pass for repeats grow with these values."""
    if len(values) != len(rows) or (values <= 0).any() or (rows.seconds <= 0).any():
        return False
    logs = pd.DataFrame({"size": np.log(values), "time": np.log(rows.seconds)})
    repeats = logs.groupby([rows[name] for name in rows if name != "seconds"])
    size, time = (logs - repeats.transform("mean")).to_numpy().T
    follows = size @ time > _FOLLOWS * np.linalg.norm(size) * np.linalg.norm(time)
    return bool(follows and time.std() > _BEYOND_NOISE and size.std() > 1e-9)


def _variable(name: str, claimed: list[str]) -> str:
    """The variable that a column or a parameter gives: n_samples is n, unless it is claimed."""
    name = name.strip().lower()
    usual = (key for key, names in SIZE_NAMES.items() if name in names and name not in claimed)
    return next(usual, name)


def _suite_rows(path: Path, claimed: list[str]) -> pd.DataFrame:
    """Read the newest run that has sized timings: commits and machines are never mixed."""
    runs = read_runs(path)
    for run in reversed(runs):
        timed = (r for r in run.results if r.unit == "seconds" and r.value is not None)
        rows = [
            sized | {"seconds": seconds}
            for result in timed
            if (sized := _sized(result, claimed))
            for seconds in result.samples or (result.value,)
        ]
        if rows:
            return pd.DataFrame(rows).assign(source=_describe(run, len(runs)))
    wanted = " and one called ".join(claimed) or "n or d, or one such as 1000x10"
    raise ValueError(
        f"{path}: no successful timing has a parameter called {wanted}. "
        "asv keeps parameter names in benchmarks.json, a level above the machine's folder"
    )


def _sized(result: BenchmarkResult, claimed: list[str]) -> dict[str, object] | None:
    """Find the series and the sizes of a result. Its other parameters tell the series apart."""
    sizes: dict[str, float] = {}
    others = []
    for name, text in result.params.items():
        if size := _size(name, text, claimed):
            sizes |= size
            continue
        if shape := SHAPE.search(text):
            sizes = dict(zip("nd", map(float, filter(None, shape.groups())), strict=True)) | sizes
        others.append(f"{name}={SHAPE.sub('NxD', text)}")
    for name, value in result.extra.items():
        sizes = _size(name, str(value), claimed) | sizes
    counts = [sizes[name] for name in "nd" if name in sizes]
    if not claimed and len(counts) == 1 and counts[0] >= 1 and counts[0].is_integer():
        (absent,) = {"n", "d"} - sizes.keys()
        sizes[absent] = 1  # a constant, whose exponent is then unknown
        others.append(f"no {absent.upper()}, taken as 1")
    derived = {"nnz"} if {"n", "d", "density"} <= sizes.keys() else set()
    if not {*(claimed or "nd")} <= {*sizes, *derived}:
        return None
    series = f"{result.name}({', '.join(others)})" if others else result.name
    return {"solver": series} | {x: sizes[x] for x in (*SIZE_NAMES, *claimed) if x in sizes}


def _size(name: str, text: str, claimed: list[str]) -> dict[str, float]:
    variable, number = _variable(name, claimed), pd.to_numeric(text, errors="coerce")
    is_size = variable in (*SIZE_NAMES, *claimed) and variable not in RESERVED
    return {variable: float(number)} if is_size and pd.notna(number) else {}


def _describe(run: Run, count: int) -> str:
    machine = run.machine.get("cpu") or run.machine.get("machine", "an unnamed machine")
    choice = f", the newest usable of {count} runs" if count > 1 else ""
    return f"{run.path.name} ({run.tool}, commit {run.commit[:12]}, on {machine}{choice})"
