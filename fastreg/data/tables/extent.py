"""How far a workbook's sheets reach, found before the reader allocates every cell in reach."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

from fastreg.core.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO

UNREADABLE = BadZipFile, ElementTree.ParseError, KeyError, RuntimeError, zlib.error
_BLOCK_BYTES = 1 << 18
_DECLARED = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_FAR_ADDRESS = re.compile(rb' r="(?:[A-Z]{3}|[A-Z]+\d{5})')  # past column ZZ or row 9,999
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([ /][^>]*)?>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d+)"')
_ODS_NAME = re.compile(rb'table:name="([^"]*)"')


def check_extent(path: Path, sheet: str, rows: int, columns: int) -> None:
    """Refuse a sheet whose cells, empty ones included, are out of proportion to its file."""
    if rows * columns > (limit := _cell_limit(path)):
        raise ValueError(
            f"{path}, sheet {sheet!r} spans {rows:,} rows and {columns:,} columns, past the limit "
            f"of {limit:,} cells. Delete any stray cell far from the table, or save it as CSV."
        )


def _cell_limit(path: Path) -> int:
    return max(MAX_SHEET_CELLS, path.stat().st_size)


def stored_extents(path: Path) -> dict[str, tuple[int, int]]:
    """The rows and columns of each sheet of an .xlsx file.

    Opening an .ods file reads all its sheets, so one that reaches too far is refused here.
    """
    if not is_zipfile(path):
        return {}
    with ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > (limit := max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * path.stat().st_size)):
            raise ValueError(
                f"{path} unpacks to {unpacked:,} bytes, past the limit of {limit:,} for a workbook "
                "of its size. Remove any huge cell, or save it as CSV."
            )
        if "content.xml" in archive.namelist():
            _check_ods(archive.open("content.xml"), path)
        return {
            name: _xlsx_extent(archive.open(member), _cell_limit(path))
            for name, member in _xlsx_sheets(archive).items()
        }


def _xlsx_sheets(archive: ZipFile) -> dict[str, str]:
    """Each sheet's name, and the member of the archive that holds its cells."""
    members = {PurePosixPath(name).name: name for name in archive.namelist()}
    if "workbook.xml" not in members:
        return {}
    links = ElementTree.fromstring(archive.read(members["workbook.xml.rels"]))
    targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    book = ElementTree.fromstring(archive.read(members["workbook.xml"]))
    return {
        sheet.get("name", ""): members[targets[value]]
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and targets.get(value) in members
    }


def _xlsx_extent(xml: IO[bytes], limit: int) -> tuple[int, int]:
    """The last row and column with a value.

    The extent that a sheet declares counts cells that are only formatted. Where it is within the
    limit, it spares the scan, unless the sheet is short and has an address far out.
    """
    rows = columns = 0
    for block in _blocks(xml):
        declared = _DECLARED.search(block, 0, 4096)
        if declared and (len(block) > _BLOCK_BYTES // 2 or not _FAR_ADDRESS.search(block)):
            extent = int(declared[2]), _column_number(declared[1])
            if extent[0] * extent[1] <= limit:
                return extent
        if cells := _FILLED_CELL.findall(block):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
    return rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _check_ods(xml: IO[bytes], path: Path) -> None:
    """An .ods file gives no addresses: rows and cells follow each other, with counts of repeats."""
    sheet, row, column, columns = "", 0, 0, 0
    for block in _blocks(xml):
        rows = 0
        for tag, attributes in _ODS_TAG.findall(block):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                check_extent(path, sheet, rows, columns)
                name = _ODS_NAME.search(attributes)
                sheet, row, rows, columns = name[1].decode() if name else "", 0, 0, 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value" in attributes:
                    rows, columns = row, max(columns, column)
        check_extent(path, sheet, rows, columns)


def _blocks(xml: IO[bytes]) -> Iterator[bytes]:
    """XML in blocks that cut no tag."""
    rest = b""
    while block := xml.read(_BLOCK_BYTES):
        whole, end, rest = (rest[-_BLOCK_BYTES:] + block).rpartition(b">")
        yield whole + end
