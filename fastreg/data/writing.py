"""Writing files that are never half-written, in which users' text stays text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet evaluates text that starts so, unless an apostrophe is put before it."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block completes."""
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is, in a table too: no markup, link, tag or formula."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
