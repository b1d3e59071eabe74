"""Runs a study's tasks in random order, within its memory and time, storing each as it ends."""

import json
import logging
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from fastreg.core.limits import available_memory
from fastreg.measure import machine
from fastreg.measure.race.user_code import UserCode
from fastreg.measure.settings import Settings
from fastreg.measure.store import FORMAT, strict_json
from fastreg.measure.units import size

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

log = logging.getLogger(__name__)

Rows = Iterator[dict[str, object]]
_Row: TypeAlias = "Mapping[str, object] | DataclassInstance"


@dataclass(frozen=True)
class Task:
    """Some measurements of a study, which are stored together and not repeated on resuming.

    Parameters
    ----------
    key
        A name that no other task of the study has.
    rows
        Measures, and returns rows of the study's table: dicts or dataclasses of scalars.
    bytes
        The memory that it needs. If less is free, the task is skipped.
    machine
        The label of the machine that a cluster should run it on, if it has that one.

    Examples
    --------
    >>> task = Task("N = 1000", lambda: [{"n": 1000, "seconds": 0.1}], bytes=8e4)
    """

    key: str
    rows: Callable[[], Iterable[_Row]]
    bytes: float = 0
    machine: str | None = None


@dataclass(frozen=True)
class FinishedTask:
    """A task's rows, when it started (UTC) and how long it took. `machine` is a remote one."""

    key: str
    rows: list[dict[str, object]]
    started: str
    seconds: float
    machine: dict[str, object] | None = None


class NotMeasured(Exception):
    """Why a task has no rows. A task may raise it, and the study goes on."""


Outcome: TypeAlias = tuple[Task, FinishedTask | NotMeasured]
Executor: TypeAlias = Callable[[list[Task], Callable[[], bool]], Iterator[Outcome]]
"""Runs tasks elsewhere, and starts none once the function says that the time has run out."""


def attempt(task: Task) -> FinishedTask | NotMeasured:
    """Run a task in this process, unless it needs more memory than is free."""
    if task.bytes > (room := available_memory()):
        return NotMeasured(f"it needs {size(task.bytes)} of memory; {size(room)} is free")
    started, clock = _now(), time.monotonic()
    try:
        rows = [_scalars(row) for row in task.rows()]
    except MemoryError:
        return NotMeasured("it ran out of memory")
    except NotMeasured as reason:
        return reason
    return FinishedTask(task.key, rows, started, time.monotonic() - clock)


def _one_by_one(tasks: list[Task], expired: Callable[[], bool]) -> Iterator[Outcome]:
    for task in tasks:
        if not expired():
            yield task, attempt(task)


class Journal:
    """A file of one JSON line a task, named by all that its measurements depend on.

    A run with other settings, inputs, code or hardware has another file, so it can neither take up
    these measurements nor destroy them.
    """

    def __init__(
        self, folder: Path, study: str, settings: Settings, fingerprint: dict[str, object]
    ) -> None:
        self.path = folder / f"{study}.partial-{_identity(settings, fingerprint)}.jsonl"

    def read(self) -> list[FinishedTask]:
        """Return the stored tasks. A line that a crash cut short is measured again."""
        tasks = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            with suppress(ValueError, TypeError):
                tasks.append(FinishedTask(**json.loads(line)))
        return tasks

    def append(self, task: FinishedTask) -> None:
        """Store one task. The newline comes first, to close a line that was cut short."""
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(asdict(task)))

    def discard(self) -> None:
        """Forget the tasks, so that the next run measures afresh."""
        self.path.unlink(missing_ok=True)


def _identity(settings: Settings, fingerprint: dict[str, object]) -> str:
    # A run may be resumed with more time, or on a cluster that has been started again.
    options = asdict(settings) | {"budget": None}
    options["scheduler"] = bool(options.get("scheduler"))
    facts: list[object] = [FORMAT, options, fingerprint, machine.source_digest()]
    values = [v for value in options.values() for v in (value if type(value) is tuple else [value])]
    for text in (value for value in values if isinstance(value, str)):
        for path in filter(os.path.isfile, (text, text.rpartition(":")[0])):
            facts += [Path(path).stat().st_size, Path(path).stat().st_mtime_ns]
        with suppress(ValueError):  # it names no code
            facts.append(repr(UserCode.parse(text, "").files()))
    return machine.digest(strict_json(facts))[:12]


