"""Markdown in which users' names stay text."""

import re
from collections.abc import Collection, Sequence

_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.")


def printable(text: str) -> str:
    """Return one line, with no control character to move a cursor or end a table's row."""
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(text: str) -> str:
    """Escape a line so that it is shown as it is: no markup, link, tag or formula."""
    return _ACTIVE.sub(r"\\\g<0>", " ".join(printable(text).split()))


def markdown_code(text: str) -> str:
    """Write a code span, within which GitHub also sees no mention of a user or an issue."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}" if text else ""


def markdown_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    code: Collection[str] = (),
) -> str:
    """Write a GitHub table: `numeric` columns flush right, and those headed `code` as spans."""

    def cell(name: str, text: str) -> str:
        return markdown_code(text).replace("|", r"\|") if name in code else markdown_text(text)

    rule = ["---:" if right else "---" for right in numeric]
    lines = [map(markdown_text, header), rule, *(map(cell, header, row) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
