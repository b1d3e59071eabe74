"""Where a pass over a table runs: in this process, or a part at a time on a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from operator import methodcaller
from typing import TYPE_CHECKING, TypeVar

from fastreg.core import dask_client
from fastreg.data.tables.schema import Schema
from fastreg.data.tables.table import FileTable
from fastreg.filefit.folds import Folds
from fastreg.filefit.passes import Blocks, TableSummary, Validation, check_width, rows_fit

if TYPE_CHECKING:
    from distributed import Client

PassResult = TypeVar("PassResult", TableSummary, Validation)
# Told what is being done, and how many more rows it has been done to.
Progress = Callable[[str, int], None]


def _run(
    job: Callable[[Blocks], PassResult],
    table: FileTable,
    schema: Schema,
    start: int = 0,
    done: Callable[[int], None] = lambda rows: None,
) -> PassResult:
    """Run a pass over a table, or over a part whose first row has the number `start`."""

    def numbered(start: int) -> Blocks:
        for block in schema.blocks(table):
            yield block, start + block.kept
            start += block.size
            done(block.size)

    return job(numbered(start))


@dataclass(frozen=True)
class Engine:
    """Runs each pass in this process."""

    table: FileTable
    schema: Schema
    progress: Progress

    def run(self, step: str, job: Callable[[Blocks], PassResult]) -> PassResult:
        return _run(job, self.table, self.schema, done=partial(self.progress, step))


@dataclass(frozen=True)
class DaskEngine(Engine):
    """Workers open the files themselves, by the same paths, and send back only their results."""

    client: "Client"

    @cached_property
    def _counts(self) -> list[int]:
        """Count each part's rows, since a row's number decides its fold. Text takes a pass."""
        count = methodcaller("count")
        tasks = [self.client.submit(count, part, pure=False) for part in self.table.parts]
        return [task.result() for task in tasks]

    def run(self, step: str, job: Callable[[Blocks], PassResult]) -> PassResult:
        parts = (replace(self.table, parts=(part,)) for part in self.table.parts)
        tasks = deque(
            self.client.submit(_run, job, part, self.schema, start, pure=False)
            for part, start in zip(parts, accumulate(self._counts, initial=0), strict=False)
        )
        total = job([])
        for rows in self._counts:  # in order, so that the first bad cell is the one named
            total.add(tasks.popleft().result())
            self.progress(step, rows)
        return total


@contextmanager
def engine_for(
    table: FileTable, schema: Schema, folds: Folds, progress: Progress, scheduler: str | None
) -> Iterator[Engine]:
    """Yield this process's engine, or the cluster's. Refuse a table too wide for its memory."""
    width = len(schema.numeric)
    if scheduler is None:
        if width and not rows_fit(sum(part.estimate() for part in table.parts), width):
            check_width(width, folds)
        yield Engine(table, schema, progress)
        return
    if table.sparse:
        raise ValueError("A libsvm file is fitted in memory, so --scheduler does not apply")
    with dask_client.connect(scheduler) as client:
        from distributed import KilledWorker

        while not client.nthreads():
            progress("Waiting for the cluster to have a worker", 0)
            time.sleep(1)
        check_width(width, folds, dask_client.least_worker_memory(client))
        try:
            yield DaskEngine(table, schema, progress, client)
        except FileNotFoundError as error:
            raise OSError(f"Workers must see the table at the same path as you: {error}") from None
        except KilledWorker as error:
            raise OSError(f"The cluster's workers keep dying: {error}") from None
