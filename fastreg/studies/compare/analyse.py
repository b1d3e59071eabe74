"""The comparison's findings, and the sentences that state them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

from fastreg.core.wording import counted, listed
from fastreg.measure.race.entrants import AUTOMATIC
from fastreg.measure.race.peers import RECIPES
from fastreg.measure.status import RunStatus
from fastreg.measure.workloads import LOOSE, LOOSE_LASSO, WORKLOADS
from fastreg.studies.compare import MODELS, CompareSettings
from fastreg.studies.compare.findings import (
    BEST_OF_LIBRARIES,
    FIRST_CALLS,
    ORIGINS,
    RACE,
    CompareFindings,
    Speedups,
    shown_names,
)
from fastreg.studies.compare.grid import NO_INTERCEPT
from fastreg.studies.compare.speedups import speedups
from fastreg.studies.compare.standings import (
    AUTOMATIC_NAMES,
    against_peers,
    best_of_libraries,
    curves,
    profiles,
    scaling,
    standings,
)

_TEXT = [
    *("part", "kind", "problem", "model", "order", "solver", "library", "role", "status"),
    *("detail", "measure", "origin", "machine", "race", "variant", "input"),
]
_NUMBERS = [
    *("n", "d", "draw", "seconds", "error", "setting", "iterations", "peak_bytes", "test_error"),
    *("numba_seconds", "certificate", "flops", "l1_share", "l2", "epsilon", "target", "threads"),
    "drift",
]
_AXES: dict[str, Callable[[Any], str]] = {
    "l1_share": "l1 share {:g}".format,
    "l2": "l2 {:g}".format,
    "epsilon": "ε {:g}".format,
    "variant": str,
    "machine": lambda label: f"machine {label.rpartition('#')[2]}",
    "threads": lambda count: counted(int(count), "thread"),
}
"""How each axis reads in the name of a race."""
_some = partial(listed, limit=3, separator="; ")


def analyse(table: pd.DataFrame, settings: CompareSettings) -> CompareFindings:
    """Rank the solvers of each race, and find fastreg's speed-up on each workload."""
    table = table.assign(**{name: np.nan for name in _TEXT + _NUMBERS if name not in table})
    table = table.astype(dict.fromkeys(_NUMBERS, float))
    table["target"] = table["target"].fillna(settings.epsilon[0])
    table["seconds"] *= table["drift"].fillna(1)
    table["gemm_rate"] = table["flops"] / table["seconds"]
    alike = table.groupby(["machine", "threads"], dropna=False)
    table["gemm_rate"] = alike["gemm_rate"].transform("max")
    table = _with_race_names(_in_reading_order(table))
    part = {name: table[table["part"] == name] for name in ("race", "workload", "peers")}
    raced = pd.concat([part["race"], _as_races(part["workload"])])
    runs = raced[raced["kind"] == "run"]
    ranked = standings(runs)
    gains, gains_on_ours = against_peers(runs, ranked), against_peers(runs, ranked, "fastreg")
    scaled = scaling(runs, ranked)
    all_runs = table[table["kind"] == "run"]
    workloads = speedups(all_runs[all_runs["part"] == "workload"])
    absent, left_out = (
        list(part["peers"].loc[part["peers"]["status"] == status, "library"].unique())
        for status in (RunStatus.ABSENT, RunStatus.LEFT_OUT)
    )
    ours = ranked[(ranked["part"] == "race") & (ranked["role"] == "fastreg")]
    conditions = list(_conditions(all_runs))
    on_users = list(_solver_sentences(ranked[ranked["role"] == "user"], gains, gains_on_ours))
    details = [
        *_without_recipes(runs, ranked),
        *_gemm_shares(workloads),
        *_scaling_sentences(scaled),
        *_recommendations(ranked),
        *([f"Not installed, so absent: {', '.join(absent)}."] if absent else []),
        *([f"Installed, but left out of this run: {', '.join(left_out)}."] if left_out else []),
    ]
    summary = [
        *on_users,
        *_uncertified(runs),
        *_workload_sentences(workloads),
        *_lost_cells(workloads),
        *_solver_sentences(ours[ours["solver"].isin(AUTOMATIC_NAMES)], gains, gains_on_ours),
        *_lost_races(gains, "to the fastest peer"),
        *_failed_peers(all_runs),
        *conditions,
        *details,
    ]
    first_calls = table[table["part"] == "first call"]
    return CompareFindings(
        summary=summary or ["No race or workload was completed."],
        standings=ranked,
        best_of_libraries=best_of_libraries(ranked)[[*BEST_OF_LIBRARIES, "input"]],
        against_peers=gains,
        profiles=profiles(ranked),
        curves=curves(raced),
        workloads=workloads,
        first_calls=first_calls[[*FIRST_CALLS, "machine"]],
        absent=absent,
        left_out=left_out,
        against_fastreg=gains_on_ours,
        scaling=scaled,
        conditions=conditions,
        details=[*on_users, *details],
    )


