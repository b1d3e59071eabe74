"""A table as cells of text, and those as Markdown and LaTeX."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fastreg.report.blocks import Table
from fastreg.report.markdown import markdown_table

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # these would be options of the \\ before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "–": "--", "—": "---", "−": "$-$"}
    | {"²": "$^2$", "³": "$^3$", "×": r"$\times$", "±": r"$\pm$", "·": r"$\cdot$", "√": r"$\surd$"}
    | {"≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "∞": r"$\infty$", "→": r"$\to$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "ε": r"$\varepsilon$", "κ": r"$\kappa$"}
    | {"λ": r"$\lambda$", "µ": r"$\mu$", "μ": r"$\mu$", "ρ": r"$\rho$", "σ": r"$\sigma$"}
)


@dataclass(frozen=True)
class FormattedTable:
    """A table's cells as text. Numeric columns are set flush right."""

    title: str
    header: list[str]
    rows: list[tuple[str, ...]]
    numeric: list[bool]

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
        )

    def markdown(self) -> str:
        """Write a GitHub-flavoured pipe table."""
        return markdown_table(self.header, self.rows, self.numeric)

    def latex(self) -> str:
        """Write a table for the booktabs package."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        align = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [
            *(r"% \usepackage{booktabs}", r"\begin{table}", r"\centering"),
            *(rf"\caption{{{_latex(self.title)}}}", rf"\begin{{tabular}}{{{align}}}"),
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            *(r"\end{tabular}", r"\end{table}"),
        ]
        return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _cell(value: Any, form: str | Callable[[float], str] | None) -> str:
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
