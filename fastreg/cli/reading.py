"""The options of every command that reads a user's table."""

from typing import Annotated

import typer

from fastreg.cli.option_groups import option, with_options
from fastreg.data.options import ReadOptions


def _read_options(
    ignore: Annotated[list[str] | None, option("Columns to leave out.", "A,B")] = None,
    categorical: Annotated[list[str] | None, option("Columns to read as labels.", "A,B")] = None,
    missing: Annotated[
        list[str] | None,
        option("One more spelling of a missing value, such as -999. Repeatable.", "TEXT"),
    ] = None,
    decimal: Annotated[str | None, option("The decimal mark: . or ,", "MARK")] = None,
    separator: Annotated[str | None, option("One character, or 'tab'.", "CHAR")] = None,
    header_row: Annotated[int | None, option("The header's row; 0 for none.", "N")] = None,
    sheet: Annotated[str | None, option("The sheet of a workbook.", "NAME")] = None,
    encoding: Annotated[
        str,
        typer.Option(help="The text encoding, if not UTF-8.", metavar="NAME", show_default=False),
    ] = "utf-8",
    exact_labels: Annotated[
        bool, option("Take labels as written: A is not a, NA is a label.", None, "--exact-labels")
    ] = False,
) -> ReadOptions:
    return ReadOptions(
        separator="\t" if separator in ("tab", "\\t") else separator,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header_row=header_row,
        missing=tuple(missing or ()),
        categorical=tuple(categorical or ()),
        ignore=tuple(ignore or ()),
        exact_labels=exact_labels,
    )


with_read_options = with_options("reading", _read_options)
