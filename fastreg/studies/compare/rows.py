"""The rows of compare.csv."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.entry import Entry

Row = dict[str, Any]


def identity(entrant: Entrant) -> Row:
    """The columns that say whose row it is. A user's solver is a library of its own."""
    role = "user" if entrant.user else "fastreg" if entrant.library == "fastreg" else "peer"
    library = f"your {entrant.name}" if entrant.user else entrant.library
    return {"solver": entrant.name, "library": library, "role": role}


def entry_rows(entry: Entry, context: Row, peak_bytes: float | None = None) -> Iterator[Row]:
    """A row for each timed run, or one that tells of the failure; then the sweep's trials."""
    shared = context | identity(entry.entrant)
    outcome = shared | {"kind": "run", "status": entry.status, "detail": entry.detail}
    if entry.converged:
        yield from (outcome | asdict(run) | {"peak_bytes": peak_bytes} for run in entry.runs)
    else:
        yield outcome
    for trial in entry.trials:
        yield shared | {"kind": "trial", "status": "trial"} | asdict(trial)
