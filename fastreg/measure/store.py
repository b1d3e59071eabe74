"""A study's result on disk: `<study>.csv`, a row a measurement, and `<study>.json`."""

import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args, get_origin

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fastreg.data.atomic import replacing
from fastreg.data.json_files import read_json

if TYPE_CHECKING:
    import cattrs

FORMAT = 1
_PARTS = {"machine": dict, "settings": dict, "findings": dict, "run": dict, "skipped": list}

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """All that one run of a study stores: its table, and the parts that docs/formats.md lists.

    The parts are plain JSON data, and `read` gives them their types.
    """

    name: str
    table: pd.DataFrame
    findings: dict[str, Any]
    settings: dict[str, Any]
    machine: dict[str, Any]
    run: dict[str, Any]
    skipped: list[dict[str, str]]

    def read(self, part: Literal["findings", "settings", "machine", "run"], kind: type[T]) -> T:
        """Return a part, such as "findings", as the dataclass `kind`.

        A field `Annotated[pd.DataFrame, columns]` is a table that has at least those columns.
        A null in a float is NaN. The ValueError for data of another shape names the place.
        """
        import cattrs

        try:
            return _converter().structure(getattr(self, part), kind)
        except cattrs.BaseValidationError as error:
            fault = cattrs.transform_error(error, part, _fault)[0]
            raise ValueError(f"{self.name}.json is not as the study wrote it: {fault}") from None


def save(result: Result, folder: Path) -> None:
    """Write both files. Neither replaces an earlier one until both are complete."""
    record = {"format": FORMAT, "study": result.name}
    record |= {part: getattr(result, part) for part in _PARTS}
    text = [name for name, column in result.table.items() if _is_text(column)]
    cells = result.table.assign(**{name: _guarded(result.table[name]) for name in text})
    with (
        replacing(folder / f"{result.name}.json") as json_path,
        replacing(folder / f"{result.name}.csv") as csv_path,
    ):
        json_path.write_text(strict_json(record | {"text_columns": text}, 1) + "\n", "utf-8")
        cells.to_csv(csv_path, index=False, lineterminator="\r\n")  # so that a lone \r is quoted


def load(folder: str | Path, name: str) -> Result:
    """Read a study's stored result.

    Parameters
    ----------
    folder
        The study's `--out`.
    name
        The study, such as "compare".

    Returns
    -------
    Result
        The measurements as `table`, and `findings`, `settings`, `machine`, `run` and `skipped`.

    Examples
    --------
    >>> load("reports", "accuracy").findings["summary"]  # doctest: +SKIP
    """
    path = Path(folder, f"{name}.json")
    record = read_record(path)
    for part, kind in (_PARTS | {"text_columns": list}).items():
        if not isinstance(record.get(part), kind):
            raise ValueError(f"{path} is not the result of a study: it lacks {part!r}")
    table = _read_table(table_file(path), record["text_columns"])
    return Result(name, table, **{part: record[part] for part in _PARTS})


def table_file(record: Path) -> Path:
    """Return the CSV file beside a study's JSON file, or the one that gzip made of it."""
    plain_text, compressed = record.with_suffix(".csv"), record.with_suffix(".csv.gz")
    return compressed if compressed.exists() and not plain_text.exists() else plain_text


def read_record(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, unless a later version of fastreg wrote it."""
    record = read_json(path)
    if not isinstance(record, dict):
        raise ValueError(f"{path} must hold a JSON object")
    if record.get("format", FORMAT) != FORMAT:
        raise ValueError(f"{path} has format {record['format']!r}; this fastreg reads {FORMAT}")
    return record


def strict_json(value: object, indent: int | None = None) -> str:
    """Return JSON that every parser takes: NaN and the infinities become null."""
    return json.dumps(plain(value), indent=indent, ensure_ascii=False)


def plain(value: object) -> Any:
    """Return dataclasses, tables and NumPy values as the data that their JSON would hold."""
    return json.loads(json.dumps(value, default=_builtin), parse_constant=lambda _: None)


def _builtin(value: object) -> object:
    if isinstance(value, pd.DataFrame):
        return value.to_dict("records")
    if isinstance(value, np.generic | np.ndarray | pd.Series):
        return value.tolist()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if value is pd.NA:
        return None
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


@cache
def _converter() -> "cattrs.Converter":
    import cattrs  # slow to import, and only the report needs it

    converter = cattrs.Converter()
    converter.register_structure_hook(float, lambda x, _: np.nan if x is None else float(x))
    converter.register_structure_hook_func(_is_frame, _frame)
    return converter


def _fault(error: BaseException, _: object) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def _is_frame(kind: object) -> bool:
    return get_origin(kind) is Annotated and get_args(kind)[0] is pd.DataFrame


def _frame(records: list[dict[str, object]], kind: object) -> pd.DataFrame:
    _, columns = get_args(kind)
    names = dict.fromkeys([*columns, *(records[0] if records else [])])
    rows = [[np.nan if row[name] is None else row[name] for name in names] for row in records]
    return pd.DataFrame(rows, columns=list(names))


def _read_table(path: Path, text: list[str]) -> pd.DataFrame:
    """Read the `text` columns as text, so that NA or 007 stays a name, and floats exactly."""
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


def _guarded(column: pd.Series) -> pd.Series:
    """Guard the cells against a spreadsheet. Reading takes one apostrophe off, so double any."""
    from fastreg.data.tables.write import as_text_cell  # slow to import, and reading needs none

    def guard(text: str) -> str:
        return f"'{text}" if text.startswith("'") else as_text_cell(text)

    return column.map(lambda cell: guard(cell) if isinstance(cell, str) else cell)
