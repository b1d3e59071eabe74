"""What the gate can say about a benchmark, and what makes a whole run pass."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

FALSE_ALARMS = 0.01
"""The chance that any interval of a run misses its true ratio, half of it on each side."""

_UNBOUNDED = math.log(1e6)  # stands for a change from zero or across it


class Verdict(StrEnum):
    """In the order in which they are listed."""

    FAILED = "failed"  # raises, is skipped or gives no number, but only since the change
    SLOWER = "slower"  # or larger, for memory and counts
    UNDECIDED = "undecided"
    FASTER = "faster"
    BROKEN = "broken"  # failed before the change too
    REMOVED = "removed"
    NEW = "new"
    SAME = "same"
    SKIPPED = "skipped"  # by the suite itself, on both sides


@dataclass(frozen=True)
class Comparison:
    name: str
    verdict: Verdict
    unit: str = ""
    base: float | None = None
    head: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    accepted: bool = False
    note: str = ""
    output: str = ""  # what a failing benchmark printed
    rounds: Sequence[tuple[float, float]] = ()  # base and head, for each pair of processes


@dataclass(frozen=True)
class Policy:
    threshold: float = 0.05
    strict: bool = False
    accept: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 < self.threshold < math.inf:
            raise ValueError(f"the threshold must be above zero, got {self.threshold:g}")
        check_patterns(self.accept)

    @property
    def legend(self) -> str:
        return (
            f"Ratios are head / base, and the threshold is {self.threshold * 100:g}%. "
            f"The intervals are set for {1 - FALSE_ALARMS:.0%} confidence over the whole suite."
        )

    def judge(self, estimate: float, low: float, high: float) -> Verdict:
        """The verdict on a log ratio and its interval."""
        limit = math.log1p(self.threshold) + 1e-12  # so that 21 against 20 is not above 5%
        if low > 0 and estimate > limit:
            return Verdict.SLOWER
        if high < 0 and estimate < -limit:
            return Verdict.FASTER
        return Verdict.SAME if -limit <= low and high <= limit else Verdict.UNDECIDED

    def review(self, comparisons: Iterable[Comparison]) -> list[Comparison]:
        """Worst first, with the intended slowdowns marked. A failure is never accepted."""
        excusable = (Verdict.SLOWER, Verdict.UNDECIDED)
        marked = [
            replace(each, accepted=each.verdict in excusable and matches(self.accept, each.name))
            for each in comparisons
        ]
        order = list(Verdict)
        return sorted(marked, key=lambda each: (order.index(each.verdict), each.name))

    def fails(self, comparison: Comparison) -> bool:
        if comparison.verdict is Verdict.UNDECIDED:
            return self.strict and not comparison.accepted
        return comparison.verdict in (Verdict.FAILED, Verdict.SLOWER) and not comparison.accepted


@dataclass(frozen=True)
class Outcome:
    base: str
    head: str
    policy: Policy
    benchmarks: list[Comparison]
    notes: list[str] = field(default_factory=list)
    refusal: str = ""  # why these results can neither pass nor fail
    machine: dict[str, Any] = field(default_factory=dict)
    seconds: float | None = None

    @property
    def exit_code(self) -> int:
        measured = any(each.interval or each.verdict is Verdict.FAILED for each in self.benchmarks)
        if self.refusal or not measured:
            return 2
        return int(any(map(self.policy.fails, self.benchmarks)))

    @property
    def headline(self) -> str:
        counts = Counter(each.verdict + " (accepted)" * each.accepted for each in self.benchmarks)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        regressed = {Verdict.FAILED, Verdict.SLOWER} & counts.keys()
        state = [
            "No regression found",
            "Regression" if regressed else "Undecided, which --strict fails",
            f"No verdict, as {self.refusal or 'nothing could be compared'}",
        ][self.exit_code]
        return f"{state}: {tally}."


def log_ratio(base: float, head: float) -> float:
    """Positive if the value rose. As in asv, lower is better, for negative values too."""
    if base == head:
        return 0.0
    if base * head <= 0:
        return math.copysign(_UNBOUNDED, head - base)
    return math.log(head / base if base > 0 else base / head)


def estimated(
    comparison: Comparison, policy: Policy, estimate: float, low: float, high: float
) -> Comparison:
    """The comparison, completed from a log ratio and its interval."""
    ratio, lower, upper = (math.exp(min(value, _UNBOUNDED)) for value in (estimate, low, high))
    return replace(
        comparison,
        verdict=policy.judge(estimate, low, high),
        ratio=ratio if abs(estimate) < _UNBOUNDED else None,
        interval=(lower, upper),
    )


def matches(patterns: Sequence[str], name: str) -> bool:
    """By regular expression, as in asv, or by a piece of the name as it is printed."""
    return any(pattern in name or re.search(pattern, name) for pattern in patterns)


def check_patterns(patterns: Sequence[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
