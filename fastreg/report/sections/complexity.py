"""Draws the complexity study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from fastreg.core.wording import counted
from fastreg.measure.store import Result
from fastreg.measure.units import amount, scientific, seconds
from fastreg.report.blocks import (
    Axis,
    Block,
    Cells,
    Chart,
    Heading,
    Line,
    Points,
    Rule,
    Section,
    Table,
)
from fastreg.report.terms import COMMON_TERMS
from fastreg.stats.bounds import MARGIN
from fastreg.stats.cost_model import MATERIAL_GAIN, Extrapolation
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.findings import CELL, ComplexityFindings, PeakRates, SeriesBound

N = Axis("n", "Rows N", log=True)
D = Axis("d", "Columns D", log=True)
TIME = Axis("value", "Time", unit="s", log=True)
SERIES = Axis("series", "Measured")
BY_N, BY_D = Axis("N", "Rows N"), Axis("D", "Columns D")
FITTED = "Points are measured medians; lines are the fitted cost model."
TERMS = COMMON_TERMS | {
    "[Ff]actorisation": "The factorisation is the Cholesky decomposition of the Gram matrix.",
    r"\b[Ss]lopes?\b": "A slope is that of log cost against log size: the exponent.",
    r"\b[Tt]ight(ness)?\b": "A bound is tight if the cost grows as fast as it allows, else loose.",
    "[Hh]eld-out": "Held-out sizes are the largest, which the model was not fitted to.",
    "[Rr]oofline": "The roofline is the best rate that the processor and its memory allow.",
}

STATISTICS = [
    "Each size counts once, by the median of its repeats. Exponents come from one least-squares "
    "fit of log cost on log N and log D. Their 95% intervals come from the scatter of the sizes "
    "about that fit (HC2 variances, Satterthwaite degrees of freedom), so more repeats cannot "
    "make a poor fit look precise.",
    "A bound is judged on the large sizes: the upper half of the values of N and of D, and at "
    "least four of each. Slopes are taken in N, in D, and in both together. The bound is "
    f"supported if every interval lies below the claimed exponent plus {MARGIN} and no rival "
    "model predicts better, and contradicted if one lies above. It is tight if the slope in "
    f"both together is also above the claimed exponent less {MARGIN}.",
    "A cost model is a non-negative sum of its leading terms and all lower ones, fitted by "
    "relative error up to half the largest N and D, and judged on the sizes beyond. A rival "
    f"predicts better if its mean log error there is lower by {MATERIAL_GAIN} and beyond chance.",
]
MEASUREMENT = [
    "Each round visits every size once, in a new random order, and warms it up. On one thread, "
    "time spent waiting while another program has the processor is left out, where the system "
    "can tell it. Single passes over X are timed on large arrays, out of the cache. A ridge "
    "penalty keeps the systems well conditioned and lets N fall below D, where D³ overtakes ND². "
    "(There fastreg would turn to an N x N system; the study keeps it on the D x D one.) "
    "Working memory is the traced peak beyond X and y, which misses BLAS's own buffers; for your "
    "solvers, the resident peak counts if it is larger. "
    "Rates count useful flops only: fastreg's own Gram kernel pads D + 2 columns to a "
    "multiple of 8, and the factorisation is LAPACK's Cholesky.",
    "In the map, and for your own solvers, each solve runs in a worker process at the loosest "
    "tolerance whose answer the harness verifies. The map has one problem a cell. It gives up on "
    f"a solver at {ops.PATIENCE} times the fastest one's time, and calls a tie where the "
    "repeats of the best two overlap.",
]


@dataclass(frozen=True)
class _MapSettings:
    epsilon: float


def section(result: Result) -> Section:
    """Draw the complexity study."""
    found = result.read("findings", ComplexityFindings)
    blocks: list[Block] = []
    if found.claims:
        blocks.append(_main_growth(found.claims[0], _labelled(found.sizes)))
        blocks += [*_growth(found.sizes), *_verdicts(found), *_slopes(found.local_slopes)]
        blocks += _models(found)
        if found.dominance:
            blocks += [Heading("Where the time goes"), _shares(found.dominance.shares)]
        if found.roofline and len(found.rates):
            blocks += _efficiency(found.rates, found.roofline)
    if len(found.fastest):
        blocks += _fastest(found, result.read("settings", _MapSettings).epsilon)
    if len(found.failures):
        failures = found.failures.rename(columns=str.capitalize)
        blocks += [Heading("Failures"), Table("Solves that failed", failures)]
    main = found.claims[0] if found.claims else None
    return Section(
        "Complexity",
        [*_on_dominance(found), *_on_prediction(found), *_on_other_bounds(found.claims[1:])],
        blocks,
        STATISTICS if found.source else [*MEASUREMENT, *STATISTICS],
        question=f"Does the cost grow as {main.claim}?" if main else "How does the cost grow?",
        verdict=_on_bound(main) if main else "Too few sizes were measured to tell.",
        terms=TERMS,
    )


def _on_bound(bound: SeriesBound) -> str:
    answer = {"supported": "Yes", "contradicted": "No", "undecided": "Undecided"}[bound.verdict]
    single = [slope for slope in bound.slopes if slope.direction in ("N", "D")]
    powers = [
        f"{slope.measured.estimate:z.2f} in {slope.direction}"
        for slope in single
        if pd.notna(slope.measured.estimate)
    ]
    if bound.verdict != "supported" or not powers:
        return f"{answer}, for {_named(bound.series)}: {bound.reason}."
    cost = "time" if bound.unit == "seconds" else "size"
    return (
        f"{answer}. At the largest sizes, the {cost} of {_named(bound.series)} grows with "
        f"exponent {' and '.join(powers)}."
    )


def _named(series: str) -> str:
    return f"the {series}" if series in (*ops.OPERATIONS, ops.MEMORY) else series


def _on_dominance(found: ComplexityFindings) -> Iterator[str]:
    if shares := found.dominance:
        yield (
            f"Forming the Gram matrix takes longer than the D³ factorisation at "
            f"{shares.gram_longer} of the {counted(shares.tall_sizes, 'size')} with N ≥ D; "
            f"the reverse holds at {shares.factorisation_longer or 'none'}."
        )


def _on_prediction(found: ComplexityFindings) -> Iterator[str]:
    for bound in found.claims[:1]:
        if held_out := bound.held_out:
            yield (
                f"Fitted to the smaller sizes alone, the model {held_out.winner.model} predicts "
                f"the larger ones with a median error of {held_out.winner.median_error:.1%}."
            )


def _on_other_bounds(bounds: list[SeriesBound]) -> Iterator[str]:
    if not bounds:
        return
    rest = [bound for bound in bounds if bound.verdict != "supported"]
    doubts = "".join(f"; {b.claim} for {_named(b.series)} is {b.verdict}" for b in rest)
    further = counted(len(bounds), "further bound")
    yield f"The measurements support {len(bounds) - len(rest)} of {further}{doubts}."


def _main_growth(bound: SeriesBound, sizes: pd.DataFrame) -> Chart:
    """Draw the first series along its better sampled variable, at three levels of the other."""
    rows = sizes[sizes.series == bound.series]
    along, across = (D, BY_N) if rows.d.nunique() >= min(4, rows.n.nunique()) else (N, BY_D)
    rows = _three_levels(rows, across.column.lower())
    rows = rows.assign(level=f"{across.column} = " + rows[across.column])
    cost = TIME if bound.unit == "seconds" else Axis("value", "Memory", unit="B", log=True)
    title = f"Growth of {_named(bound.series)}"
    return Chart(title, along, cost, _fitted(rows), Axis("level", "Size"), caption=FITTED)


def _three_levels(rows: pd.DataFrame, size: str) -> pd.DataFrame:
    """Select the least, the middle and the greatest value of a size."""
    levels = rows[size].drop_duplicates().quantile([0, 0.5, 1], "nearest")
    return rows[rows[size].isin(levels)].sort_values(size, kind="stable")


def _verdicts(found: ComplexityFindings) -> Iterator[Block]:
    yield Heading("Each bound, and its exponents")
    rows = [
        {"Measured": c.series, "Claim": c.claim, "Verdict": c.verdict, "Tightness": c.tightness}
        | {f"Slope in {slope.direction}": str(slope.measured) for slope in c.slopes}
        for c in found.claims
    ]
    yield Table("Verdicts", pd.DataFrame(rows), note="Large-size slopes, with 95% intervals.")
    exponents: dict[str, dict[str, str]] = {}
    for exponent in found.exponents:
        cells = exponents.setdefault(exponent.series, {"Measured": exponent.series})
        cells[f"Exponent of {exponent.variable.upper()}"] = str(exponent)
    note = "With 95% intervals. Fixed overheads at the small sizes pull these below the slopes."
    yield Table("Exponents over the whole grid", pd.DataFrame(exponents.values()), note=note)


def _growth(sizes: pd.DataFrame) -> Iterator[Block]:
    sizes = _labelled(sizes)
    times, memory = sizes[sizes.unit == "seconds"], sizes[sizes.unit == "bytes"]
    yield Heading("Growth at every size")
    phases = times[times.series.isin([ops.TOTAL, ops.GRAM, ops.FACTORISATION])]
    if ops.GRAM in set(times.series):
        yield _phases(phases)
    passes = times.series.isin([ops.STEP, ops.SWEEP])
    solves = times[~passes & (times.series != ops.FACTORISATION)]
    for title, rows in (("Time against N", solves), ("One pass over X", times[passes])):
        if len(rows):
            yield Chart(title, N, TIME, _fitted(rows), _levels(BY_D, rows), "series", FITTED)
    if len(memory):
        axis = Axis("value", "Peak beyond X and y", unit="B", log=True)
        colour = _levels(BY_N, memory)
        yield Chart("Working memory", D, axis, _fitted(memory), colour, "series", FITTED)


def _slopes(slopes: pd.DataFrame) -> Iterator[Block]:
    for axis, fixed in ((N, "d"), (D, "n")):
        if len(rows := _at_largest(slopes[slopes.variable == axis.column], fixed)):
            yield Chart(
                f"Local slopes in {axis.column.upper()}",
                axis,
                Axis("slope", "Local exponent"),
                [Line(rows)],
                replace(SERIES, domain=list(slopes.series.unique())),
                caption=f"Between neighbouring sizes, at the largest {fixed.upper()}.",
            )


def _phases(phases: pd.DataFrame) -> Chart:
    """Draw a panel for the least, the middle and the greatest N, with the factorisation."""
    factor, rest = (phases[(phases.series == ops.FACTORISATION) == kept] for kept in (True, False))
    shown = _three_levels(rest, "n")
    rows = pd.concat([shown, *(factor.assign(N=name) for name in shown.N.unique())])
    rows["panel"] = "N = " + rows.N
    return Chart("The normal equations by phase", D, TIME, _fitted(rows), SERIES, "panel", FITTED)


def _models(found: ComplexityFindings) -> Iterator[Block]:
    yield Heading("Cost models and predictions")
    if found.predictions:
        rows = [
            {
                "Measured": row.series.replace(ops.MEMORY, "memory, data included"),
                "N x D": f"{row.n:,} x {row.d:,}",
                "Prediction": amount(row.value, row.unit),
                "Over the largest N or D measured": _beyond(row.beyond_grid),
                "Held-out error": f"{row.held_out_error:.0%}",
            }
            for row in found.predictions
        ]
        note = "The error is the median on the held-out sizes. Expect more, further from the grid."
        yield Table("Predictions", pd.DataFrame(rows), note=note)
    errors = [{"Measured": c.series} | _errors(c.held_out) for c in found.claims if c.held_out]
    if errors:
        note = "Each model has its lower-order terms too. A rival marked * beats the claimed model."
        yield Table("Median error on held-out sizes", pd.DataFrame(errors), note=note)
    formulas = [(claim.series, claim.unit, _formula(claim.model)) for claim in found.claims]
    frame = pd.DataFrame(formulas, columns=["Measured", "Unit", "Cost"])
    yield Table("Cost models, fitted to every size", frame, folded=True)


def _shares(shares: pd.DataFrame) -> Chart:
    rows = _labelled(shares).assign(percent=100 * shares.share, aspect=shares.n / shares.d)
    return Chart(
        "Does the D³ step dominate?",
        Axis("aspect", "N / D", log=True),
        Axis("percent", "Factorisation's share", unit="%", domain=(0, 100)),
        [Line(rows), Rule(y=50), Rule(x=1, label="N = D")],
        BY_D,
        caption="Above 50%, the factorisation takes longer than forming the Gram matrix.",
    )


def _efficiency(rates: pd.DataFrame, peak: PeakRates) -> Iterator[Block]:
    rates = _labelled(rates)
    yield Heading("How near the machine's limits")
    speed = Axis("gflops", "Achieved", unit="GFLOP/s", log=True)
    yield Chart(
        "Rate of arithmetic against D",
        D,
        speed,
        [Line(_at_largest(rates, "n")), Rule(y=peak.gflops, label="peak")],
        SERIES,
        caption="At the largest N. Where a line rises, the exponent of D is below the flops' own.",
    )
    roof = rates[["flops_per_byte", "ceiling"]].rename(columns={"ceiling": "gflops"})
    roof.loc[len(roof)] = peak.gflops / peak.gigabytes_per_second, peak.gflops  # the corner
    yield Chart(
        "Roofline",
        Axis("flops_per_byte", "Flops per byte read", log=True),
        speed,
        [Line(roof.drop_duplicates(), points=False, dashed=True), Points(rates)],
        SERIES,
        caption="The line is this machine's measured limit. Data that stays in cache can pass it.",
        tooltip=[BY_N, BY_D, Axis("gigabytes_per_second", "Read", unit="GB/s")],
    )


def _fastest(found: ComplexityFindings, epsilon: float) -> Iterator[Block]:
    cells = _labelled(found.fastest)
    cells["panel"] = [f"κ = {kappa:,g}" for kappa in cells.kappa]
    cells["rows"] = "N = " + cells.N
    cells["label"] = [
        "tie" if tied else f"{lead:.1f}x" if lead < ops.PATIENCE else f">{ops.PATIENCE}x"
        for tied, lead in zip(cells.tied, cells.lead, strict=True)
    ]
    yield Heading("Which solver is fastest")
    yield Chart(
        f"Fastest to a verified ε = {scientific(epsilon)}",
        BY_D,
        Axis("rows", "Size"),
        [Cells(cells, label="label")],
        Axis("solver", "Fastest"),
        "panel",
        "Least squares, set-up included. A cell gives the lead over the runner-up.",
        [Axis("seconds", "Time", unit="s"), Axis("runner_up", "Runner-up")],
    )
    wide = found.map_times.pivot(index=CELL, columns="solver", values="median")
    wide.index = [f"{n:,.0f} x {d:,.0f}, κ = {kappa:,g}" for n, d, kappa in wide.index]
    yield Table(
        "Time to ε in each cell",
        wide.reset_index(names="N x D, κ"),
        note="A dash: the solver was outpaced, or failed.",
        formats=dict.fromkeys(wide.columns, seconds),
        folded=True,
    )


def _labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """Add N and D as text, which makes them categories."""
    return frame.assign(N=frame.n.map("{:,.0f}".format), D=frame.d.map("{:,.0f}".format))


def _levels(axis: Axis, rows: pd.DataFrame) -> Axis:
    return replace(axis, domain=list(rows.sort_values(axis.column.lower())[axis.column].unique()))


def _at_largest(rows: pd.DataFrame, size: str) -> pd.DataFrame:
    return rows[rows[size] == rows.groupby("series")[size].transform("max")]


def _fitted(sizes: pd.DataFrame) -> list[Line | Points]:
    return [Points(sizes), Line(sizes.assign(value=sizes.modelled), points=False)]


def _beyond(factor: float) -> str:
    return f"{factor:,.1f}x" if factor > 1 else "within the grid"


def _errors(held_out: Extrapolation) -> dict[str, str]:
    claimed, *rivals = held_out.trials
    errors = {r.model: f"{r.median_error:.0%}{' *' if r.beats_claim else ''}" for r in rivals}
    return {claimed.model: f"{claimed.median_error:.0%} (claimed)"} | errors


def _formula(model: dict[str, float]) -> str:
    return " + ".join(f"{cost:.3g} {term}".removesuffix(" 1") for term, cost in model.items())
