"""What each column holds, judged from its first values so that chunking cannot change it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg.core.limits import MAX_CELL_CHARACTERS, MAX_LEVELS
from fastreg.data.options import ReadOptions
from fastreg.data.tables.names import label_key, name_key
from fastreg.data.tables.numbers import (
    AMBIGUOUS,
    CURRENCY,
    MISSING_NUMBER,
    SPREADSHEET_ERROR,
    NumberFormat,
    as_text,
    grammar,
    is_numeric,
    plain_numbers,
)
from fastreg.data.tables.table import FileTable

_SAMPLE = MAX_LEVELS + 1  # enough to show that a column of identifiers is no category
_LEVELS_SAMPLE = 100 * MAX_LEVELS  # enough for nearly every level of a category to occur
_SAMPLED_CHARACTERS = 1000  # of a cell
_GRAMMARS = {mark: re.compile(grammar(mark, grouped=True)) for mark in ".,"}
_DRESSED = re.compile(
    rf"[-+−(]?(?P<before>[A-Z]{{0,2}}[{CURRENCY}]|(?:USD|EUR|GBP|CHF)(?=\s))?\s*[-+−(]?"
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


class Kind(Enum):
    """The values complete the sentence "The column ..."."""

    NUMBER = "holds numbers"
    CATEGORY = "holds text"
    IDENTIFIER = "looks like an identifier: most of its values differ"
    MANY_LABELS = f"looks like an identifier: it has more than {MAX_LEVELS:,} different values"
    STORED_INDEX = "is the index of the data frame that was saved"
    INDEX = "numbers the rows"
    DATE = "holds dates or times"
    SERIAL_DATE = "looks like dates as a spreadsheet counts them"
    EMPTY = "is empty"


NUMERIC_KINDS = Kind.NUMBER, Kind.INDEX, Kind.SERIAL_DATE


@dataclass(frozen=True)
class Profile:
    """A column's kind, and how to read it if it is to be read as numbers."""

    kind: Kind
    format: NumberFormat


@dataclass(frozen=True)
class _Evidence:
    kind: Kind
    decimal: str | None = None
    unit: str = ""
    typed: bool = False


def survey(
    table: FileTable,
    positions: Sequence[int],
    options: ReadOptions,
    fitted_marks: Mapping[int, str] | None = None,
) -> list[Profile]:
    """Profile the columns at these positions.

    A column whose own cells do not show the decimal mark takes the one that a model was fitted on,
    or else that of the other columns if they agree. Failing those the separator suggests it, and
    thousands marks are refused as ambiguous.
    """
    missing, fitted_marks = _missing_numbers(options), fitted_marks or {}
    # Where the other columns are read anyway, they may settle the decimal mark.
    others = [] if table.columnar else sorted(set(range(len(table.header.names))) - set(positions))
    others = others[:100]
    size = max(50, min(_SAMPLE, 200 * _SAMPLE // max(len(positions) + len(others), 1)))
    samples = _first_values(table, positions, others, missing, size)
    names = table.header.written
    evidence = {j: _examine(cells, names[j].strip(), j, missing) for j, cells in samples.items()}
    marks = {found.decimal for found in evidence.values()} - {None}
    agreed = marks.pop() if len(marks) == 1 else None
    changed = {
        found.decimal for j, found in evidence.items() if found.decimal != fitted_marks.get(j)
    }
    usual = "," if table.separator == ";" else "."

    @cache
    def profile(found: _Evidence, fitted: str | None) -> Profile:
        mark = options.decimal or found.decimal
        if mark or not fitted:
            mark = mark or (None if found.typed else agreed)
            grouped = mark is not None
        else:  # between semicolons, 1,234 may have been written with a decimal comma
            mark, grouped = fitted, fitted in (",", usual)
        return Profile(
            found.kind, NumberFormat(mark or usual, grouped, found.unit, options.missing)
        )

    def fitted_mark(j: int) -> str | None:
        """The model's mark for a column, unless the table's other columns contradict it."""
        mark = fitted_marks.get(j)
        if options.decimal or evidence[j].decimal or evidence[j].typed or not mark:
            return None
        if changed <= {mark, None}:
            return mark
        for cell in filter(AMBIGUOUS.search, as_text(samples[j]).to_pylist()):
            raise ValueError(
                f"{table.header.origin}, column {names[j]!r}: {cell[:60]!r} is ambiguous. The "
                f"model was fitted on the decimal mark {mark!r}, but other columns here have "
                "another. Name this table's with --decimal."
            )
        return None

    return [profile(evidence[j], fitted_mark(j)) for j in positions]


def recount_labels(
    table: FileTable, positions: Sequence[int], options: ReadOptions
) -> dict[int, Kind]:
    """The kinds of columns whose first labels mostly differ, as a large category's do too."""
    if not positions:
        return {}
    missing = _missing_numbers(options)
    samples = _first_values(table, positions, (), missing, _LEVELS_SAMPLE)
    return {j: _kind_of_labels(_count_values(cells, missing)) for j, cells in samples.items()}


def _missing_numbers(options: ReadOptions) -> set[str]:
    return {*MISSING_NUMBER, *map(str.lower, options.missing)}


def _first_values(
    table: FileTable, needed: Sequence[int], others: Sequence[int], missing: set[str], size: int
) -> dict[int, pa.Array]:
    """Each column's first filled cells. Reading goes on until the needed columns have `size`."""
    positions = [*needed, *others]
    samples = dict.fromkeys(positions, pa.array([], pa.string()))
    for chunk in table.chunks_on_demand(positions):
        observed = pa.array(~np.any(list(chunk.asides.values()), 0)) if chunk.asides else None
        for j, cells in zip(positions, chunk.columns, strict=True):
            held = samples[j]
            if len(held) < size:
                cells = cells if observed is None else cells.filter(observed)
                cells = cells.drop_null() if cells.null_count else cells
                if (
                    cells.get_total_buffer_size() > MAX_CELL_CHARACTERS
                    and cells.type == pa.string()
                ):
                    cells = pc.utf8_slice_codeunits(cells, 0, _SAMPLED_CHARACTERS)
                if len(held):
                    more = cells[: size - len(held)]
                    pair = [held, more] if held.type == more.type else map(as_text, (held, more))
                    samples[j] = pa.concat_arrays(list(pair))
                else:
                    samples[j] = _from_first_value(cells, missing)[:size]
        if all(len(samples[j]) == size for j in needed):
            break
    return samples


def _from_first_value(cells: pa.Array, missing: set[str]) -> pa.Array:
    if not len(cells) or str(cells[0].as_py()).strip().lower() not in missing:
        return cells
    gaps = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(as_text(cells))), pa.array(missing))
    first = pc.index(gaps, False).as_py()
    return cells[first:] if first >= 0 else cells[:0]


