"""The two papers: their numbers beside ours, their figures redrawn, and the verdicts."""

from collections.abc import Iterator

import pandas as pd

from fastreg.measure.store import Result
from fastreg.report.blocks import Axis, Block, Chart, Heading, Line, Points, Rule, Section, Table
from fastreg.studies.reproduce import published
from fastreg.studies.reproduce.findings import ReproduceFindings
from fastreg.studies.reproduce.published import (
    BOSTON,
    CALIFORNIA,
    CLOSE,
    DIFFERS,
    FIRST,
    MATCHES,
    SECOND,
    SGD,
)

_BEST_FIRST = (MATCHES, CLOSE, DIFFERS)
_SHORT = dict(zip(published.METHODS, ("Direct", "GD", "Momentum"), strict=True))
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
        Heading(FIRST),
        *_tables(numbers[numbers.paper == FIRST], findings.iterations),
        *_scatter("Predicted against actual, out of fold", found.get("held out"), "data"),
        Table(f"Claims of {FIRST}", claims[claims.Paper == FIRST].drop(columns="Paper")),
        Heading(SECOND),
        *_second(numbers[numbers.paper == SECOND], found),
        *_scatter("Predicted against actual, on the test set", found.get("test"), "method"),
        Table(f"Claims of {SECOND}", claims[claims.Paper == SECOND].drop(columns="Paper")),
    ]
    return Section("Two papers, reproduced", findings.summary, blocks, _METHOD)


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
            Points(rows, hollow=True),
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
        )
