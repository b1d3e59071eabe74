"""Tables as ASCII LaTeX that pdflatex sets within a page, and in which users' names stay text.

TeX measures nothing for us here, so widths are estimated from the letters, on the wide side.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

_PAGE, _COLUMN = 345.0, 229.0  # points: the article class's line, in one column and in two
_GAP = 8.0  # between two columns
_PROSE = 64.0  # text is wrapped no narrower than this
_FLOAT_LINES = 42  # a float cannot break across pages
_LONG_WORD = re.compile(r"(?=\S{21})(\S{1,17}[-_/]|\S{18})")  # a line may break after this
_LETTER_WIDTHS = {" .,:;'!|ijl()[]": 3.2, "frst-": 3.8, "mw%&@<>+=#": 7.2, "MW": 9.0}
_LETTER_WIDTHS |= {"0123456789": 4.3}

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega"
)
_MATH = (
    {chr(ord("α") + k): rf"\{name}" for k, name in enumerate(_GREEK.split())}
    | {"ο": "o", "µ": r"\mu", "Γ": r"\Gamma", "Δ": r"\Delta", "Θ": r"\Theta", "Λ": r"\Lambda"}
    | {"Π": r"\Pi", "Σ": r"\Sigma", "Φ": r"\Phi", "Ψ": r"\Psi", "Ω": r"\Omega"}
    | {"<": "<", ">": ">", "|": "|", "−": "-", "×": r"\times", "±": r"\pm", "·": r"\cdot"}
    | {"≤": r"\le", "≥": r"\ge", "≈": r"\approx", "∞": r"\infty", "→": r"\to", "√": r"\surd"}
    | {"°": r"^\circ"}
    | {char: f"^{{{plain}}}" for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-", strict=True)}
    | {char: f"_{k}" for k, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
_SYMBOLS = (
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*`"}  # options of the \\ before them, or a ligature
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"–": "--", "—": "---", "“": "``", "”": "''", '"': "''", "‘": "`", "’": "'", "…": "..."}
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "æ": r"\ae{}"}
    | {"£": r"\pounds{}", "€": r"\texteuro{}", "\u200b": r"\allowbreak{}", "\u200c": "{}"}
    | {char: f"${formula}$" for char, formula in _MATH.items()}
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


@dataclass(frozen=True)
class _TexColumn:
    """A column's cells, the header first. Numbers are flush right, and never wrap."""

    cells: list[str]
    numeric: bool

    @cached_property
    def natural(self) -> float:
        return max(map(_width, self.cells))

    @cached_property
    def least(self) -> float:
        header, *body = self.cells
        words = (_width(word) for cell in set(self.cells) for word in re.split("[ \u200b]", cell))
        widest = max(map(_width, body), default=0)
        return max(*words, widest if self.numeric else min(widest, _PROSE), _width(header) / 3)


def latex_table(
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    note: str = "",
) -> str:
    """Write a table. A long one runs over pages, and a wide one is split between its columns."""
    columns = [
        _TexColumn([_spelled(row[k]) for row in (header, *rows)], right)
        for k, right in enumerate(numeric)
    ]
    parts = list(_split(columns))
    lines = [r"% \usepackage{array,booktabs,longtable}"]
    for k, part in enumerate(parts, 1):
        caption = title if len(parts) == 1 else f"{title} (part {k} of {len(parts)})"
        lines += _environment(part, _spelled(caption), _spelled(note) if k == len(parts) else "")
    return "\n".join(lines) + "\n"


def _split(columns: list[_TexColumn]) -> Iterator[list[_TexColumn]]:
    """Yield groups of columns that fit the page, each led by the column that names the rows."""
    part = columns[:2]
    for column in columns[2:]:
        if sum(each.least + _GAP for each in (*part, column)) > _PAGE:
            yield part
            part = columns[:1]
        part.append(column)
    if part:
        yield part


def _widths(columns: list[_TexColumn]) -> list[float]:
    """Give each column its least width, and share the rest equally among those that would wrap."""
    spare = max(0, _PAGE - sum(column.least + _GAP for column in columns))
    wanted = [column.natural - column.least for column in columns]
    widths = [column.least for column in columns]
    for served, k in enumerate(sorted(range(len(columns)), key=wanted.__getitem__)):
        given = min(wanted[k], spare / (len(columns) - served))
        widths[k] += given
        spare -= given
    return widths


def _environment(columns: list[_TexColumn], caption: str, note: str) -> list[str]:
    widths = _widths(columns)
    rows = list(zip(*(column.cells for column in columns), strict=True))
    header, *body = (" & ".join(map(_escaped, row)) + r" \\" for row in rows)
    height = sum(max(map(_lines, row, widths)) for row in rows) + _lines(note, _PAGE)
    long = height > _FLOAT_LINES
    alignments = (_alignment(*sized, fixed=long) for sized in zip(columns, widths, strict=True))
    layout = "@{}" + "".join(alignments) + "@{}"
    title, head = rf"\caption{{{_escaped(caption)}}}", [r"\toprule", header, r"\midrule"]
    style = rf"\footnotesize\setlength{{\tabcolsep}}{{{_GAP / 2:g}pt}}"
    foot = [rf"\par\smallskip\noindent\raggedright {_escaped(note)}\par"] if note else []
    if long:
        return [
            *(rf"\begingroup{style}", rf"\begin{{longtable}}{{{layout}}}", title + r" \\"),
            *(*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"),
            *(*body, r"\end{longtable}", *foot, r"\endgroup"),
        ]
    kind = "table*" if sum(widths) + _GAP * len(widths) > _COLUMN else "table"
    return [
        *(rf"\begin{{{kind}}}", rf"\centering{style}", title, rf"\begin{{tabular}}{{{layout}}}"),
        *(*head, *body, r"\bottomrule", r"\end{tabular}", *foot, rf"\end{{{kind}}}"),
    ]


def _alignment(column: _TexColumn, width: float, fixed: bool) -> str:
    """A longtable's widths are `fixed`, or it would need a second run to line up."""
    if not fixed and width >= column.natural - 0.01:
        return "r" if column.numeric else "l"
    ragged = r"\raggedleft" if column.numeric else r"\raggedright"
    return rf">{{{ragged}\arraybackslash}}p{{{width:.1f}pt}}"


def _lines(text: str, width: float) -> int:
    """Estimate the lines of a cell. Wrapping wastes some of each."""
    return 1 if _width(text) <= width + 0.01 else math.ceil(1.2 * _width(text) / width)


def _width(text: str) -> float:
    r"""Estimate a width in points, in Computer Modern at \footnotesize."""
    return sum(map(_letter_width, text))


@cache
def _letter_width(char: str) -> float:
    usual = 4.8 if char.isascii() and not char.isupper() else 7.0
    return next((width for chars, width in _LETTER_WIDTHS.items() if char in chars), usual)


def _spelled(text: str) -> str:
    """Return one line of letters that pdflatex has. Any other is written as its code point."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    known = re.sub("[^ -~]", lambda it: it[0] if _tex(it[0]) else f"[U+{ord(it[0]):04X}]", line)
    return _LONG_WORD.sub("\\g<0>\u200b", known)


@cache
def _tex(char: str) -> str | None:
    if char in _SYMBOLS or (char.isascii() and char.isprintable()):
        return _SYMBOLS.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and accent in _ACCENTS:
        return rf"\{_ACCENTS[accent]}{{{letter}}}"
    return None


def _escaped(spelled: str) -> str:
    unjoined = re.sub("-(?=-)", "-\u200c", spelled)  # --option has no dash in it
    return "".join(filter(None, map(_tex, unjoined)))
