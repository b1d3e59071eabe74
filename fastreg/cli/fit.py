"""`fastreg fit` and `fastreg predict`."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import SpinnerColumn

from fastreg.cli.console import display, err, out
from fastreg.cli.option_groups import option
from fastreg.cli.reading import with_read_options
from fastreg.core.wording import counted
from fastreg.data.options import ReadOptions

_TABLE = typer.Argument(help="CSV, TSV, Parquet, Excel or libsvm, or a folder of them.")
_LOG_SECONDS = 10


@with_read_options
def fit(
    file: Annotated[Path, _TABLE],
    reading: ReadOptions,
    target: Annotated[str | None, option("What to predict; libsvm needs none.", "COLUMN")] = None,
    features: Annotated[list[str] | None, option("Use only these columns.", "A,B")] = None,
    model: Annotated[str, option("ols, ridge, lasso or elastic-net.", "NAME")] = "ols",
    alpha: Annotated[
        float | None, option("The penalty on standardised features; else cross-validated.", "X")
    ] = None,
    l1_ratio: Annotated[float | None, option("The elastic net's L1 share (0.5).", "X")] = None,
    cv: Annotated[str, option("Folds, or 'loo' for leave-one-out.", "K")] = "5",
    seed: Annotated[int, option("Decides which rows share a fold.", "N")] = 0,
    one_pass: Annotated[
        bool, typer.Option("--one-pass", help="Read the table once: no MAE or MedAE.")
    ] = False,
    save: Annotated[Path | None, option("Store the model for `predict`.", "MODEL.json")] = None,
    report: Annotated[Path | None, option("Write a page of diagnostics here.", "DIR")] = None,
    scheduler: Annotated[str | None, option("Run on this Dask cluster.", "ADDRESS")] = None,
) -> None:
    """Fit a linear model to a table of any length, and cross-validate it."""
    from fastreg.filefit.fit import Job, fit_file
    from fastreg.filefit.folds import Folds
    from fastreg.filefit.training import Recipe
    from fastreg.report.fit_text import describe

    if not (cv.isdecimal() or cv.lower() == "loo"):
        raise ValueError(f"--cv is a number of folds or 'loo', not {cv!r}")
    kind = model.lower().replace("_", "-").replace("elasticnet", "elastic-net")
    recipe = Recipe({"enet": "elastic-net"}.get(kind, kind), alpha, l1_ratio)
    folds = Folds(int(cv) if cv.isdecimal() else None, seed)
    page = report and report / "index.html"
    if save and page and page.resolve().is_relative_to(save.resolve()):
        raise ValueError(f"--save {save} is where --report writes. Name another file.")
    for output in filter(None, (save, page)):
        _check_output(output, file)
    job = Job(file, target, features, reading, recipe, folds, one_pass, bool(page), scheduler)
    with _row_counter() as progress:
        result = fit_file(job, progress)
    lines = [describe(result)]
    try:  # files first, lest a closed pipe cost them; and the result even if a file fails
        if save:
            result.model.save(save)
            lines.append(f"Saved the model to {save}")
        if page:
            from fastreg.report.fit_page import write_fit_page

            write_fit_page(page, result, file)
            lines.append(f"Wrote {page}")
    finally:
        out.print("\n".join(lines))


@with_read_options
def predict(
    model: Annotated[Path, typer.Argument(help="A model stored by `fit --save`.")],
    file: Annotated[Path, _TABLE],
    reading: ReadOptions,
    output: Annotated[Path, option("A .csv, .tsv, .parquet or .xlsx file.", "FILE", "--out")],
    column: Annotated[str, option("The new column's name.", "NAME")] = "prediction",
) -> None:
    """Write a table's rows, in order, with a prediction beside each."""
    from fastreg.filefit.model import TableModel
    from fastreg.filefit.predict import predict_file

    _check_output(output, file, model)
    if output.resolve().is_relative_to(file.resolve()):
        raise ValueError(f"{output} would become part of the input folder. Write it elsewhere.")
    fitted = TableModel.load(model)
    with _row_counter() as progress:
        rows, notes = predict_file(fitted, file, output, reading, column, progress)
    out.print("\n".join([*notes, f"Wrote {counted(rows, 'row')} to {output}"]))


def _check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before the work, an output that cannot be written or that is one of the inputs."""
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file to write")
    if blocking := next((parent for parent in output.parents if parent.is_file()), None):
        raise ValueError(f"{blocking} is a file, so {output} cannot be written")
    if output.exists():
        from fastreg.data.tables.table import folder_files

        if any(os.path.samestat(output.stat(), os.fstat(stream)) for stream in (1, 2)):
            raise ValueError(f"{output} is where this command prints. Name another file.")
        for path in inputs:
            if any(map(output.samefile, folder_files(path)[0] if path.is_dir() else [path])):
                raise ValueError(f"{output} is an input, and is never replaced. Name another file.")


@contextmanager
def _row_counter() -> Iterator[Callable[[str, int], None]]:
    """Show the rows done in the current step: live on a terminal, now and then in a log."""
    current, done, logged = "", 0, time.monotonic()

    def advance(step: str, rows: int) -> None:
        nonlocal current, done, logged
        current, done = step, rows + (done if step == current else 0)
        text = f"{step}: {done:,} rows" if done else step
        spinner.update(task, description=text)
        if spinner.disable and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            err.print(text)

    with display(SpinnerColumn()) as spinner:
        task = spinner.add_task("Reading", total=None)
        yield advance
