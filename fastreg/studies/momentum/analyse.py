"""The momentum study's findings and their sentences. A censored run is never used as a count."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.units import scientific, seconds
from fastreg.stats.intervals import UNKNOWN
from fastreg.stats.power_law import fit_power_law
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.findings import (
    ADAPTIVE,
    ADAPTIVE_TARGET,
    COLUMNS,
    FIXED,
    GD,
    MARGIN,
    POLYAK,
    SYMBOLS,
    THEORY,
    Agreement,
    CountExponent,
    MomentumFindings,
)
from fastreg.studies.momentum.spectrum import polyak, stability_limit


def analyse(table: pd.DataFrame, settings: MomentumSettings) -> MomentumFindings:
    """Fit the growth laws and find the best pairs, at the smallest ε measured."""
    table = table.reindex(columns=COLUMNS)
    epsilon = min(settings.epsilons)
    rows = table[table.epsilon == epsilon]
    betas = pd.Series(np.linspace(0, 1, 21))
    by_solver, stops = rows[rows.experiment == "solvers"], table[table.experiment == "stopping"]
    growth = _over_kappa(by_solver[by_solver.origin == "synthetic"])
    size = _over_shape(rows[rows.experiment == "size"])
    sweeps = _over_lasso(rows[rows.experiment == "sweeps"])
    best, prediction = _best_pairs(rows), _prediction(table)
    details = [
        *_on_fixed_beta(by_solver),
        *_on_best_beta(best),
        *_on_settling(table[table.experiment.isin(["beta", "map", "solvers"])]),
        *_on_stopping(stops[stops.status == RunStatus.STOPPED]),
        *_on_prediction(prediction),
    ]
    real = by_solver[by_solver.origin != "synthetic"]
    summary = [
        *_on_real_data(real),
        *_on_growth(growth),
        *_on_adaptive(best),
        *_on_cheapest(by_solver),
        *_on_size(size),
        *_on_sweeps(sweeps),
        *details,
    ]
    if real["first"].isna().any():  # a chart cannot show a run that never got there
        details = [*_on_real_data(real), *details]
    boundary = pd.DataFrame({"beta": betas, "step": betas.map(stability_limit)})
    return MomentumFindings(
        summary, epsilon, growth, size, sweeps, best, prediction, boundary, details
    )


def _over_kappa(rows: pd.DataFrame) -> list[CountExponent]:
    return [
        law
        for solver, runs in rows.groupby("solver", sort=False)
        for law in _laws(str(solver), runs, {"kappa": THEORY.get(str(solver))})
    ]


def _over_shape(rows: pd.DataFrame) -> list[CountExponent]:
    return [
        law
        for beta, runs in rows.groupby("beta")
        for law in _laws(f"β = {beta:g}", runs, {"n": 0, "d": 0})
    ]


def _over_lasso(rows: pd.DataFrame) -> list[CountExponent]:
    """Fit the sweeps' growth. Columns correlated by r^|i - j| have κ near `coupling` squared."""
    runs = rows.assign(coupling=(1 + rows.correlation) / (1 - rows.correlation))
    variables = dict.fromkeys(["n", "d", "penalty", "coupling"])
    return list(_laws("Coordinate descent", runs, variables)) if len(runs) else []


def _laws(
    series: str, runs: pd.DataFrame, theory: dict[str, float | None]
) -> Iterator[CountExponent]:
    """Fit one power law to the uncensored counts, and judge each exponent against its theory."""
    counted = runs[runs["first"] > 0]
    law = fit_power_law(counted, list(theory), "first") if len(counted) else None
    fitted, censored = len(counted), len(runs) - len(counted)
    for variable, expected in theory.items():
        found = law.exponent(variable) if law else UNKNOWN
        verdict = None if expected is None else found.judge(expected - MARGIN, expected + MARGIN)
        limits = found.estimate, found.low, found.high
        yield CountExponent(*limits, series, variable, expected, verdict, fitted, censored)


def _best_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Find each problem's best fixed β and step, beside Polyak's and beside the adaptive method."""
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


def _prediction(table: pd.DataFrame) -> Agreement:
    counted = table[table["first"].notna() & table.predicted.notna()]
    cells = table[table.experiment == "map"].drop_duplicates(["problem", "beta", "step"])
    beyond = cells.step > cells.beta.map(stability_limit)
    return Agreement(
        counts=len(counted),
        within_one=int(((counted["first"] - counted.predicted).abs() <= 1).sum()),
        cells=len(cells),
        on_the_right_side=int((beyond == (cells.status == RunStatus.DIVERGED)).sum()),
    )


def _on_real_data(rows: pd.DataFrame) -> Iterator[str]:
    """Compare three methods on the first real problem: the user's table, or else Boston."""

    def cost(run: pd.Series) -> str:
        if np.isnan(run["first"]):
            return "more than --max-iter"
        return f"{run['first']:,.0f}" + (f" ({seconds(run.seconds)})" if run.seconds > 0 else "")

    if rows.empty:
        return
    runs = rows[rows.problem == rows.problem.iloc[0]].set_index("solver")
    gd, fixed, best = (runs.loc[name] for name in (GD, FIXED, POLYAK))
    gain = gd["first"] / best["first"]
    yield (
        f"On {gd.problem} (κ = {scientific(gd.kappa)}), the iterations to ε = "
        f"{scientific(gd.epsilon)} are {cost(gd)} for gradient descent, {cost(fixed)} with "
        f"momentum β = 0.9, and {cost(best)} with Polyak's step and β"
        + (f", which is {gain:.3g} times fewer." if gain > 1 else ".")
    )