def _examine(sample: pa.Array, name: str, position: int, missing: set[str]) -> _Evidence:
    if not len(sample):
        return _Evidence(Kind.EMPTY)
    if pa.types.is_temporal(sample.type):
        return _Evidence(Kind.DATE)
    typed = is_numeric(sample.type)
    values = plain_numbers(sample if typed else as_text(sample))
    if values is not None and _is_index(name, position, values):
        return _Evidence(Kind.INDEX, typed=typed)
    if values is not None and _is_serial_date(name, values):
        return _Evidence(Kind.SERIAL_DATE, typed=typed)
    if typed:
        return _Evidence(Kind.NUMBER, typed=True)
    text = as_text(sample)
    if values is not None:
        cells = (cell for piece in (text[:2], text) for cell in piece.to_pylist())  # seldom all
        shown = any("." in cell and not AMBIGUOUS.fullmatch(cell) for cell in cells)
        return _Evidence(Kind.NUMBER, "." if shown else None)
    counts = _count_values(text, missing)
    found = _examine_text(counts)
    if found.kind is Kind.NUMBER and all(map(str.isdecimal, counts)):
        return (
            _Evidence(Kind.INDEX)
            if _is_index(name, position, np.array([*counts.elements()], float))
            else found
        )
    return found


def _count_values(cells: pa.Array, missing: set[str]) -> Counter[str]:
    return Counter(
        c for c in map(str.strip, as_text(cells).to_pylist()) if c.lower() not in missing
    )


def _is_index(name: str, position: int, values: np.ndarray) -> bool:
    """Numbers where a program writes row labels, or distinct whole ones under a name like `id`."""
    if _WRITTEN_INDEX.fullmatch(name) or (position == 0 and not name):
        return True
    if not _INDEX_NAME.fullmatch(name):
        return False
    ordered = name.lower() not in ("index", "row") or bool((np.diff(values) > 0).all())
    return ordered and bool((values == values.round()).all()) and len(set(values)) == len(values)


def _is_serial_date(name: str, values: np.ndarray) -> bool:
    """Days since 1900, from 1954 to 2119, under a name such as `order date`."""
    return "date" in name_key(name).split() and bool(((values > 2e4) & (values < 8e4)).all())


def _examine_text(counts: Counter[str]) -> _Evidence:
    """Numbers if half the cells, or most distinct values, are: the rest are then bad cells."""
    total = counts.total()
    if 2 * sum(n for cell, n in counts.items() if _DATE.fullmatch(cell)) > total:
        return _Evidence(Kind.DATE)
    if len(counts) > 1 and all(map(_OPEN_RANGE.fullmatch, counts)):
        return _Evidence(_kind_of_labels(counts))
    matches = {cell: match for cell in counts if (match := _DRESSED.fullmatch(cell[:100]))}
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
        signs = [sign for sign in units if sign and sign[-1] in CURRENCY]
        digits = [match["digits"] for match in matches.values()]
        return _Evidence(Kind.NUMBER, _decimal_mark(digits), unit or next(iter(signs), ""))
    return _Evidence(_kind_of_labels(counts))


def _kind_of_labels(counts: Counter[str]) -> Kind:
    if len(counts) > MAX_LEVELS:
        return Kind.MANY_LABELS
    levels, total = len({label_key(cell, exact=False) for cell in counts}), counts.total()
    distinct = levels > max(total / 2, 10) or levels == total > 2
    return Kind.IDENTIFIER if distinct else Kind.CATEGORY


def _decimal_mark(numbers: Sequence[str]) -> str | None:
    """The mark under which more of the numbers make sense, if there is one."""
    point, comma = (sum(map(bool, map(_GRAMMARS[m].fullmatch, numbers))) for m in ".,")
    return "." if point > comma else "," if comma > point else None
