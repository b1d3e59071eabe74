"""Each solver's correct digits, and the problems on which a peer has more than fastreg."""

import numpy as np
import pandas as pd

from fastreg.measure.units import scientific
from fastreg.studies.accuracy import AccuracySettings
from fastreg.studies.accuracy.findings import EXACT, OURS, AccuracyFindings

TIE = 0.5
USABLE = 8


def analyse(table: pd.DataFrame, settings: AccuracySettings) -> AccuracyFindings:
    """Summarise the digits by solver and by condition number."""
    nist, drawn = table[table.suite == "nist"], table[table.suite == "synthetic"]
    by_kappa = drawn.groupby(["problem", "n", "solver", "kappa"], sort=False).digits
    conditioning = by_kappa.agg(digits="median", low="min", high="max").reset_index()
    solvers = pd.DataFrame(
        _record(name, nist[nist.solver == name], drawn[drawn.solver == name])
        for name in table.solver.unique()
    )
    losses = _losses(table)
    by_name = solvers.set_index("solver")
    summary = [
        *_against_exact(nist),
        *_on_nist(by_name),
        *_on_conditioning(by_name, drawn),
        *_on_losses(losses, table),
    ]
    return AccuracyFindings(summary, solvers, conditioning, losses, details=[])


def _record(solver: str, nist: pd.DataFrame, drawn: pd.DataFrame) -> dict[str, object]:
    worst = drawn.groupby("kappa").digits.min().cummin()
    return {
        "solver": solver,
        "nist_sets": len(nist),
        "nist_mean": nist.digits.mean(),
        "nist_worst": nist.digits.min(),
        "nist_without_a_digit": int((nist.digits < 1).sum()),
        "usable_kappa": worst.index[worst >= USABLE].max(),
    }


def _losses(table: pd.DataFrame) -> pd.DataFrame:
    problem = ["problem", "n", "kappa", "draw"]
    peers = table[~table.solver.isin([OURS, EXACT])].sort_values("digits", kind="stable")
    best = peers.drop_duplicates(problem, keep="last")[[*problem, "solver", "digits"]]
    ours = table[table.solver == OURS][[*problem, "digits"]].rename(columns={"digits": "ours"})
    both = ours.merge(best, on=problem)
    return both[both.digits > both.ours + TIE]


def _against_exact(nist: pd.DataFrame) -> list[str]:
    if nist.empty:
        return []
    digits = nist.pivot(index="problem", columns="solver", values="digits")
    short = digits[EXACT] - digits[OURS]
    sentence = (
        f"fastreg's default LinearRegression is within half a digit of exact arithmetic on "
        f"{(short <= TIE).sum()} of {len(short)} NIST sets, with {digits[OURS].mean():.1f} correct "
        f"digits on average and {digits[OURS].min():.1f} at worst ({digits[OURS].idxmin()})."
    )
    miss = f" It falls {short.max():.1f} digits short on {short.idxmax()}."
    return [sentence + (miss if short.max() > TIE else "")]


def _on_nist(solvers: pd.DataFrame) -> list[str]:
    peers = solvers.drop([OURS, EXACT], errors="ignore").dropna(subset="nist_mean")
    if peers.empty:
        return []
    best, worst = peers.nist_mean.idxmax(), peers.nist_without_a_digit.idxmax()
    sentence = f"The best peer there, {best}, averages {peers.nist_mean[best]:.1f} digits"
    if blank := peers.nist_without_a_digit[worst]:
        sentence += f"; {worst} gets no correct digit on {blank} of the sets"
    return [sentence + "."]


def _on_conditioning(solvers: pd.DataFrame, drawn: pd.DataFrame) -> list[str]:
    def reach(kappa: float) -> str:
        if np.isnan(kappa):
            return "at no κ tried"
        end = ", the largest tried" if kappa == drawn.kappa.max() else ""
        return f"up to κ = {scientific(kappa)}{end}"

    if drawn.empty:
        return []
    kappas = solvers.usable_kappa
    sentence = f"On synthetic problems fastreg keeps {USABLE} digits or more {reach(kappas[OURS])}"
    if len(peers := kappas.drop([OURS, EXACT], errors="ignore").dropna()):
        sentence += f"; no peer does so beyond κ = {scientific(peers.max())}"
    return [sentence + "."]


def _on_losses(losses: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    problems = (table.solver == OURS).sum()
    if table.solver.isin([OURS, EXACT]).all():
        return []
    if losses.empty:
        return [f"On none of the {problems} problems has a peer over half a digit more."]
    worst = losses.loc[(losses.digits - losses.ours).idxmax()]
    return [
        f"On {len(losses)} of the {problems} problems a peer has over half a digit more. The "
        f"widest gap is on {worst.problem} (κ = {scientific(worst.kappa)}), where {worst.solver} "
        f"has {worst.digits:.1f} and fastreg {worst.ours:.1f}."
    ]
