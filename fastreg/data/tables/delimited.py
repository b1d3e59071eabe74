"""CSV, TSV and their kin.

Three parsers, fastest first, each go on from the row at which the one before gave up: `large_text`,
Arrow, which takes any rows of the header's length, and the csv module.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastreg.core.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import FORMATS, Chunk, Part, batched, block_bytes, chunk_rows
from fastreg.data.tables.grid import HEAD_ROWS, TableGrid, find_table, locate_header
from fastreg.data.tables.names import check_columns

SMALL_BYTES = 1 << 22
_SAMPLE_CELLS, _SAMPLE_BYTES, _BATCH_BYTES = 210_000, 1 << 18, 1 << 20
_SEPARATORS = ",;\t| "
_HEAD_CHARACTERS = 1 << 18
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_QUOTED_OR_TAB = re.compile(r'("[^"]*")|\t')
_ALIGNED = re.compile(r"\d {2,}[-+.\d]")


def split_suffix(path: Path) -> tuple[str, str | None]:
    """A file's suffix in lower case, and its compression: (".csv", "gzip") for `a.csv.gz`."""
    compression = _COMPRESSIONS.get(path.suffix.lower())
    return (path.with_suffix("") if compression else path).suffix.lower(), compression


@contextmanager
def _unpacked(path: Path) -> Iterator[pa.NativeFile]:
    with pa.input_stream(path, compression=split_suffix(path)[1]) as stream:
        try:
            yield stream
        except OSError as error:  # Arrow names no file when it cannot decompress one
            raise ValueError(f"{path} cannot be read: {error}") from None


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """A text file's lines, with their ends. No more of a line is read than the limit allows."""
    try:
        with _unpacked(path) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_CELL_CHARACTERS), ""), 1):
                if len(line) == MAX_CELL_CHARACTERS:
                    raise ValueError(
                        f"{path}, line {number} is too long: the limit for a line or a cell is "
                        f"{MAX_CELL_CHARACTERS:,} characters, and for columns {MAX_COLUMNS:,}"
                    )
                yield line
    except UnicodeError:
        raise _not_text(path, encoding) from None


def _not_text(path: Path, encoding: str) -> ValueError:
    return ValueError(
        f"{path} is not {encoding} text. If it is text, name its encoding with --encoding (Excel "
        "on Windows writes cp1252, or utf-16 as 'Unicode text'). If not, save it in a supported "
        f"format: {FORMATS}."
    )


def head_lines(path: Path, options: ReadOptions) -> list[str]:
    """The first lines of a text file: fewer if they are very long."""
    lines: list[str] = []
    size, least = 0, (options.header_row or 0) + 12
    for line in islice(read_lines(path, options.encoding), least + HEAD_ROWS):
        lines.append(line if lines else line.removeprefix("\ufeff"))
        size += len(line)
        if size > _HEAD_CHARACTERS and len(lines) >= least:
            break
    if lines and "\0" in lines[0]:
        raise _not_text(path, options.encoding)
    return lines


