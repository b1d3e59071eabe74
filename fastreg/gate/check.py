"""`check`: build two revisions, run HEAD's suite on both, and judge each benchmark."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace

from fastreg.core.wording import listed
from fastreg.gate import checkout
from fastreg.gate.checkout import Revision
from fastreg.gate.options import as_pattern, unmatched
from fastreg.gate.verdicts import FALSE_ALARM_RATE, Outcome, Policy
from fastreg.gate.workspace import Workspace
from fastreg.measure.machine import fingerprint

MAX_OVERRIDES = 1000  # of one side

_HARDWARE = ("cpu", "cores", "memory", "system")  # the rest describes our libraries, not a side's


def check(
    workspace: Workspace,
    base_name: str,
    head_name: str | None,
    policy: Policy,
    overrides: tuple[Sequence[str], Sequence[str]] = ((), ()),
) -> Outcome:
    """Measure both revisions in paired rounds. With no `head_name`, HEAD is the working tree."""
    if max(map(len, overrides)) > MAX_OVERRIDES:
        raise ValueError(f"the limit is {MAX_OVERRIDES:,} requirements for a side")
    start = time.monotonic()
    base, head = _revisions(workspace, base_name, head_name)
    declared = checkout.trailers(workspace.root, base, head, "Accept-Slowdown")
    accepted = policy.accept
    policy = replace(policy, accept=[*accepted, *map(as_pattern, declared)])
    with workspace.experiment(base, head, head, overrides) as experiment:
        comparisons = experiment.compare(
            workspace.options.bench, policy, workspace.say, profile=True
        )
        old, new = (side.environment for side in experiment.sides)
    names = [each.name for each in comparisons]
    notes = unmatched(names, bench=workspace.options.bench, accept=accepted)
    notes += _changed_packages(old.packages, new.packages)
    if declared:
        notes.append(f"Commit messages accept a slowdown of: {listed(declared)}.")
    notes.append(
        f"Ratios are head / base, and the threshold is {policy.threshold * 100:g}%. "
        f"The intervals are set for {1 - FALSE_ALARM_RATE:.0%} confidence over the whole suite."
    )
    return Outcome(
        str(experiment.sides[0]),
        str(experiment.sides[1]),
        policy,
        policy.review(comparisons),
        notes,
        machine={key: value for key, value in fingerprint().items() if key in _HARDWARE},
        seconds=time.monotonic() - start,
        load=os.getloadavg()[0],
        environments={"base": old, "head": new},
    )


def _revisions(workspace: Workspace, base: str, head: str | None) -> tuple[Revision, Revision]:
    """Resolve both names. In BASE...HEAD, the base is where the two have diverged."""
    root = workspace.root
    left, dots, right = base.partition("...")
    if not dots:
        return checkout.resolve(root, base), checkout.resolve(root, head)
    if right and head:
        raise ValueError(f"{base} names both sides, so {head} is one too many")
    tip = checkout.resolve(root, right or head)
    return checkout.merge_base(root, checkout.resolve(root, left or "HEAD"), tip), tip


def _changed_packages(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changes = [
        f"{name} {old.get(name, 'absent')} to {new.get(name, 'absent')}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]
    return [f"Installed versions differ: {listed(changes, 100)}."] if changes else []
