"""Markdown in which users' names stay text."""

import re
from collections.abc import Sequence

_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.")


def markdown_text(text: str) -> str:
    """One line that is shown as it is, in a table too: no markup, link, tag or formula."""
    return _ACTIVE.sub(r"\\\g<0>", " ".join(text.split()))


def markdown_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """A GitHub-flavoured table of plain-text cells, its numeric columns flush right."""
    head, *body = ([markdown_text(cell) for cell in row] for row in (header, *rows))
    rule = ["---:" if right else "---" for right in numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *body))
