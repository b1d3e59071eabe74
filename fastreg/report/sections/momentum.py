"""Iterations and time over β, step, κ and size."""

from collections.abc import Iterator

import pandas as pd

from fastreg.core.wording import counted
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
from fastreg.report.terms import COMMON_TERMS
from fastreg.studies.momentum.findings import (
    ADAPTIVE_TARGET,
    COLUMNS,
    GD,
    MARGIN,
    POLYAK,
    SYMBOLS,
    CountExponent,
    MomentumFindings,
)

_KAPPA = Axis("kappa", "Condition number κ", log=True)
_COUNT = Axis("first", "Iterations", log=True)
_TIME = Axis("seconds", "Time", unit="s", log=True)
_BETA, _SOLVER, _EPSILON = Axis("beta", "β"), Axis("solver", "Solver"), Axis("target", "ε")
_UNTIMED = "Runs too long for the timing allowance (--timing) are left out."
_TERMS = COMMON_TERMS | {
    "[Ss]pectr(um|a)": "The spectrum is the list of the Hessian's eigenvalues.",
    "[Cc]ensored": "A censored run hit the iteration limit before its target.",
    r"\b[Pp]asses\b": "A pass reads all of X once.",
    "[Aa]daptive momentum": "Adaptive momentum finds its own β and step as it runs.",
}
_METHOD = [
    "The harness computes ε for every iterate, from a certified optimum. Runs start at zero with "
    "the solver's own stopping rule off. A count is the first iteration at or below ε. A run has "
    "settled from the iteration after which it never rose above ε, and is followed to a thousandth "
    "of ε to see that. A censored run enters no fit and no ratio.",
    "Real features are standardised, and zero eigenvalues do not count in κ. "
    "The synthetic problems have log-spaced eigenvalues that share the "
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
        *_best_beta(last, found),
        *_solvers(_of(last, "solvers"), _of(table, "curves"), found, to),
        *_beta_and_step(_of(table, "beta"), _of(last, "map"), found, to),
        *_adaptive(found.best),
        *_sizes(_of(last, "size"), _of(last, "sweeps"), found, to),
        *_stopping(_of(table, "stopping")),
    ]
    return Section(
        "Momentum",
        [*_on_growth(found.growth), *_on_adaptive(found.best), *_on_cheapest(_of(last, "solvers"))],
        blocks,
        _METHOD,
        question="How much does momentum save?",
        verdict=_on_best_beta(_of(last, "solvers"), found.best),
        terms=_TERMS,
    )


def _on_best_beta(runs: pd.DataFrame, best: pd.DataFrame) -> str:
    """Describe the first problem: the user's table, or else a real set."""
    for pair in _leading(best).itertuples():
        plain = runs.loc[(runs.problem == pair.problem) & (runs.solver == GD), "first"].max()
        saving = (
            f", where gradient descent needs {plain:,.0f}: a saving of {1 - pair.first / plain:.0%}"
            if plain > 0
            else "; gradient descent did not finish"
        )
        return (
            f"On {pair.problem} the best β is {pair.beta:.3g}: with a step {pair.step:.2g} times "
            f"as long it needs {counted(int(pair.first), 'iteration')}{saving}."
        )
    return "No run reached the target within the iteration limit."


def _leading(best: pd.DataFrame) -> pd.DataFrame:
    return best.sort_values("origin", key=lambda origin: origin != "yours", kind="stable").head(1)


def _on_growth(laws: list[CountExponent]) -> Iterator[str]:
    known = {law.series: law.estimate for law in laws if pd.notna(law.estimate)}
    if GD in known and POLYAK in known:
        yield (
            f"Multiplying κ by 100 costs gradient descent {100 ** known[GD]:.0f} times "
            f"the iterations, and Polyak's momentum {100 ** known[POLYAK]:.0f} times; theory "
            "predicts 100 and 10."
        )


def _on_adaptive(best: pd.DataFrame) -> Iterator[str]:
    ratios, tried = best.adaptive_ratio.dropna(), best.adaptive_status.count()
    if len(ratios):
        unfinished = f", and did not finish {tried - len(ratios)}" if tried > len(ratios) else ""
        yield (
            f"Over {counted(len(ratios), 'problem')}, adaptive momentum needs at most "
            f"{ratios.max():.2g} times the work of the best tuned β and step{unfinished}."
        )


def _on_cheapest(runs: pd.DataFrame) -> Iterator[str]:
    least = runs.groupby("problem").passes.transform("min")
    for solver, wins in runs.solver[runs.passes == least].value_counts().head(1).items():
        problems = counted(runs.problem.nunique(), "problem")
        yield f"{solver} needs the least work of all, or ties for it, on {wins} of {problems}."


