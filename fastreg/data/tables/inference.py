"""Infers what each column holds from its first values, so that chunking cannot change it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg.core.limits import MAX_CELL_CHARACTERS, MAX_LEVELS
from fastreg.data.options import ReadOptions
from fastreg.data.tables.names import label_key, name_key
from fastreg.data.tables.numbers import (
    AMBIGUOUS,
    CURRENCY,
    CURRENCY_CODES,
    CURRENCY_UNIT,
    SPREADSHEET_ERROR,
    NumberFormat,
    as_text,
    grammar,
    is_numeric,
    missing_numbers,
    plain_numbers,
    without_gaps,
)
from fastreg.data.tables.schema import Column, ColumnKind
from fastreg.data.tables.table import FileTable

_SAMPLE = MAX_LEVELS + 1  # enough to show that a column of identifiers is no category
_LEVELS_SAMPLE = 100 * MAX_LEVELS  # enough for nearly every level of a category to occur
_SAMPLED_CHARACTERS = 1000  # of a cell
_GRAMMARS = {mark: re.compile(grammar(mark, grouped=True)) for mark in ".,"}
_FORMATTED = re.compile(
    rf"[-+−(]?(?P<before>[A-Z]{{0,2}}[{CURRENCY}]|(?:{CURRENCY_CODES})(?=\s))?\s*[-+−(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?\.?(?:[eE][-+]?\d+)?)[-)]?"
    rf"(?P<gap>\s*)(?P<after>(?:[^\W\d]|[%°{CURRENCY}])[^\s)]{{0,11}})?\)?"
)
_OPEN_RANGE = re.compile(r"\d+-")  # an age group such as "50-", not an accountant's minus
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d\d?:\d\d(?::[\d.]+)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ].*)?",
    re.IGNORECASE,
)
# The names that pandas, Dask and R give a column of row labels, and those that people do.
_WRITTEN_INDEX = re.compile(r"Unnamed: [\d.]+|__index_level_\d+__|__null_dask_index__|row\.?names")
_INDEX_NAME = re.compile(r"|index|row|level_0|\.\.\.1|(.*[ _])?id", re.IGNORECASE)


class _Evidence(NamedTuple):
    """What a column's own cells show. `decimal` is None if they do not show the mark."""

    kind: ColumnKind
    decimal: str | None = None
    unit: str = ""


