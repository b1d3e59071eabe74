"""Joins stored comparisons into one. Each row keeps its machine, and so every race does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fastreg.measure import store
from fastreg.measure.machine import digest, with_machines
from fastreg.measure.store import Result
from fastreg.studies.compare import L1_MODELS, CompareSettings
from fastreg.studies.compare.analyse import analyse


def merged(results: Sequence[Result]) -> Result:
    """Join the measurements of several runs, and analyse them as one study.

    Runs of the same race on the same machine are pooled. A measurement that two runs hold, because
    one reused it from the other, counts once.

    Parameters
    ----------
    results
        Stored results of `fastreg compare`, from `store.load`.

    Returns
    -------
    Result
        With the lists of the settings joined, and the other settings and `machine` of the first.

    Examples
    --------
    >>> merged([store.load(folder, "compare") for folder in ("a", "b")])  # doctest: +SKIP
    """
    tables = []
    machines: dict[str, dict[str, Any]] = {}
    for number, result in enumerate(results, 1):
        table, used = with_machines(result)
        tables.append(_with_axes(table, result).assign(run=number))
        machines |= used
    table = _without_copies(_versions_apart(pd.concat(tables, ignore_index=True)))
    runs = [result.run for result in results]
    facts = {
        "started": min(run["started"] for run in runs),
        "finished": max(run["finished"] for run in runs),
        "seconds": round(sum(run["seconds"] for run in runs), 1),
        "resumed": sum(run["resumed"] for run in runs),
        "notes": list(dict.fromkeys(note for run in runs for note in run.get("notes", []))),
    }
    skipped = {(it["task"], it["reason"]): it for result in results for it in result.skipped}
    return replace(
        results[0],
        table=table,
        findings=store.plain(analyse(table.copy(), CompareSettings())),
        settings=_joined([result.settings for result in results]),
        run=facts | ({"machines": machines} if len(machines) > 1 else {}),
        skipped=list(skipped.values()),
    )


def _with_axes(table: pd.DataFrame, result: Result) -> pd.DataFrame:
    """Give a table that is not of a grid the columns that its settings stand for."""
    if "threads" in table:
        return table
    settings, raced = result.settings, table["part"] == "race"
    model = table.reindex(columns=["model"])["model"]
    return table.assign(
        threads=result.machine["threads"],
        l1_share=pd.Series(settings["l1_share"], table.index[raced & model.isin(L1_MODELS)]),
        l2=pd.Series(settings["l2"], table.index[raced & (model == "ridge")]),
        epsilon=pd.Series(settings["epsilon"], table.index[raced]),
        race=digest(store.strict_json([settings, result.run]))[:12],
    )


def _versions_apart(table: pd.DataFrame) -> pd.DataFrame:
    """Where one name stands for solvers with different sources, add the first run of each."""
    if "source" not in table:
        return table
    keys = ["machine", "solver"]  # what a file imports, and so its digest, differs by machine
    sources = table.groupby(keys)["source"].transform("nunique")
    first_run = table.groupby([*keys, "source"], dropna=False)["run"].transform("min")
    suffix = (" (run " + first_run.astype(str) + ")").where(sources > 1, "")
    library = table["library"] + suffix.where(table["role"] == "user", "")
    return table.assign(solver=table["solver"] + suffix, library=library)


def _without_copies(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that an earlier run holds too. Equal rows within one run all stay."""
    cells = pd.util.hash_pandas_object(table.drop(columns=["run", "drift"], errors="ignore"), False)
    copies = pd.DataFrame({"cells": cells, "turn": cells.groupby([cells, table["run"]]).cumcount()})
    return table[~copies.duplicated()].drop(columns="run").reset_index(drop=True)


def _joined(settings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for name in dict.fromkeys(name for each in settings for name in each):
        values = [each[name] for each in settings if name in each]
        if any(isinstance(value, list) for value in values):
            lists = (value if isinstance(value, list) else [value] for value in values)
            joined[name] = list(
                dict.fromkeys(it for each in lists for it in each if it is not None)
            )
        else:
            joined[name] = values[0]
    return joined
