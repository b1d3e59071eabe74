"""Writing a table chunk by chunk, atomically, with text that no spreadsheet takes for a formula."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, time
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastreg.data.atomic import replacing
from fastreg.data.tables.delimited import split_suffix
from fastreg.data.tables.numbers import CURRENCY, as_text, is_numeric, plain_numbers

Batches = Iterable[Sequence[pa.Array]]

_FORMULA = r"^\s*[-+=@]"
_HARMLESS = rf"^\s*[-+]([-+]*|[{CURRENCY}]?[\d.,'\p{{Zs}}]+([eE][-+]?\d+)?[ %\pL{CURRENCY}]*)$"
# A number that float64 holds: up to 15 digits, or up to 17 significant ones with decimals.
_SHEET_NUMBER = re.compile(
    r"-?(0\.0*|(?=[0-9.]{,18}$)[1-9][0-9]{,14}\.)[0-9]{1,17}|-?(0|[1-9][0-9]{,14})"
)
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1 << 20, 1 << 14, (1 << 15) - 1
_PLAIN_SUFFIXES = "", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".out"


def as_text_cell(text: str) -> str:
    """The text, after an apostrophe if a spreadsheet would otherwise run it as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def text_separator(path: Path, preferred: str | None) -> str | None:
    """The separator for a file of this name, or None if the name asks for a typed format."""
    suffix, compression = split_suffix(path)
    if suffix in (".parquet", ".pq", ".xlsx") and not compression:
        return None
    if suffix not in _PLAIN_SUFFIXES:
        raise ValueError(
            f"{path}: the formats written are .csv, .tsv and .txt, each with or without .gz, .bz2 "
            "or .zst, and .parquet and .xlsx"
        )
    if suffix == ".csv":
        return ";" if preferred == ";" else ","
    return "\t" if suffix == ".tsv" else preferred or ","


def write_table(path: Path, names: Sequence[str], batches: Batches, separator: str | None) -> None:
    """Write text if there is a `separator`, else the format that the name says."""
    with replacing(path) as draft:
        if separator:
            with pa.output_stream(draft, compression=split_suffix(path)[1]) as file:
                for columns in chain([[pa.array([name]) for name in names]], batches):
                    file.write(_lines(columns, separator))
        elif path.suffix.lower() == ".xlsx":
            _write_workbook(draft, names, batches)
        else:
            _write_parquet(draft, names, batches)


def _lines(columns: Sequence[pa.Array], separator: str) -> pa.Buffer:
    """Join columns into lines of text. Arrow's own writer would put every cell in quotes."""
    cells = [_field(column, separator).fill_null("") for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    lines = pc.binary_join_element_wise(*cells, separator)
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _field(column: pa.Array, separator: str) -> pa.Array:
    text = as_text(column)
    if is_numeric(column.type) or plain_numbers(text) is not None:
        return text
    formula = pc.match_substring_regex(text, _FORMULA)
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(text, _HARMLESS))
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # A reader that expects another separator must not find a formula after one either.
    special = pc.match_substring_regex(text, rf'["\r\n]|\Q{separator}\E|[,;\t]\s*[-+=@]')
    if not pc.any(special).as_py():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(special, quoted, text)


def _write_parquet(path: Path, names: Sequence[str], batches: Batches) -> None:
    records = (pa.record_batch(list(columns), list(names)) for columns in batches)
    first = next(records)
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for batch in chain([first], records):
            try:
                writer.write_batch(
                    batch if batch.schema == first.schema else batch.cast(first.schema)
                )
            except pa.ArrowException as error:
                raise ValueError(f"The files' column types differ ({error}); write CSV") from None


def _write_workbook(path: Path, names: Sequence[str], batches: Batches) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if isinstance(value, int | float | date | time | None):
            aware = getattr(value, "tzinfo", None) is not None
            too_long = isinstance(value, int) and abs(value) >= 10**15
            if not (aware or too_long or (isinstance(value, float) and not math.isfinite(value))):
                return value
        if _SHEET_NUMBER.fullmatch(str(value)):
            return float(str(value))
        escaped = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        if len(escaped.encode("utf-16-le")) > 2 * _SHEET_CHARACTERS:
            raise ValueError(
                f"The cell {escaped[:30]!r}... is longer than the {_SHEET_CHARACTERS:,} characters "
                "that a sheet allows; write .csv or .parquet"
            )
        text = WriteOnlyCell(sheet, escaped)
        text.data_type = "s"
        return text

    rows = 1
    try:
        sheet.append([cell(name) for name in names])
        for columns in batches:
            rows += len(columns[0])
            if rows > _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
                raise ValueError("The table is too large for a sheet; write .csv or .parquet")
            for row in zip(*(column.to_pylist() for column in columns), strict=True):
                sheet.append([cell(value) for value in row])
    finally:
        book.save(path)  # also removes openpyxl's own temporary file
