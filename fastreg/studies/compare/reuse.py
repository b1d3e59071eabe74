"""--reuse: keeps the stored rows that still hold, and ties them to the new ones.

A row holds if its race, threads, machine and solver's source are unchanged. The fastest such solver
is timed again beside those that changed. How its time moved is the `drift` of the rows that are
kept, by which the analysis scales them, so that every ratio rests on runs that were interleaved.
"""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from fastreg.core.wording import counted
from fastreg.measure import store
from fastreg.measure.machine import with_machines
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.recorder import Recorder
from fastreg.measure.status import RunStatus
from fastreg.studies.compare.races import identity

Row: TypeAlias = dict[str, Any]

# What ended these may lie outside the solver's source, such as a package that was missing.
_TRIED_AGAIN = (RunStatus.ERROR, RunStatus.CRASHED)


def stored_rows(recorder: Recorder) -> dict[str, list[Row]]:
    """Read the study in the output folder: the rows of each race by its digest, and first calls."""
    found: dict[str, list[Row]] = defaultdict(list)
    if (recorder.folder / "compare.json").exists():
        table, _ = with_machines(store.load(recorder.folder, "compare"))
        for row in table.to_dict("records"):
            cells = {str(name): cell for name, cell in row.items() if pd.notna(cell)}
            if "source" in cells:
                found[cells.get("race", cells["part"])].append(cells)
    if not found:
        recorder.note("--reuse found no stored races to reuse, so everything was measured.")
    return found


def keep_if_narrower(
    stored: Mapping[str, Sequence[Row]],
    planned: Collection[tuple[str, int | None]],
    recorder: Recorder,
) -> None:
    """Copy the stored study aside if it has races that are not planned, by digest and threads."""
    races = {
        (row["race"], row["threads"]) for rows in stored.values() for row in rows if "race" in row
    }
    dropped = [
        (race, threads) for race, threads in races - {*planned} if (race, None) not in planned
    ]
    if dropped:
        earlier = store.load(recorder.folder, "compare")
        folder = recorder.folder / f"earlier-{earlier.run['finished'].replace(':', '')}"
        folder.mkdir(exist_ok=True)
        store.save(earlier, folder)
        recorder.note(
            f"This grid leaves out {counted(len(dropped), 'stored race')}. The earlier study is "
            f"kept whole in the folder {folder.name}, which `fastreg merge` can join to this one."
        )


class Stored:
    """The stored rows that have the values of `place`, and whose entrants have not changed."""

    def __init__(
        self, rows: Iterable[Row], place: Mapping[str, object], entrants: Sequence[Entrant]
    ) -> None:
        self._entrants = entrants
        here = [row for row in rows if place.items() <= row.items()]
        self._rows: dict[str, list[Row]] = {}
        for entrant in entrants:
            own = [row for row in here if identity(entrant).items() <= row.items()]
            if own and not (entrant.user and any(row["status"] in _TRIED_AGAIN for row in own)):
                self._rows[entrant.name] = own

    def to_measure(self) -> list[Entrant]:
        """List the entrants that have changed, and beside them the fastest one that has not."""
        if all(entrant.name in self._rows for entrant in self._entrants):
            return []
        rival = self._rival()
        return [e for e in self._entrants if e.name not in self._rows or e.name == rival]

    def joined(self, fresh: list[Row]) -> list[Row]:
        """Add to the fresh rows those that are kept, each with its drift."""
        rival = self._rival()
        before = _times(self._rows.get(rival or "", []))
        now = _times(row for row in fresh if row["solver"] == rival)
        drifts = {turn: now[turn] / before[turn] for turn in now.keys() & before.keys()}
        measured = {row["solver"] for row in fresh}
        kept = [row for name, rows in self._rows.items() if name not in measured for row in rows]
        return fresh + [
            row | {"drift": row.get("drift", 1.0) * drifts.get(_turn(row), 1.0)} for row in kept
        ]

    def _rival(self) -> str | None:
        finished = {
            name: statistics.geometric_mean(_times(rows).values())
            for name, rows in self._rows.items()
            if {row["status"] for row in rows if row.get("kind") == "run"} == {RunStatus.CONVERGED}
        }
        return min(finished, key=finished.__getitem__, default=None)


def _turn(row: Row) -> tuple[object, object]:
    """What a row's solver was interleaved with the others on: a draw, or a memory order."""
    return row.get("draw"), row.get("order")


def _times(rows: Iterable[Row]) -> dict[tuple[object, object], float]:
    """One solver's median time in each turn, with any earlier drift applied."""
    turns = defaultdict(list)
    for row in rows:
        if row.get("kind") == "run" and row["status"] == RunStatus.CONVERGED:
            turns[_turn(row)].append(row["seconds"] * row.get("drift", 1.0))
    return {turn: statistics.median(times) for turn, times in turns.items()}
