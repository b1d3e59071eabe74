"""The rounds measured so far for one benchmark: whether they suffice, and what they show.

The order of the sides is drawn at random, so with identical code each ratio is as likely to be
above 1 as below, however noisy the machine is. The signed-rank interval needs nothing more.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from fastreg.gate.verdicts import FALSE_ALARM_RATE, Comparison, Policy, Verdict, log_ratio
from fastreg.stats.intervals import Interval, enough_for_ranks, signed_rank_interval

INTERIM_ANALYSES = (5, 9, 16, 24, 36, 54, 80)
"""The numbers of rounds at which a benchmark may be decided."""

_MIN_ROUNDS = 3  # for any interval at all
_MOST_FOR_ESTIMATE = 36


def tail_probability(benchmarks: int) -> float:
    """Return the error rate allowed to one limit of one interval, by Bonferroni's correction."""
    return FALSE_ALARM_RATE / (2 * benchmarks * len(INTERIM_ANALYSES))


@dataclass
class Evidence:
    """The base and head value of each round, and the sequential test on their log ratios."""

    policy: Policy
    tail: float
    noisy: bool = True
    rounds: list[tuple[float, float]] = field(default_factory=list)

    @property
    def is_count(self) -> bool:
        """Whether each side repeats its value exactly, so that there is no noise to model."""
        return not self.noisy and len(self.rounds) > 1 and len(set(self.rounds)) == 1

    @property
    def suffices(self) -> bool:
        """Whether to stop measuring. Only an interim analysis may: the error rate counts those."""
        n = len(self.rounds)
        if self.is_count:
            base, head = self.rounds[0]
            return base == head or n >= INTERIM_ANALYSES[0]  # a change must repeat to be believed
        if n not in INTERIM_ANALYSES:
            return False
        verdict = self.policy.judge(self._change())
        if verdict is Verdict.SLOWER:
            # Processes that are fast or slow by chance can fool Student's interval, not Wilcoxon's.
            return enough_for_ranks(n, self.tail) or n == INTERIM_ANALYSES[-1]
        return verdict is not Verdict.UNDECIDED or n == INTERIM_ANALYSES[-1]

    def comparison(self, name: str, unit: str) -> Comparison:
        """Judge the rounds so far. If time ran out, this replaces the next interim analysis."""
        known = Comparison(name, Verdict.UNDECIDED, unit, rounds=self.rounds)
        if self.rounds:
            base, head = np.median(self.rounds, axis=0).tolist()
            known = replace(known, base=base, head=head)
        if self.is_count:
            change = log_ratio(*self.rounds[0])
            return self.policy.complete(known, Interval(change, change, change))
        if len(self.rounds) < _MIN_ROUNDS:
            return replace(known, note="too few rounds: raise --budget")
        return self.policy.complete(known, self._change())

    def _change(self) -> Interval:
        return signed_rank_interval(np.array([log_ratio(*pair) for pair in self.rounds]), self.tail)


@dataclass
class Estimate(Evidence):
    """Rounds for a point of a history or a bisection, which needs a ratio and no verdict."""

    def __post_init__(self) -> None:
        self.tail = 0.025  # whatever the size of the suite

    @property
    def suffices(self) -> bool:
        """Whether the 95% interval is no wider than the threshold."""
        n = len(self.rounds)
        if self.is_count or n not in INTERIM_ANALYSES:
            return self.is_count
        change = self._change()
        return (
            change.high - change.low <= np.log1p(self.policy.threshold) or n >= _MOST_FOR_ESTIMATE
        )