def _best_beta(rows: pd.DataFrame, found: MomentumFindings) -> Iterator[Block]:
    best = _leading(found.best)
    for problem in best.problem:
        runs = rows[rows.problem == problem].dropna(subset=["beta", "first"])
        tuned = _of(runs, "map").sort_values("first").drop_duplicates("beta").sort_values("beta")
        fixed = _of(runs, "beta").assign(which="Usual step")
        mark = Points(best[["beta", "first", "step"]], summary=True, meaning="the best pair")
        yield Chart(
            f"Iterations on {problem}, over β",
            Axis("beta", "Momentum β"),
            _COUNT,
            [Line(fixed), Line(tuned.assign(which="Best step for each β")), mark],
            Axis("which", "Step"),
            caption="Black marks the best. The usual step is 1/L, and the target "
            f"ε = {scientific(found.epsilon)}.",
            tooltip=[Axis("step", "Step", unit="/L")],
        )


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
            [Line(drawn), _predictions(predicted)],
            _SOLVER,
            caption="Synthetic problems. Outlines mark the counts that theory predicts. A line "
            "ends where its runs hit the iteration limit.",
            tooltip=[Axis("settled", "Settled from"), Axis("passes", "Passes over X")],
        ),
        _exponents("Growth with κ", found.growth),
        Chart(
            f"Time {to} against κ", _KAPPA, _TIME, [spread, Line(drawn)], _SOLVER, caption=_UNTIMED
        ),
        Chart(
            "The error along the way",
            Axis("iteration", "Iteration"),
            Axis("error", "Error ε", log=True),
            [Line(curves, points=False)],
            _SOLVER,
            "problem",
            caption="Too much momentum rings: the error dips below a level and comes back.",
        ),
        _counts(f"Every method {to}", rows),
    ]


def _predictions(rows: pd.DataFrame) -> Points:
    return Points(rows, hollow=True, meaning="a prediction")


def _counts(title: str, rows: pd.DataFrame) -> Table:
    rows = rows.assign(run=[f"{run.problem}: {run.solver}" for run in rows.itertuples()])
    headers = {"run": "Problem and solver", "status": "Status", "first": "First there"}
    headers |= {"settled": "Stays from", "predicted": "Predicted", "passes": "Passes"}
    headers |= {"seconds": "Time"}
    return Table(title, rows, formats={"Time": seconds}, folded=True, headers=headers)


def _exponents(title: str, laws: list[CountExponent]) -> Table:
    headers = {"series": "Series", "variable": "Variable", "estimate": "Exponent", "low": "From"}
    headers |= {"high": "To", "theory": "Theory", "verdict": "Verdict", "fitted": "Runs fitted"}
    headers |= {"censored": "Censored"}
    frame = pd.DataFrame(map(vars, laws), columns=list(headers)).replace({"variable": SYMBOLS})
    frame = frame.rename(columns=headers).dropna(axis=1, how="all")
    if frame.get("Variable", pd.Series()).nunique() == 1:  # the title names it
        frame = frame.drop(columns="Variable")
    formats = dict.fromkeys(["Exponent", "From", "To"], "{:z.2f}")
    return Table(title, frame, "From and To bound the 95% interval.", formats)


def _beta_and_step(
    line: pd.DataFrame, cells: pd.DataFrame, found: MomentumFindings, to: str
) -> list[Block]:
    best = found.best[found.best.problem.isin(cells.problem)]
    theory = best[["problem"]].assign(beta=best.polyak_beta, step=best.polyak_step)
    marks = [
        Points(theory, hollow=True, meaning="Polyak's pair"),
        Points(best[["problem", "beta", "step", "first"]], meaning="the best pair"),
    ]
    settled, predicted = (line.assign(first=line[column]) for column in ("settled", "predicted"))
    boundary = Line(found.boundary, dashed=True, points=False)
    return [
        Heading("Choosing β and the step"),
        Chart(
            "Iterations over β, at step 1/L",
            _BETA,
            _COUNT,
            [Line(line), Line(settled, dashed=True, points=False), _predictions(predicted)],
            _EPSILON,
            "problem",
            caption="Solid: first at ε. Dashed: stays there. Outlines: the spectrum's prediction.",
            tooltip=[Axis("settled", "Settled from")],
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
        Chart(
            f"Iterations {to} over N and D, at fixed κ",
            n,
            from_zero,
            [Line(rows)],
            d,
            "panel",
            "A level line means that the count does not depend on N.",
        ),
        Chart(f"Time {to} over N and D", n, _TIME, [Line(rows)], d, "panel", _UNTIMED),
        _exponents("Growth with N and D at fixed κ", found.size),
        Chart(
            f"Lasso: sweeps of coordinate descent {to}",
            Axis("correlation", "Correlation r of neighbours"),
            Axis("first", "Sweeps", log=True),
            [Line(tallest)],
            d,
            "panel",
            caption="At the largest N.",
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