def _on_growth(laws: list[CountExponent]) -> Iterator[str]:
    known = {law.series: law for law in laws if np.isfinite(law.estimate)}
    if GD in known and POLYAK in known:
        gd, best = known[GD], known[POLYAK]
        same = gd.verdict == best.verdict
        verdicts = f"both {gd.verdict}" if same else f"{gd.verdict} and {best.verdict}"
        yield (
            f"Iterations grow with κ to the power {gd} for gradient descent and "
            f"{best} for Polyak's momentum. Theory's 1 and 1/2 are {verdicts}, "
            f"to within {MARGIN}."
        )


def _on_adaptive(best: pd.DataFrame) -> Iterator[str]:
    runs = best[best.adaptive_status.notna()]
    if runs.adaptive_ratio.isna().all():
        return
    missed = runs.kappa[~(runs.adaptive_ratio <= ADAPTIVE_TARGET)]  # a censored run is a miss
    exceptions = f" (not at κ = {' or '.join(map(scientific, missed))})" if len(missed) else ""
    yield (
        f"With no tuning and its set-up counted, adaptive momentum needs "
        f"{runs.adaptive_ratio.min():.2f} to {runs.adaptive_ratio.max():.2f} times the passes over "
        f"X of the best fixed step and β, for κ from {scientific(runs.kappa.min())} to "
        f"{scientific(runs.kappa.max())}. It is within {ADAPTIVE_TARGET} times on "
        f"{len(runs) - len(missed)} of {len(runs)} problems{exceptions}."
    )


def _on_cheapest(rows: pd.DataFrame) -> Iterator[str]:
    winners = rows[rows.passes == rows.groupby("problem").passes.transform("min")].solver
    if len(winners):
        wins = ", ".join(f"{solver} on {count}" for solver, count in winners.value_counts().items())
        yield f"Fewest passes over X, or tied, of {rows.problem.nunique()} problems: {wins}."


def _on_fixed_beta(rows: pd.DataFrame) -> Iterator[str]:
    counts = rows.pivot_table("first", "kappa", "solver").reindex(columns=[GD, FIXED]).dropna()
    if counts.empty:
        return
    gain = counts[GD] / counts[FIXED]
    best, worst = (
        f"{max(gain[kappa], 1 / gain[kappa]):.3g} times {'fewer' if gain[kappa] >= 1 else 'more'} "
        f"at κ = {scientific(kappa)}"
        for kappa in (gain.idxmax(), gain.idxmin())
    )
    yield (
        f"Compared with gradient descent at the same step, the iterations of β = 0.9 are at best "
        f"{best}, and at worst {worst}."
    )


def _on_best_beta(best: pd.DataFrame) -> Iterator[str]:
    if len(best):
        friction = (1 - best.beta) / (1 - best.polyak_beta)
        yield (
            f"At the best measured β, 1 - β is {friction.min():.2g} to {friction.max():.2g} times "
            f"Polyak's value, over {len(best)} problems."
        )


def _on_size(laws: list[CountExponent]) -> Iterator[str]:
    """Each variable is judged by the β on which its effect is clearest."""
    words = {
        "contradicted": "depends on",
        "undecided": "may depend on",
        "supported": "hardly depends on",
    }
    clauses = []
    for variable in "nd":
        if fits := [law for law in laws if law.variable == variable and np.isfinite(law.estimate)]:
            law = min(fits, key=lambda f: (list(words).index(str(f.verdict)), -abs(f.estimate)))
            clauses.append(f"{words[str(law.verdict)]} {variable.upper()}, with exponent {law}")
    if clauses:
        yield f"At fixed κ the count {', and '.join(clauses)}."


def _on_settling(rows: pd.DataFrame) -> Iterator[str]:
    runs = rows[(rows.beta > 0) & rows.settled.notna()]
    if runs.empty:
        return
    delay = runs.settled / runs["first"]
    worst = runs.loc[delay.idxmax()]
    sentence = (
        f"In {(delay > 1).sum():,} of {len(runs):,} momentum counts the error rose above ε again"
    )
    example = (
        f": with β = {worst.beta:.3g} on {worst.problem} it first reached "
        f"{scientific(worst.epsilon)} at iteration {worst['first']:,.0f}, but stayed there only "
        f"from {worst.settled:,.0f}"
    )
    yield sentence + (example if delay.max() > 1 else "") + "."


def _on_stopping(rows: pd.DataFrame) -> Iterator[str]:
    if rows.empty:
        return
    excess = rows.error / rows.epsilon
    worst = rows.loc[excess.idxmax()]
    yield (
        f"The rule that stops when the loss changes by less than ε stopped short of ε in "
        f"{(excess > 1).sum()} of {len(rows)} runs. At worst, with β = {worst.beta:g} on "
        f"{worst.problem}, it was asked for {scientific(worst.epsilon)} and stopped at "
        f"{scientific(worst.error)}."
    )


def _on_sweeps(laws: list[CountExponent]) -> Iterator[str]:
    fits = [law for law in laws if np.isfinite(law.estimate)]
    if fits:
        powers = ", ".join(f"{law} in {SYMBOLS[law.variable]}" for law in fits)
        yield (
            "On a lasso whose neighbouring columns have correlation r, the sweeps of coordinate "
            f"descent have the exponents {powers}."
        )


def _on_prediction(found: Agreement) -> Iterator[str]:
    if found.counts:
        yield (
            f"The spectrum alone predicts {found.within_one:,} of {found.counts:,} counts to "
            "within one iteration."
        )
    if found.cells:
        yield (
            f"The stability boundary, step = 2(1 + β)/L, tells divergence from convergence in "
            f"{found.on_the_right_side} of the map's {found.cells} cells."
        )
