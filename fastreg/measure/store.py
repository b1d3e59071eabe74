"""A study's result on disk: `<study>.csv`, a row a measurement, and `<study>.json`."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fastreg.data.atomic import replacing

FORMAT = 1
_RISKY = re.compile(r"'|\s*[-+=@]")


@dataclass(frozen=True)
class Result:
    """All that one run of a study leaves behind. But for the table, it is plain JSON data."""

    name: str
    table: pd.DataFrame
    findings: dict[str, Any]
    settings: dict[str, Any]
    machine: dict[str, Any]
    run: dict[str, Any]
    """`started` and `finished` (UTC), `seconds` of measuring, the tasks `resumed`, and `notes`."""
    skipped: list[dict[str, str]]
    """The `task` and the `reason` of each measurement that was planned but not made."""


_PARTS = {"machine": dict, "settings": dict, "findings": dict, "run": dict, "skipped": list}


def save(result: Result, folder: Path) -> None:
    """Write both files. Neither replaces an earlier one until both are complete."""
    record = {"format": FORMAT, "study": result.name}
    record |= {part: getattr(result, part) for part in _PARTS}
    text = [name for name, column in result.table.items() if _is_text(column)]
    cells = result.table.assign(**{name: result.table[name].map(_quoted) for name in text})
    with (
        replacing(folder / f"{result.name}.json") as json_path,
        replacing(folder / f"{result.name}.csv") as csv_path,
    ):
        json_path.write_text(strict_json(record | {"text_columns": text}, 1) + "\n", "utf-8")
        cells.to_csv(csv_path, index=False, lineterminator="\r\n")  # so that a lone \r is quoted


def load(folder: Path, name: str) -> Result:
    """Read back what `save` wrote."""
    path = folder / f"{name}.json"
    record = read_record(path)
    for part, kind in (_PARTS | {"text_columns": list}).items():
        if not isinstance(record.get(part), kind):
            raise ValueError(f"{path} is not the result of a study: it lacks {part!r}")
    table = _read_table(path.with_suffix(".csv"), record["text_columns"])
    return Result(name, table, **{part: record[part] for part in _PARTS})


def read_record(path: Path) -> dict[str, Any]:
    """The JSON object in a file, unless a later version of fastreg wrote it."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(record, dict):
        raise ValueError(f"{path} must hold a JSON object")
    if record.get("format", FORMAT) != FORMAT:
        raise ValueError(f"{path} has format {record['format']!r}; this fastreg reads {FORMAT}")
    return record


def strict_json(value: Any, indent: int | None = None) -> str:
    """JSON that every parser takes: NaN and the infinities become null."""
    return json.dumps(plain(value), indent=indent, allow_nan=False, ensure_ascii=False)


def plain(value: Any) -> Any:
    """Dataclasses, tables and NumPy values as dicts, lists and Python scalars."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | pd.Series):
        return [plain(item) for item in value]
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return None if value is pd.NA else value


def _read_table(path: Path, text: list[str]) -> pd.DataFrame:
    """Text stays text, so a solver named NA or 007 keeps its name; floats keep their last bit."""
    kinds = dict.fromkeys(text, pa.string())
    cells = csv.ConvertOptions(column_types=kinds, null_values=[""], strings_can_be_null=True)
    try:
        read = csv.read_csv(path, None, csv.ParseOptions(newlines_in_values=True), cells)
        empty = [column.name for column in read.schema if pa.types.is_null(column.type)]
        table = read.to_pandas().assign(**dict.fromkeys(empty, np.nan))
        return table.assign(**{name: table[name].str.removeprefix("'") for name in text})
    except (ValueError, KeyError) as error:
        raise ValueError(f"{path} is not the table that the study wrote: {error}") from None


def _is_text(column: pd.Series) -> bool:
    return any(isinstance(cell, str) for cell in column)


def _quoted(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running the cell. Reading takes one off."""
    return f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell
