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
from fastreg.stats.bounds import BUSY, MARGIN, TOLERANCE
from fastreg.stats.cost_model import MATERIAL_GAIN, SPARSE, Extrapolation
from fastreg.stats.orders import symbol
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.findings import CELL, ComplexityFindings, PeakRates, SeriesBound

N = Axis("n", "Rows N", log=True)
D = Axis("d", "Columns D", log=True)
TIME = Axis("value", "Time", unit="s", log=True)
SERIES = Axis("series", "Measured")
BY_N, BY_D = Axis("N", "Rows N"), Axis("D", "Columns D")
FITTED = "Points are measured medians; lines are the fitted cost model."
MOST_LEVELS = 10  # of a variable that is drawn as colours
TERMS = COMMON_TERMS | {
    r"\bnnz\b": "nnz is the number of entries that a sparse X stores.",
    "[Rr]esolution": "The resolution is the least extra exponent that would have been caught.",
    "[Ff]actorisation": "The factorisation is the Cholesky decomposition of the Gram matrix.",
    r"\b[Ss]lopes?\b": "A slope is that of log cost against log size: the exponent.",
    r"\b[Tt]ight(ness)?\b": "A bound is tight if the cost grows as fast as it allows, else loose.",
    "[Hh]eld-out": "Held-out sizes are the largest, which the model was not fitted to.",
    "[Rr]oofline": "The roofline is the best rate that the processor and its memory allow.",
}