def _with_race_names(table: pd.DataFrame) -> pd.DataFrame:
    """Add to each `problem` the axes on which the study varies, so that it names one race.

    Every ratio is found within a race, and so none crosses machines. `any_threads` is the name
    without the threads.
    """
    raced = table[table["part"].isin(["race", "workload"])]
    names = raced["problem"].astype(str)
    # A merge can hold races that differ only in their data's values or in their effort.
    place = [raced[axis] for axis in ("problem", "model", "l1_share", "l2", "epsilon", "variant")]
    digests = raced["race"].astype(str).groupby(place, dropna=False)
    names += (", version " + raced["race"].astype(str).str[:4]).where(
        digests.transform("nunique") > 1, ""
    )
    any_threads = names
    for axis, words in _AXES.items():
        if raced[axis].nunique(dropna=axis != "variant") > 1:
            names = names + raced[axis].map(lambda at, w=words: "" if pd.isna(at) else f", {w(at)}")
        any_threads = any_threads if axis == "threads" else names
    problem = names.reindex(table.index)
    return table.assign(data=table["problem"], problem=problem, any_threads=any_threads)


def _as_races(rows: pd.DataFrame) -> pd.DataFrame:
    """Make a race of each workload and memory order, unless it is only fastreg against peers."""
    roles = rows.groupby("problem")["role"]
    other = roles.transform(lambda own: (own == "user").any() or not (own == "fastreg").any())
    rows = rows[other.astype(bool)]
    order = ", " + rows["order"].astype(str) + " order"
    names = {name: rows[name].astype(str) + order for name in ("problem", "any_threads")}
    return rows.assign(draw=0.0, **names)


def _uncertified(runs: pd.DataFrame) -> Iterator[str]:
    unsure = runs[runs["certificate"] > runs["target"]].drop_duplicates(RACE)
    if named := [f"{r.model} on {r.problem} (to {r.certificate:.1g})" for r in unsure.itertuples()]:
        target = _target(unsure)
        yield f"The optimum could not be certified to {target}, so distrust {_some(named)}."


def _target(races: pd.DataFrame) -> str:
    alike = races["target"].nunique() == 1 and (races["part"] == "race").all()
    return f"ε = {races['target'].iloc[0]:g}" if alike else "the target"


def _tally(verdicts: pd.Series) -> str:
    count = Counter(verdicts)
    tally = f"won {count.pop('win', 0)}, tied {count.pop('tie', 0)} and lost {count.pop('loss', 0)}"
    others = ", ".join(f"{number} {name}" for name, number in count.items())
    return f"{tally} ({others})" if others else tally


def _in_reading_order(table: pd.DataFrame) -> pd.DataFrame:
    """Tasks are measured in random order. Sort races by model, and workloads as listed."""
    places = {name: k for k, name in enumerate([*MODELS, *(w.name for w in WORKLOADS)])}
    place = table["problem"].map(places).fillna(table["model"].map(places))
    keys = pd.DataFrame({"place": place, "problem": table["problem"].astype(str).str.lower()})
    keys = keys.join(-table[["l1_share", "l2", "epsilon"]]).join(table[["machine", "threads"]])
    return table.loc[keys.sort_values(list(keys)).index].reset_index(drop=True)


