"""Classical inference for a least-squares fit: independent errors, of variance σ² / weight."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, special

from fastreg.core.checks import check_count, check_number
from fastreg.core.columns import mean_and_variance
from fastreg.core.limits import MAX_KEPT_COLUMNS
from fastreg.core.rows import Rows
from fastreg.solvers.fit import Fit, RowProducts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `LinearRegression.summary` returns. Printing it gives a table.

    Attributes
    ----------
    coefficients : DataFrame
        A row a term, and the columns `coef std_error t p low high`. A coefficient that the data
        cannot tell apart from others has NaN for all but its minimum-norm value.
    confidence : float
        The level of the interval from `low` to `high`.
    n, rank : int
        The rows that have weight, and the rank of X, centred if the fit has an intercept.
    df_model, df_residual : int
        The degrees of freedom of F.
    residual_sd, r2, adjusted_r2, f, f_p : float
        R² and F compare the model with the mean of y if it has an intercept or X spans a constant,
        as a column of ones or a full one-hot block does. Otherwise they compare it with y = 0.
    """

    coefficients: "pd.DataFrame"
    confidence: float
    n: int
    rank: int
    df_model: int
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
            f"F {self.f:.6g} on {self.df_model} and {self.df_residual} degrees of freedom, "
            f"p {self.f_p:.3g}",
        ]
        unknown = self.coefficients.index[self.coefficients["std_error"].isna()]
        if len(unknown) and self.df_residual:
            lines.append(f"Rank deficient; not identifiable: {', '.join(map(str, unknown))}")
        if not self.df_residual:
            lines.append("No residual degrees of freedom: the errors cannot be estimated")
        return "\n".join(lines)


class Inference:
    """The statistics of a direct fit, each of size O(D) and worked out when it is first read.

    With many columns, pickling works them all out and leaves the fit's D x D matrices behind.
    """

    def __init__(self, fit: Fit, fit_intercept: bool, rows: Rows | None = None) -> None:
        self.fit, self.fit_intercept, self.n = fit, fit_intercept, fit.rows
        self.coef, self.intercept, self.rss = fit.coef, fit.intercept, fit.rss
        self.columns = self.weights = None
        if rows and not fit_intercept and fit.moments is None and self.rank < self.n:
            # The search for a constant needs these, and a fit of this shape has kept no moments.
            self.columns = np.hstack(
                [mean_and_variance(part, rows.weights) for part in (rows.X, rows.Y)]
            )
            self.weights = rows.explicit_weights.copy() if rows.is_wide else None

    def __getstate__(self) -> dict[str, object]:
        if self.coef.shape[1] <= MAX_KEPT_COLUMNS:
            return vars(self)
        fitted = ("fit_intercept", "n", "coef", "intercept", "rss")
        derived = ("rank", "singular_values", "unit_variances", "null_model")
        return {name: getattr(self, name) for name in fitted + derived}

    @cached_property
    def rank(self) -> int:
        return self.fit.factor.rank

    @cached_property
    def singular_values(self) -> np.ndarray:
        """The singular values of the weighted X, centred if the fit has an intercept."""
        values, size = self.fit.factor.singular_values(), min(self.n, self.coef.shape[1])
        return np.pad(values, (0, max(size - len(values), 0)))

    @cached_property
    def unit_variances(self) -> np.ndarray:
        """The variances of the intercept and the slopes when σ = 1; NaN where not identifiable."""
        factor, mean = self.fit.factor, self.fit.mean[: self.coef.shape[1]]
        if isinstance(factor, RowProducts):
            return np.full(len(mean) + 1, np.nan)
        inverse = factor.inverse_root()
        slopes = np.square(inverse).sum(axis=1)
        intercept = 1 / self.fit.weight + np.square(mean @ inverse).sum()
        return np.where(factor.identifiable(mean), np.append(intercept, slopes), np.nan)

    @cached_property
    def null_model(self) -> tuple[bool, np.ndarray]:
        """Whether R² and F compare with the mean or with zero, and that model's sums of squares."""
        fit, d = self.fit, self.coef.shape[1]
        columns = self.columns
        if fit.moments:
            columns = np.array([fit.moments.mean, fit.moments.cross.diagonal() / fit.weight])
        if self.fit_intercept or columns is None:
            return self.fit_intercept, fit.tss
        mean, variance = columns
        if self._spans_constant(mean[:d], variance[:d]):
            return True, variance[d:] * fit.weight
        return False, fit.tss

    def _spans_constant(self, mean: np.ndarray, variance: np.ndarray) -> bool:
        """Whether a column of ones is a combination of the columns of X, which was not centred."""
        fit, d = self.fit, len(mean)
        if mean[variance == 0].any():
            return True
        if isinstance(fit.factor, RowProducts):
            if self.weights is None:
                return False
            ones = np.sqrt(self.weights / fit.weight)
            basis = linalg.eigh(fit.factor.upper, lower=False)[1][:, len(ones) - self.rank :]
            return bool(np.linalg.norm(ones - basis @ (ones @ basis)) < 1e-7)
        slopes = fit.factor.solve(fit.weight * mean)  # of the ones on X
        missed = spread = abs(1 - slopes @ mean)  # the mean squared residual, to about 1e-9
        if fit.moments:
            spread = slopes @ fit.moments.cross[:d, :d] @ slopes / fit.weight
        # A column with a large offset also fits the ones well, but its own spread is left over.
        return bool(missed < 1e-8 and spread < 1e-10 * (slopes**2 @ variance))

    def summary(self, names: Iterable[str] | None, confidence: float, target: int) -> Summary:
        import pandas as pd

        check_number("confidence", confidence, high=1.0)
        if check_count("target", target, low=0) >= len(self.coef):
            raise ValueError(f"target={target}, but the model has {len(self.coef)} target(s)")
        has_constant, null_squares = self.null_model
        rss, tss = self.rss[target], null_squares[target]
        df_model = self.rank + self.fit_intercept - has_constant
        df = max(self.n - self.rank - self.fit_intercept, 0)
        coef = np.append(self.intercept[target], self.coef[target])
        if names is None:
            names = (f"x{j}" for j in range(len(coef) - 1))
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has infinite t and F
            variance = rss / df if df else np.float64(np.nan)
            error = np.sqrt(variance * self.unit_variances)
            t, margin = coef / error, error * special.stdtrit(df, (1 + confidence) / 2)
            r2, f = 1 - rss / tss, max(tss - rss, 0) / np.float64(df_model) / variance
            adjusted = 1 - variance * (self.n - has_constant) / tss
        p = 2 * special.stdtr(df, -abs(t))
        table = pd.DataFrame(
            np.column_stack([coef, error, t, p, coef - margin, coef + margin]),
            index=["intercept", *names],
            columns=["coef", "std_error", "t", "p", "low", "high"],
        )
        return Summary(
            table if self.fit_intercept else table.iloc[1:],
            confidence=confidence,
            n=self.n,
            rank=self.rank,
            df_model=df_model,
            df_residual=df,
            residual_sd=float(variance**0.5),
            r2=float(r2),
            adjusted_r2=float(adjusted),
            f=float(f),
            f_p=float(special.fdtrc(df_model, df, f)),
        )
