"""`check`: build two revisions, run HEAD's asv suite on both, and judge each benchmark."""

import math
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from fastreg.core.wording import listed
from fastreg.gate.build import Side, build_sides
from fastreg.gate.checkout import export, find_root, resolve
from fastreg.gate.evidence import Evidence, tail_probability
from fastreg.gate.project import find_config, read_project
from fastreg.gate.runner import OutOfTime, Runner, Suite
from fastreg.gate.schedule import BASE, HEAD, Pair, run_rounds
from fastreg.gate.verdicts import (
    FALSE_ALARM_RATE,
    Comparison,
    Outcome,
    Policy,
    Verdict,
    check_patterns,
    matches,
)
from fastreg.measure.machine import fingerprint

EXTRA_ROUNDS_SECONDS = 270.0
"""With no budget, the rounds that follow a benchmark's first analysis end at this time."""

MAX_BUDGET = 7 * 24 * 3600.0  # a week, in seconds
MAX_OVERRIDES = 1000  # of one side

_HARDWARE = ("cpu", "cores", "memory", "system")  # the rest describes our libraries, not a side's


@dataclass(frozen=True)
class CheckRequest:
    """What to build and measure: the options of `fastreg check`."""

    base: str
    head: str | None = None  # None is the working tree
    bench: Sequence[str] = ()
    budget: float | None = None
    base_with: Sequence[str] = ()
    head_with: Sequence[str] = ()
    config: Path | None = None
    existing: bool = False
    folder: Path = Path()  # anywhere in the repository

    def __post_init__(self) -> None:
        check_patterns(self.bench)
        if self.budget is not None and not 0 < self.budget <= MAX_BUDGET:
            limit = f"above 0 and at most {MAX_BUDGET:,.0f} seconds"
            raise ValueError(f"the budget must be {limit}, got {self.budget:g}")
        if max(len(self.base_with), len(self.head_with)) > MAX_OVERRIDES:
            raise ValueError(f"the limit is {MAX_OVERRIDES:,} requirements for a side")


def check(request: CheckRequest, policy: Policy, say: Callable[[str], None] = print) -> Outcome:
    """Measure both revisions in paired rounds, telling `say` of the progress."""
    start = time.monotonic()
    deadline = start + (request.budget or math.inf)
    extra_until = start + (request.budget or EXTRA_ROUNDS_SECONDS)
    with tempfile.TemporaryDirectory(prefix="fastreg-check-") as scratch:
        base, head = _check_out(request, Path(scratch).resolve())
        say(f"Building {base} and {head}")
        build_sides(base, head, deadline)
        patterns = request.bench or getattr(head.project.conf, "check_bench", ())
        selection = _Selection.discover(base, head, patterns, deadline)
        pairs = selection.pairs(policy)
        run_rounds(pairs, (base, head), deadline, extra_until, say)
        former = Runner(base, base, deadline)
        comparisons = [_conclude(pair, selection.former, former) for pair in pairs]
        notes = _changed_packages(base, head)
    notes.append(
        f"Ratios are head / base, and the threshold is {policy.threshold * 100:g}%. "
        f"The intervals are set for {1 - FALSE_ALARM_RATE:.0%} confidence over the whole suite."
    )
    return Outcome(
        str(base),
        str(head),
        policy,
        policy.review([*comparisons, *selection.unpaired()]),
        notes,
        machine={key: value for key, value in fingerprint().items() if key in _HARDWARE},
        seconds=time.monotonic() - start,
        load=os.getloadavg()[0],
    )


