"""The comparison's findings, and the sentences that state them."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from fastreg.core.wording import listed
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
)
from fastreg.studies.compare.speedups import speedups
from fastreg.studies.compare.standings import (
    against_peers,
    best_of_libraries,
    curves,
    profiles,
    standings,
)

_TEXT = [
    *("part", "kind", "problem", "model", "order", "solver", "library", "role", "status"),
    *("detail", "measure", "origin"),
]
_NUMBERS = [
    *("n", "d", "draw", "seconds", "error", "setting", "iterations", "peak_bytes"),
    *("numba_seconds", "certificate", "flops"),
]
_some = partial(listed, limit=3, separator="; ")


def analyse(table: pd.DataFrame, settings: CompareSettings) -> CompareFindings:
    """Rank the solvers of each race, and find fastreg's speed-up on each workload."""
    table = table.assign(**{name: np.nan for name in _TEXT + _NUMBERS if name not in table})
    table = table.astype(dict.fromkeys(_NUMBERS, float))
    table = _in_reading_order(table)
    part = {name: table[table["part"] == name] for name in ("race", "workload", "peers")}
    runs = part["race"][part["race"]["kind"] == "run"]
    ranked = standings(runs)
    gains = against_peers(runs, ranked)
    gemm_rate = (table["flops"] / table["seconds"]).max()
    workloads = speedups(part["workload"][part["workload"]["kind"] == "run"], gemm_rate)
    absent, left_out = (
        list(part["peers"].loc[part["peers"]["status"] == status, "library"])
        for status in (RunStatus.ABSENT, RunStatus.LEFT_OUT)
    )
    summary = [
        *_uncertified(runs, settings.epsilon),
        *_workload_sentences(workloads),
        *_lost_cells(workloads),
        *_solver_sentences(AUTOMATIC.name, ranked, gains, settings.epsilon),
        *_without_recipes(runs, ranked),
        *(
            sentence
            for name in ranked.loc[ranked["role"] == "user", "solver"].unique()
            for sentence in _solver_sentences(name, ranked, gains, settings.epsilon)
        ),
        *_lost_races(gains, "to the fastest peer"),
        *_failed_peers(table[table["kind"] == "run"]),
        *_gemm_shares(workloads),
        *_recommendations(ranked),
        *([f"Not installed, so absent: {', '.join(absent)}."] if absent else []),
        *([f"Installed, but left out of this run: {', '.join(left_out)}."] if left_out else []),
    ]
    return CompareFindings(
        summary=summary or ["No race or workload was completed."],
        standings=ranked,
        best_of_libraries=best_of_libraries(ranked)[list(BEST_OF_LIBRARIES)],
        against_peers=gains,
        profiles=profiles(ranked),
        curves=curves(part["race"]),
        workloads=workloads,
        first_calls=table.loc[table["part"] == "first call", list(FIRST_CALLS)],
        absent=absent,
        left_out=left_out,
    )


def _uncertified(runs: pd.DataFrame, epsilon: float) -> Iterator[str]:
    unsure = runs[runs["certificate"] > epsilon].drop_duplicates(RACE).itertuples()
    if named := [f"{r.model} on {r.problem} (to {r.certificate:.1g})" for r in unsure]:
        yield f"The optimum could not be certified to ε = {epsilon:g}, so distrust {_some(named)}."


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
        yield (
            f"BLAS's matrix product (gemm) reached {workloads.gemm_gflops:.0f} GFLOP/s on the same "
            f"threads. fastreg's whole fit of {name}, counted as N·D² flops, ran at {shares}."
        )


def _solver_sentences(
    name: str, ranked: pd.DataFrame, gains: pd.DataFrame, epsilon: float
) -> Iterator[str]:
    races, own = ranked[ranked["solver"] == name], gains[gains["solver"] == name]
    statuses = races["status"]
    if statuses.empty:
        return
    who = "fastreg.solve" if name == AUTOMATIC.name else f"Your solver {name}"
    failed = statuses[statuses != RunStatus.CONVERGED].value_counts()
    sentence = (
        f"{who} reached ε = {epsilon:g} in {len(statuses) - failed.sum()} of {len(statuses)} races"
    )
    if len(failed):
        sentence += f" ({', '.join(f'{status}: {count}' for status, count in failed.items())})"
    if len(own):
        sentence += f". Against each race's fastest peer it {_record(own)}"
    causes = races["detail"][~statuses.isin([RunStatus.CONVERGED, RunStatus.UNSUPPORTED])].dropna()
    yield sentence + (f". One failure: {causes.iloc[0].rstrip('.')}." if len(causes) else ".")


def _without_recipes(runs: pd.DataFrame, ranked: pd.DataFrame) -> Iterator[str]:
    """Hand-written code checks no input, so say also how fastreg stands among library calls."""
    recipes = ranked["solver"].isin([recipe.name for recipe in RECIPES])
    gains = against_peers(runs, ranked[~recipes]).query("solver == @AUTOMATIC.name")
    if recipes.any() and len(gains):
        yield (
            "Against library calls alone, leaving out hand-written NumPy with no input checks, "
            f"fastreg.solve {_record(gains)}."
        )
        yield from _lost_races(gains, "to a library call")


def _record(gains: pd.DataFrame) -> str:
    mean = np.exp(np.log(gains["speedup"]).mean())
    return f"{_tally(gains['verdict'])}, at {mean:.3g}x the peer's speed in the geometric mean"


def _lost_races(gains: pd.DataFrame, to: str) -> Iterator[str]:
    lost = gains[(gains["solver"] == AUTOMATIC.name) & (gains["verdict"] == "loss")]
    worst = lost.sort_values("speedup").itertuples()
    if named := [f"{r.model} on {r.problem} ({r.speedup:.2f}x {r.peer})" for r in worst]:
        yield f"fastreg.solve lost these races {to}: {'; '.join(named)}."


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
    leading = ranked[ranked["rank"].isin(["fastest", "tied"])]
    for model, races in leading.groupby("model", sort=False):
        counts = races.value_counts(["library", "solver"]).groupby("library").head(1)
        total = ranked.loc[ranked["model"] == model, "problem"].nunique()
        named = ", ".join(f"{solver} ({count} of {total})" for (_, solver), count in counts.items())
        yield f"Fastest or tied for {model}, taking each library's best: {named}."
