"""From the runs of the races to times, rankings and performance profiles."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastreg.measure.race.fits import AUTOMATIC
from fastreg.studies.compare.ratios import mean_of, ratio, units
from fastreg.studies.compare.rows import Row

RACE = ["model", "problem"]
_RANKS = {"win": "slower", "tie": "tied"}
_COLUMNS = [
    *(*RACE, "solver", "library", "role", "status", "detail", "seconds", "low", "high"),
    *("ratio", "ratio_low", "ratio_high", "rank", "error", "setting", "iterations", "peak_bytes"),
]


def standings(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each solver in each race, fastest first. Failing on any draw is failing."""
    rows = [row for _, race in runs.groupby(RACE, sort=False) for row in _one_race(race)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _one_race(race: pd.DataFrame) -> Iterator[Row]:
    failures = race[race["status"] != "converged"].drop_duplicates("solver")
    finishers = race[~race["solver"].isin(failures["solver"])].groupby("solver", sort=False)
    ordered = sorted((runs for _, runs in finishers), key=lambda runs: mean_of(units(runs)).value)
    for place, runs in enumerate(ordered):
        time, behind = mean_of(units(runs)), ratio(runs, ordered[0])
        yield runs.iloc[0].to_dict() | {
            "seconds": time.value,
            "low": time.low,
            "high": time.high,
            "ratio": behind.value,
            "ratio_low": behind.low if place else np.nan,
            "ratio_high": behind.high if place else np.nan,
            "rank": _RANKS.get(behind.verdict, "undecided") if place else "fastest",
            "error": runs["error"].max(),
        }
    yield from failures.to_dict("records")


def against_peers(runs: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The speed-up of fastreg's own choice, and of users' solvers, over the fastest peer."""
    by_solver = runs.groupby([*RACE, "solver"], sort=False)
    rows = []
    for (model, problem), race in table[table["status"] == "converged"].groupby(RACE, sort=False):
        challengers = race[(race["solver"] == AUTOMATIC.name) | (race["role"] == "user")]
        for peer in race.loc[race["role"] == "peer", "solver"].head(1):
            for solver in challengers["solver"]:
                gain = ratio(*(by_solver.get_group((model, problem, s)) for s in (peer, solver)))
                rows.append(
                    (model, problem, solver, peer, gain.value, gain.low, gain.high, gain.verdict)
                )
    columns = [*RACE, "solver", "peer", "speedup", "low", "high", "verdict"]
    return pd.DataFrame(rows, columns=columns)


def best_of_libraries(table: pd.DataFrame) -> pd.DataFrame:
    """Each library's fastest solver in each race that it entered, or one that failed."""
    return table[table["status"] != "unsupported"].drop_duplicates([*RACE, "library"])


def profiles(table: pd.DataFrame) -> pd.DataFrame:
    """The share of a model's problems that each library solves within a factor of the best."""
    rows = []
    for model, races in best_of_libraries(table).groupby("model", sort=False):
        problems, widest = races["problem"].nunique(), np.nan_to_num(races["ratio"].max(), nan=1)
        for library, ratios in races.groupby("library", sort=False)["ratio"]:
            rows += [
                (model, library, factor, (ratios <= factor).sum() / problems)
                for factor in sorted({1.0, *ratios.dropna(), widest})
            ]
    return pd.DataFrame(rows, columns=["model", "library", "factor", "share"])


def curves(rows: pd.DataFrame) -> pd.DataFrame:
    """Error against time on the first draw: each solver's solves that no faster one beats."""
    first = rows[(rows["draw"] == 0) & np.isfinite(rows["error"])]
    first = first.sort_values("seconds", kind="stable")
    keys = [*RACE, "solver"]
    frontier = first[first["error"] == first.groupby(keys)["error"].cummin()]
    columns = [*keys, "library", "role", "seconds", "error", "setting", "iterations"]
    return frontier.drop_duplicates([*keys, "error"]).sort_index()[columns]
