"""The measurements of an unfinished run, on disk from the moment that they arrive."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fastreg.measure.settings import Settings
from fastreg.measure.store import FORMAT, strict_json


@dataclass(frozen=True)
class FinishedTask:
    """A task's rows, when it started (UTC) and how long it took."""

    key: str
    rows: list[dict[str, Any]]
    started: str
    seconds: float


class Journal:
    """A file of one JSON line a task, named by all that its measurements depend on.

    A run with other settings, inputs, code or hardware has another file, so it can neither take up
    these measurements nor destroy them.
    """

    def __init__(self, folder: Path, study: str, settings: Settings, machine: dict[str, Any]):
        self.path = folder / f"{study}.partial-{_identity(settings, machine)}.jsonl"

    def read(self) -> list[FinishedTask]:
        """Return the stored tasks. A line that a crash cut short is measured again."""
        tasks = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            try:
                tasks.append(FinishedTask(**json.loads(line)))
            except (ValueError, TypeError):
                continue
        return tasks

    def append(self, task: FinishedTask) -> None:
        """Store one task. The newline comes first, to close a line that was cut short."""
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(asdict(task)))

    def discard(self) -> None:
        """Forget the tasks, so that the next run measures afresh."""
        self.path.unlink(missing_ok=True)


def _identity(settings: Settings, machine: dict[str, Any]) -> str:
    options = asdict(settings) | {"budget": None}  # a run may be resumed with more time
    digest = hashlib.sha256(strict_json([FORMAT, options, machine]).encode(errors="replace"))
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    for path in _named_files(options):
        digest.update(f"{path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    return digest.hexdigest()[:12]


def _named_files(options: dict[str, Any]) -> list[Path]:
    """The files that the settings name, as `data.csv` or as `solver.py:name`."""
    values = [v for value in options.values() for v in (value if type(value) is tuple else [value])]
    names = [name for v in values if isinstance(v, str) for name in (v, v.rpartition(":")[0])]
    return [Path(name) for name in names if Path(name).is_file()]
