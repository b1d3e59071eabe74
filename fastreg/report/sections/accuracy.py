"""Correct digits: a grid of NIST's sets, and curves against the condition number."""

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.store import Result
from fastreg.measure.units import scientific
from fastreg.report.blocks import Axis, Band, Block, Cells, Chart, Formats, Line, Section, Table
from fastreg.studies.accuracy.findings import AccuracyFindings

_DIGITS = Axis("digits", "Correct digits", domain=(0, 15))
_METHOD = [
    "Correct digits are -log10 of the relative error of the worst coefficient, the intercept "
    "included, from 0 to 15. A solver that raises an error scores 0. Nothing here is timed.",
    "On NIST's Statistical Reference Datasets the reference is the certified value. Exact "
    "arithmetic solves the float64 data with no rounding, so its error is only that of storing the "
    "data; another solver beats it only by luck.",
    "The synthetic problems have eigenvalues log-spaced from 1 to 1/κ, where κ is the condition "
    "number of the Hessian, the square of that of the centred X. Mixed units are the same columns "
    "shifted by 1 and scaled by factors from 1e-4 to 1e4, with κ taken before that scaling. The "
    "reference is the exact solution of the float64 data, found in rational arithmetic.",
    "fastreg runs with its defaults. The peers run with theirs, and again with the care that an "
    "expert would add: no cut-off of small singular values, and standardised columns.",
]


def section(result: Result) -> Section:
    """Draw the accuracy study."""
    findings = result.read("findings", AccuracyFindings)
    blocks = _nist(result.table[result.table.suite == "nist"])
    if len(findings.conditioning):
        blocks.append(_conditioning(findings.conditioning))
    blocks.append(_solvers(findings.solvers))
    if len(findings.losses):
        blocks.append(_losses(findings.losses))
    return Section("Accuracy", findings.summary, blocks, _METHOD)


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
        chart,
        Table("NIST's sets, to a tenth of a digit", digits, formats=formats, folded=True),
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
        "draw to the best. Click a solver to pick it out.",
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
    return Table(title, rows, formats={"κ": scientific}, folded=len(rows) > 8, headers=headers)
