"""Fit a model to a table and cross-validate it, in memory that does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from fastreg.core.problem import Problem
from fastreg.core.sample import Sample, merge
from fastreg.data.options import ReadOptions
from fastreg.data.tables.encoding import Encoding
from fastreg.data.tables.features import open_for_fit
from fastreg.data.tables.schema import Schema
from fastreg.filefit.engines import Engine, Progress, engine_for
from fastreg.filefit.folds import Folds
from fastreg.filefit.model import TableModel
from fastreg.filefit.passes import FoldModels, HeldOut, Validation, summarise, validate
from fastreg.filefit.residuals import EXACT_ROWS, SKETCH_ERROR, Scatter
from fastreg.filefit.training import (
    Recipe,
    Search,
    Trained,
    leave_one_out,
    penalty_path,
    search_alpha,
    train,
    train_folds,
)
from fastreg.selection.metrics import r_squared
from fastreg.solvers.rank import Dependence, find_dependence
from fastreg.solvers.rank_report import rank_report
from fastreg.solvers.root import Root

_DEFAULT_READING, _OLS, _FIVE_FOLDS = ReadOptions(), Recipe(), Folds()
_MAX_RANK_FLOPS = 2e10
_UNDEFINED_R2 = (
    "R² is undefined in a fold whose target does not vary. As in scikit-learn, it counts as 1 "
    "there if the predictions are exact, and otherwise as 0."
)
_UNCONVERGED = "{} did not converge, so its result is approximate. A larger --alpha would help."


@dataclass(frozen=True)
class Job:
    """What to fit. `one_pass` forgoes MAE and MedAE; `plot` adds what a page draws."""

    path: Path
    target: str | None
    features: Sequence[str] | None = None
    reading: ReadOptions = _DEFAULT_READING
    recipe: Recipe = _OLS
    folds: Folds = _FIVE_FOLDS
    one_pass: bool = False
    plot: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.folds.count is None and (self.one_pass or self.recipe.kind not in ("ols", "ridge")):
            raise ValueError(
                "--cv loo is for ols and ridge, and takes a second pass. Give a number of folds."
            )


@dataclass(frozen=True)
class Scores:
    """Each metric has a value a fold; leave-one-out pools its rows as one fold."""

    metrics: dict[str, np.ndarray]
    method: str
    notes: list[str]
    scatter: Scatter


@dataclass(frozen=True)
class PenaltyPath:
    """A row of effects for each alpha of the search."""

    search: Search
    effects: np.ndarray


@dataclass(frozen=True)
class FileFit:
    model: TableModel
    trained: Trained
    rows: int
    scores: Scores
    rank: str
    path: PenaltyPath | None
    notes: list[str]

    @cached_property
    def effects(self) -> np.ndarray:
        """What one standard deviation of each feature adds to the prediction."""
        return self.model.coef * self.trained.deviations


def fit_file(job: Job, progress: Progress = lambda step, rows: None) -> FileFit:
    path = job.path.resolve() if job.scheduler else job.path
    table, schema = open_for_fit(path, job.target, job.features, job.reading)
    with engine_for(table, schema, job.folds, progress, job.scheduler) as engine:
        first_pass = partial(summarise, schema, job.folds, job.scheduler is not None)
        summary = engine.run("Summarising", first_pass)
        tally, encoding = summary.tally, summary.encoding
        notes = tally.notes()
        if tally.used < max(job.folds.slices, 5):
            raise ValueError(
                f"Only {tally.used} rows are complete, and cross-validation needs at least 5 and "
                f"one for each fold (--cv). {' '.join(notes)}".strip()
            )
        slices = summary.samples()
        folds: dict[int, list[Sample]] = {}
        for index, sample in slices.items():
            folds.setdefault(index % (job.folds.count or job.folds.slices), []).append(sample)
        if len(folds) < 2:
            raise ValueError("All complete rows fell in one fold. Give another --seed.")
        progress("Fitting", 0)
        samples = list(slices.values())
        whole = merge(samples)
        trained = train(job.recipe, whole, samples, encoding)
        if job.folds.count:
            scores = _score_folds(job, engine, whole, folds, encoding)
        else:
            scores = _score_left_out(job, engine, whole, encoding, trained)
    model = _model(job, schema, encoding, trained)
    rank, deficient = _rank(whole, encoding, trained.columns)
    if deficient and not trained.alpha:
        notes.append(f"{rank} Other coefficients fit as well; these have the smallest norm.")
    elif deficient and 0 < len(trained.columns) < whole.n:
        notes.append(f"{rank} The penalty decides how these columns share their effect.")
    if not trained.converged:
        notes.append(_UNCONVERGED.format("The fit to all rows"))
    traced = job.plot and len(trained.columns)
    penalties = _path_of_effects(job.recipe, whole, samples, encoding, trained) if traced else None
    return FileFit(model, trained, tally.used, scores, rank, penalties, [*notes, *scores.notes])


def _rank(whole: Sample, encoding: Encoding, columns: np.ndarray) -> tuple[str, bool]:
    """Return a sentence on the columns' rank, and whether they are dependent."""
    n, d = whole.n, len(columns)
    if d >= n:
        finding = (
            f"The {d:,} features of {n:,} rows cannot be independent: the rank is below {n:,}."
        )
        return finding, True
    if not d:
        return "No feature varies.", True
    if _too_large_for_rank(whole, encoding, columns):
        return "The rank of so large a sparse table is not computed.", False
    found = rank_report(Problem(whole.select(columns)), [encoding.names[j] for j in columns])
    return str(found), not found.strictly_convex


