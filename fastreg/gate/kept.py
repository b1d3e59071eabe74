"""Builds that are kept between runs, each in a folder named by all that went into it."""

import fcntl
import hashlib
import itertools
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastreg.data.atomic import replacing

MAX_KEPT = 16
MAX_AGE = 7 * 24 * 3600  # seconds, after which unpinned dependencies are resolved again

# A build may read any variable, so all count but those that only describe a shell or a CI job.
_INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|TMPDIR|WINDOWID|INVOCATION_ID|PYTEST_CURRENT_TEST"
    r"|(TERM|TMUX|SSH_|XDG_SESSION|GITHUB_|RUNNER_|ACTIONS_|VSCODE_).*"
)


def build_key(*inputs: object) -> str:
    """Hash the inputs of a build, with our environment variables and the code that builds."""
    variables = {name: text for name, text in os.environ.items() if not _INCIDENTAL.fullmatch(name)}
    builder = Path(__file__).with_name("build.py").read_text("utf-8")
    return short_hash([inputs, variables, builder])


def short_hash(value: object) -> str:
    """Return a folder's name that stands for this value."""
    described = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()[:24]


class KeptBuild:
    """A folder that one side of one run has to itself. Its record exists once it is complete."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record = folder / "kept.json"

    def differences(self) -> set[str] | None:
        """Return the releases that it is known to differ from, or None if it must be built."""
        if not self._record.exists():
            return None
        record = json.loads(self._record.read_text())
        return set(record["differences"]) if time.time() - record["built"] < MAX_AGE else None

    def keep(self, differences: set[str]) -> None:
        with replacing(self._record) as draft:
            draft.write_text(json.dumps({"built": time.time(), "differences": sorted(differences)}))

    def empty(self) -> None:
        self._record.unlink(missing_ok=True)
        for path in self.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def claim(cache: Path, key: str) -> Iterator[KeptBuild]:
    """Lock the first folder of this key that is not in use, and prune the cache afterwards."""
    for number in itertools.count():
        folder = cache / f"{key}-{number:02}"
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder) as ours:
            if ours:
                folder.touch()
                try:
                    yield KeptBuild(folder)
                finally:
                    if KeptBuild(folder).differences() is None:
                        shutil.rmtree(folder, ignore_errors=True)
                _prune(cache)
                return


def _prune(cache: Path) -> None:
    """Remove the builds that were used longest ago."""
    with suppress(FileNotFoundError):  # another run is pruning too
        builds = sorted(cache.glob(f"{'[0-9a-f]' * 24}-*"), key=lambda path: path.stat().st_mtime)
        for folder in builds[:-MAX_KEPT]:
            with _locked(folder) as ours:
                if ours:
                    KeptBuild(folder).empty()
                    folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Try to lock a folder. The system releases the lock however this process ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        ours = os.path.samestat(os.fstat(descriptor), folder.stat())
    except (BlockingIOError, FileNotFoundError):  # it is in use, or has just been removed
        ours = False
    try:
        yield ours
    finally:
        os.close(descriptor)
