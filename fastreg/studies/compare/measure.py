"""Plans the study: first calls, then the races, then the workloads."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

from fastreg.core.limits import usable_cores
from fastreg.data.synthetic import gaussian
from fastreg.measure import roofline
from fastreg.measure.race import fits
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.entry import Contest, Entry
from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Task
from fastreg.measure.timing import interleave, settle
from fastreg.studies.compare import PEERS, CompareSettings, problems, workloads
from fastreg.studies.compare.duels import duel
from fastreg.studies.compare.floors import GEMM_COLUMNS
from fastreg.studies.compare.races import race
from fastreg.studies.compare.rows import Row, identity

FIRST_CALL_SHAPE = (200, 10)
GEMM_ORDER, GEMM_REPEATS = 2_000, 7
_HARNESS_COPIES = 6


def measure(settings: CompareSettings, recorder: Recorder) -> None:
    sources = problems.sources(settings, recorder)
    chosen = workloads.select(settings.workload)
    if not chosen and not (sources and settings.model):
        if recorder.skipped:
            return
        raise ValueError("there is nothing to compare: give --problem, --data or --workload")
    libraries = ["fastreg", *(peer for peer in settings.peer if find_spec(peer))]
    threads = settings.threads or usable_cores()
    # On one thread, the scoring in this process leaves no BLAS thread spinning beside a worker.
    with threadpool_limits(1), Workers(threads, settings.timeout) as workers:
        built_in = [e for e in (*fits.OURS, *fits.RECIPES, *fits.PEERS) if e.library in libraries]
        entrants = [*built_in, *user_entrants(settings.solver, workers)]
        shared = (workers, settings, recorder.rng)
        # Each worker holds a copy of X, and one at a time works on a few more.
        bytes_per_cell = 8 * (_HARNESS_COPIES + len({entrant.library for entrant in entrants}))
        races = [
            Task(
                f"{model} on {source.label}",
                partial(race, source, model, entrants, *shared),
                bytes_per_cell * source.cells(model),
            )
            for source in sources
            for model in settings.model
        ]
        duels = [
            Task(w.name, partial(duel, w, libraries, *shared), bytes_per_cell * w.cells)
            for w in chosen
        ]
        if any(w.job == "ols" and w.n > w.d >= GEMM_COLUMNS for w in chosen):
            duels.append(Task("gemm rate", partial(_gemm, threads, recorder.rng)))
        firsts = _first_calls(entrants, workers, settings) if races else []
        contests = races + duels
        shuffled = [contests[index] for index in recorder.rng.permutation(len(contests))]
        missing = Task("missing peers", partial(_missing, libraries))
        recorder.run([missing, *firsts, *shuffled], shuffle=False)


def _missing(libraries: list[str]) -> Iterator[Row]:
    for peer in PEERS:
        if peer not in libraries:
            status = "left out" if find_spec(peer) else "absent"
            yield {"part": "peers", "solver": peer, "library": peer, "status": status}


def _gemm(threads: int, rng: np.random.Generator) -> Iterator[Row]:
    """The yardstick for a fit that arithmetic limits, on the threads that the workers have."""
    probe = roofline.gemm(*rng.random((2, GEMM_ORDER, GEMM_ORDER)))
    with threadpool_limits(threads):
        samples = interleave({0: probe.call}, GEMM_REPEATS, rng)[0]
    settle()
    for seconds in samples:
        yield {"part": "gemm", "status": "trial", "seconds": seconds, "flops": probe.work}


def _first_calls(
    entrants: Sequence[Entrant], workers: Workers, settings: CompareSettings
) -> list[Task]:
    """A task for each library, with its first entrant that takes a small OLS or lasso problem."""
    X, y = gaussian(*FIRST_CALL_SHAPE)
    tasks: dict[str, Task] = {}
    for model in ("ols", "lasso"):
        contest = Contest.to_epsilon(problems.job_for(X, y, model, settings), settings.epsilon)
        for entrant in entrants:
            if entrant.takes(contest.job) and entrant.library not in tasks:
                rows = partial(_first_call, Entry(workers, entrant, contest), model)
                tasks[entrant.library] = Task(f"first call of {entrant.name}", rows)
    return list(tasks.values())


def _first_call(entry: Entry, model: str) -> Iterator[Row]:
    row = {"part": "first call", "model": model} | identity(entry.entrant)
    if times := entry.first_call():
        yield row | {"status": "trial", "seconds": times[0], "numba_seconds": times[1]}
    else:
        yield row | {"status": entry.status, "detail": entry.detail}
