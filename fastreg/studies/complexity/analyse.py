"""The complexity study's findings, and the sentences that state them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from fastreg.core.wording import counted
from fastreg.measure.settings import parse_shape
from fastreg.measure.status import RunStatus
from fastreg.measure.units import seconds, size
from fastreg.stats.bounds import BUSY, TOLERANCE
from fastreg.stats.intervals import Judgement
from fastreg.stats.orders import spell, symbol
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.findings import (
    CELL,
    LOCAL_SLOPES,
    RATES,
    SIZES,
    ComplexityFindings,
    Dominance,
    Exponent,
    PeakRates,
    Prediction,
    SeriesBound,
)
from fastreg.studies.complexity.series import Growth, growths

TOO_MUCH_OVERHEAD = 0.1
TOO_SMALL = " Fixed overhead is {:.0%} of the largest cost: the grid is too small to trust this."
TIGHTNESS = {
    "tight": "The bound is tight.",
    "loose": "The bound is not tight at these sizes.",
    "undecided": "Whether the bound is tight is undecided.",
}


def analyse(table: pd.DataFrame, settings: ComplexitySettings) -> ComplexityFindings:
    """Judge each series' bound, set its rates against the machine's, and map the fastest solver."""
    source = table.source.iloc[0] if "source" in table else None
    columns = dict.fromkeys([*table, *(column.name for column in fields(ops.Row)), "claim"])
    table = table.reindex(columns=list(columns)).astype(
        {"solver": object, "status": object, "model": object}
    )
    series = list(growths(table, settings.order))
    roof = _roofline(table)
    rates = _stacked(_rates(series, roof) if roof else [], RATES)
    dominance = _dominance(table)
    timed = table[table.operation == ops.MAP].dropna(subset="seconds").groupby([*CELL, "solver"])
    map_times = timed.seconds.agg(["min", "median", "max"]).reset_index()
    fastest, failures = _fastest(map_times), _failures(table)
    asked = [parse_shape(text, "--predict") for text in settings.predict]
    predictions = [row for n, d in asked for s in series if (row := s.predict(n, d))]
    load = max((s.large.load.max() for s in series if "load" in s.large), default=np.nan)
    on_speed = [*_on_efficiency(rates, roof), *_on_fastest(fastest, settings.epsilon)]
    unclaimed = [growth for growth in series[1:] if not growth.bound]
    details = [*_on_scope(series, predictions), *_on_verdicts(unclaimed), *on_speed]
    summary = [
        *_on_verdicts(series[:1], source),
        *_on_dominance(dominance),
        *_on_cost_model(series[:1]),
        *_on_verdicts(series[1:]),
        *_on_load(load),
        *on_speed,
        *_on_predictions(predictions),
        *_on_failures(failures),
    ]
    if not predictions and settings.predict != ComplexitySettings.predict:
        advice = "--predict gave nothing: it needs a claim in N and D, tested on a grid of both."
        summary.append(advice)
        details.append(advice)
    own_study = not (source or settings.solvers_alone)
    if not series or (own_study and series[0].operation != ops.TOTAL):
        claim = ops.MAIN_CLAIM if own_study else settings.order
        question = f"O({spell(claim)})" if claim else "the growth"
        summary.insert(0, f"Too few sizes were measured to judge {question}.")
        details.insert(0, summary[0])
    return ComplexityFindings(
        summary,
        claims=[s.bound for s in series if s.bound],
        exponents=[exponent for s in series for exponent in s.exponents],
        local_slopes=_stacked((rows for s in series for rows in s.slopes()), LOCAL_SLOPES),
        sizes=_stacked((s.sizes for s in series), SIZES),
        predictions=predictions,
        roofline=roof,
        rates=rates,
        dominance=dominance,
        map_times=map_times,
        fastest=fastest,
        failures=failures,
        source=source,
        load=load,
        details=details,
    )


def _stacked(frames: Iterable[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """Join the series' tables, which have at least these columns between them."""
    table = pd.DataFrame([row for rows in frames for row in rows.to_dict("records")])
    return table.reindex(columns=list(dict.fromkeys([*columns, *table])))


def _fastest(times: pd.DataFrame) -> pd.DataFrame:
    """Find each cell's fastest solver. It is tied with a runner-up whose repeats overlap."""
    ranked = times.sort_values([*CELL, "median"]).groupby(CELL)
    both = ranked.nth(0).merge(ranked.nth(1), on=CELL, how="left", suffixes=("", "_next"))
    return both[[*CELL, "solver"]].assign(
        seconds=both["median"],
        runner_up=both.solver_next,
        lead=both.median_next / both["median"],
        tied=both.min_next <= both["max"],
    )


def _roofline(table: pd.DataFrame) -> PeakRates | None:
    probes = table[table.operation != ops.IMPORTED]  # whose sizes may have any name
    best = (probes.work / probes.seconds).groupby(probes.operation).max().dropna() / 1e9
    if best.empty:
        return None
    return PeakRates(max(best["fma"], best["gemm"]), best["gemm"], best["stream"])


