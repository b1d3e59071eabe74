"""What each column holds, judged from its first values so that chunking cannot change it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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

_SAMPLE = 1000
_GRAMMARS = {mark: re.compile(grammar(mark, grouped=True)) for mark in ".,"}
_DRESSED = re.compile(
    rf"[-+−(]?(?P<before>[A-Z]{{0,2}}[{CURRENCY}]|(?:USD|EUR|GBP|CHF)(?=\s))?\s*[-+−(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?\.?(?:[eE][-+]?\d+)?)[-)]?"
    rf"(?P<gap>\s*)(?P<after>(?:[^\W\d]|[%°{CURRENCY}])[^\s)]{{0,11}})?\)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d\d?:\d\d(?::[\d.]+)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ].*)?",
    re.IGNORECASE,
)
_INDEX_NAME = re.compile(r"|unnamed: \d+|__index_level_\d+__|index|row|(.*[ _])?id", re.IGNORECASE)


class Kind(Enum):
    """The values complete the sentence "The column ..."."""

    NUMBER = "holds numbers"
    CATEGORY = "holds text"
    IDENTIFIER = "looks like an identifier: most of its values differ"
    INDEX = "numbers the rows"
    DATE = "holds dates or times"
    SERIAL_DATE = "looks like dates as a spreadsheet counts them"
    EMPTY = "is empty"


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


def survey(table: FileTable, positions: Sequence[int], options: ReadOptions) -> list[Profile]:
    """Profile the columns at these positions.

    A column whose own cells do not show the decimal mark takes it from the others if they agree.
    Failing that the separator suggests it, and thousands marks are refused as ambiguous.
    """
    missing = {*MISSING_NUMBER, *map(str.lower, options.missing)}
    # Where the other columns are read anyway, they may settle the decimal mark.
    others = [] if table.columnar else sorted(set(range(len(table.header.names))) - set(positions))
    samples = _first_values(table, positions, others[:100], missing)
    names = table.header.written
    evidence = {j: _examine(cells, names[j].strip(), missing) for j, cells in samples.items()}
    marks = {found.decimal for found in evidence.values()} - {None}
    agreed = marks.pop() if len(marks) == 1 else None
    usual = "," if table.separator == ";" else "."

    @cache
    def profile(found: _Evidence) -> Profile:
        mark = options.decimal or found.decimal or agreed
        style = NumberFormat(mark or usual, mark is not None, found.unit, options.missing)
        return Profile(found.kind, style)

    return [profile(evidence[j]) for j in positions]


def _first_values(
    table: FileTable, needed: Sequence[int], others: Sequence[int], missing: set[str]
) -> dict[int, pa.Array]:
    """Each column's first filled cells. Reading goes on until the needed columns have enough."""
    positions = [*needed, *others]
    size = max(50, min(_SAMPLE, 200 * _SAMPLE // len(positions)))
    samples = dict.fromkeys(positions, pa.array([], pa.string()))
    for chunk in table.chunks_on_demand(positions):
        observed = pa.array(~np.any(list(chunk.asides.values()), 0)) if chunk.asides else None
        for j, cells in zip(positions, chunk.columns, strict=True):
            held = samples[j]
            if len(held) < size:
                cells = cells if observed is None else cells.filter(observed)
                cells = cells.drop_null() if cells.null_count else cells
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


def _examine(sample: pa.Array, name: str, missing: set[str]) -> _Evidence:
    if not len(sample):
        return _Evidence(Kind.EMPTY)
    if pa.types.is_temporal(sample.type):
        return _Evidence(Kind.DATE)
    typed = is_numeric(sample.type)
    values = plain_numbers(sample if typed else as_text(sample))
    if values is not None and _is_index(name, values):
        return _Evidence(Kind.INDEX)
    if values is not None and _is_serial_date(name, values):
        return _Evidence(Kind.SERIAL_DATE)
    if typed:
        return _Evidence(Kind.NUMBER)
    text = as_text(sample)
    if values is not None:
        cells = (cell for piece in (text[:2], text) for cell in piece.to_pylist())  # seldom all
        shown = any("." in cell and not AMBIGUOUS.fullmatch(cell) for cell in cells)
        return _Evidence(Kind.NUMBER, "." if shown else None)
    counts = Counter(c for c in map(str.strip, text.to_pylist()) if c.lower() not in missing)
    found = _examine_text(counts)
    if found.kind is Kind.NUMBER and all(map(str.isdecimal, counts)):
        return (
            _Evidence(Kind.INDEX)
            if _is_index(name, np.array([*counts.elements()], float))
            else found
        )
    return found


def _is_index(name: str, values: np.ndarray) -> bool:
    """Distinct whole numbers under a name such as `id`, or under none."""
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
    matches = {cell: match for cell in counts if (match := _DRESSED.fullmatch(cell[:100]))}
    units: Counter[str] = Counter()
    for cell, match in matches.items():
        units[match["before"] or match["after"] or ""] += counts[cell]
    unit = max(units, key=units.__getitem__, default="")
    shared = unit if len(matches) > 2 and units[unit] >= 0.9 * total else None
    numbers = [
        cell
        for cell, match in matches.items()
        # "12 kg" and "5%" are numbers; "1st" and "4WD" are labels.
        if match["gap"] or (match["after"] or "") in ("", "%", *CURRENCY, shared)
    ]
    numbers += filter(SPREADSHEET_ERROR.fullmatch, counts)
    if 2 * sum(map(counts.__getitem__, numbers)) >= total or 2 * len(numbers) > len(counts):
        signs = [sign for sign in units if sign and sign[-1] in CURRENCY]
        digits = [match["digits"] for match in matches.values()]
        return _Evidence(Kind.NUMBER, _decimal_mark(digits), unit or next(iter(signs), ""))
    levels = len({label_key(cell, exact=False) for cell in counts})
    distinct = levels > max(total / 2, 10) or levels == total > 2
    return _Evidence(Kind.IDENTIFIER if distinct else Kind.CATEGORY)


def _decimal_mark(numbers: Sequence[str]) -> str | None:
    """The mark under which more of the numbers make sense, if there is one."""
    point, comma = (sum(map(bool, map(_GRAMMARS[m].fullmatch, numbers))) for m in ".,")
    return "." if point > comma else "," if comma > point else None
