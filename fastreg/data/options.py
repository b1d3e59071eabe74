"""What a user can say about a table that its content leaves open.

The benchmark suites load this file from the checkout, so its imports are relative.
"""

import codecs
from dataclasses import dataclass

from ..core.limits import MAX_HEADER_ROW


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of that name. None means: tell from the content."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exact_labels: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is '.' or ',', not {self.decimal!r}")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError(f"--separator is one ASCII character or 'tab', not {self.separator!r}")
        if not 0 <= (self.header_row or 0) <= MAX_HEADER_ROW:
            raise ValueError(
                f"--header-row counts from 1 up to {MAX_HEADER_ROW:,}, or is 0 for no header"
            )
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding: {self.encoding!r} is not a known encoding") from None