def _rates(series: list[Growth], peak: PeakRates) -> Iterator[pd.DataFrame]:
    """Yield each kernel's GFLOP/s and GB/s at each size, and the roofline's GFLOP/s there."""
    for growth in series:
        if work := ops.WORK.get(growth.operation):
            sizes = growth.sizes
            flops, moved = work.flops(sizes.n, sizes.d), work.bytes(sizes.n, sizes.d)
            yield sizes.assign(
                gflops=flops / sizes.value / 1e9,
                gigabytes_per_second=moved / sizes.value / 1e9,
                flops_per_byte=flops / moved,
                ceiling=np.minimum(peak.gflops, flops / moved * peak.gigabytes_per_second),
            )


def _dominance(table: pd.DataFrame) -> Dominance | None:
    """The D³ step dominates if it is clearly the longer phase at most of the tall sizes."""
    spread = ["min", "median", "max"]
    gram = table[table.operation == ops.GRAM].groupby(["n", "d"]).seconds.agg(spread)
    factor = table[table.operation == ops.FACTORISATION].groupby("d").seconds.agg(spread)
    both = gram.reset_index().join(factor.add_suffix("_factor"), on="d", how="inner")
    tall = both.n >= both.d
    if not tall.any():
        return None
    gram_longer, factor_longer = both["min"] > both.max_factor, both.min_factor > both["max"]
    verdict: Judgement = "undecided"
    if gram_longer[tall].mean() > 0.5:
        verdict = "contradicted"
    elif factor_longer[tall].mean() > 0.5:
        verdict = "supported"
    share = both.median_factor / (both.median_factor + both["median"])
    return Dominance(
        verdict,
        int(tall.sum()),
        int(gram_longer[tall].sum()),
        int(factor_longer[tall].sum()),
        float(np.max((both.n / both.d)[factor_longer])),
        both[["n", "d"]].assign(share=share),
    )


def _failures(table: pd.DataFrame) -> pd.DataFrame:
    """Count the problems that each solver failed on in each way, with one message of each."""
    ended = table.dropna(subset="status")
    failed = ended[~ended.status.isin([RunStatus.CONVERGED, RunStatus.STOPPED, RunStatus.OUTPACED])]
    failed = failed.drop_duplicates(["operation", "solver", "status", "n", "d", "nnz", "kappa"])
    groups = failed.groupby(["solver", "status"], as_index=False)
    return groups.agg(problems=("n", "size"), detail=("detail", "first"))


def _on_verdicts(series: list[Growth], source: str | None = None) -> Iterator[str]:
    for growth in series:
        where = _where(growth)
        if bound := growth.bound:
            start = f"{bound.claim} is {bound.verdict} for {growth.subject} at {where}"
            yield " ".join(
                [f"{start}: {bound.reason}.", *_remarks(growth, bound), *_advice(growth, bound)]
            )
        elif growth.unit == "seconds":
            yield (
                f"No bound is claimed for {growth.subject}; --claim names one. At {where}, "
                f"its time grows as {_powers(growth.large_exponents) or 'too few sizes can show'}."
            )
    if source:
        yield f"The timings were made elsewhere, and come from {source}."


def _on_scope(series: list[Growth], predictions: list[Prediction]) -> Iterator[str]:
    """Say how far the verdicts and predictions hold, which the report's tables of them cannot."""
    for growth in series:
        if bound := growth.bound:
            is_explained = growth is series[0] or bound.verdict == "supported"
            start = f"The bound for {growth.subject} is judged at {_where(growth)}"
            start += "." if is_explained else f": {bound.reason}."
            yield " ".join([start + _small(growth.overhead), *_advice(growth, bound)])
    for row in predictions:
        if row.series == predictions[0].series and (cautions := _cautions(row)):
            yield f"The prediction at {row.n:,} x {row.d:,} needs care.{cautions}"


def _where(growth: Growth) -> str:
    *others, last = (_span(name, growth.large[name]) for name in growth.variables)
    return f"{', '.join(others)} and {last}" if others else last


def _remarks(growth: Growth, bound: SeriesBound) -> Iterator[str]:
    if bound.verdict == "supported":
        yield TIGHTNESS[bound.tightness] + _small(growth.overhead)
    if pd.notna(bound.resolution):
        yield f"Resolution: an extra exponent of {bound.resolution:.2f} would have been caught."


def _advice(growth: Growth, bound: SeriesBound) -> Iterator[str]:
    if growth.operation not in ops.OF_SOLVERS:
        return
    if untested := [symbol(name) for name in growth.columns if name not in growth.variables]:
        yield f"Growth in {' and '.join(untested)} alone is not tested: no two sizes show it."
    cached = any(slope.tilts.get("entry_seconds", 0) > TOLERANCE for slope in bound.slopes)
    if bound.verdict == "undecided" and cached:
        yield "Choose --n and --d so that every X is larger than the processor's cache."
    if bound.verdict != "supported" and growth.operation == ops.USER and "nnz" in growth.variables:
        yield "This is the time of a whole solve: --per-iteration judges one iteration."


