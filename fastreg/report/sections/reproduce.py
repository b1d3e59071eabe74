"""The two papers: their numbers beside ours, their figures redrawn, and the verdicts."""

from collections.abc import Iterator

import pandas as pd

from fastreg.core.wording import counted
from fastreg.measure.store import Result
from fastreg.report.blocks import (
    Axis,
    Bars,
    Block,
    Chart,
    Heading,
    Line,
    Points,
    Rule,
    Section,
    Table,
)
from fastreg.report.terms import COMMON_TERMS
from fastreg.studies.reproduce import published
from fastreg.studies.reproduce.findings import ReproduceFindings
from fastreg.studies.reproduce.published import (
    BOSTON,
    CALIFORNIA,
    CLOSE,
    DIFFERS,
    FIRST,
    INSIDE,
    MATCHES,
    OUTSIDE,
    SECOND,
    SGD,
)

_BEST_FIRST = (MATCHES, CLOSE, DIFFERS)
_SHORT = dict(zip(published.METHODS, ("Direct", "GD", "Momentum"), strict=True))
_OUTCOMES = dict.fromkeys([MATCHES, CLOSE, INSIDE, "supported"], "confirmed")
_OUTCOMES |= dict.fromkeys([DIFFERS, OUTSIDE, "contradicted"], "not confirmed")
_TERMS = COMMON_TERMS | {
    "MedAE": "MedAE is the median absolute error.",
    "out of fold": "Out of fold, each row is predicted by a model fitted without it.",
}
_METHOD = [
    "H. Al-Bazzaz, Momentum-Enhanced Linear Regression for Faster Convergence in Real-World "
    "Predictions (2024). Its tables follow from ten shuffled folds with seed 42, as means and "
    "population deviations over the folds. Table II drops incomplete rows and takes longitude, "
    "latitude, age, total rooms, total bedrooms, income, people per household and ocean proximity.",
    "The paper gives no step, β or iteration count. Here gradient descent takes a step of 1/L and "
    "momentum takes Polyak's pair, on features standardised within each fold, until the solver's "
    "bound on ε reaches the tolerance. The normal equations take the raw features.",
    "Y. Ma, X. Li and B. Cai, The Prediction on Specific Datasets Using Linear Regression with "
    "Regularization and Linear Regression with Gradient Descent. Its numbers follow from an 80/20 "
    "split with seed 42, standardised by the training part. A test error matches if it agrees to "
    "1e-10 relative. Their SGD had no seed, so it is judged against the central 95% of our runs.",
    "Boston's column B is derived from race. It is kept because both papers use it.",
]


def section(result: Result) -> Section:
    """Draw the reproduction."""
    found = dict(list(result.table.groupby("experiment")))
    findings = result.read("findings", ReproduceFindings)
    numbers = pd.DataFrame(findings.numbers).dropna(subset="ours")
    claims = pd.DataFrame(findings.claims).rename(columns=str.capitalize)
    blocks: list[Block] = [
        _tally(numbers, claims),
        Heading(FIRST),
        *_tables(numbers[numbers.paper == FIRST], findings.iterations),
        *_scatter("Predicted against actual, out of fold", found.get("held out"), "data"),
        Table(f"Claims of {FIRST}", claims[claims.Paper == FIRST].drop(columns="Paper")),
        Heading(SECOND),
        *_second(numbers[numbers.paper == SECOND], found),
        *_scatter("Predicted against actual, on the test set", found.get("test"), "method"),
        Table(f"Claims of {SECOND}", claims[claims.Paper == SECOND].drop(columns="Paper")),
    ]
    agree = (numbers.verdict.map(_OUTCOMES) == "confirmed").sum()
    tested = claims[claims.Verdict.isin(list(_OUTCOMES))]
    return Section(
        "Two papers, reproduced",
        [*_on_iterations(findings.iterations), *_on_sgd(findings.sgd), *_on_claims(tested)],
        blocks,
        _METHOD,
        question="Do two published papers hold up?",
        verdict=f"We reproduce {agree} of {counted(len(numbers), 'number')}. Of "
        f"{counted(len(tested), 'claim')} made in words, our measurements support "
        f"{(tested.Verdict == 'supported').sum()}.",
        terms=_TERMS,
    )


def _tally(numbers: pd.DataFrame, claims: pd.DataFrame) -> Chart:
    kinds = {"numbers": numbers, "claims": claims.rename(columns=str.lower)}
    rows = [
        {"what": f"{paper}: {kind}", "outcome": outcome, "count": count}
        for paper in (FIRST, SECOND)
        for kind, frame in kinds.items()
        for outcome, count in frame.verdict[frame.paper == paper]
        .map(_OUTCOMES)
        .value_counts()
        .items()
    ]
    return Chart(
        "Published numbers and claims, checked",
        x=Axis("count", "How many"),
        y=Axis("what", "Paper"),
        layers=[Bars(pd.DataFrame(rows, columns=["what", "outcome", "count"]))],
        color=Axis("outcome", "Outcome", domain=["confirmed", "not confirmed"]),
        caption="A number counts once for each method that should give it. It must agree to the "
        "printed digits or to 1e-5, or lie within our spread if it is random.",
    )