@dataclass(frozen=True)
class DelimitedFile(Part):
    """A text file, whose rows follow the lines in `preamble`.

    If `cached`, the cells are parsed once and kept for later passes.
    """

    grid: TableGrid
    path: Path
    encoding: str
    separator: str
    preamble: Sequence[str]
    padded: bool
    line_length: int
    cached: bool = False

    @property
    def small(self) -> bool:
        return self.path.stat().st_size <= SMALL_BYTES

    def chunks(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Iterator[Chunk]:
        utf8 = codecs.lookup(self.encoding).name == "utf-8"
        if marks and utf8 and self.separator in _SEPARATORS and not (self.small or self.padded):
            return self._converted_chunks(positions, marks)
        return self._chunks(self._cache if self.cached else self._batches(0), positions, 0)

    def _converted_chunks(self, positions: Sequence[int], marks: Sequence[str]) -> Iterator[Chunk]:
        from fastreg.data.tables.large_text import converted_blocks

        # A column that is wanted both as numbers and as labels needs its text.
        wanted = dict(zip(positions, chain(marks, repeat("")), strict=False))
        done = 0
        with _unpacked(self.path) as stream, io.BufferedReader(stream) as file:
            order_mark = codecs.BOM_UTF8 * file.peek().startswith(codecs.BOM_UTF8)
            file.read(len(order_mark + "".join(self.preamble).encode()))
            for block in converted_blocks(file, self.separator, len(self.header.names), wanted):
                if block is None:
                    yield from self._chunks(self._batches(done), positions, done)
                    return
                (columns, values), first = block, self.grid.skip + 1 + done
                chunk = self.grid.chunk(columns, first, positions)
                numbers = values[list(positions[: len(marks)])]
                if len(chunk.rows) < len(columns[0]):
                    numbers = numbers[:, chunk.rows - first]
                yield replace(chunk, numbers=numbers)
                done += len(columns[0])

    def _chunks(
        self, batches: Iterable[list[pa.Array]], positions: Sequence[int], done: int
    ) -> Iterator[Chunk]:
        row, last = self.grid.skip + 1 + done, ""
        for columns in batches:
            yield self.grid.chunk(columns, row, positions)
            row, last = row + len(columns[0]), columns[-1][-1].as_py() or ""
        # Arrow and the csv module let a quote that is never closed swallow the rest of the file.
        if "\n" in last and last.count(self.separator) >= max(len(self.header.names) - 1, 1):
            raise ValueError(f"{self.path}, row {row - 1}: a quote is opened and never closed")

    def estimate(self) -> int:
        return self.path.stat().st_size // self.line_length

    @cached_property
    def _cache(self) -> list[list[pa.Array]]:
        return list(self._batches(0))

    def _batches(self, done: int) -> Iterator[list[pa.Array]]:
        """The cells of the rows after the first `done`."""
        if not self.padded:
            try:
                for batch in filter(len, self._regular_batches(done)):
                    yield batch.columns
                    done += len(batch)
                return
            except (pa.ArrowInvalid, UnicodeError):
                pass  # a row of another length, which only the csv module can place and judge
        yield from self._irregular_batches(done)

    def _regular_batches(self, done: int) -> Iterator[pa.RecordBatch]:
        if not (done or self.small):  # a sample of the columns needs only a short first batch
            rows = max(64, _SAMPLE_CELLS // len(self.header.names))
            size = min(block_bytes(_SAMPLE_BYTES, len(self.header.names)), rows * self.line_length)
            for batch in islice(self._arrow_batches(0, size), 1):
                yield batch
                done = len(batch)
        yield from self._arrow_batches(done, block_bytes(_BATCH_BYTES, len(self.header.names)))

    def _arrow_batches(self, done: int, size: int) -> Iterator[pa.RecordBatch]:
        names = [str(j) for j in range(len(self.header.names))]
        reading = pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows=len(self.preamble),
            skip_rows_after_names=done,
            encoding=self.encoding,
            use_threads=False,  # they only delay the first batch
            block_size=size,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
        )
        as_text = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        )
        with (
            _unpacked(self.path) as stream,
            pyarrow.csv.open_csv(stream, reading, parsing, as_text) as reader,
        ):
            yield from reader

    def _irregular_batches(self, done: int) -> Iterator[list[pa.Array]]:
        width = len(self.header.names)
        lines = islice(read_lines(self.path, self.encoding), len(self.preamble), None)
        records = _reader(lines, self.separator)
        numbered = islice(enumerate(records, self.grid.skip + 1), done, None)
        rows = (r if len(r) == width else self._fitted(r, row) for row, r in numbered)
        try:
            for batch in batched(rows, chunk_rows(8 * width), lambda row: len("".join(row))):
                cells = pa.array(batch, pa.list_(pa.string())).values
                cells = pc.if_else(pc.equal(cells, ""), None, cells)
                yield [cells.take(np.arange(j, len(cells), width)) for j in range(width)]
        except csv.Error as error:
            raise ValueError(f"{self.path}: {error}. Is a quote never closed?") from None

    def _fitted(self, cells: list[str], row: int) -> list[str]:
        """Pad or cut a row of the wrong length, if no cell can have slipped sideways."""
        width = len(self.header.names)
        if not any(map(str.strip, cells[width if len(cells) > width else 1 :])):
            return (cells + [""] * width)[:width]
        fix = (
            "Put quotes round cells that hold the separator"
            if len(cells) > width
            else "Complete or remove the row, and close any open quote"
        )
        raise ValueError(
            f"{self.path}, row {row} has {len(cells)} cells, but the header has {width}: "
            f"{self.separator.join(cells)[:80]!r}. {fix}; if {self.separator!r} is not the "
            "separator or the header was misplaced, give --separator or --header-row."
        )


def _reader(lines: Iterable[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    if separator == " ":
        lines = map(_spaces_only, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _spaces_only(line: str) -> str:
    """Where spaces separate cells, tabs do too, and neither starts a cell at the line's end."""
    if "\t" in line:
        line = _QUOTED_OR_TAB.sub(lambda found: found[1] or " ", line)
    return line.rstrip() + "\n"


def open_delimited(
    path: Path, lines: list[str], wanted: Sequence[str], options: ReadOptions
) -> DelimitedFile:
    if not any(map(str.strip, lines)):
        raise ValueError(f"{path} is empty")
    declared = re.fullmatch(r'"?sep=([\t -~])"?\W*', lines[0])
    try:
        separator = options.separator or (
            declared[1] if declared else _find_separator(lines, wanted, options)
        )
        reader = _reader(lines, separator)
        rows, ends = [], []
        for row in reader:
            check_columns(len(row), path)
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from None
    quoted_start = all(line.startswith('"') for line in lines[1:] if line.strip())
    grid = find_table(rows, wanted, options, str(path), separator, quoted_start)
    # Arrow neither sees a quote that follows a space nor joins runs of spaces.
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    skip_lines = ends[grid.skip - 1] if grid.skip else 0
    length = len(max(lines[skip_lines:] or lines, key=len).encode(options.encoding))
    return DelimitedFile(
        grid.header, grid, path, options.encoding, separator, lines[:skip_lines], padded, length
    )


def _find_separator(lines: list[str], wanted: Sequence[str], options: ReadOptions) -> str:
    """Choose the separator that reveals the wanted names, then by rows as long as the header."""

    def score(separator: str) -> tuple[int, bool, float, bool, bool]:
        rows = []
        for row in _reader(lines, separator):
            if len(row) > MAX_COLUMNS:  # it wins, to be refused, unless another splits evenly
                return 0, True, 0.5, False, False
            rows.append(row)
        at, found = locate_header(rows, wanted, options.header_row)
        width, body = len(rows[at]), [row for row in rows[at + 1 :] if row]
        even = sum(len(row) == width for row in body) / max(len(body), 1)
        splits = width > 1 and (separator != " " or even == 1)
        # Commas also occur inside numbers, so they lose a tie with any other separator.
        return found, splits, round(even, 1), separator == " " and aligned, separator in ";\t|"

    present = [s for s in _SEPARATORS if any(s in line for line in lines)] or [","]
    tabbed = " " in present and 2 * sum("\t" in line for line in lines) > len(lines)
    aligned = tabbed and any(map(_ALIGNED.search, lines))
    if tabbed and not aligned:  # the spaces are inside cells
        present.remove(" ")
    if len(present) == 1 and present[0] in lines[0] and present != [" "]:
        return present[0]
    return max(dict.fromkeys([*present, "\t"]), key=score)
