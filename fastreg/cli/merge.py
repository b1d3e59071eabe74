"""`fastreg merge`: one study folder and report from several."""

from pathlib import Path
from typing import Annotated

import typer

from fastreg.cli.console import out
from fastreg.studies import NAMES


def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR DIR...", help="Folders of stored results.")
    ],
    into: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the results go.")],
) -> None:
    """Join stored comparisons, from one machine or several, into one report."""
    from fastreg.measure import store
    from fastreg.report.render import render
    from fastreg.studies.compare.merge import merged

    if len(folders) < 2:
        raise ValueError("merge needs at least two folders")
    holders = {name: [it for it in folders if (it / f"{name}.json").is_file()] for name in NAMES}
    for folder in folders:
        if not any(folder in found for found in holders.values()):
            raise ValueError(f"{folder} holds no stored study")
    results = []
    for name, found in holders.items():
        if len(found) > 1 and name != "compare":
            raise ValueError(
                f"{found[0]} and {found[1]} both hold {name}, and only comparisons can be joined"
            )
        stored = [store.load(folder, name) for folder in found]
        results += [merged(stored)] if len(stored) > 1 else stored
    into.mkdir(parents=True, exist_ok=True)
    for result in results:
        store.save(result, into)
        out.print(result.name, *(f"  - {it}" for it in result.findings["summary"]), sep="\n")
    out.print(f"Report: {render(into)}")
