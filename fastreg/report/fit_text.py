"""A model fitted to a user's table, in words and columns for the terminal."""

from collections.abc import Sequence

import numpy as np

from fastreg.core.wording import counted
from fastreg.data.tables.encoding import MOST_ROWS_UNUSED
from fastreg.filefit.fit import FileFit
from fastreg.selection.metrics import METRICS

_MODELS = {"ols": "OLS", "ridge": "Ridge", "lasso": "Lasso", "elastic-net": "Elastic net"}
_SHOWN = 60


def headline(fit: FileFit) -> str:
    model, features = fit.model, len(fit.trained.columns)
    text = f"{_MODELS[model.kind]} fit of {model.target!r} on {fit.rows:,} rows and "
    text += counted(features, "feature")
    if model.alpha is not None:
        source = "chosen by cross-validation" if fit.trained.search else "on standardised features"
        text += f", alpha {model.alpha:.6g} ({source})"
    if model.l1_ratio is not None:
        text += f", L1 ratio {model.l1_ratio:g}"
    if zeros := features - np.count_nonzero(model.coef):
        text += f"; coefficients that are zero: {zeros:,}"
    return text + "."


def shown_columns(fit: FileFit, limit: int) -> np.ndarray:
    """All the columns, or if they are too many, the non-zero ones that move predictions most."""
    if len(fit.effects) <= limit:
        return np.arange(len(fit.effects))
    largest = np.argsort(-np.abs(fit.effects), kind="stable")[:limit]
    return largest[fit.effects[largest] != 0]


def describe(fit: FileFit) -> str:
    model, scores = fit.model, fit.scores
    names, free, shown = model.encoding.names, set(fit.trained.columns), shown_columns(fit, _SHOWN)
    coefficients = [("(intercept)", f"{model.intercept:.10g}")]
    coefficients += [
        (names[j], f"{model.coef[j]:.10g}" if j in free else "baseline") for j in shown
    ]
    title = "Coefficients, in the file's units"
    if len(shown) < len(names):
        title += f" (the {len(shown)} largest in effect; --save writes all {len(names):,})"
    metrics = [
        (METRICS[key], f"{values.mean():.6g}", f"± {values.std():.3g}" * (len(values) > 1))
        for key, values in scores.metrics.items()
    ]
    spread = " (mean ± standard deviation over folds)" * (len(scores.metrics["mse"]) > 1)
    urgent = [note for note in fit.notes if note.startswith(MOST_ROWS_UNUSED)]
    paragraphs = [
        *urgent,
        headline(fit),
        f"{title}\n{_aligned(coefficients)}",
        f"Errors by {scores.method}{spread}\n{_aligned(metrics)}",
        "\n".join(f"Note: {note}" for note in fit.notes if note not in urgent),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _aligned(rows: Sequence[tuple[str, ...]]) -> str:
    left, right = min(max(len(row[0]) for row in rows), 50), max(len(row[1]) for row in rows)
    lines = (f"  {name:<{left}}  {value:>{right}} {' '.join(rest)}" for name, value, *rest in rows)
    return "\n".join(line.rstrip() for line in lines)