def infer_columns(
    table: FileTable,
    positions: Sequence[int],
    options: ReadOptions,
    fitted_marks: Mapping[int, str] | None = None,
) -> list[Column]:
    """Find the kind and the number format of the columns at these positions.

    A column whose own cells do not show the decimal mark takes the one that a model was fitted on,
    or else that of the other columns if they agree. Failing those the separator suggests it, and
    thousands marks are refused as ambiguous.
    """
    header, missing = table.header, missing_numbers(options.missing)
    # Where the other columns are read anyway, they may settle the decimal mark.
    others = [] if table.columnar else sorted(set(range(len(header.names))) - set(positions))[:100]
    size = max(50, min(_SAMPLE, 200 * _SAMPLE // max(len(positions) + len(others), 1)))
    samples = _first_values(table, positions, others, missing, size)
    evidence = {j: _examine(samples[j], header.written[j].strip(), j, missing) for j in samples}
    # The first labels of a large category mostly differ too, so judge such columns on more rows.
    filled = (j for j in positions if len(samples[j]) == size)
    if doubtful := [j for j in filled if evidence[j].kind is ColumnKind.IDENTIFIER]:
        for j, cells in _first_values(table, doubtful, (), missing, _LEVELS_SAMPLE).items():
            evidence[j] = _Evidence(_kind_of_labels(_count_values(cells, missing)))
    shown = {j: found.decimal for j, found in evidence.items() if found.decimal}
    marks, fitted = set(shown.values()), fitted_marks or {}
    agreed = marks.pop() if len(marks) == 1 else None
    unlike_the_model = {mark for j, mark in shown.items() if mark != fitted.get(j)}
    usual = "," if table.separator == ";" else "."

    def decimal_mark(j: int) -> tuple[str, bool]:
        """The column's decimal mark, and whether it is sure enough to allow thousands marks."""
        if mark := options.decimal or shown.get(j):
            return mark, True
        if is_numeric(samples[j].type):
            return usual, False
        if j in fitted and unlike_the_model <= {fitted[j]}:
            return fitted[j], fitted[j] in (",", usual)  # 1,234 between semicolons may be 1.234
        if j in fitted and any(map(AMBIGUOUS.search, as_text(samples[j]).to_pylist())):
            raise ValueError(
                f"{header.origin}, column {header.names[j]!r} is ambiguous: the model was fitted "
                f"on the decimal mark {fitted[j]!r}, but other columns here have another. "
                "Name this table's with --decimal."
            )
        return agreed or usual, agreed is not None

    style = cache(partial(NumberFormat, missing=options.missing))
    return [
        Column(header.names[j], j, evidence[j].kind, style(*decimal_mark(j), evidence[j].unit))
        for j in positions
    ]


def _first_values(
    table: FileTable, needed: Sequence[int], others: Sequence[int], missing: set[str], size: int
) -> dict[int, pa.Array]:
    """Each column's first filled cells. Reading goes on until the needed columns have `size`."""
    positions = [*needed, *others]
    samples = dict.fromkeys(positions, pa.array([], pa.string()))
    for chunk in table.chunks(positions):
        is_data = pa.array(~np.any(list(chunk.non_data.values()), 0)) if chunk.non_data else None
        for j, cells in zip(positions, chunk.columns, strict=True):
            if len(samples[j]) < size:
                cells = cells if is_data is None else cells.filter(is_data)
                samples[j] = _extended(samples[j], cells, missing, size)
        if all(len(samples[j]) == size for j in needed):
            break
    return samples


def _extended(sample: pa.Array, cells: pa.Array, missing: set[str], size: int) -> pa.Array:
    """A sample with more of its column's cells, up to `size`. It starts at the first value."""
    cells = cells.drop_null() if cells.null_count else cells
    if not len(sample) and len(cells) and str(cells[0].as_py()).strip().lower() in missing:
        first = pc.index(without_gaps(cells, missing).is_valid(), True).as_py()
        cells = cells[first:] if first >= 0 else cells[:0]
    if len(sample) + len(cells) > size:
        cells = cells[: size - len(sample)]
    if cells.get_total_buffer_size() > MAX_CELL_CHARACTERS and cells.type == pa.string():
        cells = pc.utf8_slice_codeunits(cells, 0, _SAMPLED_CHARACTERS)
    if not len(sample):
        return cells
    same_type = sample.type == cells.type
    return pa.concat_arrays([sample, cells] if same_type else [as_text(sample), as_text(cells)])


def _examine(sample: pa.Array, name: str, position: int, missing: set[str]) -> _Evidence:
    if not len(sample):
        return _Evidence(ColumnKind.EMPTY)
    if pa.types.is_temporal(sample.type):
        return _Evidence(ColumnKind.DATE)
    typed = is_numeric(sample.type)
    sample = sample if typed else as_text(sample)
    if (values := plain_numbers(sample)) is None:
        counts = _count_values(sample, missing)
        if not all(map(str.isdecimal, counts)):
            return _examine_text(counts)
        sample, values = sample[:0], np.array([*counts.elements()], float)  # whole numbers and gaps
    if _is_index(name, position, values):
        return _Evidence(ColumnKind.INDEX)
    if _is_serial_date(name, values):
        return _Evidence(ColumnKind.SERIAL_DATE)
    pieces = () if typed else (sample[:2], sample)  # the first cells are usually enough
    cells = (cell for piece in pieces for cell in piece.to_pylist())
    shown = any("." in cell and not AMBIGUOUS.fullmatch(cell) for cell in cells)
    return _Evidence(ColumnKind.NUMBER, "." if shown else None)


def _count_values(cells: pa.Array, missing: set[str]) -> Counter[str]:
    distinct, repeats = without_gaps(cells, missing).drop_null().value_counts().flatten()
    return Counter(dict(zip(distinct.to_pylist(), repeats.to_pylist(), strict=True)))


def _is_index(name: str, position: int, values: np.ndarray) -> bool:
    """Whether the numbers are where programs write row labels, or are distinct under `id`."""
    if _WRITTEN_INDEX.fullmatch(name) or (position == 0 and not name):
        return True
    if not _INDEX_NAME.fullmatch(name):
        return False
    ordered = name.lower() not in ("index", "row") or bool((np.diff(values) > 0).all())
    return ordered and bool((values == values.round()).all()) and len(set(values)) == len(values)


def _is_serial_date(name: str, values: np.ndarray) -> bool:
    """Whether the numbers count days from 1900, within 1954 to 2119, under a name with `date`."""
    return "date" in name_key(name).split() and bool(((values > 2e4) & (values < 8e4)).all())


def _examine_text(counts: Counter[str]) -> _Evidence:
    """Take text for numbers if half its cells, or most distinct ones, are; the rest are bad."""
    if _decimal_mark([cell.lstrip("-") for cell in islice(counts, 5)]) == ".":
        values = plain_numbers(pa.array(list(counts)))  # as is usual, only gaps made it text
        if values is not None and np.isfinite(values).all():
            return _Evidence(ColumnKind.NUMBER, ".")
    total = counts.total()
    if 2 * sum(n for cell, n in counts.items() if _DATE.fullmatch(cell)) > total:
        return _Evidence(ColumnKind.DATE)
    if len(counts) > 1 and all(map(_OPEN_RANGE.fullmatch, counts)):
        return _Evidence(_kind_of_labels(counts))
    matches = {cell: match for cell in counts if (match := _FORMATTED.fullmatch(cell[:100]))}
    units: Counter[str] = Counter()
    for cell, match in matches.items():
        units[match["before"] or match["after"] or ""] += counts[cell]
    unit = max(units, key=units.__getitem__, default="")
    # "12 kg" and "5%" are numbers. "1st" and "4WD" are labels, and so are "1. Low" and "1970 Q1",
    # where no word goes with most of the numbers.
    words = Counter(match["after"] for match in matches.values() if match["after"])
    commonest = max(words.values(), default=0)
    measured = len(counts) == 1 or (commonest > 1 and 2 * commonest >= words.total())
    shared = unit if len(matches) > 2 and units[unit] >= 0.9 * total else None
    numbers = [
        cell
        for cell, match in matches.items()
        if (match["after"] or "") in ("", "%", *CURRENCY, shared) or (match["gap"] and measured)
    ]
    numbers += filter(SPREADSHEET_ERROR.fullmatch, counts)
    if 2 * sum(map(counts.__getitem__, numbers)) >= total or 2 * len(numbers) > len(counts):
        unit = unit or next(filter(CURRENCY_UNIT.fullmatch, units), "")
        digits = [match["digits"] for match in matches.values()]
        return _Evidence(ColumnKind.NUMBER, _decimal_mark(digits), unit)
    return _Evidence(_kind_of_labels(counts))


def _kind_of_labels(counts: Counter[str]) -> ColumnKind:
    if len(counts) > MAX_LEVELS:
        return ColumnKind.MANY_LABELS
    levels, total = len({label_key(cell, exact=False) for cell in counts}), counts.total()
    distinct = levels > max(total / 2, 10) or levels == total > 2
    return ColumnKind.IDENTIFIER if distinct else ColumnKind.CATEGORY


def _decimal_mark(numbers: Sequence[str]) -> str | None:
    """The mark under which more of the numbers make sense, if there is one."""
    point, comma = (sum(map(bool, map(_GRAMMARS[m].fullmatch, numbers))) for m in ".,")
    return "." if point > comma else "," if comma > point else None
