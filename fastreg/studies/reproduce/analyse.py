"""Each published number beside ours, with a verdict."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.selection.metrics import METRICS
from fastreg.studies.reproduce import ReproduceSettings, published
from fastreg.studies.reproduce.claims import SAME, judge
from fastreg.studies.reproduce.findings import ITERATIONS, Claim, PublishedNumber, ReproduceFindings
from fastreg.studies.reproduce.published import (
    CALIFORNIA,
    CLOSE,
    DIFFERS,
    DIRECT,
    FIRST,
    GD,
    INSIDE,
    MATCHES,
    MOMENTUM,
    OUTSIDE,
    SECOND,
    SGD,
)


def analyse(table: pd.DataFrame, settings: ReproduceSettings) -> ReproduceFindings:
    """Compare the measurements with the papers."""
    found = defaultdict(pd.DataFrame, list(table.groupby("experiment")))
    sgd, iterations = _spread(found["seeds"]), _iterations(found["table"])
    numbers = [*_tables(found["table"]), *_table_3(found["test error"], sgd)]
    numbers += _searches(found["search"])
    claims = list(judge(found))
    details = list(_on_tables(numbers))
    if found["listed features"].empty:
        absent = f"Table II was not recomputed, because the {CALIFORNIA} data are absent."
        details.append(f"{absent} {published.GET_CALIFORNIA}")
    summary = [
        *details,
        *_on_table_3(numbers, sgd),
        _on_claims(claims),
        *_on_iterations(iterations, settings.tol),
    ]
    return ReproduceFindings(summary, numbers, claims, iterations, sgd, details)


def _tables(rows: pd.DataFrame) -> Iterator[PublishedNumber]:
    groups = dict(list(rows.groupby(["data", "method"]))) if len(rows) else {}
    for data, method, metric in product(published.TABLES, published.METHODS, published.METRICS):
        folds = groups.get((data, method))
        printed = published.TABLES[data][metric]
        for statistic, value in zip(("mean", "deviation"), printed, strict=True):
            quantity = f"{METRICS[metric]}, {statistic}"
            number = PublishedNumber(FIRST, data, quantity, method, value)
            if folds is not None:
                ours = folds[metric].mean() if statistic == "mean" else folds[metric].std(ddof=0)
                close = CLOSE if abs(ours / value - 1) <= 1e-5 else DIFFERS
                exact = abs(ours - value) <= 0.5 * 10**-published.DECIMALS
                number = number.beside(ours, MATCHES if exact else close)
            yield number


def _spread(runs: pd.DataFrame) -> dict[str, float]:
    if runs.empty:
        return {}
    low, high = runs.mse.quantile([0.025, 0.975])
    below = (runs.mse < published.TEST_MSE[SGD]).mean()
    moments = {"seeds": len(runs), "mean": runs.mse.mean(), "deviation": runs.mse.std()}
    return moments | {"low": low, "high": high, "share_below_published": below}


def _table_3(rows: pd.DataFrame, sgd: dict[str, float]) -> Iterator[PublishedNumber]:
    measured = {row.method: row.mse for row in rows.itertuples()} | {SGD: sgd.get("mean")}
    for model, value in published.TEST_MSE.items():
        number = PublishedNumber(SECOND, "Table 3", "Test MSE", model, value)
        if (ours := measured.get(model)) is None:
            yield number
        elif model == SGD:
            yield number.beside(ours, INSIDE if sgd["low"] <= value <= sgd["high"] else OUTSIDE)
        else:
            yield number.beside(ours, MATCHES if abs(ours / value - 1) <= SAME else DIFFERS)


def _searches(rows: pd.DataFrame) -> Iterator[PublishedNumber]:
    for search, (_, _, value) in published.SEARCHES.items():
        number = PublishedNumber(SECOND, "Grid search", "Best alpha", search, value)
        if len(rows):
            ours = rows.alpha[rows.r2[rows.method == search].idxmax()]
            number = number.beside(ours, MATCHES if ours == value else DIFFERS)
        yield number


def _iterations(rows: pd.DataFrame) -> pd.DataFrame:
    if rows.empty:
        return pd.DataFrame(columns=ITERATIONS)
    rows = rows[rows.method != DIRECT].assign(converged=rows.status == RunStatus.CONVERGED)
    summaries = {name: ("iterations", name) for name in ("median", "min", "max")}
    groups = rows.groupby(["data", "method"], as_index=False)
    return groups.agg(**summaries, converged=("converged", "sum"))


def _on_tables(numbers: list[PublishedNumber]) -> Iterator[str]:
    measured = [n for n in numbers if n.paper == FIRST and n.ours is not None]
    direct = [n.verdict == MATCHES for n in measured if n.method == DIRECT]
    gd, momentum = (
        sum(n.verdict != DIFFERS for n in measured if n.method == method)
        for method in (GD, MOMENTUM)
    )
    if direct:
        yield (
            f"{FIRST}: the normal equations give {sum(direct)} of {len(direct)} published numbers "
            f"to every printed digit. Gradient descent gives {gd} and momentum {momentum}, to the "
            "printed digits or 1e-5 relative."
        )


def _on_table_3(numbers: list[PublishedNumber], sgd: dict[str, float]) -> Iterator[str]:
    fixed = [n for n in numbers if n.paper == SECOND and n.method != SGD and n.ours is not None]
    if fixed and sgd:
        yield (
            f"{SECOND}: {sum(n.verdict == MATCHES for n in fixed)} of {len(fixed)} test errors and "
            f"chosen alphas match. Their unseeded SGD error, {published.TEST_MSE[SGD]:.3f}, is "
            f"above {sgd['share_below_published']:.0%} of our {sgd['seeds']:,} seeded runs, which "
            f"give {sgd['mean']:.2f} ± {sgd['deviation']:.2f}."
        )


def _on_claims(claims: list[Claim]) -> str:
    verdicts = pd.Series([claim.verdict for claim in claims]).value_counts()
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    return f"Of {len(claims)} claims that the papers make in words: {counts}."


def _on_iterations(iterations: pd.DataFrame, tol: float) -> Iterator[str]:
    for data, rows in iterations.groupby("data"):
        counts = " and ".join(f"{r.method.lower()} {r.median:,.0f}" for r in rows.itertuples())
        yield f"Iterations to ε = {tol:g} on {data}, in the median fold: {counts}."