def _too_large_for_rank(whole: Sample, encoding: Encoding, columns: np.ndarray) -> bool:
    return encoding.sparse and whole.n * len(columns) ** 2 > _MAX_RANK_FLOPS


def _path_of_effects(
    recipe: Recipe, whole: Sample, slices: list[Sample], encoding: Encoding, trained: Trained
) -> PenaltyPath:
    """The model's own path or, with no penalty, the ridge path that ends in it."""
    recipe = recipe if trained.alpha else Recipe("ridge")
    search = trained.search or search_alpha(recipe, whole, slices, encoding)
    coefs, _ = penalty_path(recipe, whole, encoding, search.alphas)
    slopes, free = coefs[:, 0], trained.columns
    unique = trained.alpha and recipe.l1_ratio < 1
    if not unique and not _too_large_for_rank(whole, encoding, free):
        dependence = find_dependence(Root.of(Problem(whole.select(free))))
        if dependence and trained.alpha:
            slopes[:, free] = _shared_like(trained.coef[free], slopes[:, free], dependence)
        elif dependence:  # the fit has the least norm in the file's units, not in standard ones
            slopes[:, free] = dependence.least_norm(slopes[:, free])
    return PenaltyPath(search, slopes * trained.deviations)


def _shared_like(fitted: np.ndarray, path: np.ndarray, dependence: Dependence) -> np.ndarray:
    """A lasso may share an effect in any way among multiples of a column: follow the fit's way."""
    path, links = path.copy(), dependence.combination
    multiples = links * (np.count_nonzero(links, axis=0) == 1)
    for column, factors in zip(dependence.basis, multiples, strict=True):
        group = [column, *dependence.dependent[factors != 0]]
        units = np.array([1, *factors[factors != 0]])
        if total := fitted[group] @ units:
            path[:, group] = np.outer(path[:, group] @ units, fitted[group] / total)
    return path


def _model(job: Job, schema: Schema, encoding: Encoding, trained: Trained) -> TableModel:
    assert schema.target
    return TableModel(
        job.recipe.kind,
        trained.alpha,
        job.recipe.l1_ratio if job.recipe.kind == "elastic-net" else None,
        schema.target.name,
        encoding,
        trained.coef,
        trained.intercept,
        {c.name: c.format.unit for c in schema.numeric if c.format.unit},
        job.reading.missing,
    )


def _score_folds(
    job: Job, engine: Engine, whole: Sample, folds: dict[int, list[Sample]], encoding: Encoding
) -> Scores:
    models, errors = train_folds(job.recipe, whole, [*folds.values()], encoding)
    converged = all(model.converged for model in models)
    notes = [] if converged else [_UNCONVERGED.format("A fold's fit")]
    fits = {k: (model.coef, model.intercept) for k, model in zip(folds, models, strict=True)}
    validation = _second_pass(job, engine, FoldModels(encoding, fits), whole.n)
    method = f"{len(folds)}-fold cross-validation, seed {job.folds.seed}"
    if job.recipe.tuned:
        method += ", with alpha chosen afresh inside each fold's training rows"
    return _scores(errors.mse[:, 0], errors.variance[:, 0], validation, method, notes)


def _score_left_out(
    job: Job, engine: Engine, whole: Sample, encoding: Encoding, fit: Trained
) -> Scores:
    validation = _second_pass(
        job, engine, leave_one_out(whole, encoding, fit.alpha or 0.0), whole.n
    )
    if not validation.errors:
        raise ValueError("Each row alone fixes a coefficient, so --cv needs a number of folds")
    errors, notes = validation.errors[0], []
    if job.folds.seed and not job.recipe.tuned:
        notes.append("--seed changes no result here: leave-one-out draws no folds.")
    if errors.count < whole.n:
        notes.append(
            f"Leave-one-out skips {whole.n - errors.count:,} rows that alone fix a coefficient, "
            "such as the only row of a category."
        )
    if fit.alpha:
        notes.append(
            "Leave-one-out keeps the scaling and alpha of the fit to all rows, so its errors are "
            "slightly optimistic. A number of folds in --cv refits both."
        )
    mse, variance = np.array([errors.squares / errors.count]), whole.target_statistics()[1]
    return _scores(mse, variance, validation, "leave-one-out cross-validation", notes)


def _second_pass(job: Job, engine: Engine, held_out: HeldOut, rows: int) -> Validation:
    if job.one_pass:
        return Validation()
    second_pass = partial(validate, held_out, job.folds, job.plot, rows > EXACT_ROWS)
    validation = engine.run("Validating", second_pass)
    if validation.rows != rows:
        raise ValueError(f"{job.path} changed while it was being read")
    return validation


def _scores(
    mse: np.ndarray, variance: np.ndarray, validation: Validation, method: str, notes: list[str]
) -> Scores:
    metrics = {"r2": r_squared(mse, variance)}
    if not variance.all():
        notes = [*notes, _UNDEFINED_R2]
    if errors := [validation.errors[fold] for fold in sorted(validation.errors)]:
        metrics["mae"] = np.array([e.total / e.count for e in errors])
        metrics["medae"] = np.array([e.median() for e in errors])
    if any(e.sketched for e in errors):
        notes = [*notes, f"MedAE comes from a bounded sketch, within {SKETCH_ERROR:.1%} of exact."]
    return Scores(metrics | {"mse": mse, "rmse": np.sqrt(mse)}, method, notes, validation.scatter)
