"""Iterations and time over β, step, κ and size."""

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.store import Result
from fastreg.measure.units import scientific, seconds
from fastreg.report.blocks import (
    Axis,
    Band,
    Block,
    Cells,
    Chart,
    Heading,
    Line,
    Points,
    Section,
    Table,
)
from fastreg.studies.momentum.findings import (
    ADAPTIVE_TARGET,
    COLUMNS,
    MARGIN,
    SYMBOLS,
    CountExponent,
    MomentumFindings,
)

_KAPPA = Axis("kappa", "Condition number κ", log=True)
_COUNT = Axis("first", "Iterations", log=True)
_TIME = Axis("seconds", "Time", unit="s", log=True)
_BETA, _SOLVER, _EPSILON = Axis("beta", "β"), Axis("solver", "Solver"), Axis("target", "ε")
_UNTIMED = "Runs too long for the timing allowance (--timing) are left out."
_METHOD = [
    "ε is (f(w) - f*) / (f(0) - f*), computed for every iterate by the harness from a certified "
    "optimum. Runs start at zero with the solver's own stopping rule off. A count is the first "
    "iteration at or below ε. A run has settled from the iteration after which it never rose above "
    "ε, and is followed to a thousandth of ε to see that. A run that reaches max_iter first is "
    "censored: it enters no fit and no ratio.",
    "Real features are standardised. L is the Hessian's largest eigenvalue, and κ its ratio to the "
    "smallest nonzero one. The synthetic problems have log-spaced eigenvalues that share the "
    "initial error equally. Methods with a fixed step and β are told the spectrum for free; the "
    "other three are told nothing, and their set-up counts in their passes and their time. Those "
    "that adapt to single eigenvalues, such as conjugate gradients, gain from a small D.",
    "The best fixed pair is the best of Polyak's, of a grid about it (1 - β from a quarter to four "
    "times his, the step up to 99% of its limit) and of the map, where there is one.",
    "Times are medians of warmed-up runs of exactly the counted iterations, each a pass over X, "
    "interleaved in random order. Exponents come from least squares on logarithms, with 95% "
    f"intervals. Theory is supported when the interval lies within {MARGIN} of it, and "
    "contradicted when the interval lies wholly outside that range.",
]


def section(result: Result) -> Section:
    """Draw the momentum study."""
    found = result.read("findings", MomentumFindings)
    table = result.table.reindex(columns=COLUMNS)
    table["target"] = table.epsilon.map(scientific, na_action="ignore")
    last = table[table.epsilon == found.epsilon]
    to = f"to ε = {scientific(found.epsilon)}"
    blocks = [
        *_solvers(_of(last, "solvers"), _of(table, "curves"), found, to),
        *_beta_and_step(_of(table, "beta"), _of(last, "map"), found, to),
        *_adaptive(found.best),
        *_sizes(_of(last, "size"), _of(last, "sweeps"), found, to),
        *_stopping(_of(table, "stopping")),
    ]
    return Section("Momentum", found.summary, blocks, _METHOD)


def _of(table: pd.DataFrame, experiment: str) -> pd.DataFrame:
    return table[table.experiment == experiment]


def _solvers(
    rows: pd.DataFrame, curves: pd.DataFrame, found: MomentumFindings, to: str
) -> list[Block]:
    drawn = rows[rows.origin == "synthetic"]
    predicted = drawn.assign(first=drawn.predicted).dropna(subset="first")
    spread = Band(drawn, "seconds_low", "seconds_high")
    return [
        Heading("Which method, and how it scales with κ"),
        Chart(
            f"Iterations {to} against κ",
            _KAPPA,
            _COUNT,
            [Line(drawn), Points(predicted, hollow=True)],
            _SOLVER,
            caption="Synthetic spectra. Outlines mark the count that the spectrum predicts. A line "
            "ends where its runs are censored.",
            tooltip=[Axis("settled", "Settled from"), Axis("passes", "Passes over X")],
        ),
        _exponents("Growth with κ", found.growth),
        Chart(
            f"Time {to} against κ", _KAPPA, _TIME, [spread, Line(drawn)], _SOLVER, caption=_UNTIMED
        ),
        Chart(
            "The error along the way",
            Axis("iteration", "Iteration"),
            Axis("error", "ε", log=True),
            [Line(curves, points=False)],
            _SOLVER,
            "problem",
            caption="Too much momentum rings: the error dips below a level and comes back.",
        ),
        _counts(f"Every method {to}", rows),
    ]


def _counts(title: str, rows: pd.DataFrame) -> Table:
    headers = {"problem": "Problem", "solver": "Solver", "status": "Status", "first": "First there"}
    headers |= {"settled": "Stays from", "predicted": "Predicted", "passes": "Passes"}
    headers |= {"seconds": "Time"}
    return Table(title, rows, formats={"Time": seconds}, folded=True, headers=headers)


def _exponents(title: str, laws: list[CountExponent]) -> Table:
    headers = {"series": "Series", "variable": "Variable", "estimate": "Exponent", "low": "From"}
    headers |= {"high": "To", "theory": "Theory", "verdict": "Verdict", "fitted": "Runs fitted"}
    headers |= {"censored": "Censored"}
    frame = pd.DataFrame(map(vars, laws), columns=list(headers)).replace({"variable": SYMBOLS})
    frame = frame.rename(columns=headers).dropna(axis=1, how="all")
    formats = dict.fromkeys(["Exponent", "From", "To"], "{:z.2f}")
    return Table(title, frame, "From and To bound the 95% interval.", formats)


