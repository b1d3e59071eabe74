"""What the user selects: which benchmarks, and how to build the project."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MAX_BUDGET = 7 * 24 * 3600.0  # a week, in seconds
MAX_PATTERNS = 10_000  # each is tried on every benchmark's name


@dataclass(frozen=True)
class SuiteOptions:
    """What to measure and how to build it: the options of `check`, `bisect` and `history`."""

    bench: Sequence[str] = ()
    budget: float | None = None  # for one pair of revisions
    config: Path | None = None
    tests: Sequence[Path] = ()
    repo: str | None = None
    python: str | None = None
    existing: bool = False
    fresh: bool = False

    def __post_init__(self) -> None:
        check_patterns(self.bench)
        if self.budget is not None and not 0 < self.budget <= MAX_BUDGET:
            limit = f"above 0 and at most {MAX_BUDGET:,.0f} seconds"
            raise ValueError(f"the budget must be {limit}, got {self.budget:g}")
        if self.python and self.existing:
            raise ValueError("--existing uses the running Python, so --python cannot apply")
        if self.tests and (self.config or self.repo):
            raise ValueError("--tests names a pytest suite; --config and --repo are for asv's")


def selected(patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """List the names that match, or all of them if there is no pattern."""
    return [name for name in names if not patterns or matches(patterns, name)]


def matches(patterns: Sequence[str], name: str) -> bool:
    """Say whether a pattern matches, as a regular expression or as a piece of the name."""
    return any(pattern in name or _regex(pattern).search(name) for pattern in patterns)


def unmatched(names: Collection[str], **options: Sequence[str]) -> list[str]:
    """Write a note on each pattern of these options that matches no benchmark."""
    return [
        f"--{option} {pattern} matches no benchmark."
        for option, patterns in options.items()
        for pattern in patterns
        if not selected([pattern], names)
    ]


def as_pattern(text: str) -> str:
    """Return the text if it is a regular expression, and else one that matches it literally."""
    return _regex(text).pattern


def exactly(name: str) -> str:
    """Return a pattern that selects this benchmark and no other."""
    return f"^{re.escape(name)}$"


def check_patterns(patterns: Sequence[str]) -> None:
    if len(patterns) > MAX_PATTERNS:
        raise ValueError(f"the limit is {MAX_PATTERNS:,} patterns, got {len(patterns):,}")
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            if not pattern.endswith("]"):  # a pytest id, such as test_fit[qr-10], is a name
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error:
        return re.compile(re.escape(pattern))
