"""From the runs of the races to times, rankings and performance profiles."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from fastreg.measure.race.entrants import AUTOMATIC_SOLVERS
from fastreg.measure.status import RunStatus
from fastreg.stats.intervals import Interval, geometric_interval
from fastreg.studies.compare.findings import (
    AGAINST_PEERS,
    CURVES,
    PLACE,
    PROFILES,
    RACE,
    SCALING,
    SPEEDUP,
    STANDINGS,
)

SAME, WIDEST_TIE = 1.03, 1.5
AUTOMATIC_NAMES = [entrant.name for entrant in AUTOMATIC_SOLVERS]
_RANKS = {"win": "slower", "tie": "tied"}


def verdict(speedup: Interval) -> str:
    """Call a speed-up a win or a loss if its whole interval says so, and otherwise a tie.

    Times that differ widely, with an interval too wide to confirm it, are undecided. Times
    within `SAME` always tie: two processes running the same code can differ by that much.
    """
    if (speedup.low > 1 or speedup.high < 1) and not 1 / SAME < speedup.estimate < SAME:
        return "win" if speedup.low > 1 else "loss"
    return "tie" if 1 / WIDEST_TIE <= speedup.estimate <= WIDEST_TIE else "undecided"


def mean_time(runs: pd.DataFrame) -> Interval:
    """Return the geometric mean of one solver's times."""
    return geometric_interval([(1, _samples(runs))])


def ratio(slow: pd.DataFrame, fast: pd.DataFrame) -> Interval:
    """Return the ratio of two solvers' times, paired by draw so that a hard draw cancels."""
    if slow["draw"].nunique() > 1:
        return geometric_interval([(1, _samples(slow) / _samples(fast))])
    return geometric_interval([(1, slow["seconds"].to_numpy()), (-1, fast["seconds"].to_numpy())])


def _samples(runs: pd.DataFrame) -> np.ndarray:
    """Return a solver's independent times: each draw's median, or a lone draw's repeats.

    The spread between draws' medians carries both the problem's and the clock's variation.
    """
    seconds, draws = runs["seconds"].to_numpy(), runs["draw"].to_numpy()
    if len(distinct := np.unique(draws)) > 1:
        return np.array([np.median(seconds[draws == draw]) for draw in distinct])
    return seconds


def standings(runs: pd.DataFrame) -> pd.DataFrame:
    """Rank the solvers of each race, fastest first. A solver that fails on any draw has failed."""
    rows = [row for _, race in runs.groupby(RACE, sort=False) for row in _one_race(race)]
    return pd.DataFrame(
        rows, columns=[*STANDINGS, *PLACE, "part", "measure", "input", "test_error", "drift"]
    )


def _one_race(race: pd.DataFrame) -> Iterator[dict[str, object]]:
    failures = race[race["status"] != RunStatus.CONVERGED].drop_duplicates("solver")
    finishers = race[~race["solver"].isin(failures["solver"])].groupby("solver", sort=False)
    ordered = sorted((runs for _, runs in finishers), key=lambda runs: mean_time(runs).estimate)
    for place, runs in enumerate(ordered):
        time, behind = mean_time(runs), ratio(runs, ordered[0])
        yield runs.iloc[0].to_dict() | {
            "seconds": time.estimate,
            "low": time.low,
            "high": time.high,
            "ratio": behind.estimate,
            "ratio_low": behind.low if place else np.nan,
            "ratio_high": behind.high if place else np.nan,
            "rank": _RANKS.get(verdict(behind), "undecided") if place else "fastest",
            "error": runs["error"].max(),
        }
    yield from failures.to_dict("records")


def against_peers(runs: pd.DataFrame, table: pd.DataFrame, role: str = "peer") -> pd.DataFrame:
    """Find the speed-up of users' solvers, and of fastreg's own choice, over the fastest peer.

    With the `role` "fastreg", it is that of users' solvers over the fastest of fastreg's.
    """
    by_solver = _times_by_solver(runs)
    rows = []
    verified = table[table["status"] == RunStatus.CONVERGED]
    for (model, problem), race in verified.groupby(RACE, sort=False):
        ours = race["solver"].isin(AUTOMATIC_NAMES) & (race["part"] == "race")
        challengers = race[(race["role"] == "user") | (ours & (role == "peer"))]
        for peer in race.loc[race["role"] == role, "solver"].head(1):
            for solver, given in zip(challengers["solver"], challengers["input"], strict=True):
                gain = ratio(*(by_solver.get_group((model, problem, s)) for s in (peer, solver)))
                rows.append((model, problem, solver, peer, *astuple(gain), verdict(gain), given))
    return pd.DataFrame(rows, columns=[*AGAINST_PEERS, "input"])


def _times_by_solver(runs: pd.DataFrame) -> DataFrameGroupBy:
    return runs[[*RACE, "solver", "draw", "seconds"]].groupby([*RACE, "solver"], sort=False)


def best_of_libraries(table: pd.DataFrame) -> pd.DataFrame:
    """Select each library's fastest solver in each race that it entered, or one that failed."""
    return table[table["status"] != RunStatus.UNSUPPORTED].drop_duplicates([*RACE, "library"])


def profiles(table: pd.DataFrame) -> pd.DataFrame:
    """Find the share of a model's problems that each library solves within a factor of the best."""
    rows = []
    for model, races in best_of_libraries(table).groupby("model", sort=False):
        problems, widest = races["problem"].nunique(), np.nan_to_num(races["ratio"].max(), nan=1)
        for library, own in races.groupby("library", sort=False):
            ratios, given = own["ratio"], next(iter(own["input"].dropna()), None)
            rows += [
                (model, library, factor, (ratios <= factor).sum() / problems, given)
                for factor in sorted({1.0, *ratios.dropna(), widest})
            ]
    return pd.DataFrame(rows, columns=[*PROFILES, "input"])


def curves(rows: pd.DataFrame) -> pd.DataFrame:
    """Select each solver's runs on the first draw that have less error than all its faster ones."""
    first = rows[(rows["draw"] == 0) & np.isfinite(rows["error"])]
    first = first.sort_values("seconds", kind="stable")
    keys = [*RACE, "solver"]
    frontier = first[first["error"] == first.groupby(keys)["error"].cummin()]
    extra = ["input", "test_error"]
    return frontier.drop_duplicates([*keys, "error"]).sort_index()[[*CURVES, *extra]]


def scaling(runs: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Find each solver's speed-up over its own time on the fewest threads, on the same machine."""
    by_solver = _times_by_solver(runs)
    verified = table[table["status"] == RunStatus.CONVERGED].merge(
        runs[[*RACE, "any_threads"]].drop_duplicates()
    )
    rows = []
    for (model, name, solver), own in verified.groupby(["model", "any_threads", "solver"]):
        if len(own) == 1:
            continue
        own = own.sort_values("threads")
        times = [by_solver.get_group((model, problem, solver)) for problem in own["problem"]]
        for k, row in enumerate(own.to_dict("records")):
            gain = astuple(ratio(times[0], times[k])) if k else (1.0, np.nan, np.nan)
            rows.append(row | {"problem": name} | dict(zip(SPEEDUP, gain, strict=True)))
    return pd.DataFrame(rows, columns=SCALING)
