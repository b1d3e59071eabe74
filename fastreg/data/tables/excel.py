"""Excel and OpenDocument workbooks. A sheet is read whole."""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from threading import Event, Thread
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from fastreg.core import limits
from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import FORMATS, Chunk, Part, check_cell
from fastreg.data.tables.grid import HEAD_ROWS, TableGrid, find_table, locate_header
from fastreg.data.tables.names import check_columns, name_key, quoted
from fastreg.data.tables.numbers import AMBIGUOUS

_LOADER = Path(__file__).with_name("sheet_loader.py")
_POLL_SECONDS = 0.02
_SHRINK = "Delete any huge cell, or stray cell far from the table, or save it as CSV."


@dataclass(frozen=True)
class Sheet(Part):
    grid: TableGrid
    columns: list[pa.Array]

    def chunks(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Iterator[Chunk]:
        if self.columns:
            yield self.grid.chunk(self.columns, self.grid.skip + 1, positions)


def open_sheet(path: Path, wanted: Sequence[str], options: ReadOptions) -> Sheet:
    """The sheet that was asked for, or the only visible one that holds the wanted columns."""
    grids = _read_grids(path, options.sheet)
    reach = HEAD_ROWS + (options.header_row or 0)
    heads = {name: [list(map(_text, row)) for row in grid[:reach]] for name, grid in grids.items()}
    found = {name: locate_header(head, wanted, None)[1] for name, head in heads.items()}
    best = [name for name in found if found[name] == max(found.values())]
    if not best:
        raise ValueError(f"{path} is empty")
    if len(best) > 1:
        which = "each hold" if found[best[0]] else "all lack"
        raise ValueError(
            f"{path}: sheets {quoted(best)} {which} the columns asked for. Choose with --sheet."
        )
    grid = find_table(heads[best[0]], wanted, options, f"{path}, sheet {best[0]!r}")
    cells = zip(*grids[best[0]][grid.skip :], strict=True)
    return Sheet(grid.header, grid, [_array(column) for column in cells])


def _read_grids(path: Path, sheet: str | None) -> dict[str, list[list]]:
    """The cells of the named sheet, or of each visible one, if it has any."""
    _check_unpacked_size(path)
    with closing(_Loader(path)) as loader:
        visible = loader.sheets()
        names = [name for name in visible if visible[name]]
        if sheet is not None:
            names = [name for name in visible if name_key(name) == name_key(sheet)]
            if not names:
                raise ValueError(f"{path} has no sheet {sheet!r}, only {quoted([*visible])}.")
        return {name: grid for name in names if (grid := loader.grid(name))}


def _check_unpacked_size(path: Path) -> None:
    """Refuse an archive that would take long to unpack. An .xls file is none."""
    limit = max(limits.MAX_UNPACKED_BYTES, limits.MAX_UNPACKED_RATIO * path.stat().st_size)
    with suppress(BadZipFile), ZipFile(path) as archive:
        if (unpacked := sum(member.file_size for member in archive.infolist())) > limit:
            raise ValueError(
                f"{path} unpacks to {unpacked:,} bytes, past the limit of {limit:,} for a workbook "
                f"of its size. {_SHRINK}"
            )


class _Loader:
    """`sheet_loader.py` in a child process, with a thread that watches its memory.

    The library allocates every cell out to a sheet's last value before it tells the extent.
    """

    def __init__(self, path: Path) -> None:
        size = path.stat().st_size
        self._max_cells = max(limits.MAX_SHEET_CELLS, size)
        self._max_bytes = max(limits.MAX_WORKBOOK_MEMORY, limits.MAX_WORKBOOK_RATIO * size)
        self._path, self._cells, self._too_large = path, 0, Event()
        command, pipe = [sys.executable, "-P", str(_LOADER), str(path)], subprocess.PIPE
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        Thread(target=self._watch, daemon=True).start()

    def sheets(self) -> dict[str, bool]:
        """Each sheet's name, and whether it is visible."""
        return self._receive(str(self._path))

    def grid(self, name: str) -> list[list]:
        """A sheet's cells, with empty rows above so that rows keep their numbers."""
        assert self._child.stdin
        self._child.stdin.write(pickle.dumps(name))
        self._child.stdin.flush()
        place = f"{self._path}, sheet {name!r}"
        above, rows, columns = self._receive(place)
        check_columns(columns, place)
        self._cells += (above + rows) * columns
        if self._cells > self._max_cells:
            raise ValueError(
                f"{place} spans {above + rows:,} rows and {columns:,} columns, past the limit of "
                f"{self._max_cells:,} cells for all the sheets read. {_SHRINK}"
            )
        return [[None] * columns] * above + self._receive(place)

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()

    def _receive(self, place: str) -> Any:
        assert self._child.stdout
        try:
            reply = pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            if self._too_large.is_set():
                raise ValueError(
                    f"{place} needs more than {self._max_bytes >> 20:,} MiB of memory, the limit "
                    f"for a workbook of its size. {_SHRINK}"
                ) from None
            reply = f"its reader ended with code {self._child.wait()}"
        if isinstance(reply, str) and "Cell limit exceeded" in reply:  # the library's own limit
            raise ValueError(
                f"{place} spans more than the limit of {self._max_cells:,} cells. {_SHRINK}"
            )
        if isinstance(reply, str):
            raise ValueError(
                f"{self._path} is not a workbook that can be read: {reply}. "
                f"The supported formats are {FORMATS}."
            )
        return reply

    def _watch(self) -> None:
        import psutil

        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._child.pid)
            while self._child.returncode is None:
                # On Windows, a virtual environment's Python is a launcher with a child.
                family = [process, *process.children()] if psutil.WINDOWS else [process]
                if sum(member.memory_info().rss for member in family) > self._max_bytes:
                    self._too_large.set()
                    self._child.kill()
                time.sleep(_POLL_SECONDS)


def _array(cells: Sequence[object]) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        return pa.array(cells, pa.float64())
    if kinds in ({bool}, {date}):
        return pa.array(cells)
    return pa.array([_text(cell) or None for cell in cells], pa.string())


def _text(cell: object) -> str:
    if isinstance(cell, str):
        check_cell(len(cell), "The workbook")
        return cell
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # Among numbers stored as text, a true 1.234 must not pass for a thousand and more.
        return text + "0" if AMBIGUOUS.fullmatch(text) else text
    return "" if cell is None else str(cell)
