"""Classical inference for a least-squares fit: independent errors, of variance σ² / weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from fastreg.core.checks import check_count, check_number
from fastreg.solvers.fit import Fit, RowProducts


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """`coefficients` has a row a term, and columns `coef std_error t p low high`.

    A coefficient that the data cannot tell apart from others has NaN for all but its
    minimum-norm value. With no intercept, R² and F compare with the model y = 0.
    """

    coefficients: pd.DataFrame
    confidence: float
    n: int
    rank: int
    df_residual: int
    residual_sd: float
    r2: float
    adjusted_r2: float
    f: float
    f_p: float

    def __repr__(self) -> str:
        lines = [
            self.coefficients.to_string(float_format="{:.6g}".format),
            f"low and high bound a {100 * self.confidence:g}% interval",
            f"{self.n} rows, rank {self.rank}, residual standard deviation {self.residual_sd:.6g}",
            f"R² {self.r2:.6g}, adjusted R² {self.adjusted_r2:.6g}",
            f"F {self.f:.6g} on {self.rank} and {self.df_residual} degrees of freedom, "
            f"p {self.f_p:.3g}",
        ]
        unknown = self.coefficients.index[self.coefficients["std_error"].isna()]
        if len(unknown) and self.df_residual:
            lines.append(f"Rank deficient; not identifiable: {', '.join(map(str, unknown))}")
        if not self.df_residual:
            lines.append("No residual degrees of freedom: the errors cannot be estimated")
        return "\n".join(lines)


def summarise(
    fit: Fit | None, intercept: bool, names: Sequence[str] | None, confidence: float, target: int
) -> Summary:
    if fit is None:
        raise ValueError("summary() needs a direct fit: not positive=True, nor a large sparse X")
    check_number("confidence", confidence, high=1.0)
    if check_count("target", target, low=0) >= len(fit.coef):
        raise ValueError(f"target={target}, but the model has {len(fit.coef)} target(s)")
    rank, rss, tss = fit.factor.rank, fit.rss[target], fit.tss[target]
    df = max(fit.rows - rank - intercept, 0)
    coef = np.append(fit.intercept[target], fit.coef[target])
    terms = [
        "intercept",
        *(names if names is not None else (f"x{j}" for j in range(len(coef) - 1))),
    ]
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has infinite t and F
        variance = rss / df if df else np.float64(np.nan)
        error = np.sqrt(variance * _unit_variances(fit))
        t, margin = coef / error, error * special.stdtrit(df, (1 + confidence) / 2)
        r2, f = 1 - rss / tss, max(tss - rss, 0) / np.float64(rank) / variance
        adjusted = 1 - variance * (fit.rows - intercept) / tss
    table = np.column_stack(
        [coef, error, t, 2 * special.stdtr(df, -abs(t)), coef - margin, coef + margin]
    )
    first = 0 if intercept else 1
    return Summary(
        pd.DataFrame(table[first:], terms[first:], ["coef", "std_error", "t", "p", "low", "high"]),
        confidence=confidence,
        n=fit.rows,
        rank=rank,
        df_residual=df,
        residual_sd=float(variance**0.5),
        r2=float(r2),
        adjusted_r2=float(adjusted),
        f=float(f),
        f_p=float(special.fdtrc(rank, df, f)),
    )


def _unit_variances(fit: Fit) -> np.ndarray:
    """The variances of the intercept and the slopes when σ = 1; NaN where not identifiable."""
    d = fit.coef.shape[1]
    if isinstance(fit.factor, RowProducts):
        return np.full(d + 1, np.nan)
    inverse, known = fit.factor.inverse_root(), fit.factor.identifiable
    slopes = np.square(inverse).sum(axis=1)
    level = 1 / fit.weight + np.square(fit.mean[:d] @ inverse).sum()
    return np.where(known(fit.mean[:d]), np.append(level, slopes), np.nan)