class Recorder:
    """Runs a study's tasks. It calls `progress` with tasks done and planned, and the next key."""

    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        progress: Callable[[int, int, str], None] | None = None,
    ) -> None:
        self.rng = np.random.default_rng(settings.seed)
        self.skipped: dict[str, str] = {}
        self.folder = journal.path.parent
        self._resumed = 0
        self._journal, self._budget, self._progress = journal, settings.budget, progress
        self._stored = {task.key: task for task in journal.read()}
        self._planned: list[str] = []
        self._notes: list[str] = []
        self._began = time.monotonic()

    def run(
        self, tasks: Iterable[Task], shuffle: bool = True, executor: Executor | None = None
    ) -> None:
        """Measure those of the tasks that are not stored yet. A study may call this in phases."""
        waiting = self._admit(list(tasks))
        if shuffle:
            waiting = self.shuffled(waiting)
        left = dict.fromkeys(task.key for task in waiting)
        self._announce(left)
        for task, outcome in (executor or _one_by_one)(waiting, self._expired):
            if isinstance(outcome, NotMeasured):
                log.warning("Did not measure %s: %s.", task.key, outcome)
                self.skip(task.key, str(outcome))
            else:
                self._stored[task.key] = outcome
                self._journal.append(outcome)
            del left[task.key]
            self._announce(left)
        for key in left:
            self.skip(key, f"the time budget of {self._budget:g} s ran out")

    def shuffled(self, tasks: list[Task]) -> list[Task]:
        """Put tasks in random order, so that a drift in the machine's speed follows no grid."""
        return [tasks[index] for index in self.rng.permutation(len(tasks))]

    def skip(self, key: str, reason: str) -> None:
        """Put on record that something was not measured, and why."""
        self.skipped[key] = reason

    def note(self, *sentences: str) -> None:
        """Tell the user now, and the report's reader later: of rows left out of a table, say."""
        for sentence in sentences:
            log.warning("%s", sentence)
        self._notes += sentences

    def table(self) -> pd.DataFrame:
        """The rows so far, in the order planned rather than the order measured."""
        table = pd.DataFrame([row for task in self._finished() for row in task.rows])
        empty = table.columns[table.isna().all()]
        return table.assign(**dict.fromkeys(empty, np.nan))

    def facts(self) -> dict[str, object]:
        """Report when the rows were measured, and how many tasks came from an interrupted run."""
        return {
            "started": min(task.started for task in self._finished()),
            "finished": _now(),
            "seconds": round(sum(task.seconds for task in self._finished()), 1),
            "resumed": self._resumed,
            "notes": self._notes,
        }

    def machines(self) -> dict[str, dict[str, object]]:
        """The fingerprints of the remote machines that measured, by label."""
        used = (task.machine for task in self._finished() if task.machine)
        return {machine.label(found): found for found in used}

    def _admit(self, tasks: list[Task]) -> list[Task]:
        """Keep the tasks that are still to do."""
        self._planned += [task.key for task in tasks]
        if len(set(self._planned)) < len(self._planned):
            raise RuntimeError("two tasks of the study have the same key")
        fresh = [task for task in tasks if task.key not in self._stored]
        if len(fresh) < len(tasks):
            self._resumed += len(tasks) - len(fresh)
            log.warning("Resuming: %d tasks are stored already.", len(tasks) - len(fresh))
        return fresh

    def _expired(self) -> bool:
        return self._budget is not None and time.monotonic() - self._began > self._budget

    def _finished(self) -> list[FinishedTask]:
        return [self._stored[key] for key in self._planned if key in self._stored]

    def _announce(self, left: Collection[str]) -> None:
        if self._progress:
            planned = len(self._planned)
            self._progress(planned - len(left), planned, next(iter(left), ""))


def _scalars(row: _Row) -> dict[str, object]:
    cells = row if isinstance(row, Mapping) else asdict(row)
    return {name: _scalar(cell) for name, cell in cells.items()}


def _scalar(cell: object) -> object:
    if isinstance(cell, np.generic):
        return cell.item()
    return cell.value if isinstance(cell, Enum) else cell


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
