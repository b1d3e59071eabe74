"""What the gate can say about a benchmark, and what makes a whole run pass."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from fastreg.core.wording import listed
from fastreg.gate.options import check_patterns, matches

if TYPE_CHECKING:  # the command line imports this file at start-up, and NumPy is slow to load
    from fastreg.stats.intervals import Interval

FALSE_ALARM_RATE = 0.01
"""The chance that any interval of a run misses its true ratio, half of it on each side."""

MAX_THRESHOLD = 1000.0  # a thousandfold slowdown

_UNBOUNDED = math.log(1e6)  # stands for a change from zero or across it


class Verdict(StrEnum):
    """The gate's finding on one benchmark. Results are listed in the order of these members."""

    FAILED = "failed"  # raises, is skipped or gives no number, but only since the change
    SLOWER = "slower"  # or larger, for memory and counts
    UNDECIDED = "undecided"
    FASTER = "faster"
    BROKEN = "broken"  # failed before the change too
    REMOVED = "removed"
    NEW = "new"
    SAME = "same"
    SKIPPED = "skipped"  # by the suite itself, on both sides


_DECIDED = (Verdict.FAILED, Verdict.SLOWER, Verdict.FASTER, Verdict.SAME)


@dataclass(frozen=True)
class Cause:
    """A function's time in one call of a benchmark, in seconds under the profiler."""

    function: str
    file: str
    line: int
    base: float
    head: float

    @property
    def added(self) -> float:
        return self.head - self.base


@dataclass(frozen=True)
class Environment:
    """What one side ran on. `libraries` names those of the `packages` that were asked for."""

    python: str
    libraries: list[str]
    packages: dict[str, str]

    def __str__(self) -> str:
        releases = listed((f"{name} {self.packages[name]}" for name in self.libraries), 30)
        return f"{self.python} with {releases}" if releases else self.python


@dataclass(frozen=True)
class Comparison:
    """One benchmark's values on both sides, their ratio, and the verdict."""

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
    causes: Sequence[Cause] = ()  # of a slower timing, the largest added time first


@dataclass(frozen=True)
class Policy:
    """The user's rules: which change matters, and which verdicts fail the run."""

    threshold: float = 0.05
    strict: bool = False
    accept: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= MAX_THRESHOLD:
            limit = f"above 0 and at most {MAX_THRESHOLD:,.0%}"
            raise ValueError(f"the threshold must be {limit}, got {self.threshold * 100:g}%")
        check_patterns(self.accept)

    def judge(self, change: "Interval") -> Verdict:
        """Return the verdict on a log ratio."""
        limit = math.log1p(self.threshold) + 1e-12  # so that 21 against 20 is not above 5%
        if change.low > 0 and change.estimate > limit:
            return Verdict.SLOWER
        if change.high < 0 and change.estimate < -limit:
            return Verdict.FASTER
        return Verdict.SAME if -limit <= change.low and change.high <= limit else Verdict.UNDECIDED

    def complete(self, comparison: Comparison, change: "Interval") -> Comparison:
        """Return the comparison with the verdict, ratio and interval of this log ratio."""
        low, high = (math.exp(min(limit, _UNBOUNDED)) for limit in (change.low, change.high))
        ratio = math.exp(change.estimate) if abs(change.estimate) < _UNBOUNDED else None
        return replace(comparison, verdict=self.judge(change), ratio=ratio, interval=(low, high))

    def review(self, comparisons: Iterable[Comparison]) -> list[Comparison]:
        """Sort the worst first, and mark the intended slowdowns. A failure is never accepted."""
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
    """The result of one run of `check` or `diff`. Its fields are those of the JSON output."""

    base: str
    head: str
    policy: Policy
    benchmarks: list[Comparison]
    notes: list[str] = field(default_factory=list)
    refusal: str = ""  # why these results can neither pass nor fail
    machine: dict[str, object] = field(default_factory=dict)
    seconds: float | None = None
    load: float | None = None  # the system's load average when `check` ended
    environments: dict[str, Environment] = field(default_factory=dict)  # of base and head

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for a regression, and 2 if no benchmark was decided."""
        if self.refusal or not any(each.verdict in _DECIDED for each in self.benchmarks):
            return 2
        return int(any(map(self.policy.fails, self.benchmarks)))

    @property
    def headline(self) -> str:
        """One line with the state of the run and the count of each verdict."""
        counts = Counter(each.verdict + " (accepted)" * each.accepted for each in self.benchmarks)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        if self.refusal:
            return f"No verdict, as {self.refusal}: {tally}."
        if Verdict.FAILED in counts or Verdict.SLOWER in counts:
            return f"Regression: {tally}."
        if any(each.verdict is Verdict.UNDECIDED for each in self.benchmarks):
            state = "Inconclusive, which --strict fails" if self.exit_code == 1 else "Inconclusive"
            if self.load is None:
                return f"{state}: {tally}."
            load = f"{self.load:.1f} on {self.machine['cores']} cores"
            return f"{state}: {tally}. The load average, with this run, was {load}."
        if self.exit_code:
            return f"No verdict, as nothing could be compared: {tally}."
        return f"No regression found: {tally}."


def log_ratio(base: float, head: float) -> float:
    """Return log(head / base), signed so that a rise is positive, for negative values too."""
    if base == head:
        return 0.0
    if base * head <= 0:
        return math.copysign(_UNBOUNDED, head - base)
    return math.log(head / base if base > 0 else base / head)
