"""`history`: a benchmark's value at each commit, measured here or read from another tool."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fastreg.core.wording import listed
from fastreg.gate import checkout
from fastreg.gate.changes import find_changes
from fastreg.gate.checkout import Revision
from fastreg.gate.evidence import Estimate
from fastreg.gate.options import exactly, selected, unmatched
from fastreg.gate.verdicts import Comparison, Policy, Verdict
from fastreg.measure import store
from fastreg.measure.foreign import read_runs

if TYPE_CHECKING:  # reading results works on Windows too, where a workspace does not
    from fastreg.gate.workspace import Workspace

DEFAULT_COMMITS = 20
MAX_COMMITS = 10_000

_NAME = "history"
_KEYS = ["benchmark", "series", "commit"]
_TEXT = [*_KEYS, "version", "unit", "status", "date", "subject"]


@dataclass(frozen=True)
class HistoryRow:
    """One benchmark at one commit. `ratio` and its 95% interval are to the reference commit."""

    benchmark: str
    commit: str
    unit: str
    status: str
    value: float | None
    series: str = ""
    version: str = ""
    date: str = ""
    subject: str = ""
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    reference: float | None = None  # its value in the same rounds
    rounds: int = 0


class History:
    """The history in a folder. It is either measured against one reference, or imported."""

    def __init__(self, folder: Path, policy: Policy, paired: bool) -> None:
        self._folder, self._policy, self._paired = folder, policy, paired
        self.table = pd.DataFrame(columns=[field.name for field in fields(HistoryRow)])
        self.reference: str | None = None
        self.skipped: dict[str, str] = {}  # why a commit could not be measured
        self.notes: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / f"{_NAME}.json").exists():
            stored = store.load(folder, _NAME)
            self.table = stored.table.fillna(dict.fromkeys(_TEXT, ""))
            self.reference = stored.settings.get("reference")
            self.skipped = {each["commit"]: each["reason"] for each in stored.skipped}
            if paired != bool(self.reference):
                kind = "a measured" if self.reference else "an imported"
                raise ValueError(f"{folder} holds {kind} history: give this one another --out")
        elif (folder / "index.html").exists():
            raise ValueError(f"{folder} holds another index.html: give the history its own --out")

    def add(self, rows: Sequence[HistoryRow]) -> None:
        """Add rows. Repeated runs of one commit give their median, which replaces a stored row."""
        new = pd.DataFrame([vars(row) for row in rows]).astype({"value": float})
        new = new[new["version"] == new.groupby(_KEYS)["version"].transform("last")]
        new["value"] = new.groupby(_KEYS)["value"].transform("median")
        both = pd.concat([self.table, new]) if len(self.table) else new
        self.table = both.drop_duplicates(_KEYS, keep="last")

    def save(self, repositories: Sequence[Path]) -> store.Result:
        """Order the commits, find the changes, and write history.csv and history.json."""
        numbers = dict.fromkeys(["value", "ratio", "low", "high", "reference"], float)
        table = _in_commit_order(self.table.astype(numbers), repositories)
        if self._paired:  # the reference's usual value puts all the ratios on one scale
            usual = table.groupby("benchmark")["reference"].transform("median")
            table["value"] = (table["ratio"] * usual).where(usual > 0).fillna(table["value"])
        findings = find_changes(table, self._policy.threshold, self._paired)
        findings.notes.extend(self.notes)
        result = store.Result(
            _NAME,
            table,
            findings=store.plain(findings),
            settings={"reference": self.reference, "threshold": self._policy.threshold},
            machine={},
            run={"updated": datetime.now(UTC).isoformat(timespec="seconds")},
            skipped=[{"commit": key, "reason": text} for key, text in self.skipped.items()],
        )
        store.save(result, self._folder)
        return result


def measure_history(
    workspace: "Workspace", span: str | None, steps: int | None, folder: Path, policy: Policy
) -> store.Result:
    """Pair each commit with the reference on the benchmarks that it lacks, saving after each."""
    root, say = workspace.root, workspace.say
    commits = _choose_commits(root, span, steps)
    history = History(folder, policy, paired=True)
    history.reference = history.reference or commits[0]
    newest = Revision(commits[0])
    try:
        reference = checkout.resolve(root, history.reference)
    except ValueError as error:
        raise ValueError(f"the history in {folder} has lost its reference: {error}") from None
    with workspace.experiment(reference, newest, newest) as experiment:
        names = experiment.names(workspace.options.bench)
        history.notes += unmatched(names, bench=workspace.options.bench)
        history.notes.append(f"The reference ran on {experiment.sides[0].environment}.")
    for number, commit in enumerate(commits, 1):
        rows = history.table[history.table["commit"] == commit]
        missing = set(names) - set(rows["benchmark"][rows["status"] != Verdict.UNDECIDED])
        if not missing:
            continue
        say(f"Commit {number} of {len(commits)}: {commit[:8]}")
        try:
            with workspace.experiment(reference, Revision(commit), newest) as experiment:
                found = experiment.compare(list(map(exactly, missing)), policy, test=Estimate)
        except ValueError as error:
            history.skipped[commit] = str(error)
            say(f"Skipping {commit[:8]}: {str(error).splitlines()[0]}")
            continue
        history.skipped.pop(commit, None)
        results = {each.name: each for each in found}
        history.add([_row(commit, results.get(n, Comparison(n, Verdict.REMOVED))) for n in missing])
        history.save([root])
    table = history.table
    if unpaired := sorted(set(table["benchmark"][table["status"] == Verdict.NEW])):
        history.notes.append(f"The reference cannot run {listed(unpaired)}: use another --out.")
    if table["value"].isna().all():
        causes = [*history.skipped.values(), *sorted(set(table["status"]))]
        raise ValueError(f"no commit could be measured: {listed(causes, 3, '; ')}")
    return history.save([root])


def import_history(
    paths: Sequence[Path], bench: Sequence[str], folder: Path, policy: Policy
) -> store.Result:
    """Read the results of asv or pytest-benchmark. Each machine and environment is a series."""
    rows = []
    for run in (run for path in paths for run in read_runs(path)):
        series = ", ".join([*run.hardware.values(), run.environment]).removeprefix("unknown, ")
        date = (run.committed or run.date).astimezone(UTC).isoformat()
        commit = run.path.stem if run.commit in ("unknown", "unversioned") else run.commit
        for result in run.results:
            if selected(bench, [result.identity]):
                status = "failed" if result.value is None else "measured"
                measured = result.unit, status, result.value, series, result.version or "", date
                rows.append(HistoryRow(result.identity, commit, *measured))
    if not rows:
        raise ValueError(f"no stored benchmark matches {' or '.join(bench) or 'anything'}")
    history = History(folder, policy, paired=False)
    history.notes += unmatched({row.benchmark for row in rows}, bench=bench)
    history.add(rows)
    return history.save([Path(), *(path if path.is_dir() else path.parent for path in paths)])


def _choose_commits(root: Path, span: str | None, steps: int | None) -> list[str]:
    """List first-parent commits, newest first: a range's, or the last ones up to a commit."""
    old, dots, new = (span or "HEAD").rpartition("..")
    if old.endswith("."):
        raise ValueError(f"write the range {span} with two dots")
    ends = [checkout.resolve(root, new or "HEAD").commit]
    if dots:
        ends.append(f"^{checkout.resolve(root, old or 'HEAD').commit}")
    commits = checkout.rev_list(root, "--first-parent", *ends)
    if not commits:
        raise ValueError(f"the range {span} holds no commit")
    if steps is not None:
        picks = np.linspace(0, len(commits) - 1, min(steps, len(commits))).round().astype(int)
        commits = [commits[k] for k in picks]
    elif not dots:
        commits = commits[:DEFAULT_COMMITS]
    if len(commits) > MAX_COMMITS:
        raise ValueError(f"the limit is {MAX_COMMITS:,} commits, got {len(commits):,}: use --steps")
    return commits


