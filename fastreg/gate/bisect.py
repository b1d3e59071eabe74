"""`bisect`: find the first commit that made a benchmark slower, by paired comparisons.

git proposes the commits. Each is compared with the good end, and counts as slow once it shows half
of the whole slowdown. The commit that is left must then be slower than its own parent.
"""

import math
from dataclasses import dataclass, field, replace

from fastreg.core.wording import listed
from fastreg.gate import checkout
from fastreg.gate.checkout import Revision
from fastreg.gate.evidence import Estimate, Evidence
from fastreg.gate.options import exactly, unmatched
from fastreg.gate.verdicts import Comparison, Policy, Verdict
from fastreg.gate.workspace import Workspace


@dataclass(frozen=True)
class BisectStep:
    """One paired comparison: the benchmark on `commit` against the commit `against`."""

    commit: str
    against: str
    subject: str
    result: Comparison


@dataclass
class Bisection:
    """The result of `bisect`. Its fields are those of the JSON output."""

    good: str
    bad: str
    commit: str | None = None  # the first of the `steps`
    headline: str = ""
    benchmark: str = ""
    ratio: float | None = None  # of bad to good
    reproduced: bool = False
    spread: bool = False
    steps: list[BisectStep] = field(default_factory=list)  # commits slower than their parents
    candidates: list[str] = field(default_factory=list)  # between which skips leave it open
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by commit
    probes: list[BisectStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 0 if self.commit else 2


def bisect(workspace: Workspace, good_name: str, bad_name: str, policy: Policy) -> Bisection:
    """Search the commits that `bad_name` adds to `good_name`, with the suite of the former."""
    good, bad = (checkout.resolve(workspace.root, name) for name in (good_name, bad_name))
    if good.commit == bad.commit:
        raise ValueError(f"{good} and {bad} are the same commit")
    if checkout.merge_base(workspace.root, good, bad).commit != good.commit:
        raise ValueError(f"the good commit, {good}, must be an ancestor of the bad one, {bad}")
    found = Bisection(good.commit, bad.commit)
    with workspace.experiment(good, bad, bad) as experiment:
        ends = policy.review(experiment.compare(workspace.options.bench, policy, workspace.say))
    for note in unmatched([each.name for each in ends], bench=workspace.options.bench):
        workspace.say(note)
    slower = [each for each in ends if each.verdict is Verdict.SLOWER]
    if not slower:
        found.headline = _not_slower(ends, f"from {good} to {bad}")
        return found
    worst = max(slower, key=_ratio)
    found.benchmark, found.ratio, found.reproduced = worst.name, worst.ratio, True
    if others := [each.name for each in slower if each is not worst]:
        found.notes.append(f"It followed the largest slowdown. Also slower: {listed(others)}.")
    search = _Search(workspace, policy, bad, found)
    search.record(good.commit, bad.commit, worst)
    search.explain(good.commit, bad.commit, _ratio(worst))
    found.commit = found.steps[0].commit if found.steps and not found.candidates else None
    found.headline = _headline(found)
    return found


@dataclass
class _Search:
    workspace: Workspace
    policy: Policy
    suite: Revision
    found: Bisection

    def explain(self, good: str, bad: str, ratio: float) -> None:
        """Add the steps that account for the slowdown `ratio` from `good` to `bad`, in order."""
        found = self.found
        half = min(math.sqrt(ratio) - 1, 1.0)
        suspect, *others = self._narrow(good, bad, half)
        parents = checkout.rev_list(self.workspace.root, "--no-walk", f"{suspect}^") or [good]
        step = None
        if not others:
            step = self._probe(parents[0], suspect, min(half, self.policy.threshold), confirm=True)
        if step is None:
            if not found.steps:  # a later gap leaves the first slow commit as it is
                found.candidates = [suspect, *(others or parents)]
            return
        if step.result.verdict is not Verdict.SLOWER:
            found.spread |= step.result.verdict is not Verdict.UNDECIDED
            found.notes.append(
                f"Half of the slowdown from {good[:8]} to {bad[:8]} is reached at {suspect[:8]}, "
                f"but against its parent that commit is {_summary(step.result)}."
            )
            return
        # Rounding aside, a step that is as large as the whole leaves nothing to look for.
        more = ratio / _ratio(step.result) > 1 + self.policy.threshold / 2
        if more:
            self._explain_rest(good, parents[0])
        found.steps.append(step)
        if more:
            self._explain_rest(suspect, bad)

    def _explain_rest(self, good: str, bad: str) -> None:
        rest = self._probe(good, bad, self.policy.threshold) if good != bad else None
        if rest and rest.result.verdict is Verdict.SLOWER:
            self.found.spread = True
            if checkout.rev_list(self.workspace.root, "-1", bad, f"^{good}"):
                self.explain(good, bad, _ratio(rest.result))

    def _narrow(self, good: str, bad: str, half: float) -> list[str]:
        """Return the earliest slow commit, then any before it that could not be measured."""
        fast = [f"^{good}"]
        while True:
            lines = checkout.rev_list(self.workspace.root, "--bisect-all", bad, *fast)
            earlier = [line.split()[0] for line in lines if not line.startswith(bad)]
            commit = next((each for each in earlier if each not in self.found.skipped), None)
            if commit is None:
                return [bad, *earlier]
            if probe := self._probe(good, commit, half, Estimate):
                if _ratio(probe.result) > 1 + half:
                    bad = commit
                else:
                    fast.append(f"^{commit}")

    def _probe(
        self,
        against: str,
        commit: str,
        threshold: float,
        test: type[Evidence] = Evidence,
        confirm: bool = False,
    ) -> BisectStep | None:
        """Compare two commits. Return None, and note why, if that cannot be done."""
        name, say = self.found.benchmark, self.workspace.say
        base, head = Revision(against), Revision(commit)
        try:
            with self.workspace.experiment(base, head, self.suite) as experiment:
                policy = replace(self.policy, threshold=threshold)
                (result,) = experiment.compare([exactly(name)], policy, test=test, profile=confirm)
            if result.interval is None:
                raise ValueError(f"{result.verdict}: {result.note}")
        except ValueError as error:
            self.found.skipped[against if confirm else commit] = str(error)
            say(f"Skipping {base if confirm else head}: {str(error).splitlines()[0]}")
            return None
        return self.record(against, commit, result)

    def record(self, against: str, commit: str, result: Comparison) -> BisectStep:
        subject = checkout.rev_list(self.workspace.root, "-1", "--format=%s", commit)[1:]
        probe = BisectStep(commit, against, "".join(subject), result)
        self.found.probes.append(probe)
        self.workspace.say(f"{commit[:8]} is {_ratio(result):.3f} times {against[:8]}")
        return probe


def _ratio(result: Comparison) -> float:
    """Return head / base, or the limit that stands for it if the change is from or to zero."""
    assert result.interval is not None
    return result.interval[1] if result.ratio is None else result.ratio


def _summary(result: Comparison) -> str:
    return f"{result.verdict} (ratio {result.ratio:.3f})" if result.ratio else result.verdict


def _not_slower(ends: list[Comparison], span: str) -> str:
    verdicts = listed(f"{each.name} is {_summary(each)}" for each in ends)
    if any(each.verdict is Verdict.UNDECIDED for each in ends):
        return (
            f"Inconclusive. The slowdown is neither reproduced nor ruled out {span}: {verdicts}. "
            "Raise --budget, or use a quieter machine."
        )
    headline = f"The slowdown cannot be reproduced {span}: {verdicts}."
    if any(each.interval and each.interval[0] > 1 for each in ends):
        return f"{headline} There is one below the threshold, which --threshold sets."
    return headline


def _headline(found: Bisection) -> str:
    if found.candidates:
        commits = listed(commit[:8] for commit in found.candidates)
        return f"Commits that could not be measured leave it open. It is one of {commits}."
    if found.commit is None:
        if found.spread:
            return "The slowdown is spread over several commits, and no single one accounts for it."
        return (
            "The slowdown could not be confirmed against any commit's parent: the noise hides it."
        )
    named = f"The first slow commit is {found.commit}."
    return f"{named} The slowdown is spread over several commits." if found.spread else named
