"""`diff`: verdicts from two stored results, which were not measured side by side."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from fastreg.gate.options import check_patterns, selected, unmatched
from fastreg.gate.stored import StoredRun, StoredValue, read_stored
from fastreg.gate.verdicts import FALSE_ALARM_RATE, Comparison, Outcome, Policy, Verdict, log_ratio
from fastreg.stats.intervals import Interval

_CAVEAT = (
    "These results are unpaired. They cannot tell a change of the code from a change in the "
    "machine's load or state between the two runs, and the intervals are a guide with no "
    "guaranteed confidence. Confirm a verdict with `fastreg check`."
)
_UNRECORDED_NOISE = {"seconds": 0.1, "bytes": 0.005}  # of the log of a value with no spread
_FEWEST_FOR_DRIFT = 10


def diff(old_path: Path, new_path: Path, policy: Policy, bench: Sequence[str] = ()) -> Outcome:
    """Compare two stored results."""
    check_patterns(bench)
    old, new = read_stored(old_path), read_stored(new_path)
    if old.tool != new.tool:
        raise ValueError(f"cannot compare results of {old.tool} with results of {new.tool}")
    names = selected(bench, old.values | new.values)
    if not names:
        raise ValueError(f"no stored benchmark matches {' or '.join(bench) or 'anything'}")
    quantile = -float(ndtri(FALSE_ALARM_RATE / (2 * len(names))))
    drift = _drift(old, new)
    comparisons = [
        _compare(name, old.values.get(name), new.values.get(name), policy, quantile, drift)
        for name in names
    ]
    notes = [f"Ratios are new / old, and the threshold is {policy.threshold * 100:g}%.", _CAVEAT]
    notes[:0] = unmatched(names, bench=bench, accept=policy.accept)
    if changed := _differences(old.software, new.software):
        notes.insert(0, f"The software or the host differs: {changed}.")
    refusal = ""
    if changed := _differences(old.conditions, new.conditions):
        refusal = "the results come from different machines or settings"
        notes.insert(0, f"The machines or settings differ: {changed}.")
        comparisons = [_withheld(each) for each in comparisons]
    return Outcome(old.label, new.label, policy, policy.review(comparisons), notes, refusal)


def _compare(
    name: str,
    old: StoredValue | None,
    new: StoredValue | None,
    policy: Policy,
    quantile: float,
    drift: float,
) -> Comparison:
    if new is None:
        return Comparison(name, Verdict.REMOVED, note="not run, skipped, or failed unrecorded")
    if new.median is None:
        verdict = Verdict.FAILED if old and old.median is not None else Verdict.BROKEN
        return Comparison(name, verdict, note=new.failure)
    if old is None or old.median is None:
        return Comparison(name, Verdict.NEW, new.unit, head=new.median)
    known = Comparison(name, Verdict.UNDECIDED, new.unit, old.median, new.median)
    if old.version != new.version:
        return replace(known, note="the benchmark's own code changed")
    change = log_ratio(old.median, new.median)
    if old == new:  # the same measurement, whose noise is on both sides
        return policy.complete(known, Interval(change, change, change))
    drift = drift if new.unit == "seconds" else 0.0
    half = quantile * math.hypot(_noise(old), _noise(new), drift)
    low, high = change - half, change + half
    if old.quartiles and new.quartiles:
        # However widely one run's samples spread, the gap between the runs' middle halves counts.
        margin = quantile * math.hypot(min(_noise(old), _noise(new)), drift)
        low = max(low, log_ratio(old.quartiles[1], new.quartiles[0]) - margin)
        high = min(high, log_ratio(old.quartiles[0], new.quartiles[1]) + margin)
    return policy.complete(known, Interval(change, low, high))


def _noise(value: StoredValue) -> float:
    """Return the spread of the logs of one run's samples, which are not independent.

    It is the distance from the lower quartile to the median, since interruptions only add time.
    """
    if value.median and value.quartiles and 0 < value.quartiles[0] < value.quartiles[1]:
        return log_ratio(value.quartiles[0], value.median) or log_ratio(*value.quartiles) / 2
    return _UNRECORDED_NOISE.get(value.unit, 0.0)


def _drift(old: StoredRun, new: StoredRun) -> float:
    """Estimate how far timings scatter between the runs, from the suite's own log ratios.

    Rousseeuw and Croux's Qn, from the closest quarter of all pairs, is not misled if half of the
    benchmarks really changed.
    """
    pairs = [(old.values[name], new.values[name]) for name in old.values.keys() & new.values.keys()]
    changes = np.sort(
        [
            log_ratio(a.median, b.median)
            for a, b in pairs
            if a.median and b.median and a.unit == "seconds"
        ]
    )
    if len(changes) < _FEWEST_FOR_DRIFT:
        return 0.0
    changes = changes[:: len(changes) // 1000 + 1]
    first, second = np.triu_indices(len(changes), 1)
    return 2.22 * float(np.quantile(changes[second] - changes[first], 0.25))


def _differences(old: dict[str, str], new: dict[str, str]) -> str:
    shared = sorted(old.keys() & new.keys())
    return "; ".join(
        f"{key} {old[key]} against {new[key]}" for key in shared if old[key] != new[key]
    )


def _withheld(comparison: Comparison) -> Comparison:
    """Return the comparison with its figures but no verdict."""
    if comparison.interval is None and comparison.verdict is not Verdict.FAILED:
        return comparison
    return replace(comparison, verdict=Verdict.UNDECIDED, interval=None)
