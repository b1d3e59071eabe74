"""The rounds measured so far for one benchmark: whether they suffice, and what they show.

The order of the sides is drawn at random, so with identical code each ratio is as likely to be
above 1 as below, however noisy the machine is. The signed-rank interval needs nothing more.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from fastreg.gate.verdicts import FALSE_ALARMS, Comparison, Policy, Verdict, estimated, log_ratio
from fastreg.stats.intervals import Interval, enough_for_ranks, signed_rank_interval

LOOKS = (5, 9, 16, 24, 36, 54, 80)
"""The numbers of rounds at which a benchmark may be decided."""

_FEWEST = 3  # rounds for any interval at all


def tail_probability(benchmarks: int) -> float:
    """Bonferroni's share of one side of one interval, which allows any dependence among them."""
    return FALSE_ALARMS / (2 * benchmarks * len(LOOKS))


@dataclass
class Evidence:
    policy: Policy
    tail: float
    noisy: bool = True
    rounds: list[tuple[float, float]] = field(default_factory=list)

    @property
    def is_count(self) -> bool:
        """Each side repeats its value exactly, so there is no noise to model."""
        return not self.noisy and len(self.rounds) > 1 and len(set(self.rounds)) == 1

    @property
    def suffices(self) -> bool:
        """Only the planned looks have a share of the false alarms, so only they can end it."""
        n = len(self.rounds)
        if self.is_count:
            base, head = self.rounds[0]
            return base == head or n >= LOOKS[0]  # a change must repeat often to be believed
        if n not in LOOKS:
            return False
        found = self._interval()
        verdict = self.policy.judge(found.estimate, found.low, found.high)
        if verdict is Verdict.SLOWER:
            # Processes that are fast or slow by lot can fool Student's interval, not Wilcoxon's.
            return enough_for_ranks(n, self.tail) or n == LOOKS[-1]
        return verdict is not Verdict.UNDECIDED or n == LOOKS[-1]

    def comparison(self, name: str, unit: str) -> Comparison:
        """If time ran out between two looks, this one takes the place of the later."""
        known = Comparison(name, Verdict.UNDECIDED, unit, rounds=self.rounds)
        if self.rounds:
            base, head = np.median(self.rounds, axis=0).tolist()
            known = replace(known, base=base, head=head)
        if self.is_count:
            change = log_ratio(*self.rounds[0])
            return estimated(known, self.policy, change, change, change)
        if len(self.rounds) < _FEWEST:
            return replace(known, note="too few rounds: raise --budget")
        found = self._interval()
        return estimated(known, self.policy, found.estimate, found.low, found.high)

    def _interval(self) -> Interval:
        return signed_rank_interval(np.array([log_ratio(*pair) for pair in self.rounds]), self.tail)
