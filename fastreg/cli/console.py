"""The terminal: results on standard output, progress and errors on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

# Users' names are text, never markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def display(*first: bars.ProgressColumn, auto_refresh: bool = True) -> bars.Progress:
    """Return a display of these columns, the time and a label, which clears itself when done."""
    label = bars.TextColumn("{task.description}", markup=False)
    columns, shown = (*first, bars.TimeElapsedColumn(), label), err.is_terminal
    return bars.Progress(
        *columns, console=err, transient=True, auto_refresh=auto_refresh, disable=not shown
    )


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int, str], None]]:
    """Show (done, total, what is next) as a bar, or in a log as a line every tenth of the way.

    The bar is drawn only when told, since a refreshing thread would run inside the timings.
    """
    logged = -1

    def update(done: int, total: int, step: str) -> None:
        nonlocal logged
        bar.update(task, completed=done, total=total, description=f"{label}: {step}", refresh=True)
        if bar.disable and step and (tenth := 10 * done // total) != logged:
            logged = tenth
            err.print(f"{label} {done + 1}/{total}: {step}")

    with display(bars.BarColumn(20), bars.MofNCompleteColumn(), auto_refresh=False) as bar:
        task = bar.add_task(label, total=None)
        yield update
