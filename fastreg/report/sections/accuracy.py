"""Correct digits: a grid of NIST's sets, and curves against the condition number."""

from collections.abc import Iterator

import pandas as pd

from fastreg.core.wording import counted
from fastreg.measure.status import RunStatus
from fastreg.measure.store import Result
from fastreg.measure.units import scientific
from fastreg.report.blocks import (
    Axis,
    Band,
    Bars,
    Block,
    Cells,
    Chart,
    Formats,
    Heading,
    Line,
    Section,
    Table,
)
from fastreg.report.terms import COMMON_TERMS
from fastreg.studies.accuracy.findings import EXACT, OURS, AccuracyFindings

_DIGITS = Axis("digits", "Correct digits", domain=(0, 15))
_TERMS = COMMON_TERMS | {
    "NIST": "NIST publishes hard regression problems with certified answers.",
    "[Ee]xact arithmetic": "Exact arithmetic solves the stored data with no rounding.",
}
_METHOD = [
    "Correct digits are -log10 of the relative error of the worst coefficient, the intercept "
    "included, from 0 to 15. A solver that raises an error scores 0. Nothing here is timed.",
    "On NIST's Statistical Reference Datasets the reference is the certified value. The error of "
    "exact arithmetic is that of storing the data as float64; a solver beats it only by luck.",
    "The synthetic problems have eigenvalues log-spaced from 1 to 1/κ, so the centred X "
    "has the condition number √κ. Mixed units are the same columns "
    "shifted by 1 and scaled by factors from 1e-4 to 1e4, with κ taken before that scaling. The "
    "reference is the exact solution of the float64 data, found in rational arithmetic.",
    "fastreg runs with its defaults. The peers run with theirs, and again with the care that an "
    "expert would add: no cut-off of small singular values, and standardised columns.",
]


def section(result: Result) -> Section:
    """Draw the accuracy study."""
    findings = result.read("findings", AccuracyFindings)
    solvers = findings.solvers.set_index("solver", drop=False)
    blocks = [*_mean_digits(solvers), *_nist(result.table[result.table.suite == "nist"])]
    if len(findings.conditioning):
        blocks += [Heading("As the problem gets harder"), _conditioning(findings.conditioning)]
    blocks += [Heading("Each solver's record"), _solvers(findings.solvers)]
    if len(findings.losses):
        blocks += [Heading("Losses"), _losses(findings.losses)]
    verdict, *sentences = [*_on_nist(solvers), *_on_conditioning(solvers)] or [
        "Nothing was solved."
    ]
    problems = counted(int((result.table.solver == OURS).sum()), "problem")
    if len(_peers(solvers)):
        sentences.append(
            f"A peer is ahead by over half a digit on {len(findings.losses)} of {problems}."
        )
    return Section(
        "Accuracy",
        sentences,
        blocks,
        _METHOD,
        question="How many digits are right?",
        verdict=verdict,
        terms=_TERMS,
    )


def _peers(solvers: pd.DataFrame) -> pd.DataFrame:
    return solvers.drop([OURS, EXACT], errors="ignore")


def _on_nist(solvers: pd.DataFrame) -> Iterator[str]:
    means = solvers.nist_mean.dropna()
    if OURS not in means:
        return
    best = _peers(solvers).nist_mean.max()
    rival = f", and the best other library {best:.1f}" if pd.notna(best) else ""
    sets = counted(solvers.nist_sets[OURS], "problem")
    yield f"On {sets} from NIST, fastreg averages {means[OURS]:.1f} correct digits{rival}."
    yield (
        f"At its worst on NIST's problems, fastreg keeps {solvers.nist_worst[OURS]:.1f} digits, "
        f"and exact arithmetic {solvers.nist_worst[EXACT]:.1f}."
    )


def _on_conditioning(solvers: pd.DataFrame) -> Iterator[str]:
    ours, best = solvers.usable_kappa.get(OURS), _peers(solvers).usable_kappa.max()
    if pd.notna(ours):
        rival = f", and the best peer up to {scientific(best)}" if pd.notna(best) else ""
        yield (
            f"As the columns grow more collinear, fastreg keeps eight digits up to "
            f"κ = {scientific(ours)}{rival}."
        )


def _mean_digits(solvers: pd.DataFrame) -> Iterator[Chart]:
    rows = solvers.drop(EXACT, errors="ignore").dropna(subset="nist_mean")
    rows = rows.sort_values("nist_mean", ascending=False)
    yield Chart(
        "Mean correct digits on NIST's sets",
        x=Axis("nist_mean", "Correct digits", domain=(0, 15)),
        y=Axis("solver", "Solver"),
        layers=[Bars(rows.assign(whose=rows.solver.where(rows.solver == OURS, "other libraries")))],
        color=Axis("whose", "Whose", domain=[OURS]),
        caption="Each problem is scored by its worst coefficient.",
    )


def _nist(rows: pd.DataFrame) -> list[Block]:
    if rows.empty:
        return []
    label = rows.digits.map("{:.0f}".format).where(rows.status != RunStatus.FAILED, "×")
    digits = rows.pivot(index="problem", columns="solver", values="digits")
    digits = digits.loc[rows.problem.unique(), rows.solver.unique()].reset_index(names="Set")
    chart = Chart(
        "Correct digits on NIST's reference sets",
        x=Axis("problem", "Set"),
        y=Axis("solver", "Solver"),
        layers=[Cells(rows.assign(label=label), label="label")],
        color=_DIGITS,
        tooltip=[Axis("kappa", "κ"), Axis("status", "The solver")],
        caption="The worst coefficient against its certified value. × marks a solver that raised "
        "an error.",
    )
    formats = dict.fromkeys(rows.solver, "{:.1f}")
    return [
        Heading("NIST's sets"),
        chart,
        Table("NIST's sets, to a tenth of a digit", digits, formats=formats),
    ]


def _conditioning(rows: pd.DataFrame) -> Chart:
    rows = rows.assign(panel=rows.problem.str.capitalize() + rows.n.map(", N = {:,}".format))
    return Chart(
        "Correct digits against the condition number",
        x=Axis("kappa", "Condition number κ of the Hessian", log=True),
        y=_DIGITS,
        layers=[Band(rows, "low", "high"), Line(rows)],
        color=Axis("solver", "Solver"),
        panel="panel",
        caption="The median over draws against the exact solution; the band runs from the worst "
        "draw to the best.",
    )


def _solvers(rows: pd.DataFrame) -> Table:
    headers = {"solver": "Solver", "nist_mean": "NIST, mean digits", "nist_worst": "NIST, worst"}
    headers |= {"nist_without_a_digit": "Sets with no correct digit"}
    headers |= {"usable_kappa": "8 digits up to κ"}
    tenths = {"NIST, mean digits": "{:.1f}", "NIST, worst": "{:.1f}"}
    formats: Formats = {**tenths, "8 digits up to κ": scientific}
    note = "The last column holds for every synthetic problem up to that κ, in either units."
    return Table("Digits by solver", rows, note, formats, headers=headers)


def _losses(rows: pd.DataFrame) -> Table:
    headers = {"problem": "Problem", "n": "N", "kappa": "κ", "draw": "Draw", "ours": "fastreg"}
    headers |= {"digits": "Best peer", "solver": "Which"}
    title = "Where a peer has over half a digit more"
    return Table(title, rows, formats={"κ": scientific}, headers=headers)