STATISTICS = [
    "Each size counts once, by the median of its repeats. Exponents come from one least-squares "
    "fit of log cost on the log sizes. Their 95% intervals come from the scatter of the sizes "
    "about that fit (HC2 variances, Satterthwaite degrees of freedom), so more repeats cannot "
    "make a poor fit look precise.",
    "A bound is judged on the large sizes: the upper half of the values of each variable, and at "
    "least four. Slopes are taken in each variable, in all together, and wherever two terms of "
    "the bound grow alike. The bound is supported if every interval lies below the claimed "
    f"exponent plus {MARGIN}, none lies wholly above it plus {TOLERANCE}, and no steeper model "
    f"predicts better. It is contradicted if one lies above the exponent plus {MARGIN}, by more "
    "than other load or a cache could have tilted it. It is tight if the slope in all together "
    f"is also above the claimed exponent less {MARGIN}.",
    "A cost model is a non-negative sum of its leading terms and all lower ones, fitted by "
    "relative error up to half the largest sizes, and judged on the sizes beyond. A rival "
    f"predicts better if its mean log error there is lower by {MATERIAL_GAIN} and beyond chance.",
]
SOLVERS = [
    "Every series has one clock, which leaves out the time spent waiting while another program has "
    "the processor. A solver runs in a worker process. A whole solve counts only if the harness "
    "verifies its answer. An iteration is timed apart from the set-up, once a whole solve of a "
    "small problem has been verified.",
]
PHASES = [
    "Each round visits every size once, in a new random order, and warms it up. "
    "Single passes over X are timed on large arrays, out of the cache. A ridge "
    "penalty keeps the systems well conditioned and lets N fall below D, where D³ overtakes ND². "
    "(There fastreg would turn to an N x N system; the study keeps it on the D x D one.) "
    "Working memory is the traced peak beyond X and y, which misses BLAS's own buffers; for your "
    "solvers, the resident peak counts if it is larger. "
    "Rates count useful flops only: fastreg's own Gram kernel pads D + 2 columns to a "
    "multiple of 8, and the factorisation is LAPACK's Cholesky.",
    "In the map, each solve runs at the loosest tolerance whose answer the harness verifies. "
    "The map has one problem a cell, and its races are run in wall time. It gives up on "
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
    if found.exponents:
        first = found.claims[0].series if found.claims else found.exponents[0].series
        blocks += [_main_growth(found, first), *_growth(found, first), *_verdicts(found)]
        blocks += _slopes(found.local_slopes[found.local_slopes.series.isin(_in_n_and_d(found))])
        if found.claims:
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
    measurement = [] if found.source else [*SOLVERS, *(PHASES if found.roofline else [])]
    findings = [*_on_load(found), *_on_dominance(found), *_on_prediction(found)]
    return Section(
        "Complexity",
        [*findings, *_on_other_bounds(found.claims[1:])],
        blocks,
        [*measurement, *STATISTICS],
        question=f"Does the cost grow as {main.claim}?" if main else "How does the cost grow?",
        verdict=_on_bound(main) if main else found.summary[0],
        terms=TERMS,
    )


def _on_bound(bound: SeriesBound) -> str:
    answer = {"supported": "Yes", "contradicted": "No", "undecided": "Undecided"}[bound.verdict]
    resolution = f" The resolution is {bound.resolution:.2f}." if pd.notna(bound.resolution) else ""
    if bound.verdict != "supported":
        return f"{answer}, for {_subject(bound)}: {bound.reason}.{resolution}"
    powers = [f"{slope.measured.estimate:z.2f} in {slope.direction}" for slope in bound.slopes[:2]]
    cost = "time" if bound.unit == "seconds" else "size"
    return (
        f"{answer}. At the largest sizes, the {cost} of {_subject(bound)} grows with "
        f"exponent {' and '.join(powers)}.{resolution}"
    )


def _subject(bound: SeriesBound) -> str:
    return bound.subject or _named(bound.series)


def _named(series: str) -> str:
    return f"the {series}" if series in (*ops.OPERATIONS, ops.MEMORY) else series


def _on_load(found: ComplexityFindings) -> Iterator[str]:
    if found.load > BUSY:
        yield f"The machine was busy: other load took up to {1 - 1 / found.load:.0%} of the time."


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
    doubts = "".join(f"; {b.claim} for {_subject(b)} is {b.verdict}" for b in rest)
    further = counted(len(bounds), "further bound")
    yield f"The measurements support {len(bounds) - len(rest)} of {further}{doubts}."


def _variables(found: ComplexityFindings, series: str) -> list[str]:
    return [exponent.variable for exponent in found.exponents if exponent.series == series]


def _in_n_and_d(found: ComplexityFindings) -> list[str]:
    """The series whose sizes are N and D, which share their charts."""
    return [
        name
        for name in found.sizes.series.unique()
        if _variables(found, name) == ["n", "d"] or name == ops.FACTORISATION
    ]


def _main_growth(found: ComplexityFindings, series: str) -> Chart:
    """Draw the first series along its better sampled variable, at three levels of the other."""
    if series not in _in_n_and_d(found):
        return _any_growth(found, series)
    rows = _labelled(found.sizes[found.sizes.series == series])
    along, across = (D, BY_N) if rows.d.nunique() >= min(4, rows.n.nunique()) else (N, BY_D)
    rows = _three_levels(rows, across.column.lower())
    rows = rows.assign(level=f"{across.column} = " + rows[across.column])
    title = f"Growth of {_named(series)}"
    return Chart(title, along, _cost(rows), _fitted(rows), Axis("level", "Size"), caption=FITTED)


def _any_growth(found: ComplexityFindings, series: str) -> Chart:
    """Draw a series along nnz or its best sampled variable, with another in colour."""
    sizes, variables = found.sizes[found.sizes.series == series], _variables(found, series)
    along, *others = sorted(variables, key=lambda name: (name != "nnz", -sizes[name].nunique()))
    if set(SPARSE) <= set(variables):
        sizes = sizes.assign(density=(sizes.nnz / sizes.n / sizes.d).map("{:.2g}".format))
        sizes, others = sizes.astype({"density": float}), ["density", *others]
    # The variables' names are the user's, so none becomes the name of a chart's field.
    rows, colour = sizes[["value", "modelled", "unit"]].assign(size=sizes[along]), None
    if others and sizes[others[0]].nunique() <= MOST_LEVELS:
        rows["level"] = f"{symbol(others[0])} = " + sizes[others[0]].map("{:,g}".format)
        levels = rows.level[sizes[others[0]].sort_values().index].unique()
        colour = Axis("level", "Size", domain=list(levels))
    layers, caption = _fitted(rows), FITTED
    if len(others) > (colour is not None):  # no one line passes through these sizes
        layers, caption = [Points(rows)], "Points are measured medians."
    x = Axis("size", symbol(along), log=True)
    return Chart(f"Growth of {series}", x, _cost(rows), layers, colour, caption=caption)


def _cost(sizes: pd.DataFrame) -> Axis:
    return TIME if sizes.unit.iloc[0] == "seconds" else Axis("value", "Memory", unit="B", log=True)


def _three_levels(rows: pd.DataFrame, size: str) -> pd.DataFrame:
    """Select the least, the middle and the greatest value of a size."""
    levels = rows[size].drop_duplicates().quantile([0, 0.5, 1], "nearest")
    return rows[rows[size].isin(levels)].sort_values(size, kind="stable")


def _verdicts(found: ComplexityFindings) -> Iterator[Block]:
    yield Heading("Each bound, and its exponents")
    if found.claims:
        yield from _claims(found.claims)
    exponents: dict[str, dict[str, str]] = {}
    for exponent in found.exponents:
        cells = exponents.setdefault(exponent.series, {"Measured": exponent.series})
        cells[f"Exponent of {symbol(exponent.variable)}"] = str(exponent)
    note = "With 95% intervals. Fixed overheads at the small sizes pull these below the slopes."
    yield Table("Exponents over the whole grid", pd.DataFrame(exponents.values()), note=note)


def _claims(bounds: list[SeriesBound]) -> Iterator[Block]:
    rows = [(_subject(b), b.claim, b.verdict, b.tightness, b.resolution) for b in bounds]
    frame = pd.DataFrame(rows, columns=["Measured", "Claim", "Verdict", "Tightness", "Resolution"])
    yield Table("Verdicts", frame.dropna(axis=1, how="all"), formats={"Resolution": "{:.2f}"})
    slopes = [
        (bound.series, slope.direction, f"{slope.claimed:.3g}", str(slope.measured), slope.verdict)
        for bound in bounds
        for slope in bound.slopes
    ]
    frame = pd.DataFrame(slopes, columns=["Measured", "Growth in", "Claimed", "Slope", "Verdict"])
    yield Table("Slopes at the large sizes", frame, note="With 95% intervals.")


def _growth(found: ComplexityFindings, drawn: str) -> Iterator[Block]:
    plain = found.sizes.series.isin(_in_n_and_d(found))
    others = [name for name in found.sizes.series[~plain].unique() if name != drawn]
    if not (others or plain.any()):
        return
    sizes = _labelled(found.sizes[plain])
    times, memory = sizes[sizes.unit == "seconds"], sizes[sizes.unit == "bytes"]
    yield Heading("Growth at every size")
    yield from (_any_growth(found, name) for name in others)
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
        note = (
            "Each model has its lower-order terms too, so a steeper rival ties if its own terms "
            "get no weight. A rival marked * beats the claimed model."
        )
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
    best = min(rivals, key=lambda rival: (not rival.beats_claim, rival.median_error))
    return {
        "Claimed model": claimed.model,
        "Its error": f"{claimed.median_error:.1%}",
        "Best rival": best.model + " *" * best.beats_claim,
        "Rival's error": f"{best.median_error:.1%}",
    }


def _formula(model: dict[str, float]) -> str:
    return " + ".join(f"{cost:.3g} {term}".removesuffix(" 1") for term, cost in model.items())
