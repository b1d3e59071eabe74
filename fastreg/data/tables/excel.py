"""Excel and OpenDocument workbooks. A sheet is read whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import FORMATS, Chunk, Part, check_cell
from fastreg.data.tables.extent import UNREADABLE, check_extent, stored_extents
from fastreg.data.tables.grid import HEAD_ROWS, TableGrid, find_table, locate_header
from fastreg.data.tables.names import name_key, quoted
from fastreg.data.tables.numbers import AMBIGUOUS


@dataclass(frozen=True)
class Sheet(Part):
    grid: TableGrid
    columns: list[pa.Array]

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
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
    try:
        extents = stored_extents(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if sheet is not None:
                names = [name for name in book.sheet_names if name_key(name) == name_key(sheet)]
                if not names:
                    raise ValueError(
                        f"{path} has no sheet {sheet!r}, only {quoted(book.sheet_names)}."
                    )
            for name in extents.keys() & names:
                check_extent(path, name, *extents[name])
            return {name: grid for name in names if (grid := _grid(book, name, path))}
    except (CalamineError, *UNREADABLE) as error:
        raise ValueError(
            f"{path} is not a workbook that can be read: {error}. "
            f"The supported formats are {FORMATS}."
        ) from None


def _grid(book: CalamineWorkbook, name: str, path: Path) -> list[list]:
    """The sheet's cells, with empty rows above so that rows keep their numbers."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    check_extent(path, name, sheet.height, sheet.width)
    rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    return [[None] * sheet.width] * sheet.start[0] + rows if sheet.start else []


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
    return cell.value if isinstance(cell, CellError) else "" if cell is None else str(cell)