def _row(commit: str, found: Comparison) -> HistoryRow:
    if found.interval is None:
        return HistoryRow(found.name, commit, found.unit, str(found.verdict), None)
    return HistoryRow(
        *(found.name, commit, found.unit, "measured", found.head),
        ratio=found.ratio,
        low=found.interval[0],
        high=found.interval[1],
        reference=found.base,
        rounds=len(found.rounds),
    )


def _in_commit_order(table: pd.DataFrame, repositories: Sequence[Path]) -> pd.DataFrame:
    """Number the commits by their ancestry if a repository has them all, and else by date."""
    commits = table.sort_values("date", kind="stable")["commit"].unique().tolist()
    for repository in repositories:
        with suppress(ValueError, OSError):  # it is no repository, or there is no git
            known = checkout.describe_commits(repository, commits)
            for k, column in enumerate(("date", "subject")):
                texts = {commit: described[k] for commit, described in known.items()}
                table[column] = [
                    texts.get(*cell) for cell in zip(table["commit"], table[column], strict=True)
                ]
            if len(known) == len(commits):
                commits = list(known)
                break
    positions = {commit: k for k, commit in enumerate(commits, 1)}
    table = table.assign(position=table["commit"].map(positions))
    return table.sort_values(["benchmark", "series", "position"], ignore_index=True)
