"""The complexity study's findings, and the sentences that state them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from fastreg.measure.settings import parse_shape
from fastreg.measure.status import RunStatus
from fastreg.measure.units import seconds, size
from fastreg.stats.bounds import judge_bound
from fastreg.stats.cost_model import Term, fit_cost_model
from fastreg.stats.intervals import Judgement
from fastreg.stats.power_law import fit_power_law, local_slopes, per_size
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

TOO_MUCH_OVERHEAD = 0.1
TOO_SMALL = " Fixed overhead is {:.0%} of the largest cost: the grid is too small to trust this."
TIGHTNESS = {
    "tight": " The bound is tight.",
    "loose": " The bound is not tight at these sizes.",
    "undecided": " Whether the bound is tight is undecided.",
}


class Growth:
    """The laws fitted to one series, whose `unit` is the column measured: seconds or bytes."""

    def __init__(self, name: str, unit: str, rows: pd.DataFrame, claimed: ops.Operation) -> None:
        self.name, self.unit, self.operation = name, unit, rows.operation.iloc[0]
        sizes = per_size(rows, ["n", "d"], unit).rename(columns={unit: "value"})
        law = fit_power_law(sizes, claimed.variables, "value")
        self.exponents = [
            Exponent(**vars(law.exponent(x)), series=name, variable=x) for x in claimed.variables
        ]
        bound = judge_bound(sizes, claimed.claim, claimed.variables)
        self.score = bound.held_out.winner if bound.held_out else None
        self.model = fit_cost_model(sizes, self.score.order if self.score else claimed.claim)
        costs = {str(term): cost for term, cost in self.model.coefficients.items()}
        self.bound = SeriesBound(**vars(bound), series=name, unit=unit, model=costs)
        self.sizes = sizes.assign(modelled=self.model.predict(sizes), series=name, unit=unit)

    @property
    def overhead(self) -> float:
        """This share of the greatest modelled cost does not depend on size."""
        return self.model.coefficients.get(Term(0, 0), 0.0) / self.sizes.modelled.max()

    def slopes(self) -> Iterator[pd.DataFrame]:
        """Yield the slopes between neighbouring sizes, for each variable."""
        for exponent in self.exponents:
            rows = local_slopes(self.sizes, ["n", "d"], "value", exponent.variable)
            yield rows.assign(series=self.name, variable=exponent.variable)

    def predict(self, n: int, d: int) -> Prediction | None:
        """Predict the cost, if the model was tested on sizes that tell N from D."""
        if self.score is None or any(np.isnan(each.estimate) for each in self.exponents):
            return None
        size = pd.DataFrame({"n": [n], "d": [d]})
        variables = [each.variable for each in self.exponents]
        data = 8 * n * (d + 1) if self.unit == "bytes" else 0  # memory includes X and y
        return Prediction(
            self.name,
            n,
            d,
            self.unit,
            value=self.model.predict(size)[0] + data,
            beyond_grid=(size.max() / self.sizes[variables].max()).max(),
            overhead=self.overhead,
            model=self.score.model,
            held_out_error=self.score.median_error,
        )


def _growths(table: pd.DataFrame) -> Iterator[Growth]:
    """Fit every series that was measured at more than one size, the main claim's first."""
    for name, unit, rows, claimed in _series(table):
        rows = rows.dropna(subset=unit)
        if len(rows.drop_duplicates(["n", "d"])) > 1:
            yield Growth(name, unit, rows, claimed)


def _series(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame, ops.Operation]]:
    for operation, claimed in ops.OPERATIONS.items():
        rows = table[table.operation == operation]
        for name, series in rows.groupby(rows.solver.fillna(operation)):
            yield str(name), "seconds", series, claimed
    rows = table[(table.operation == ops.MEMORY) & (table.bytes > 0)]
    yield ops.MEMORY, "bytes", rows[rows.solver.isna()], ops.OUR_MEMORY
    for name, series in rows.groupby("solver"):
        yield f"{ops.MEMORY} of {name}", "bytes", series, ops.USER_MEMORY