def _beta_and_step(
    line: pd.DataFrame, cells: pd.DataFrame, found: MomentumFindings, to: str
) -> list[Block]:
    best = found.best[found.best.problem.isin(cells.problem)]
    theory = best[["problem"]].assign(beta=best.polyak_beta, step=best.polyak_step)
    marks = [Points(theory, hollow=True), Points(best[["problem", "beta", "step", "first"]])]
    settled, predicted = (line.assign(first=line[column]) for column in ("settled", "predicted"))
    boundary = Line(found.boundary, dashed=True, points=False)
    return [
        Heading("Choosing β and the step"),
        Chart(
            "Iterations over β, at step 1/L",
            _BETA,
            _COUNT,
            [Line(line), Line(settled, dashed=True, points=False), Points(predicted, hollow=True)],
            _EPSILON,
            "problem",
            caption="Solid: first at ε. Dashed: stays there. Outlines: the spectrum's prediction.",
        ),
        Chart(
            "Time over β, at step 1/L",
            _BETA,
            _TIME,
            [Band(line, "seconds_low", "seconds_high"), Line(line)],
            _EPSILON,
            "problem",
            f"Bands run from the fastest repeat to the slowest. {_UNTIMED}",
        ),
        Chart(
            f"Iterations {to} over step and β",
            Axis("step", "Step", unit="1/L"),
            _BETA,
            [Cells(cells), boundary, *marks] if len(cells) else [],
            _COUNT,
            "problem",
            caption="Grey cells diverged or were censored. The dashed line is the stability "
            "boundary, 2(1 + β)/L. The diamond is Polyak's pair and the circle the best measured.",
            tooltip=[Axis("status", "Status"), Axis("predicted", "Predicted"), _TIME],
        ),
    ]


def _adaptive(best: pd.DataFrame) -> list[Block]:
    if best.empty:
        return []
    theory = best.assign(friction=1 - best.polyak_beta, which="Polyak's")
    measured = best.assign(friction=1 - best.beta, which="Best measured")
    headers = {"problem": "Problem", "polyak_beta": "Polyak's β", "beta": "Best β"}
    headers |= {"step": "Its step (1/L)", "first": "Its passes"}
    headers |= {"adaptive_passes": "Adaptive's passes", "adaptive_ratio": "Ratio"}
    return [
        Chart(
            "The best measured β against Polyak's",
            _KAPPA,
            Axis("friction", "1 - β", log=True),
            [Line(theory, points=False), Points(measured)],
            Axis("which", "β"),
            caption="Polyak's pair has the best rate in the limit. To a finite ε another can win.",
            tooltip=[Axis("problem", "Problem")],
        ),
        Table(
            "Adaptive momentum against the best fixed pair",
            best,
            f"Passes over X, the adaptive method's set-up included. The target is a ratio of at "
            f"most {ADAPTIVE_TARGET}.",
            {"Polyak's β": "{:.4f}", "Best β": "{:.4f}", "Ratio": "{:.2f}"},
            headers=headers,
        ),
    ]


def _sizes(
    rows: pd.DataFrame, lasso: pd.DataFrame, found: MomentumFindings, to: str
) -> list[Block]:
    rows = rows.assign(panel=rows.beta.map("β = {:g}".format))
    lasso = lasso.assign(panel=lasso.penalty.map("Penalty {:g} of the largest".format))
    tallest = lasso[lasso.n == lasso.n.max()]
    n, d = Axis("n", "Rows N", log=True), Axis("d", "Columns D", log=True)
    from_zero = Axis("first", "Iterations", domain=(0, 1.1 * max([1, *rows["first"].dropna()])))
    return [
        Heading("Size, and coordinate descent"),
        Chart(f"Iterations {to} over N and D, at fixed κ", n, from_zero, [Line(rows)], d, "panel"),
        Chart(f"Time {to} over N and D", n, _TIME, [Line(rows)], d, "panel", _UNTIMED),
        _exponents("Growth with N and D at fixed κ", found.size),
        Chart(
            f"Lasso: sweeps of coordinate descent {to}",
            Axis("correlation", "Correlation r of neighbours"),
            Axis("first", "Sweeps", log=True),
            [Line(tallest)],
            d,
            "panel",
            caption="At the largest N. The fit below uses every N.",
            tooltip=[n],
        ),
        _exponents("Growth of the sweeps", found.sweeps),
    ]


def _stopping(rows: pd.DataFrame) -> list[Block]:
    rows = rows[rows.status == RunStatus.STOPPED]
    asked = Axis("epsilon", "Threshold on the change of the loss", log=True)
    diagonal = rows[["epsilon"]].drop_duplicates().assign(error=lambda frame: frame.epsilon)
    return [
        Heading("Stopping when the loss stops changing"),
        Chart(
            "The true error where the loss-change rule stops",
            asked,
            Axis("error", "True ε", log=True),
            [Line(diagonal, dashed=True, points=False), Line(rows)],
            _BETA,
            "problem",
            caption="The threshold is relative to the initial excess loss, and the step is 1/L. "
            "Above the dashed line, the rule stopped with more error than its threshold.",
            tooltip=[Axis("iteration", "Iterations")],
        ),
    ]
