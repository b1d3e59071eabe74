"""The papers' statements in words, each with a test on the measurements."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from fastreg.studies.reproduce import ma_li_cai, published
from fastreg.studies.reproduce.al_bazzaz import THRESHOLD
from fastreg.studies.reproduce.findings import Claim
from fastreg.studies.reproduce.published import (
    BOSTON,
    CALIFORNIA,
    DIRECT,
    FIRST,
    GD,
    LASSO,
    MOMENTUM,
    OLS,
    RIDGE,
    SECOND,
)

SAME = 1e-10  # the relative difference within which two float64 computations agree

TestResult = tuple[bool, str] | None  # whether the claim holds, and why; None if not measured
Test = Callable[..., TestResult]

_CLAIMS: list[tuple[str, str, tuple[str, ...], Test]] = []


def judge(experiments: defaultdict[str, pd.DataFrame]) -> Iterator[Claim]:
    """Judge each claim, in the order of this file."""
    for paper, claim, needed, test in _CLAIMS:
        tables = [experiments[name] for name in needed]
        if all(len(rows) for rows in tables) and (outcome := test(*tables)):
            holds, evidence = outcome
            yield Claim(paper, claim, "supported" if holds else "contradicted", evidence)
        else:
            yield Claim(paper, claim, published.UNMEASURED, "")


def _claim(paper: str, text: str, *experiments: str) -> Callable[[Test], None]:
    """Register a test of a claim. It is called with the rows of each experiment, if all ran."""
    return lambda test: _CLAIMS.append((paper, text, experiments, test))


def _each(rows: pd.DataFrame, holds: pd.Series, template: str) -> TestResult:
    """Judge a claim that must hold on every data set, and give a phrase for each."""
    phrases = (f"{row['data']}: {template.format(**row)}" for _, row in rows.iterrows())
    return bool(holds.all()), "; ".join(phrases)


@_claim(FIRST, "Momentum converges in fewer iterations than gradient descent.", "table")
def _(rows: pd.DataFrame) -> TestResult:
    if MOMENTUM not in set(rows.method):
        return None
    counts = rows.pivot_table("iterations", "data", "method").dropna().reset_index()
    counts["ratio"] = counts[GD] / counts[MOMENTUM]
    return _each(counts, counts.ratio > 1, "{ratio:.1f} times fewer")


@_claim(FIRST, "The columns are independent, so the loss is strictly convex.", "algorithms")
def _(rows: pd.DataFrame) -> TestResult:
    return _each(rows, rows["rank"] == rows.d, "rank {rank:.0f} of {d:.0f}")


@_claim(FIRST, "The D³ step is the most expensive part of the normal equations.", "algorithms")
def _(rows: pd.DataFrame) -> TestResult:
    rows = rows.assign(share=(rows.d / 3) / (rows.n + rows.d / 3))
    return _each(rows, rows.share > 0.5, "{share:.2%} of a Cholesky solve's flops")


@_claim(
    FIRST,
    "Both algorithms should loop while the loss changes by less than the threshold.",
    "algorithms",
)
def _(rows: pd.DataFrame) -> TestResult:
    rows = rows.assign(times=rows.first_change / THRESHOLD)
    return _each(rows, rows.times < 1, "the first step changes it by {times:,.0f} thresholds")


@_claim(
    FIRST,
    "Once the loss changes by less than the threshold, the optimum is that near.",
    "algorithms",
)
def _(rows: pd.DataFrame) -> TestResult:
    rows = rows.assign(times=rows.epsilon / THRESHOLD)
    return _each(rows, rows.times <= 1, "gradient descent stops {times:,.0f} thresholds short")


@_claim(FIRST, "On Boston, predictions scatter more for the dearest homes.", "held out")
def _(rows: pd.DataFrame) -> TestResult:
    rows = rows[rows.data == BOSTON]
    squares, dear = (rows.actual - rows.predicted) ** 2, rows.actual > rows.actual.quantile(0.75)
    top, rest = squares[dear].mean() ** 0.5, squares[~dear].mean() ** 0.5
    return top > rest, f"RMSE {top:.2f} in the dearest quarter, {rest:.2f} in the rest"


@_claim(FIRST, "Table II comes from the features that the text lists.", "listed features")
def _(rows: pd.DataFrame) -> TestResult:
    ours, printed = rows.r2.item(), published.TABLES[CALIFORNIA]["r2"][0]
    return round(ours, published.DECIMALS) == printed, f"they give R² {ours:.3f}, not {printed}"


@_claim(
    FIRST, "Table II's errors are large because its test sets are large.", "table", "small folds"
)
def _(rows: pd.DataFrame, small: pd.DataFrame) -> TestResult:
    usual = rows[(rows.data == CALIFORNIA) & (rows.method == DIRECT)].mae.mean()
    ratio = small.mae.item() / usual
    evidence = f"test sets a tenth of the size give {ratio:.1%} of the MAE"
    return None if np.isnan(ratio) else (ratio < 0.9, evidence)


@_claim(SECOND, "Equations 2 to 4 give the simple and the multiple regression.", "formula")
def _(rows: pd.DataFrame) -> TestResult:
    worst = rows.distance.max()
    return worst <= SAME, f"{len(rows)} fits agree with them to {worst:.0e}"


def _mse(rows: pd.DataFrame) -> pd.Series:
    return rows.set_index("method").mse


@_claim(
    SECOND,
    "Its ridge minimises equation 5, with an unsquared norm that holds the intercept.",
    "test error",
)
def _(rows: pd.DataFrame) -> TestResult:
    mse = _mse(rows)
    ours, printed = mse[ma_li_cai.EQUATION_5], published.TEST_MSE[RIDGE]
    return abs(ours / printed - 1) <= SAME, f"that gives an MSE of {ours:.4f}, not {printed:.4f}"


@_claim(SECOND, "The smaller the lasso's alpha, the better.", "search")
def _(rows: pd.DataFrame) -> TestResult:
    rows = rows[rows.method.str.startswith(LASSO)]
    best = rows.loc[rows.r2.idxmax()]
    evidence = f"of {rows.alpha.nunique()} alphas, {best.alpha:.2g} has the best cross-validated R²"
    return best.alpha == rows.alpha.min(), evidence


@_claim(SECOND, f"The lasso overfits at an alpha of {published.FAILING_ALPHA:g}.", "test error")
def _(rows: pd.DataFrame) -> TestResult:
    mse = _mse(rows)
    ours, before = mse[ma_li_cai.FAILING], mse[LASSO]
    evidence = f"its test MSE is {ours:.6f}, and {before:.6f} at {published.LASSO_ALPHA:g}"
    return ours > before * (1 + SAME), evidence


@_claim(SECOND, "The four models predict much the same.", "test")
def _(rows: pd.DataFrame) -> TestResult:
    least = np.corrcoef([part.predicted for _, part in rows.groupby("method")]).min()
    return least > 0.99, f"their predictions correlate by at least {least:.4f}"


@_claim(SECOND, "With alpha left at its default, the models differ more.", "test error")
def _(rows: pd.DataFrame) -> TestResult:
    mse = _mse(rows)
    untuned, tuned = abs(mse[ma_li_cai.UNTUNED] - mse[OLS]), abs(mse[RIDGE] - mse[OLS])
    evidence = f"the default lasso's MSE is {untuned:.2f} from least squares'; tuned, at most "
    return untuned > tuned, f"{evidence}{tuned:.2f}"


@_claim(
    SECOND,
    "Least squares and the lasso have the least test error, and SGD the most.",
    "test error",
    "seeds",
)
def _(rows: pd.DataFrame, runs: pd.DataFrame) -> TestResult:
    mse = _mse(rows)
    share = (runs.mse > mse[RIDGE]).mean()
    ordered = max(mse[OLS], mse[LASSO]) < mse[RIDGE]
    return ordered and share > 0.5, f"SGD is worse than ridge for {share:.0%} of {len(runs)} seeds"
