"""Wording that messages and reports share. The command line imports this at start-up."""

from collections.abc import Iterable


def listed(items: Iterable[object], limit: int = 12, separator: str = ", ") -> str:
    """Join the first `limit` items, and count the rest.

    >>> listed("abcde", limit=2)
    'a, b and 3 more'
    """
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return separator.join(texts[:limit]) + rest


def counted(number: int, noun: str) -> str:
    """Write a number of things.

    >>> counted(1, "race"), counted(1200, "race")
    ('1 race', '1,200 races')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