def _on_iterations(iterations: pd.DataFrame) -> Iterator[str]:
    for data, rows in list(iterations.groupby("data"))[:1]:
        medians = rows.set_index("method")["median"]
        if {published.GD, published.MOMENTUM} <= set(medians.index):
            yield (
                f"{FIRST} gives no iteration counts: on {data} we need "
                f"{medians[published.MOMENTUM]:,.0f} with momentum and "
                f"{medians[published.GD]:,.0f} without."
            )


def _on_sgd(sgd: dict[str, float]) -> Iterator[str]:
    if sgd:
        yield (
            f"{SECOND} give no seed for SGD; {sgd['share_below_published']:.0%} of our "
            f"{sgd['seeds']:,.0f} seeded runs have a smaller test error than theirs."
        )


def _on_claims(tested: pd.DataFrame) -> Iterator[str]:
    for claim in tested[tested.Verdict == "contradicted"].head(1).itertuples():
        yield f"One claim that fails, in our words, is from {claim.Paper}: “{claim.Claim}”"


def _tables(numbers: pd.DataFrame, iterations: pd.DataFrame) -> Iterator[Block]:
    for data, rows in numbers.groupby("source"):
        by_method = rows.set_index("quantity").groupby("method", sort=False)
        shown = rows.groupby("quantity", sort=False).agg(
            Verdict=("verdict", lambda each: max(each, key=_BEST_FIRST.index)),
            Published=("published", "first"),
        )
        formats = {"Published": "{:,.3f}"}
        for method, part in by_method:
            short = _SHORT[method]
            shown[short], shown[f"Δ {short}"] = part.ours, part.difference
            formats |= {short: "{:,.3f}", f"Δ {short}": "{:+.0e}"}
        title = {BOSTON: "Table I", CALIFORNIA: "Table II"}[data]
        note = "Δ is ours less the published number. The verdict is the worst method's."
        yield Table(f"{title}: {data}", shown.reset_index(names="Number"), note, formats)
    if len(iterations):
        headers = ["Data", "Method", "Median", "Fewest", "Most", "Folds converged"]
        formats = dict.fromkeys(headers[2:], "{:,.0f}")
        yield Table("Iterations over the folds", iterations.set_axis(headers, axis=1), "", formats)


def _scatter(title: str, rows: pd.DataFrame | None, panel: str) -> Iterator[Block]:
    if rows is None:
        return
    ends = rows.sort_values("actual").groupby(panel).nth([0, -1])
    yield Chart(
        title,
        x=Axis("actual", "Actual value"),
        y=Axis("predicted", "Predicted value"),
        layers=[
            Points(rows),
            Line(ends.assign(predicted=ends.actual), dashed=True, points=False),
        ],
        panel=panel,
        caption="The line is a perfect prediction. Boston's values are in thousands of dollars"
        + (". California's are in dollars, for evenly spaced rows." if panel == "data" else "."),
    )


def _second(numbers: pd.DataFrame, found: dict[str, pd.DataFrame]) -> Iterator[Block]:
    columns = ["quantity", "method", "published", "ours", "difference", "verdict"]
    yield Table(
        "Table 3 and the grid searches",
        numbers[columns].rename(columns=str.capitalize),
        "Our SGD figure is the mean over seeds.",
        {"Published": "{:.15g}", "Ours": "{:.15g}", "Difference": "{:.1g}"},
    )
    if "formula" in found:
        headers = {"feature": "Feature", "slope": "Slope per deviation", "mse": "Test MSE"}
        headers["distance"] = "Distance from equations 2 to 4"
        fits, note = found["formula"].sort_values("mse"), "Each feature alone, and all at once."
        yield Table("Simple and multiple regression", fits, note, headers=headers)
    if "search" in found:
        grids = found["search"][found["search"].method.isin(published.SEARCHES)]
        behind = grids.r2 - grids.groupby("method").r2.transform("max")
        yield Chart(
            "The grid searches",
            x=Axis("alpha", "alpha", log=True),
            y=Axis("behind", "Mean R² less the grid's best"),
            layers=[Line(grids.assign(behind=behind))],
            panel="method",
            caption="By cross-validation on the training part. The chosen alpha is at zero.",
        )
    if "seeds" in found:
        runs = found["seeds"].sort_values("mse")
        yield Chart(
            "SGD's test error over seeds",
            x=Axis("mse", "Test MSE"),
            y=Axis("share", "Share of seeds at or below"),
            layers=[
                Line(runs.assign(share=runs.mse.rank(pct=True)), points=False, step=True),
                Rule(x=published.TEST_MSE[SGD], label="published"),
            ],
            caption="Each seed shuffles the rows differently. The paper gives one unseeded run.",
        )
