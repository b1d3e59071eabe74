"""Where the table lies in a grid of cells that people have typed in: titles, units, totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import FOOTNOTE, TOTALS, Chunk
from fastreg.data.tables.names import Header, name_key
from fastreg.data.tables.numbers import SPREADSHEET_ERROR, missing_numbers

HEAD_ROWS = 200
_STARTS_AS_NUMBER = re.compile(r"\s*[-+−($€£¥.,]{0,3}\d")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
_HEADER_ADVICE = " If that row is no header, give --header-row 0, or the header's row."
_TOTALS = [
    case(word) + end
    for word in ("total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt")
    for case in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":", " ")
]

TextRows = Sequence[Sequence[str]]
_TextTest = Callable[[pa.Array], pa.Array]


@dataclass(frozen=True)
class TableGrid:
    """The header, how many rows precede the data, and which columns hold text."""

    header: Header
    skip: int
    text_columns: tuple[int, ...]
    total_columns: tuple[int, ...]

    def chunk(self, columns: Sequence[pa.Array], first_row: int, wanted: Sequence[int]) -> Chunk:
        """Consecutive rows of the grid, less the empty ones, with footnotes and totals marked."""
        size = len(columns[0])
        rows = np.arange(first_row, first_row + size)
        chosen = [columns[position] for position in wanted]
        if len(columns) == 1:  # here an empty row is a missing value
            return Chunk(self.header.origin, chosen, rows)
        alone = _all_blank(columns[1:], np.ones(size, bool))
        footnotes = alone & _marked(columns[0], _is_words) if alone.any() else alone
        non_data = {FOOTNOTE: footnotes, TOTALS: self._totals(columns)}
        keep = ~_all_blank(columns[:1], alone)
        if not keep.all():
            mask = pa.array(keep)
            chosen, rows = [column.filter(mask) for column in chosen], rows[keep]
        non_data = {reason: marks[keep] for reason, marks in non_data.items() if marks.any()}
        return Chunk(self.header.origin, chosen, rows, non_data)

    def _totals(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Mark the rows whose only text is a word such as "Total"."""
        totals = np.zeros(len(columns[0]), bool)
        for j in self.total_columns:
            named = _marked(columns[j], lambda cells: pc.is_in(cells, pa.array(_TOTALS)))
            totals |= _all_blank([columns[k] for k in self.text_columns if k != j], named)
        return totals


def _marked(column: pa.Array, test: _TextTest, empty: bool = False) -> np.ndarray:
    """Mark the cells of text that pass a test, and if `empty`, those that hold nothing."""
    if pa.types.is_dictionary(column.type):  # its spellings are tested once each
        marks = _marked(column.dictionary, test, empty)
        return marks.take(column.indices.to_numpy()) if marks.any() else np.zeros(len(column), bool)
    if pa.types.is_string(column.type):
        return test(column).fill_null(empty).to_numpy(zero_copy_only=False)
    return column.is_null().to_numpy(zero_copy_only=False) if empty else np.zeros(len(column), bool)


def _is_words(cells: pa.Array) -> pa.Array:
    """Whether a cell starts neither as a number nor as an error."""
    pattern = f"^(?:{_STARTS_AS_NUMBER.pattern}|{SPREADSHEET_ERROR.pattern})"
    return pc.invert(pc.match_substring_regex(cells, pattern))


