"""From the measurements to the findings."""

from dataclasses import asdict, dataclass, fields

import pandas as pd

from fastreg.measure.roofline import Roofline
from fastreg.measure.settings import parse_shape
from fastreg.studies.complexity import ComplexitySettings, efficiency, sentences
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.growth import (
    Growth,
    exponent_rows,
    growths,
    prediction,
    size_rows,
    slope_rows,
)

CELL = ["n", "d", "kappa"]
Records = list[dict[str, object]]


@dataclass(frozen=True)
class Findings:
    """docs/complexity.md describes each field."""

    summary: list[str]
    claims: Records
    exponents: Records
    local_slopes: Records
    sizes: Records
    predictions: Records
    roofline: Roofline | None
    rates: pd.DataFrame
    dominance: efficiency.Dominance | None
    map_times: pd.DataFrame
    fastest: pd.DataFrame
    failures: pd.DataFrame
    source: str | None


def analyse(table: pd.DataFrame, settings: ComplexitySettings) -> Findings:
    source = table.source.iloc[0] if "source" in table else None
    table = table.reindex(columns=[column.name for column in fields(ops.Row)]).astype(
        {"solver": object, "status": object}
    )
    series = growths(table)
    roof = efficiency.roofline(table)
    rates = efficiency.rates(series, roof) if roof else pd.DataFrame()
    dominance = efficiency.dominance(table)
    timed = table[table.operation == ops.MAP].dropna(subset="seconds").groupby([*CELL, "solver"])
    map_times = timed.seconds.agg(["min", "median", "max"]).reset_index()
    fastest, failures = _fastest(map_times), _failures(table)
    asked = [parse_shape(text, "--predict") for text in settings.predict]
    predictions = [row for size in asked for s in series if (row := prediction(s, *size))]
    unjudged = not series or (not source and series[0].operation != ops.TOTAL)
    summary = [
        *["Too few sizes were measured to judge O(ND² + D³)."] * unjudged,
        *sentences.verdicts(series[:1], source),
        *sentences.dominance(dominance),
        *sentences.cost_model(series[:1]),
        *sentences.verdicts(series[1:]),
        *sentences.efficiency(rates, roof),
        *sentences.fastest(fastest, settings.epsilon),
        *sentences.predictions(predictions),
        *sentences.failures(failures),
    ]
    return Findings(
        summary,
        claims=[_claim(s) for s in series],
        exponents=[row for s in series for row in exponent_rows(s)],
        local_slopes=[row for s in series for row in slope_rows(s)],
        sizes=[row for s in series for row in size_rows(s)],
        predictions=predictions,
        roofline=roof,
        rates=rates,
        dominance=dominance,
        map_times=map_times,
        fastest=fastest,
        failures=failures,
        source=source,
    )


def _fastest(times: pd.DataFrame) -> pd.DataFrame:
    """The winner of each cell of the map. It is tied with a runner-up whose repeats overlap."""
    ranked = times.sort_values([*CELL, "median"]).groupby(CELL)
    both = ranked.nth(0).merge(ranked.nth(1), on=CELL, how="left", suffixes=("", "_next"))
    return both[[*CELL, "solver"]].assign(
        seconds=both["median"],
        runner_up=both.solver_next,
        lead=both.median_next / both["median"],
        tied=both.min_next <= both["max"],
    )


def _claim(growth: Growth) -> dict[str, object]:
    model = {str(term): cost for term, cost in growth.model.coefficients.items()}
    return {"series": growth.name, "unit": growth.unit, **asdict(growth.bound), "model": model}


def _failures(table: pd.DataFrame) -> pd.DataFrame:
    """How many problems each solver failed on in each way, with one message as an example."""
    failed = table[table.status.notna() & ~table.status.isin(["converged", "outpaced"])]
    groups = failed.groupby(["solver", "status"], as_index=False)
    return groups.agg(problems=("n", "size"), detail=("detail", "first"))
