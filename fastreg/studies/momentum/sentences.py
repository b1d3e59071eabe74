"""The momentum study's findings in words. A sentence is left out if its runs were."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastreg.measure.units import scientific, seconds
from fastreg.studies.momentum.findings import (
    ADAPTIVE_TARGET,
    FIXED,
    GD,
    MARGIN,
    POLYAK,
    Findings,
    Growth,
)

_VARIABLES = {"n": "N", "d": "D", "penalty": "the penalty", "coupling": "(1 + r) / (1 - r)"}


def summarise(table: pd.DataFrame, findings: Findings) -> list[str]:
    """The sentences, most important first."""
    rows = table[table.epsilon == findings.epsilon]
    return [
        *_headline(rows[(rows.experiment == "solvers") & (rows.origin != "synthetic")]),
        *_growth(findings.growth),
        *_adaptive(findings.best),
        *_cheapest(rows[rows.experiment == "solvers"]),
        *_harm(rows[rows.experiment == "solvers"]),
        *_best_beta(findings.best),
        *_size(findings.size),
        *_settling(table[table.experiment.isin(["beta", "map", "solvers"])]),
        *_stopping(table[(table.experiment == "stopping") & (table.status == "stopped")]),
        *_sweeps(findings.sweeps),
        *_prediction(findings),
    ]


def _headline(rows: pd.DataFrame) -> Iterator[str]:
    """On the user's table if there is one, since it is measured first; otherwise on Boston."""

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


def _exponent(law: Growth) -> str:
    interval = f" ({law.low:z.2f} to {law.high:z.2f})" if np.isfinite(law.low) else ""
    return f"{law.estimate:z.2f}{interval}"


def _growth(laws: list[Growth]) -> Iterator[str]:
    known = {law.series: law for law in laws if np.isfinite(law.estimate)}
    if GD in known and POLYAK in known:
        gd, best = known[GD], known[POLYAK]
        same = gd.verdict == best.verdict
        verdicts = f"both {gd.verdict}" if same else f"{gd.verdict} and {best.verdict}"
        yield (
            f"Iterations grow with κ to the power {_exponent(gd)} for gradient descent and "
            f"{_exponent(best)} for Polyak's momentum. Theory's 1 and 1/2 are {verdicts}, "
            f"to within {MARGIN}."
        )


def _adaptive(best: pd.DataFrame) -> Iterator[str]:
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


def _cheapest(rows: pd.DataFrame) -> Iterator[str]:
    winners = rows[rows.passes == rows.groupby("problem").passes.transform("min")].solver
    if len(winners):
        wins = ", ".join(f"{solver} on {count}" for solver, count in winners.value_counts().items())
        yield f"Fewest passes over X, or tied, of {rows.problem.nunique()} problems: {wins}."


def _harm(rows: pd.DataFrame) -> Iterator[str]:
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


def _best_beta(best: pd.DataFrame) -> Iterator[str]:
    if len(best):
        friction = (1 - best.beta) / (1 - best.polyak_beta)
        yield (
            f"At the best measured β, 1 - β is {friction.min():.2g} to {friction.max():.2g} times "
            f"Polyak's value, over {len(best)} problems."
        )


def _size(laws: list[Growth]) -> Iterator[str]:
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
            clauses.append(
                f"{words[str(law.verdict)]} {variable.upper()}, with exponent {_exponent(law)}"
            )
    if clauses:
        yield f"At fixed κ the count {', and '.join(clauses)}."


def _settling(rows: pd.DataFrame) -> Iterator[str]:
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


def _stopping(rows: pd.DataFrame) -> Iterator[str]:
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


def _sweeps(laws: list[Growth]) -> Iterator[str]:
    fits = [law for law in laws if np.isfinite(law.estimate)]
    if fits:
        powers = ", ".join(f"{_exponent(law)} in {_VARIABLES[law.variable]}" for law in fits)
        yield (
            "On a lasso whose neighbouring columns have correlation r, the sweeps of coordinate "
            f"descent have the exponents {powers}."
        )


def _prediction(findings: Findings) -> Iterator[str]:
    found = findings.prediction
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
