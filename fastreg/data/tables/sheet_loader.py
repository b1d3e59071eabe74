"""The program that loads a workbook for `excel.py`, which ends it if it takes too much memory.

It is run by its path and imports nothing of fastreg, so that it starts in milliseconds. It pickles
its replies to standard output: first the sheets' names, then for each name that it is sent the
sheet's extent and its rows. A reply that is text tells why the workbook cannot be read.
"""

import pickle
import sys
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum


def reply(value: object) -> None:
    pickler = pickle.Pickler(sys.stdout.buffer)
    pickler.dispatch_table = {CellError: lambda error: (str, (error.value,))}
    pickler.fast = True  # no table of the objects written, which would double their memory
    pickler.dump(value)
    sys.stdout.flush()


def serve(book: CalamineWorkbook) -> None:
    reply({sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in book.sheets_metadata})
    with suppress(EOFError):
        while True:
            reply_with_sheet(book, pickle.load(sys.stdin.buffer))


def reply_with_sheet(book: CalamineWorkbook, name: str) -> None:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    reply((sheet.start[0] if sheet.start else 0, sheet.height, sheet.width))
    reply(sheet.to_python(preserve_errors=True, empty_as_none=True))


if __name__ == "__main__":
    try:
        with open(sys.argv[1], "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            serve(CalamineWorkbook.from_filelike(file))
    except CalamineError as error:
        reply(str(error))
