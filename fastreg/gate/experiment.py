"""Two builds and one suite: find the benchmarks, measure them in pairs, and explain a slowdown."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from fastreg.core.wording import listed
from fastreg.gate.build import Side
from fastreg.gate.causes import ProfiledSide, find_causes, source_files
from fastreg.gate.evidence import Evidence, tail_probability
from fastreg.gate.options import selected
from fastreg.gate.project import Project
from fastreg.gate.runner import OutOfTime, Runner, Suite
from fastreg.gate.schedule import BASE, HEAD, Pair, run_rounds, sample_round
from fastreg.gate.verdicts import Comparison, Policy, Verdict

_PROFILE_ROUNDS = 5
_PROFILE_SECONDS = 30.0  # after which no further round of profiles starts


@dataclass
class Experiment:
    """Nothing runs past `deadline`, and only a benchmark's first rounds past `extra_until`."""

    sides: tuple[Side, Side]
    suite: Project
    deadline: float
    extra_until: float

    def names(self, patterns: Sequence[str]) -> list[str]:
        """List the selected benchmarks."""
        return list(self._discover(patterns).on_head.benchmarks)

    def compare(
        self,
        patterns: Sequence[str],
        policy: Policy,
        say: Callable[[str], None] = lambda _: None,
        test: type[Evidence] = Evidence,
        profile: bool = False,
    ) -> list[Comparison]:
        """Measure and judge the selected benchmarks. With `profile`, slower ones get causes."""
        selection = self._discover(patterns)
        pairs = selection.pairs(policy, test)
        run_rounds(pairs, self._runners, self.extra_until, say)
        former = Runner(self.sides[BASE], self._former_suite, self.deadline)
        found = {pair.name: _conclude(pair, selection.former, former) for pair in pairs}
        slower = [pair for pair in pairs if found[pair.name].verdict is Verdict.SLOWER]
        slower = [pair for pair in slower if pair.benchmarks[HEAD].profiles]
        if profile and slower:
            say(f"Profiling {len(slower)} slower")
            for name, profiles in self._profile(slower).items():
                found[name] = replace(found[name], causes=find_causes(*profiles))
        return [*found.values(), *selection.unpaired()]

    def _profile(self, pairs: list[Pair]) -> dict[str, list[ProfiledSide]]:
        """Profile both sides. A benchmark that fails under the profiler keeps its verdict."""
        files = [source_files(side, self.suite.tree) for side in self.sides]
        profiles = {pair.name: [ProfiledSide(each) for each in files] for pair in pairs}
        end = time.monotonic() + _PROFILE_SECONDS
        for _ in range(_PROFILE_ROUNDS):
            base, head = self._runners(pairs, profile=True)
            with base, head, suppress(OutOfTime):
                for pair in pairs:
                    for side, turns in (sample_round(pair, [base, head]) or {}).items():
                        profiles[pair.name][side].add_process(turns)
            if time.monotonic() > min(end, self.deadline):
                break
        return profiles

    def _runners(self, pairs: Sequence[Pair], profile: bool = False) -> list[Runner]:
        """Return a runner for each side, which need only load the files of these pairs."""
        files = sorted({pair.benchmarks[HEAD].file for pair in pairs})
        seed = random.randrange(2**32)
        return [
            Runner(side, self.suite, self.deadline, files, seed, profile) for side in self.sides
        ]

    @property
    def _former_suite(self) -> Project:
        """BASE's own suite if HEAD's is being run, which tells what HEAD has dropped or broken."""
        base, head = (side.recipe.project for side in self.sides)
        return base if self.suite is head else self.suite

    def _discover(self, patterns: Sequence[str]) -> "_Selection":
        patterns = patterns or getattr(self.suite.conf, "check_bench", ())
        head = self.sides[HEAD]
        runners = [Runner(side, self.suite, self.deadline) for side in self.sides]
        if self._former_suite is not self.suite:
            runners.append(Runner(self.sides[BASE], self._former_suite, self.deadline))
        try:
            with ExitStack() as stack:
                for runner in runners:
                    stack.enter_context(runner).start_discovery()
                on_base, on_head, *own = (runner.discovered() for runner in runners)
        except OutOfTime:
            raise ValueError("the budget ended before any benchmark ran: raise --budget") from None
        # If BASE's build imports what HEAD's cannot, the benchmarks that were lost are known.
        if on_head.errors and (on_base.errors or not on_head.benchmarks):
            cause = "\n".join(on_head.errors.splitlines()[-8:])
            raise ValueError(f"the benchmarks cannot be imported on {head}:\n{cause}")
        found = on_base, on_head, own[0] if own else on_base
        selection = _Selection(*(_select(each, patterns) for each in found))
        if not (selection.on_head.benchmarks or selection.lost()):
            which = f" that matches {listed(patterns, separator=' or ')}" if patterns else ""
            raise ValueError(f"{head} has no benchmark{which}")
        return selection


@dataclass(frozen=True)
class _Selection:
    """The selected benchmarks: HEAD's suite as each build imports it, and BASE's own suite."""

    on_base: Suite
    on_head: Suite
    former: Suite

    def pairs(self, policy: Policy, test: type[Evidence]) -> list[Pair]:
        base, head = self.on_base.benchmarks, self.on_head.benchmarks
        names = [name for name in head if name in base]
        tail = tail_probability(len(names) or 1)
        return [
            Pair(name, (base[name], head[name]), test(policy, tail, head[name].noisy))
            for name in names
        ]

    def unpaired(self) -> list[Comparison]:
        head, lost = self.on_head.benchmarks.keys(), self.lost()
        new = head - self.on_base.benchmarks.keys()
        removed = self.former.benchmarks.keys() - head - lost
        return [
            *(_with_error(name, Verdict.FAILED, self.on_head.errors) for name in lost),
            *(_with_error(name, Verdict.NEW, self.on_base.errors) for name in new),
            *(Comparison(name, Verdict.REMOVED) for name in removed),
        ]

    def lost(self) -> set[str]:
        """Return the benchmarks in modules that BASE's build imports and HEAD's does not."""
        missing = self.on_base.benchmarks.keys() - self.on_head.benchmarks.keys()
        return missing if self.on_head.errors else set()


def _select(suite: Suite, patterns: Sequence[str]) -> Suite:
    names = selected(patterns, suite.benchmarks)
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
