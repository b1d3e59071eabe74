"""When two column names, or two category labels, are the same."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from fastreg.core.limits import MAX_COLUMNS
from fastreg.core.wording import listed

_GAPS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff]+")


def tidy(text: str) -> str:
    """The text with single spaces, no control characters, and accents composed."""
    return _GAPS.sub(" ", unicodedata.normalize("NFC", text)).strip()


@lru_cache(maxsize=1 << 14)
def name_key(name: str) -> str:
    """Equal for `Unit price`, `UNIT_PRICE` and `unit  price`."""
    return tidy(unicodedata.normalize("NFKC", name).casefold().replace("_", " "))


@lru_cache(maxsize=1 << 14)
def label_key(label: str, exact: bool) -> str:
    """Equal for `Boston`, `boston ` and `Boston.`, and for `2` and `2.0`, unless `exact`."""
    if exact:
        return tidy(label)
    folded = tidy(unicodedata.normalize("NFKC", label).casefold())
    return re.sub(r"(?<=\w)\.$", "", re.sub(r"^(-?\d+)[.,]0$", r"\1", folded))


def quoted(names: Sequence[str]) -> str:
    """Users' names or labels for a message: each in quotes, and cut short if long or many."""
    return listed([repr(name[:60]) for name in names])


def check_columns(count: int, origin: object) -> None:
    """Refuse a table that has too many columns."""
    if count > MAX_COLUMNS:
        raise ValueError(f"{origin} has more than {MAX_COLUMNS:,} columns, which is the limit")


class Header:
    """The column names of one file. A name matches exactly if it can, else by `name_key`.

    `notes` tell the user what was assumed in finding the names, and `advice` what to try if one is
    absent. `row_labels` are the positions of the columns that the file itself marks as an index.
    """

    def __init__(
        self,
        written: Sequence[str],
        origin: str,
        notes: Sequence[str] = (),
        advice: str = "",
        row_labels: Sequence[int] = (),
    ) -> None:
        self.written, self.origin, self.notes = tuple(written), origin, tuple(notes)
        self.advice, self.row_labels = advice, row_labels
        self.names = tuple(tidy(name) or f"column {j + 1}" for j, name in enumerate(written))
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._loose: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.names):
            self._exact[name].append(position)
            self._loose[name_key(name)].append(position)

    def matches(self, name: str) -> list[int]:
        return self._exact.get(name) or self._loose.get(name_key(name), [])

    def describe(self) -> str:
        """The names, for a message about a column that is absent."""
        return f"Its columns are {quoted(self.names)}.{self.advice}"

    def find(self, name: str) -> int:
        """The position of the one column of that name."""
        found = self.matches(name)
        if len(found) > 1:
            raise ValueError(
                f"{self.origin}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{name!r}. Rename one, or leave both out with --ignore."
            )
        if not found:
            close = difflib.get_close_matches(name_key(name), self._loose, n=1)
            hint = f" Did you mean {self.names[self._loose[close[0]][0]]!r}?" if close else ""
            raise ValueError(f"{self.origin} has no column {name!r}.{hint} {self.describe()}")
        return found[0]