def analyse(table: pd.DataFrame, settings: ComplexitySettings) -> ComplexityFindings:
    """Judge each series' bound, set its rates against the machine's, and map the fastest solver."""
    source = table.source.iloc[0] if "source" in table else None
    table = table.reindex(columns=[column.name for column in fields(ops.Row)]).astype(
        {"solver": object, "status": object}
    )
    series = list(_growths(table))
    roof = _roofline(table)
    rates = _stacked(_rates(series, roof) if roof else [], RATES)
    dominance = _dominance(table)
    timed = table[table.operation == ops.MAP].dropna(subset="seconds").groupby([*CELL, "solver"])
    map_times = timed.seconds.agg(["min", "median", "max"]).reset_index()
    fastest, failures = _fastest(map_times), _failures(table)
    asked = [parse_shape(text, "--predict") for text in settings.predict]
    predictions = [row for n, d in asked for s in series if (row := s.predict(n, d))]
    summary = [
        *_on_verdicts(series[:1], source),
        *_on_dominance(dominance),
        *_on_cost_model(series[:1]),
        *_on_verdicts(series[1:]),
        *_on_efficiency(rates, roof),
        *_on_fastest(fastest, settings.epsilon),
        *_on_predictions(predictions),
        *_on_failures(failures),
    ]
    if not series or (not source and series[0].operation != ops.TOTAL):
        summary.insert(0, "Too few sizes were measured to judge O(ND² + D³).")
    return ComplexityFindings(
        summary,
        claims=[s.bound for s in series],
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
    )


def _stacked(frames: Iterable[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(
        [row for rows in frames for row in rows.to_dict("records")], columns=columns
    )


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
    best = (table.work / table.seconds).groupby(table.operation).max().dropna() / 1e9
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
    failed = ended[~ended.status.isin([RunStatus.CONVERGED, RunStatus.OUTPACED])]
    groups = failed.groupby(["solver", "status"], as_index=False)
    return groups.agg(problems=("n", "size"), detail=("detail", "first"))


def _on_verdicts(growths: list[Growth], source: str | None = None) -> Iterator[str]:
    for growth in growths:
        bound = growth.bound
        supported = bound.verdict == "supported"
        ranges = {"n": bound.n_range, "d": bound.d_range}
        where = " and ".join(_span(e.variable, *ranges[e.variable]) for e in growth.exponents)
        remark = TIGHTNESS[bound.tightness] + _small(growth.overhead) if supported else ""
        yield (
            f"{bound.claim} is {bound.verdict} for {_subject(growth)} at {where}: "
            f"{bound.reason}.{remark}"
        )
    if source:
        yield f"The timings were made elsewhere, and come from {source}."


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


def _on_cost_model(growths: list[Growth]) -> Iterator[str]:
    for growth in growths:
        powers = " and ".join(
            f"{e.variable.upper()}^{e}" for e in growth.exponents if pd.notna(e.low)
        )
        if (held_out := growth.bound.held_out) and (score := growth.score):
            rival = ", which beats the claimed one," if score.beats_claim else ""
            count = held_out.held_out_sizes
            sizes = "1 unseen size" if count == 1 else f"{count} unseen sizes"
            yield (
                f"The cost model {score.model}{rival} predicts {sizes}, up to "
                f"{held_out.reach:.3g} times the largest it was fitted to, with a median error of "
                f"{score.median_error:.1%} (worst {score.worst_error:.1%})."
            )
        if powers:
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
            if row.series == ops.TOTAL and row.n <= row.d:
                caveat += " With N ≤ D, fastreg solves a smaller N x N system instead."
            yield (
                f"Predicted for '{row.series}' at {row.n:,} x {row.d:,}: "
                f"{seconds(row.value)}{room}.{caveat}{_small(row.overhead)}"
            )


def _on_failures(failed: pd.DataFrame) -> Iterator[str]:
    for row in failed.itertuples():
        detail = f" ({row.detail})" if isinstance(row.detail, str) and row.detail else ""
        yield f"{row.solver} ended as '{row.status}' on {row.problems} of its problems{detail}."


def _small(overhead: float) -> str:
    return TOO_SMALL.format(overhead) if overhead > TOO_MUCH_OVERHEAD else ""


def _subject(growth: Growth) -> str:
    named_by_user = growth.operation in (ops.USER, ops.IMPORTED)
    return f"'{growth.name}'" if named_by_user else f"the {growth.name}"


def _span(name: str, low: int, high: int) -> str:
    return f"{name.upper()} = {low:,}" + (f" to {high:,}" if high > low else "")