def _workload_sentences(workloads: Speedups) -> Iterator[str]:
    for origin in ORIGINS:
        cells, groups, mean = workloads.of(origin)
        if cells.empty:
            continue
        record = (
            f"On {origin} data, against the fastest library call at equal verified accuracy, "
            f"in {len(cells)} cells (workloads by memory order) fastreg "
            f"{_tally(cells['verdict'])}."
        )
        if mean:
            fits, count = cells[cells["counted"].astype(bool)], groups["counted"].sum()
            planned = 2 * sum(each.counted and each.origin == origin for each in WORKLOADS)
            whole = fits["speedup"].count() == planned
            scope = f"the {count} groups of fits" if whole else "the part of the list that was run"
            spread = f" (95% interval {mean.low:.3g} to {mean.high:.3g})" if mean.low > 0 else ""
            record += f" Its geometric mean speed-up over {scope} is {mean.value:.3g}x{spread}."
        yield record
    for group in workloads.groups[workloads.groups["group"] == LOOSE_LASSO].itertuples():
        yield (
            f"At the loose target of ε = {LOOSE:g}, where peers may stop early, the lasso's "
            f"speed-up on {group.origin} data is {group.speedup:.3g}x."
        )


def _gemm_shares(workloads: Speedups) -> Iterator[str]:
    for name, cells in workloads.cells.dropna(subset="gemm_share").groupby("workload", sort=False):
        shares = " and ".join(
            f"{c.gemm_share:.0%} of that in {c.order} order" for c in cells.itertuples()
        )
        rate = cells["gemm_rate"].iloc[0] / 1e9
        yield (
            f"BLAS's matrix product (gemm) reached {rate:.0f} GFLOP/s on the same "
            f"threads. fastreg's whole fit of {name}, counted as N·D² flops, ran at {shares}."
        )


def _solver_sentences(
    ranked: pd.DataFrame, gains: pd.DataFrame, gains_on_ours: pd.DataFrame
) -> Iterator[str]:
    """Give each solver's record. Its races on a dense copy get a sentence of their own."""
    for name, races in ranked.groupby(shown_names(ranked)):
        statuses = races["status"]
        who = f"Your solver {name}" if races["role"].iloc[0] == "user" else _dotted(str(name))
        failed = statuses[statuses != RunStatus.CONVERGED].value_counts()
        reached = len(statuses) - failed.sum()
        sentence = f"{who} reached {_target(races)} in {reached} of {len(statuses)} races"
        if len(failed):
            sentence += f" ({', '.join(f'{status}: {count}' for status, count in failed.items())})"
        if len(own := gains[shown_names(gains) == name]):
            sentence += f". Against each race's fastest peer it {_record(own)}"
        if len(own := gains_on_ours[shown_names(gains_on_ours) == name]):
            sentence += f". Against fastreg's fastest it {_record(own, 'that solver')}"
        causes = races["detail"][~statuses.isin([RunStatus.CONVERGED, RunStatus.UNSUPPORTED])]
        if len(causes := causes.dropna()):
            sentence += f". One failure: {causes.iloc[0].rstrip('.')}"
        if len(lacking := races["detail"][statuses == RunStatus.UNSUPPORTED].dropna().unique()):
            sentence += f". Unsupported: {_some(list(lacking)).rstrip('.')}"
        yield sentence + "."


def _dotted(name: str) -> str:
    """Write "fastreg solve" as the function that it is."""
    return name.replace(" ", ".", 1)


def _scaling_sentences(scaled: pd.DataFrame) -> Iterator[str]:
    rows = scaled[(scaled["role"] == "user") | scaled["solver"].isin(AUTOMATIC_NAMES)]
    fewest, most = rows["threads"].min(), rows["threads"].max()
    starts = rows.groupby([*RACE, "solver"])["threads"].transform("min")
    rows = rows[(starts == fewest) & (rows["threads"] == most)]
    means = rows.groupby(shown_names(rows))["speedup"].agg(geometric_mean)
    if named := [f"{name} {mean:.3g}x" for name, mean in means.items()]:
        yield (
            f"Speed-up on {most:g} threads over {fewest:g}, in the geometric mean of the races: "
            f"{', '.join(named)}."
        )


