"""`fastreg render`."""

from pathlib import Path
from typing import Annotated

import typer

from fastreg.cli.console import out


def render(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of stored results.")],
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT",
            help="Also write each chart here as SVG and PDF, and each table as LaTeX and Markdown.",
        ),
    ] = None,
) -> None:
    """Draw the report again from stored results, with no measuring."""
    from fastreg.report.render import render as draw

    out.print(f"Report: {draw(folder, export)}")
    if export:
        out.print(f"Charts and tables: {export}")
