"""The page that `fastreg fit --report` writes."""

from pathlib import Path

import numpy as np
import pandas as pd

from fastreg.data.tables.encoding import MOST_ROWS_UNUSED
from fastreg.filefit.fit import FileFit, PenaltyPath
from fastreg.report.blocks import Axis, Block, Chart, Heading, Line, Points, Rule, Section, Table
from fastreg.report.fit_text import headline, shown_columns
from fastreg.report.page import without_folder, write_page
from fastreg.selection.metrics import METRICS

_LISTED = 500
_TRACED = 8


def write_fit_page(path: Path, fit: FileFit, source: Path) -> None:
    """Write the page of a fit to the table at `source`."""
    metrics = fit.scores.metrics
    verdict = (
        f"On rows that it has not seen, R² is {metrics['r2'].mean():.4g} and RMSE is "
        f"{metrics['rmse'].mean():,.6g}, by {fit.scores.method}."
    )
    notes = [without_folder(note, source) for note in fit.notes]
    blocks = [*_residuals(fit), _coefficients(fit), Heading("Errors by fold"), _metrics(fit)]
    if fit.path:
        blocks += [Heading("The effect of a penalty"), *_penalties(fit, fit.path)]
    if not any(fit.rank in note for note in notes):
        blocks += [Heading("Rank"), fit.rank]
    method = [
        "Each fold's model takes its category levels, and any scaling and alpha, from the other "
        "folds alone. The coefficients shown are fitted to all complete rows."
    ]
    urgent = [note for note in notes if note.startswith(MOST_ROWS_UNUSED)]
    section = Section(
        "Fit",
        [note for note in notes if note not in urgent],
        blocks,
        method,
        byline=headline(fit),
        question="How well does the model predict?",
        verdict=" ".join([*urgent, verdict]),
        terms={"MedAE": "MedAE is the median absolute error."},
    )
    write_page(path, f"{fit.model.target} in {source.resolve().name}", [section])


def _metrics(fit: FileFit) -> Table:
    folds = pd.DataFrame(fit.scores.metrics).rename(columns=METRICS)
    labels = ["all rows"]
    if len(folds) > 1:
        labels = [*map(str, range(1, len(folds) + 1)), "mean", "standard deviation"]
        folds.loc[len(folds)], folds.loc[len(folds) + 1] = folds.mean(), folds.std(ddof=0)
    formats = dict.fromkeys(folds, "{:,.6g}")
    folds.insert(0, "Fold", labels)
    return Table("Errors on held-out rows", folds, formats=formats)


def _residuals(fit: FileFit) -> list[Block]:
    scatter, target = fit.scores.scatter, fit.model.target
    if not len(scatter.actual):
        return ["Predictions and residuals need the second pass, which --one-pass skips."]
    rows = pd.DataFrame({"actual": scatter.actual, "predicted": scatter.predicted})
    rows["residual"] = rows.actual - rows.predicted
    ends = [rows.actual.min(), rows.actual.max()]
    diagonal = Line(pd.DataFrame({"actual": ends, "predicted": ends}), dashed=True, points=False)
    which = "Every row" if len(rows) == fit.rows else f"A random {len(rows):,} of {fit.rows:,} rows"
    caption = f"{which}, each predicted by a model fitted without it."
    pattern = "Of held-out rows. A curve or a funnel shows what the model misses."
    actual, predicted = Axis("actual", f"Actual {target}"), Axis("predicted", f"Predicted {target}")
    residual = Axis("residual", "Actual minus predicted")
    return [
        Chart(
            "Predicted against actual", actual, predicted, [Points(rows), diagonal], caption=caption
        ),
        Chart("Residuals", predicted, residual, [Points(rows), Rule(y=0)], caption=pattern),
    ]


def _coefficients(fit: FileFit) -> Table:
    model, shown = fit.model, shown_columns(fit, _LISTED)
    names, free = model.encoding.names, set(fit.trained.columns)
    frame = pd.DataFrame(
        {
            "Feature": [
                "(intercept)",
                *(names[j] + " (baseline)" * (j not in free) for j in shown),
            ],
            "Coefficient": [model.intercept, *model.coef[shown]],
            "Effect of one standard deviation": [np.nan, *fit.effects[shown]],
        }
    )
    note = "In the file's own units."
    if len(shown) < len(names):
        note += f" These are the {len(shown)} largest in effect, of {len(names):,}."
    formats = {"Coefficient": "{:.8g}", "Effect of one standard deviation": "{:,.6g}"}
    return Table("Coefficients", frame, note, formats, folded=len(frame) > 40)


def _penalties(fit: FileFit, path: PenaltyPath) -> list[Block]:
    alphas, names = path.search.alphas, fit.model.encoding.names
    traced = np.argsort(-np.abs(path.effects).max(axis=0), kind="stable")[:_TRACED]
    curves = pd.concat(
        pd.DataFrame({"alpha": alphas, "effect": path.effects[:, j], "feature": names[j]})
        for j in traced
        if j in fit.trained.columns
    )
    errors = pd.DataFrame({"alpha": alphas, "error": path.search.errors})
    alpha = Axis("alpha", "Alpha", log=True)
    used = [Rule(x=fit.model.alpha, label="alpha used")] if fit.model.alpha else []
    caption = f"The features, at most {_TRACED}, whose effect is largest anywhere on the path."
    if not fit.model.alpha:
        caption += " The fit has no penalty: this is the ridge path, which ends in it on the left."
    return [
        Chart(
            "Penalty path",
            alpha,
            Axis("effect", "Effect of one standard deviation"),
            [Line(curves, points=False), *used],
            color=Axis("feature", "Feature"),
            caption=caption,
        ),
        Chart(
            "Error along the path",
            alpha,
            Axis("error", "Held-out MSE"),
            [Line(errors, points=False), *used],
            caption="The lowest point is optimistic, having been picked for being lowest.",
        ),
    ]