def _changed_packages(base: Side, head: Side) -> list[str]:
    old, new = ({found.name: found.version for found in side.installed()} for side in (base, head))
    changes = [
        f"{name} {old.get(name, 'absent')} to {new.get(name, 'absent')}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]
    return [f"Installed versions differ: {listed(changes, 100)}."] if changes else []


def _check_out(request: CheckRequest, scratch: Path) -> tuple[Side, Side]:
    """Copy both revisions, to paths of equal length: a path can shift the layout of memory."""
    root = find_root(request.folder)
    revisions = resolve(root, request.base), resolve(root, request.head)
    trees = scratch / "base" / "tree", scratch / "head" / "tree"
    for revision, tree in zip(revisions, trees, strict=True):
        export(root, revision, tree)
    config = _config(request, root, trees[HEAD])
    head = read_project(trees[HEAD] / config, request.existing)
    if not (head.suite / "__init__.py").exists():
        raise ValueError(f"{config}: benchmark_dir {head.conf.benchmark_dir!r} has no __init__.py")
    # Each side is built as it asks to be, so that a change of a pinned version is measured too.
    own = trees[BASE] / config
    base = read_project(own, request.existing) if own.exists() else replace(head, folder=own.parent)
    return (
        Side(trees[BASE].parent, revisions[BASE], base, request.base_with),
        Side(trees[HEAD].parent, revisions[HEAD], head, request.head_with),
    )


def _config(request: CheckRequest, root: Path, tree: Path) -> Path:
    if request.config is None:
        config = find_config(tree, request.folder.resolve().relative_to(root))
    else:
        named = request.config.resolve()
        config = named.relative_to(root) if named.is_relative_to(root) else None
    if config is None or not (tree / config).is_file():
        where = request.head or "the working tree"
        raise ValueError(f"found no {request.config or 'asv.conf.json'} in {where} of {root}")
    return config


@dataclass(frozen=True)
class _Selection:
    """The selected benchmarks: HEAD's suite as each build imports it, and BASE's own suite."""

    on_base: Suite
    on_head: Suite
    former: Suite

    @classmethod
    def discover(
        cls, base: Side, head: Side, patterns: Sequence[str], deadline: float
    ) -> "_Selection":
        runners = [Runner(*sides, deadline) for sides in ((base, head), (head, head), (base, base))]
        try:
            with ExitStack() as stack:
                for runner in runners:
                    stack.enter_context(runner).start_discovery()
                on_base, on_head, former = (runner.discovered() for runner in runners)
        except OutOfTime:
            raise ValueError("the budget ended before any benchmark ran: raise --budget") from None
        # If BASE's build imports what HEAD's cannot, the benchmarks that were lost are known.
        if on_head.errors and (on_base.errors or not on_head.benchmarks):
            cause = "\n".join(on_head.errors.splitlines()[-8:])
            raise ValueError(f"the benchmarks cannot be imported on {head}:\n{cause}")
        selection = cls(*(_select(found, patterns) for found in (on_base, on_head, former)))
        if not (selection.on_head.benchmarks or selection._lost()):
            which = f" that matches {' or '.join(patterns)}" if patterns else ""
            raise ValueError(f"{head} has no benchmark{which}")
        return selection

    def pairs(self, policy: Policy) -> list[Pair]:
        base, head = self.on_base.benchmarks, self.on_head.benchmarks
        names = [name for name in head if name in base]
        tail = tail_probability(len(names) or 1)
        return [
            Pair(name, (base[name], head[name]), Evidence(policy, tail, head[name].noisy))
            for name in names
        ]

    def unpaired(self) -> list[Comparison]:
        head, lost = self.on_head.benchmarks.keys(), self._lost()
        new = head - self.on_base.benchmarks.keys()
        removed = self.former.benchmarks.keys() - head - lost
        return [
            *(_with_error(name, Verdict.FAILED, self.on_head.errors) for name in lost),
            *(_with_error(name, Verdict.NEW, self.on_base.errors) for name in new),
            *(Comparison(name, Verdict.REMOVED) for name in removed),
        ]

    def _lost(self) -> set[str]:
        """Return the benchmarks in modules that BASE's build imports and HEAD's does not."""
        missing = self.on_base.benchmarks.keys() - self.on_head.benchmarks.keys()
        return missing if self.on_head.errors else set()


def _select(suite: Suite, patterns: Sequence[str]) -> Suite:
    names = [name for name in suite.benchmarks if not patterns or matches(patterns, name)]
    return replace(suite, benchmarks={name: suite.benchmarks[name] for name in names})


def _conclude(pair: Pair, former: Suite, runner: Runner) -> Comparison:
    """Judge a pair by its rounds, or by which of its sides failed or was skipped."""
    name, errors, skipped = pair.name, pair.errors, pair.skipped
    if not errors and not skipped:
        return pair.evidence.comparison(name, pair.benchmarks[HEAD].unit)
    if skipped == {BASE, HEAD}:
        return Comparison(name, Verdict.SKIPPED)
    stopped = errors.keys() | skipped
    error = errors.get(max(stopped), "skipped, or gave no number")
    if BASE in stopped and pair.evidence.rounds:
        return _with_error(name, Verdict.UNDECIDED, error, "fails at times on BASE: ")
    if HEAD not in stopped:
        return _with_error(name, Verdict.NEW, error, "on BASE: ")
    if BASE in stopped and _failed_before(name, former, runner):
        return _with_error(name, Verdict.BROKEN, error)
    return _with_error(name, Verdict.FAILED, error)


def _failed_before(name: str, former: Suite, runner: Runner) -> bool:
    """Say whether BASE's own version of the benchmark fails on BASE's build."""
    try:
        return name in former.benchmarks and not runner.works(former.benchmarks[name])
    except OutOfTime:
        return True


def _with_error(name: str, verdict: Verdict, output: str, prefix: str = "") -> Comparison:
    last_line = output.strip().rpartition("\n")[2]
    return Comparison(name, verdict, note=prefix + last_line[:200], output=output[-4000:])
