"""The solver comparison: who is fastest, by how much, and on what evidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fastreg.core.wording import counted, listed
from fastreg.measure.race.entrants import AUTOMATIC
from fastreg.measure.store import Result
from fastreg.measure.units import size
from fastreg.report.blocks import Block, Heading, Section, Table
from fastreg.report.sections.compare.labels import titled
from fastreg.report.sections.compare.losses import all_losses, shortfalls
from fastreg.report.sections.compare.races import (
    first_calls,
    race_details,
    race_winners,
    thread_scaling,
)
from fastreg.report.sections.compare.workloads import group_blocks, workload_blocks
from fastreg.report.terms import COMMON_TERMS
from fastreg.studies.compare.findings import ORIGINS, CompareFindings, Speedups

_TERMS = COMMON_TERMS | {
    r"\b[Ww]orkloads?\b": "A workload is one call, such as a lasso path, on one data set.",
    r"\b[Rr]aces?\b": "A race times every solver to the same accuracy on one problem.",
    "[Uu]ndecided": "Undecided: far apart, but too noisy to call.",
    r"\b(CSR|CSC)\b|\([CF]\)": "X is stored by row (C, or CSR if sparse) or by column (F, CSC).",
    "fastreg solve": "“fastreg solve” lets fastreg choose its solver.",
    "relative (duality )?gap": "The relative duality gap is an upper bound on the loss above its "
    "minimum, as a share of the intercept-only model's loss.",
    "The gate": "The gate is fastreg's own check for slowdowns.",
    "dense copy": "A solver that cannot take sparse X is given a dense copy, off the clock.",
    "l1 share": "The l1 share is the penalty over the least that makes every coefficient zero.",
    r"\bdraws?\b": "A draw is one random instance of a synthetic problem.",
}
_PART_OF_THE_LIST = "Not every listed workload has a speed-up. The means are over those that do."
_RACE_METHOD = [
    "The harness scores every answer, off the clock, against an optimum that it finds and "
    "certifies with NumPy and SciPy alone. Only an answer that it verified counts as converged.",
    "In a race all solvers get the same centred X and y and fit no intercept; sparse X comes "
    "uncentred, with an intercept unless the race is a path or a user's solver takes sparse X. "
    "Real features are {scaling}. X is stored by row for OLS and "
    "ridge, and by column for the L1 models, as the peers prefer. Input checks, copies, Gram "
    "matrices and step-size estimates are on each solver's clock; imports and compilation are not. "
    "A path must meet the target at every penalty.",
    "An iterative solver, ours or a peer's, is run at ever tighter tolerances until it passes, and "
    "the last step is bisected to half a decade. It is timed at that cheapest verified setting, "
    "which later draws start from. One that is still short of the target after {patience:g} times "
    "the best time is marked outpaced. A user's solver is stopped only by the timeout. A "
    "generator is stopped by the harness, so it alone pays for no stopping rule.",
    "Each library runs in a process of its own with the same thread limit, and is suspended while "
    "another is timed. There are {draws} draws of each synthetic problem and {repeats} repeats on "
    "each, in random order; a real set is the same in every draw. A solver that is far behind runs "
    "once on each, and its row says so. Intervals are Student's at 95%, "
    "on the logarithms of the draws' medians, and ratios are paired by draw. A ratio within 3% "
    "of 1 is a tie. So is one whose interval holds 1, unless the times are over 1.5 times apart: "
    "that is undecided. Intervals are not adjusted for the number of comparisons.",
    "A call shorter than 20 ms is repeated at once, and that burst gives one time. Idle "
    "OpenBLAS threads are told to sleep after a millisecond or two (OPENBLAS_THREAD_TIMEOUT=22), "
    "which speeds up any solver that mixes NumPy's and SciPy's copies of it.",
]
_WORKLOAD_METHOD = [
    "A workload times fastreg's public estimator or function at its defaults, input checks and "
    "intercept included, against the fastest library call at its cheapest verified setting. Both "
    "must meet the same target, which the tables give: fitted values to eight digits or more for "
    "OLS and ridge (five in float32), and a relative duality gap of 1e-6 for the L1 models. "
    "A tight gap favours an exact method, so the lasso is also timed to ε = 1e-6. "
    "Cross-validation is also checked on one fold or more. SGD runs the same epochs, and may "
    "leave at most twice scikit-learn's mean excess loss, as shuffles differ. Normal equations "
    "written by hand in NumPy check no input, so they enter only races. No library has the "
    "momentum job, whose peer is a NumPy loop.",
    "A peer more than 1.25 times behind the fastest peer is not tuned or repeated further, and one "
    "much further behind is not tried in the second memory order; it is listed as outpaced. A "
    "comparison's interval (Welch's, on logarithms) covers its repeats alone. A group's covers "
    "the spread between its workloads, and the mean's that between the groups, which it weighs "
    "equally (Student's, on logarithms). One that lacks a verified answer is in no mean.",
]


@dataclass(frozen=True)
class _RaceSettings:
    patience: float
    draws: int
    repeats: int
    standardise: bool = True


def section(result: Result) -> Section:
    """Draw the solver comparison."""
    findings = result.read("findings", CompareFindings)
    workloads, standings = findings.workloads, titled(findings.standings)
    leading: list[Block] = []
    blocks: list[Block] = list(shortfalls(findings))
    method: list[str] = []
    sentences = list(_on_workloads(workloads))
    question = "Is fastreg faster than other libraries?"
    if len(workloads.cells):
        leading += group_blocks(workloads)
        method += _WORKLOAD_METHOD
    if len(standings):
        settings = result.read("settings", _RaceSettings)
        gains, users = titled(findings.against_peers), standings.query("role == 'user'")
        winners = list(race_winners(findings))
        leading = winners + leading if len(users) else leading + winners
        if "target" not in standings:  # the study had only one
            standings["target"] = result.settings["epsilon"]
        blocks += [*thread_scaling(findings), *race_details(findings, standings)]
        scaling = "standardised" if settings.standardise else "left in their own units"
        method += [text.format(**vars(settings), scaling=scaling) for text in _RACE_METHOD]
        sentences += _on_solver(standings[standings["solver"] == AUTOMATIC.name], gains)
        if len(users):
            question = "How fast is your solver?"
            sentences = [*_on_users(users, gains), *sentences]
        elif not sentences:
            question, sentences = "Which solver is fastest?", [_on_winners(standings)]
    if len(workloads.cells):
        blocks += workload_blocks(workloads)
    if len(findings.first_calls):
        blocks += [Heading("The first call in a new process"), first_calls(findings.first_calls)]
    if machines := result.run.get("machines"):
        blocks += [Heading("Machines"), _machines(machines, result.table)]
    verdict, *sentences = sentences or ["No race or workload was completed."]
    return Section(
        "Solver comparison",
        [
            *_on_certificates(result),
            *sentences[:1],
            *_on_worst_loss(findings),
            *sentences[1:],
            *findings.conditions,
        ],
        leading + blocks,
        method,
        question=question,
        verdict=verdict,
        details=[] if workloads.complete or workloads.cells.empty else [_PART_OF_THE_LIST],
        terms=_TERMS,
    )


def _on_workloads(workloads: Speedups) -> Iterator[str]:
    for origin in ORIGINS:
        cells, _, mean = workloads.of(origin)
        if cells.empty:
            continue
        outcomes = cells["verdict"]
        lost = cells.index.isin(workloads.losses.index).sum()
        record = _record((outcomes == "win").sum(), lost, counted(len(cells), "comparison"))
        if mean:
            spread = f" (95% interval {mean.low:.2g} to {mean.high:.2g})" if mean.low > 0 else ""
            record += f", averaging {mean.value:.2g} times the best other library's speed{spread}"
        yield f"On {origin} data, at equal accuracy, fastreg {record}."


def _record(wins: int, losses: int, contests: str) -> str:
    return f"wins {wins or 'none'} of {contests} and loses {losses or 'none'}"


def _on_users(entries: pd.DataFrame, gains: pd.DataFrame) -> Iterator[str]:
    """Lead with the solver that finished the most races, and then with the one least behind."""
    records = entries.groupby("solver", sort=False)["ratio"].agg(["count", "max"])
    for name in records.sort_values(["count", "max"], ascending=[False, True]).index:
        yield from _on_solver(entries[entries["solver"] == name], gains)


def _on_solver(entries: pd.DataFrame, gains: pd.DataFrame) -> Iterator[str]:
    if entries.empty:
        return
    name, races = entries["solver"].iloc[0], counted(len(entries), "race")
    own, failed = gains[gains["solver"] == name], entries[entries["seconds"].isna()]
    if entries["role"].iloc[0] == "user":
        name = f"Your solver {name}"
    if len(failed) == len(entries):
        yield f"{name} finished none of {races} ({listed(failed['status'].unique())})."
        return
    if len(own):
        wins, losses = ((own["verdict"] == outcome).sum() for outcome in ("win", "loss"))
        speeds = " to ".join(dict.fromkeys(f"{s:.2f}" for s in own["speedup"].agg(["min", "max"])))
        record = _record(wins, losses, races) + f", at {speeds} times the fastest peer's speed"
    else:
        record = f"is the fastest in {(entries['rank'] == 'fastest').sum()} of {races}"
    yield f"{name} {record}" + (f"; it did not finish {len(failed)}." if len(failed) else ".")


def _on_winners(standings: pd.DataFrame) -> str:
    wins = standings.loc[standings["rank"] == "fastest", "solver"].value_counts()
    if wins.empty:
        return "No solver reached the target."
    races = counted(standings["race"].nunique(), "race")
    return f"{wins.index[0]} has the shortest time in {wins.iloc[0]} of {races}."


def _on_worst_loss(findings: CompareFindings) -> Iterator[str]:
    for worst in all_losses(findings).head(1).itertuples():
        if pd.isna(worst.speedup):
            yield f"In the worst loss, {worst.solver} gives no verified answer for {worst.task}."
        else:
            yield (
                f"In the worst clear loss, {worst.solver} takes {1 / worst.speedup:.2f} times as "
                f"long as {worst.peer}, for {worst.task}."
            )


def _on_certificates(result: Result) -> Iterator[str]:
    runs = result.table.reindex(columns=["problem", "certificate", "target"])
    if len(unsure := runs.loc[runs["certificate"] > runs["target"], "problem"].unique()):
        yield f"Distrust the times on {listed(unsure, 3)}: the optimum could not be certified."


def _machines(machines: dict[str, dict[str, Any]], table: pd.DataFrame) -> Table:
    rows = [
        {
            "Machine": label.rpartition("#")[2],
            "Processor": machine["cpu"],
            "Cores": machine["cores"],
            "Memory": machine["memory"],
            "System": machine["system"],
            "Python": machine["python"],
            "NumPy": machine["versions"].get("numpy"),
            "Variables": " ".join(f"{k}={v}" for k, v in machine["environment"].items()) or None,
            "Measurements": (table["machine"] == label).sum(),
        }
        for label, machine in machines.items()
    ]
    note = "Each race is named with its machine, and no ratio crosses machines."
    return Table("The machines", pd.DataFrame(rows), note, {"Memory": size})