def _all_blank(columns: Sequence[pa.Array], among: np.ndarray) -> np.ndarray:
    for column in columns:
        if not among.any():
            break
        among = among & _marked(column, pc.utf8_is_space, empty=True)
    return among


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def locate_header(rows: TextRows, wanted: Sequence[str], given: int | None) -> tuple[int, int]:
    """The index of the row likeliest to be the header, and how many wanted names it holds.

    The names that the user asked for tell the header from titles and export details. Failing
    those, it is the first row that is about as full as any.
    """
    keys = {name_key(name) for name in wanted}
    if given:
        if given > len(rows):
            raise ValueError(f"--header-row {given}: the file has only {len(rows)} rows")
        return given - 1, len(keys.intersection(map(name_key, rows[given - 1])))
    filled = [_count_filled(row) for row in rows]
    typical = sorted(filled)[len(filled) * 3 // 4]
    best = next(i for i, count in enumerate(filled) if count >= min(typical, 0.7 * typical + 1))
    found = 0
    for i, row in enumerate(rows):
        held = len(keys.intersection(map(name_key, row))) if filled[i] else 0
        if held > found or (held == found > 0 and filled[i] > filled[best]):
            best, found = i, held
        if found == len(keys) and 2 * filled[best] > typical + 1:
            break
    return best, found


def find_table(
    rows: TextRows,
    wanted: Sequence[str],
    options: ReadOptions,
    origin: str,
    separator: str | None = None,
    quoted_start: bool = False,
) -> TableGrid:
    """Locate the table in a grid's first rows. If `quoted_start`, each first cell had quotes."""
    if not any(map(_count_filled, rows)):
        raise ValueError(f"{origin} is empty")
    at, found = locate_header(rows, wanted, options.header_row)
    names, skip, notes = list(rows[at]), at + 1, []
    if options.header_row == 0 or (options.header_row is None and not found and _is_data(names)):
        names, skip = [f"column {j + 1}" for j in range(len(names))], at
        notes.append(f"{origin} has no header: its columns are 'column 1', 'column 2' and so on.")
    body = [row for row in rows[skip:] if _count_filled(row) > min(1, len(names) - 1)]
    if body and all(len(row) == len(names) + 1 and row[-1].strip() for row in body):
        if not _has_row_names(body, separator, quoted_start):
            raise ValueError(
                f"{origin}: the rows have one cell more than the header in row {at + 1}. "
                "Name every column, and put quotes round cells that hold the separator."
            )
        notes.append(f"{origin}: the header is a cell short, so each row's first cell is its name.")
        names.insert(0, "")
    text = _text_columns(body[1:] or body, len(names))
    if len(body) > 1 and _is_units(body, text, options):
        skip = rows.index(body[0], skip) + 1
        notes.append(f"{origin}, row {skip} was read as the columns' units, not as data.")
    header = Header(names, origin, notes, _HEADER_ADVICE if skip > at and not found else "")
    labelled = {j for name in options.categorical for j in header.matches(name)}
    totals = [
        j
        for j in {0, *text[:1]} - labelled
        if sum(row[j] in _TOTALS for row in body if j < len(row)) < 2
    ]
    return TableGrid(header, skip, text, tuple(totals))


def _is_data(cells: Sequence[str]) -> bool:
    counts_columns = list(cells) == [str(j) for j in range(len(cells))]  # pandas' default names
    return not counts_columns and all(_NUMBER.fullmatch(cell) for cell in cells if cell.strip())


def _has_row_names(body: TextRows, separator: str | None, quoted_start: bool) -> bool:
    """Whether the first cells are the row names that R leaves out of the header.

    A comma inside an unquoted number also gives each row one cell more, so commas need more proof.
    """
    first = [row[0].strip() for row in body]
    if len(set(first)) < len(first):
        return False
    named = not any(map(_STARTS_AS_NUMBER.match, first))
    if separator != ",":
        return quoted_start or named or all(map(str.isdecimal, first))
    numbered = first == [str(i + 1) for i in range(len(first))]
    split_number = all(row[-1].isdigit() and "." not in "".join(row) for row in body)
    return (quoted_start and not named) or ((numbered or named) and not split_number)


def _text_columns(body: TextRows, width: int) -> tuple[int, ...]:
    columns = islice(zip_longest(*body[:9], fillvalue=""), width)
    return tuple(
        j
        for j, cells in enumerate(columns)
        if 2 * sum(map(bool, map(_STARTS_AS_NUMBER.match, cells))) < _count_filled(cells)
    )


def _is_units(body: TextRows, text_columns: Sequence[int], options: ReadOptions) -> bool:
    """Whether the first row holds units: words where numbers belong, and no label that recurs."""
    row, text, missing = body[0], set(text_columns), missing_numbers(options.missing)
    cells = [cell.strip() for j, cell in enumerate(row) if j not in text]
    words = [cell for cell in cells if cell.lower() not in missing]
    labels = [j for j in text if j < len(row) and row[j].strip()]
    if any(row[j] in other[j : j + 1] for j in labels for other in body[1:]):
        return False
    return len(words) > bool(labels or len(row) == 1) and not any(
        _STARTS_AS_NUMBER.match(word) or SPREADSHEET_ERROR.fullmatch(word) for word in words
    )
