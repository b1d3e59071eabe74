"""A table as cells of text, and those as Markdown and LaTeX."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fastreg.report.blocks import Table
from fastreg.report.latex import latex_table
from fastreg.report.markdown import markdown_table, markdown_text


@dataclass(frozen=True)
class FormattedTable:
    """A table's cells as text. Numeric columns are set flush right."""

    title: str
    header: list[str]
    rows: list[tuple[str, ...]]
    numeric: list[bool]
    note: str

    @classmethod
    def of(cls, table: Table) -> Self:
        """Format every cell."""
        named = [(header, table.frame[name]) for name, header in table.headers.items()]
        columns = named or list(table.frame.items())
        cells = [
            [_cell(v, table.formats.get(str(name))) for v in column] for name, column in columns
        ]
        return cls(
            title=table.title,
            header=[str(name) for name, _ in columns],
            rows=list(zip(*cells, strict=True)),
            numeric=[column.infer_objects().dtype.kind in "iuf" for _, column in columns],
            note=table.note,
        )

    def markdown(self) -> str:
        """Write a GitHub-flavoured pipe table."""
        return markdown_table(self.header, self.rows, self.numeric)

    def captioned_markdown(self) -> str:
        """Write the table between its title and its note."""
        note = f"\n{markdown_text(self.note)}\n" if self.note else ""
        return f"**{markdown_text(self.title)}**\n\n{self.markdown()}{note}"

    def latex(self) -> str:
        """Write the table, with its title and its note, to fit a page."""
        return latex_table(self.title, self.header, self.rows, self.numeric, self.note)


def _cell(value: object, form: str | Callable[..., str] | None) -> str:
    if pd.isna(value) is True:
        return "–"
    if form is not None:
        return form.format(value) if isinstance(form, str) else form(value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 100 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    return str(value)
