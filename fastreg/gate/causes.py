"""The functions that account for a benchmark's added time, from profiles of both sides."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastreg.gate.build import Side
from fastreg.gate.verdicts import Cause

Profile = Sequence[tuple[Sequence, float, Sequence[tuple[Sequence, float]]]]
"""One turn as `worker/profiler.py` records it."""

_MAX_CAUSES = 5
_LEAST_SHARE = 0.1  # of the first cause's added time
_EXPRESSIONS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")


class Function(NamedTuple):
    file: str
    line: int
    name: str


def source_files(side: Side, suite_tree: Path) -> Callable[[str], str | None]:
    """Return a function that gives a file's name in the repository, or None for a library's."""
    sources = [path.relative_to(side.tree) for path in side.tree.rglob("*.py")]
    sources.sort(key=lambda path: len(path.parts))
    names = [f"/{path}" for path in sources if path.parts[0] != "build"]  # setuptools' copies

    @cache
    def own_file(file: str) -> str | None:
        for tree in side.tree, suite_tree:
            if Path(file).is_relative_to(tree):
                return str(Path(file).relative_to(tree))
        if Path(file).is_relative_to(side.prefix):
            installed = file.rpartition("site-packages")[2]
            return next((name[1:] for name in names if name.endswith(installed)), None)
        return None

    return own_file


class ProfiledSide:
    """The time of each of the project's functions on one side, in each process."""

    def __init__(self, own_file: Callable[[str], str | None]) -> None:
        self._own_file = own_file
        self.lines: dict[tuple[str, str], int] = {}
        self.processes: list[dict[tuple[str, str], float]] = []

    def add_process(self, turns: Sequence[Profile]) -> None:
        """Keep each function's lower quartile over the turns, as for the timings."""
        charged = [self._charge(profile) for profile in turns]
        keys = list({key for times in charged for key in times})
        table = [[times.get(key, 0.0) for key in keys] for times in charged]
        self.processes.append(dict(zip(keys, np.quantile(table, 0.25, axis=0), strict=True)))

    def _charge(self, profile: Profile) -> dict[tuple[str, str], float]:
        """Charge the time in a library to the project's functions that called it, pro rata."""
        callers: dict[Function, dict[Function, float]] = defaultdict(dict)
        for caller, _, callees in profile:
            for callee, seconds in callees:
                callers[Function(*callee)][Function(*caller)] = seconds
        known: dict[Function, dict[Function, float]] = {}

        def shares(function: Function) -> dict[Function, float]:
            if self._own_file(function.file) and not function.name.endswith(_EXPRESSIONS):
                return {function: 1.0}
            if function not in known:
                known[function] = {}  # a recursive call leads to no new caller
                weights: dict[Function, float] = defaultdict(float)
                for caller, seconds in callers[function].items():
                    for owner, share in shares(caller).items():
                        weights[owner] += share * seconds
                total = sum(weights.values())
                if total or not callers[function]:
                    found = {owner: weight / total for owner, weight in weights.items()}
                    known[function] = found or {function: 1.0}
            return known[function]

        times: dict[tuple[str, str], float] = defaultdict(float)
        for described, seconds, _ in profile:
            for owner, share in shares(Function(*described)).items():
                file = self._own_file(owner.file) or owner.file.rpartition("site-packages/")[2]
                key = file, owner.name  # not its line, which an edit above it moves
                self.lines.setdefault(key, owner.line)
                times[key] += share * seconds
        return times


def find_causes(base: ProfiledSide, head: ProfiledSide) -> list[Cause]:
    """List the functions whose time rose the most, by the median over the pairs of processes."""
    causes = []
    for key, line in head.lines.items():
        old, new = (np.array([p.get(key, 0.0) for p in side.processes]) for side in (base, head))
        added = new - old
        if np.quantile(added, 0.25) > 0:  # a rise in a few of the pairs is noise
            before = float(np.median(old))
            causes.append(Cause(key[1], key[0], line, before, before + float(np.median(added))))
    causes.sort(key=lambda cause: -cause.added)
    return [each for each in causes[:_MAX_CAUSES] if each.added >= _LEAST_SHARE * causes[0].added]
