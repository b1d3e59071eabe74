"""One workload: fastreg at its defaults against the fastest peer at that peer's best settings."""

import math
import statistics
from collections.abc import Collection, Iterator

import numpy as np

from fastreg.measure.race.entry import Entry, time_interleaved
from fastreg.measure.race.workers import Workers
from fastreg.studies.compare import CompareSettings
from fastreg.studies.compare.contests import JOBS, contests
from fastreg.studies.compare.races import LEAST_PATIENCE
from fastreg.studies.compare.rows import Row, entry_rows
from fastreg.studies.compare.workloads import Workload

CLOSE = 1.25
"""A peer within this factor of the fastest peer is still swept and repeated."""
ORDER_EFFECT = 2.0
"""A peer this many times further behind, or never verified, is not tried in the second order."""
_MIN_TIME = 0.005
_SHORT_RUN = 0.1


def duel(
    workload: Workload,
    libraries: Collection[str],
    workers: Workers,
    settings: CompareSettings,
    rng: np.random.Generator,
) -> Iterator[Row]:
    """Both memory orders. The second starts each peer at the setting found in the first."""
    kind = JOBS[workload.job]
    context: Row = {"part": "workload", "problem": workload.name, "model": workload.job}
    context |= {"n": workload.n, "d": workload.d, "group": workload.group, "measure": kind.error}
    context |= {"floor": workload.floor, "counted": workload.counted}
    earlier: list[Entry] = []
    patience = math.inf
    for order, contest in contests(workload, settings.seed, _MIN_TIME).items():
        ours, *peers = (
            Entry(workers, entrant, contest)
            for entrant in kind.entrants
            if entrant.library in libraries and entrant.takes(contest.job)
        )
        patience = _tune_peers(peers, earlier, patience)
        # Only the fastest peer decides the ratio, but fastreg is repeated however slow it is.
        behind = [peer for peer in peers if _seconds(peer) > patience]
        time_interleaved(behind, 0, rng, patience)
        close = [ours.tune(), *(peer for peer in peers if peer not in behind)]
        repeats = max(settings.repeats * (2 if patience < _SHORT_RUN else 1), 2)
        _time_afresh(close, repeats, rng)
        # A leader's one quick trial may have been luck: no ratio may rest on a single run.
        lead = min((_typical(peer) for peer in close[1:]), default=math.inf)
        if overtaking := [peer for peer in behind if _typical(peer) < lead]:
            _time_afresh([*close, *overtaking], repeats, rng)
        for entry in (ours, *peers):
            yield from entry_rows(entry, context | {"order": order, "target": contest.target})
        earlier = peers


def _time_afresh(entries: list[Entry], repeats: int, rng: np.random.Generator) -> None:
    """Only interleaved runs count."""
    for entry in filter(lambda entry: entry.converged, entries):
        entry.runs, entry.detail = [], ""
    time_interleaved(entries, repeats, rng)


def _typical(entry: Entry) -> float:
    """The geometric mean of its runs, by which the fastest peer is chosen; infinite if none."""
    times = [run.seconds for run in entry.runs] if entry.converged else []
    return statistics.geometric_mean(times) if times else math.inf


def _tune_peers(peers: list[Entry], earlier: list[Entry], earlier_patience: float) -> float:
    """Tune the peers, fastest first if known; return the seconds beyond which one is far behind."""
    before = dict(zip(peers, earlier, strict=False))
    patience = math.inf
    for peer in sorted(peers, key=lambda peer: _seconds(before[peer]) if before else 0):
        if before and _seconds(before[peer]) >= ORDER_EFFECT * earlier_patience:
            peer.status = "outpaced" if before[peer].converged else before[peer].status
            peer.detail = "judged in the other memory order"
            continue
        found = before[peer].best if before else None
        peer.tune(patience, found.setting if found else None)
        if not before and CLOSE * _seconds(peer) + LEAST_PATIENCE < patience:
            peer.time()  # a leader's cold first run would keep slower peers in the running
        patience = min(patience, CLOSE * _seconds(peer) + LEAST_PATIENCE)
    return patience


def _seconds(entry: Entry) -> float:
    """Its best verified time so far; infinite if it has none."""
    if not entry.converged or not entry.best:
        return math.inf
    return min(run.seconds for run in (entry.best, *entry.runs))
