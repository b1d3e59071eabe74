"""The momentum study's statistics. A censored run is never used as a count."""

import numpy as np
import pandas as pd

from fastreg.stats.power_law import Exponent, fit_power_law
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.findings import (
    ADAPTIVE,
    COLUMNS,
    MARGIN,
    THEORY,
    Findings,
    Growth,
    Prediction,
)
from fastreg.studies.momentum.sentences import summarise
from fastreg.studies.momentum.spectrum import polyak, stability_limit


def analyse(table: pd.DataFrame, settings: MomentumSettings) -> Findings:
    """Fit the growth laws and find the best pairs, at the smallest ε measured."""
    table = table.reindex(columns=COLUMNS)
    epsilon = min(settings.epsilons)
    rows = table[table.epsilon == epsilon]
    findings = Findings(
        summary=[],
        epsilon=epsilon,
        growth=_over_kappa(rows[(rows.experiment == "solvers") & (rows.origin == "synthetic")]),
        size=_over_shape(rows[rows.experiment == "size"]),
        sweeps=_over_lasso(rows[rows.experiment == "sweeps"]),
        best=_best_pairs(rows),
        prediction=_prediction(table),
        boundary=[{"beta": beta, "step": stability_limit(beta)} for beta in np.linspace(0, 1, 21)],
    )
    findings.summary += summarise(table, findings)
    return findings


def _over_kappa(rows: pd.DataFrame) -> list[Growth]:
    return [
        law
        for solver, runs in rows.groupby("solver", sort=False)
        for law in _laws(str(solver), runs, {"kappa": THEORY.get(str(solver))})
    ]


def _over_shape(rows: pd.DataFrame) -> list[Growth]:
    return [
        law
        for beta, runs in rows.groupby("beta")
        for law in _laws(f"β = {beta:g}", runs, {"n": 0, "d": 0})
    ]


def _over_lasso(rows: pd.DataFrame) -> list[Growth]:
    """Columns correlated by r^|i - j| have κ near the square of `coupling`."""
    runs = rows.assign(coupling=(1 + rows.correlation) / (1 - rows.correlation))
    variables = dict.fromkeys(["n", "d", "penalty", "coupling"])
    return _laws("Coordinate descent", runs, variables) if len(runs) else []


def _laws(series: str, runs: pd.DataFrame, theory: dict[str, float | None]) -> list[Growth]:
    """One joint fit of the uncensored counts, and a verdict on each exponent."""
    counted = runs[runs["first"] > 0]
    law = fit_power_law(counted, list(theory), "first") if len(counted) else None
    laws = []
    for variable, expected in theory.items():
        found = law.exponent(variable) if law else Exponent()
        laws.append(
            Growth(
                series,
                variable,
                found.estimate,
                found.low,
                found.high,
                theory=expected,
                verdict=None if expected is None else _verdict(found, expected),
                fitted=len(counted),
                censored=len(runs) - len(counted),
            )
        )
    return laws


def _verdict(found: Exponent, expected: float) -> str:
    if expected - MARGIN < found.low and found.high < expected + MARGIN:
        return "supported"
    outside = found.high < expected - MARGIN or found.low > expected + MARGIN
    return "contradicted" if outside else "undecided"


def _best_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Each problem's best fixed β and step, beside Polyak's and beside the adaptive method."""
    searched = rows.problem.isin(rows.problem[rows.experiment == "tuning"])
    fixed = rows[searched & rows.beta.notna() & rows["first"].notna()]
    best = fixed.loc[fixed.groupby("problem", sort=False)["first"].idxmin()]
    best = best[["problem", "origin", "kappa", "beta", "step", "first"]].set_index("problem")
    best[["polyak_beta", "polyak_step"]] = np.reshape([polyak(k) for k in best.kappa], (-1, 2))
    adaptive = rows[(rows.experiment == "solvers") & (rows.solver == ADAPTIVE)].set_index("problem")
    best["adaptive_status"] = adaptive.status.reindex(best.index)
    best["adaptive_passes"] = adaptive.passes.reindex(best.index)
    best["adaptive_ratio"] = best.adaptive_passes / best["first"]
    return best.reset_index().sort_values(["origin", "kappa"])


def _prediction(table: pd.DataFrame) -> Prediction:
    counted = table[table["first"].notna() & table.predicted.notna()]
    cells = table[table.experiment == "map"].drop_duplicates(["problem", "beta", "step"])
    beyond = cells.step > cells.beta.map(stability_limit)
    return Prediction(
        counts=len(counted),
        within_one=int(((counted["first"] - counted.predicted).abs() <= 1).sum()),
        cells=len(cells),
        on_the_right_side=int((beyond == (cells.status == "diverged")).sum()),
    )