def _conditions(runs: pd.DataFrame) -> Iterator[str]:
    """Say what a reader must know of how the races were run."""
    races = runs.drop_duplicates(RACE)
    if bare := races["variant"].astype(str).str.contains(NO_INTERCEPT).sum():
        yield f"Sparse X cannot be centred, so in {bare} of the races no entrant fits an intercept."
    if (count := runs["machine"].nunique()) > 1:
        yield f"The races ran on {count} machines. Each ran whole on one, so no ratio crosses them."
    results = runs.drop_duplicates([*RACE, "order", "solver"])
    if len(drifts := results["drift"].dropna()):
        yield (
            f"{len(drifts)} of the {len(results)} results were reused. Where a solver had changed, "
            "the fastest unchanged one was timed again beside it, and the reused times are scaled "
            f"as that one's moved: by {drifts.min():.3g} to {drifts.max():.3g}."
        )


def _without_recipes(runs: pd.DataFrame, ranked: pd.DataFrame) -> Iterator[str]:
    """Hand-written code checks no input, so say also how fastreg stands among library calls."""
    recipes = ranked["solver"].isin([recipe.name for recipe in RECIPES])
    if not recipes.any():
        return
    gains = against_peers(runs, ranked[~recipes])
    gains = gains[gains["solver"] == AUTOMATIC.name]
    if len(gains):
        yield (
            "Against library calls alone, leaving out hand-written NumPy with no input checks, "
            f"fastreg.solve {_record(gains)}."
        )
        yield from _lost_races(gains, "to a library call")


def _record(gains: pd.DataFrame, rival: str = "the peer") -> str:
    mean = geometric_mean(gains["speedup"])
    return f"{_tally(gains['verdict'])}, at {mean:.3g}x {rival}'s speed in the geometric mean"


def _lost_races(gains: pd.DataFrame, to: str) -> Iterator[str]:
    lost = gains[gains["solver"].isin(AUTOMATIC_NAMES) & (gains["verdict"] == "loss")]
    for name, races in lost.sort_values("speedup").groupby("solver"):
        named = [
            f"{r.model} on {r.problem} ({r.speedup:.2f}x {r.peer})" for r in races.itertuples()
        ]
        yield f"{_dotted(str(name))} lost these races {to}: {'; '.join(named)}."


def _lost_cells(workloads: Speedups) -> Iterator[str]:
    named = []
    for name, cells in workloads.losses.groupby("workload", sort=False):
        figures = (
            f"{c.verdict if pd.isna(c.speedup) else f'{c.speedup:.2f}x'} in {c.order}"
            for c in cells.itertuples()
        )
        named.append(f"{name} ({', '.join(figures)})")
    if named:
        yield f"fastreg lost these workloads: {'; '.join(named)}."


def _failed_peers(runs: pd.DataFrame) -> Iterator[str]:
    """Name each peer that gave no answer. One that was outpaced or inexact did run."""
    broken = [RunStatus.ERROR, RunStatus.CRASHED, RunStatus.TIMEOUT]
    failed = runs[(runs["role"] == "peer") & runs["status"].isin(broken)]
    counts = failed.drop_duplicates([*RACE, "solver"]).value_counts(["solver", "status"])
    if named := [f"{solver} ({status} on {n})" for (solver, status), n in counts.items()]:
        yield f"These peers failed to run on some problems: {'; '.join(named)}."


def _recommendations(ranked: pd.DataFrame) -> Iterator[str]:
    """Name each library's best solver only, so that fastreg's many cannot crowd out a peer."""
    ranked = ranked.assign(solver=shown_names(ranked))
    leading = ranked[ranked["rank"].isin(["fastest", "tied"])]
    for model, races in leading.groupby("model", sort=False):
        counts = races.value_counts(["library", "solver"]).groupby("library").head(1)
        total = ranked.loc[ranked["model"] == model, "problem"].nunique()
        named = ", ".join(f"{solver} ({count} of {total})" for (_, solver), count in counts.items())
        yield f"Fastest or tied for {model}, taking each library's best: {named}."