def _on_load(load: float) -> Iterator[str]:
    if load > BUSY:
        yield (
            f"The machine was busy: other load took up to {1 - 1 / load:.0%} of the wall time at "
            "a large size. That waiting is left out of the times, and no bound is contradicted by "
            "a slope that the load could have tilted. An idle machine gives sharper verdicts."
        )


def _powers(exponents: list[Exponent]) -> str:
    return " and ".join(f"{symbol(e.variable)}^{e}" for e in exponents if pd.notna(e.low))


def _on_dominance(found: Dominance | None) -> Iterator[str]:
    if found is None:
        return
    reach = (
        "No size, of any shape, had the factorisation clearly the longer."
        if pd.isna(found.largest_aspect)
        else f"The factorisation was the longer only where N ≤ {found.largest_aspect:.3g} D."
    )
    yield (
        f"The claim that the D³ step dominates is {found.verdict}: of {found.tall_sizes} sizes "
        f"with N ≥ D, the Gram matrix was clearly the longer phase at {found.gram_longer} and the "
        f"factorisation at {found.factorisation_longer}. {reach}"
    )


def _on_cost_model(series: list[Growth]) -> Iterator[str]:
    for growth in series:
        if growth.bound and (held_out := growth.bound.held_out) and (score := growth.score):
            rival = ", which beats the claimed one," if score.beats_claim else ""
            sizes = counted(held_out.held_out_sizes, "unseen size")
            yield (
                f"The cost model {score.model}{rival} predicts {sizes}, up to "
                f"{held_out.reach:.3g} times the largest it was fitted to, with a median error of "
                f"{score.median_error:.1%} (worst {score.worst_error:.1%})."
            )
        if powers := _powers(growth.exponents):
            yield f"One power law over the whole grid, overheads and all, gives {powers}."


def _on_efficiency(rates: pd.DataFrame, roof: PeakRates | None) -> Iterator[str]:
    if roof is None or rates.empty:
        return
    yield (
        f"This machine reached {roof.gflops:.0f} GFLOP/s in registers, "
        f"{roof.gemm_gflops:.0f} in BLAS's matrix product, and "
        f"{roof.gigabytes_per_second:.0f} GB/s from main memory."
    )
    for name, rows in rates.groupby("series", sort=False):
        line = rows[rows.n == rows.n.max()].sort_values("d")
        first, last = line.iloc[0], line.iloc[-1]
        share = f"{last.gflops / last.ceiling:.0%} of its roofline"
        if name in (ops.STEP, ops.SWEEP):
            yield f"The largest {name} read X at {last.gigabytes_per_second:.3g} GB/s, {share}."
        elif len(line) > 1:
            shift = -np.log(last.gflops / first.gflops) / np.log(last.d / first.d)
            yield (
                f"The {name} ran at {first.gflops:.3g} GFLOP/s at D = {first.d:,.0f} and "
                f"{last.gflops:.3g} at D = {last.d:,.0f} ({share}); that change of rate moves "
                f"its exponent of D by {shift:+.2f}."
            )


def _on_fastest(cells: pd.DataFrame, epsilon: float) -> Iterator[str]:
    if cells.empty:
        return
    wins = cells.solver.mask(cells.tied, "a tie").value_counts()
    counts = ", ".join(f"{name} in {count}" for name, count in wins.items())
    yield f"Fastest to a verified ε = {epsilon:g}, over N, D and κ: {counts} (of {len(cells)})."


def _on_predictions(rows: list[Prediction]) -> Iterator[str]:
    """State the first series' time at each size and, for our own solver, the memory."""
    memory = {(row.n, row.d): row.value for row in rows if row.series == ops.MEMORY}
    for row in rows:
        if row.series == rows[0].series and row.unit == "seconds":
            needed = memory.get((row.n, row.d))
            room = f" and {size(needed)}, data included" if needed else ""
            far = row.beyond_grid
            caveat = f" The model was off by {row.held_out_error:.0%} on unseen sizes"
            caveat += f", and this is {far:,.0f} times beyond the grid." if far > 2 else "."
            yield (
                f"Predicted for '{row.series}' at {row.n:,} x {row.d:,}: "
                f"{seconds(row.value)}{room}.{caveat}{_cautions(row)}"
            )


def _cautions(row: Prediction) -> str:
    is_wide = row.series == ops.TOTAL and row.n <= row.d
    instead = " With N ≤ D, fastreg solves a smaller N x N system instead." if is_wide else ""
    return instead + _small(row.overhead)


def _on_failures(failed: pd.DataFrame) -> Iterator[str]:
    for row in failed.itertuples():
        detail = f" ({row.detail})" if isinstance(row.detail, str) and row.detail else ""
        yield f"{row.solver} ended as '{row.status}' on {row.problems} of its problems{detail}."


def _small(overhead: float) -> str:
    return TOO_SMALL.format(overhead) if overhead > TOO_MUCH_OVERHEAD else ""


def _span(name: str, values: pd.Series) -> str:
    low, high = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (values.min(), values.max()))
    return f"{symbol(name)} = {low}" + (f" to {high}" if high != low else "")
