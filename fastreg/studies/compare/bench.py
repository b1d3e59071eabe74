"""One machine's side of a study: its worker processes and entrants, and the rows that they give.

The tasks of a study are `on_bench` calls. They pickle, so the same ones run here or on a cluster.
"""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import numpy as np
from threadpoolctl import threadpool_limits

from fastreg.core.limits import usable_cores
from fastreg.data.catalogue import Synthetic
from fastreg.measure import cluster, machine
from fastreg.measure.race.entrants import AUTOMATIC_SOLVERS, PUBLIC_CALLS, SOLVERS, Entrant
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.race.peers import PEERS, RECIPES, installed
from fastreg.measure.race.serve import Failure
from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import NotMeasured, Rows
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import interleave, settle
from fastreg.studies.compare import L1_MODELS, CompareSettings
from fastreg.studies.compare.grid import Race
from fastreg.studies.compare.races import goal_for, identity, race_rows
from fastreg.studies.compare.reuse import Row, Stored
from fastreg.studies.compare.workloads import workload_rows

FIRST_CALL = Synthetic(200, 10)
GEMM_ORDER, GEMM_REPEATS = 2_000, 7


@dataclass(frozen=True)
class Setup:
    """What a machine needs to take part: the settings and, if it is remote, the solvers' files."""

    settings: CompareSettings
    files: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid4().hex)


class Bench:
    """Runs races on this machine. Its worker processes last from one race to the next."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self.settings = setup, setup.settings
        self._rng = np.random.default_rng(self.settings.seed)
        self._resources = ExitStack()
        self._workers: dict[int, Workers] = {}

    def close(self) -> None:
        """End the worker processes, and remove the copies of the solvers' files."""
        self._resources.close()

    @cached_property
    def missing(self) -> dict[str, RunStatus]:
        """The peers' libraries that are not installed or not chosen."""
        chosen, libraries = self.settings.peer, sorted({peer.library for peer in PEERS})
        for name in chosen:
            if name not in (*libraries, "all", "none"):
                names = ", ".join(libraries)
                raise ValueError(f"--peer must be one of {names}, all or none, got {name!r}")
        left_out = [] if "all" in chosen else [name for name in libraries if name not in chosen]
        absent = [name for name in libraries if not installed(name)]
        statuses = dict.fromkeys(left_out, RunStatus.LEFT_OUT)
        return dict(sorted((statuses | dict.fromkeys(absent, RunStatus.ABSENT)).items()))

    @cached_property
    def users(self) -> list[Entrant]:
        """The user's solvers, loaded from any files that came with the setup."""
        homes = {}
        for spec, files in self._setup.files.items():
            homes[spec] = Path(
                self._resources.enter_context(tempfile.TemporaryDirectory())
            ).resolve()
            for name, content in files.items():
                (homes[spec] / name).parent.mkdir(parents=True, exist_ok=True)
                (homes[spec] / name).write_bytes(content)
        threads = self._threads(min(self.settings.threads, default=None), check=False)
        return user_entrants(self.settings.solver, self._pool(threads), homes)

    def entrants(self, race: Race) -> list[Entrant]:
        """List the chosen solvers and peers that take the race, and all of the user's."""
        ours: Sequence[Entrant]
        if race.workload:
            # statsmodels also computes the coefficients' covariance, and is never the fastest.
            ours, peers = PUBLIC_CALLS, [peer for peer in PEERS if peer.library != "statsmodels"]
        else:
            ours = AUTOMATIC_SOLVERS if self.settings.builtin == "auto" else SOLVERS
            peers = [*RECIPES, *PEERS]
        chosen = [] if self.settings.builtin == "none" else list(ours)
        chosen += [peer for peer in peers if peer.library not in self.missing]
        return [entrant for entrant in chosen if entrant.takes(race.outline)] + self.users

    def race_rows(self, race: Race, stored: Sequence[Row]) -> Rows:
        """Run a race. Of the `stored` rows, those that still hold are not measured again."""
        settings, threads = self.settings, self._threads(race.threads)
        place = {
            "threads": threads,
            "machine": machine.local_label(),
            "race": race.digest(settings),
        }
        earlier = Stored(stored, place, self.entrants(race))
        harness = Harness(self._pool(threads), self._rng, settings.repeats, settings.patience)
        fresh: Iterable[Row] = []
        if (entrants := earlier.to_measure()) and race.workload:
            harness = replace(harness, long_repeats=max(2, settings.repeats - 1))
            fresh = workload_rows(
                race.workload, race.problem, entrants, harness, settings.seed, race.intercept
            )
        elif entrants:
            fresh = race_rows(race, entrants, harness, settings)
        place = race.axes | place | {"variant": race.variant(settings)}
        yield from earlier.joined([row | place for row in fresh])

    def first_call_rows(self, stored: Sequence[Row]) -> Rows:
        """Time each library's imports and first solve of a tiny problem, in a new worker."""
        threads = self._threads(min(self.settings.threads, default=None))
        place = {"threads": threads, "machine": machine.local_label()}
        models = dict.fromkeys("lasso" if it in L1_MODELS else "ols" for it in self.settings.model)
        timed = set()
        for model in sorted(models, reverse=True):
            race = Race(FIRST_CALL, model, l1_share=0.05, epsilon=1e-8)
            goal = goal_for(race, *FIRST_CALL.draw(), CompareSettings())
            for entrant in self.entrants(race):
                if entrant.takes(goal.instance) and entrant.library not in timed:
                    timed.add(entrant.library)
                    row = {"part": "first call", "model": model, **identity(entrant), **place}
                    yield from Stored(stored, place, [entrant]).joined([]) or [
                        row | _first_call(Measurement(self._pool(threads), entrant, goal))
                    ]

    def missing_rows(self) -> Rows:
        """Put on record the peers that do not take part."""
        for library, status in self.missing.items():
            row = {"part": "peers", "solver": library, "library": library, "status": status}
            yield row | {"machine": machine.local_label()}

    def gemm_rows(self, wanted: int | None) -> Rows:
        """Time BLAS's matrix product on the workers' threads, as the yardstick for a large fit."""
        from fastreg.measure import roofline  # loads Numba

        probe = roofline.gemm(*self._rng.random((2, GEMM_ORDER, GEMM_ORDER)))
        with threadpool_limits(threads := self._threads(wanted)):
            samples = interleave({"gemm": probe.call}, GEMM_REPEATS, self._rng)["gemm"]
        settle()
        row = {"part": "gemm", "status": RunStatus.TRIAL, "flops": probe.work, "threads": threads}
        for seconds in samples:
            yield row | {"seconds": seconds, "machine": machine.local_label()}

    def _threads(self, wanted: int | None, check: bool = True) -> int:
        cores = usable_cores()
        if check and (wanted or 1) > cores:
            raise NotMeasured(f"it needs {wanted} threads, and its worker has {cores} cores")
        return wanted or min(cores, cluster.allotted_threads() or cores)

    def _pool(self, threads: int) -> Workers:
        if threads not in self._workers:
            workers = Workers(threads, self.settings.timeout)
            self._workers[threads] = self._resources.enter_context(workers)
        return self._workers[threads]


def _first_call(measurement: Measurement) -> Row:
    try:
        seconds, compiling = measurement.first_call()
    except Failure as failure:
        return {"status": failure.status, "detail": failure.detail}
    return {"status": RunStatus.TRIAL, "seconds": seconds, "numba_seconds": compiling}


_benches: dict[str, Bench] = {}


def bench_for(setup: Setup) -> Bench:
    """Return this process's bench for a study. One that an earlier study left open is closed."""
    if setup.token not in _benches:
        for token in list(_benches):
            close_bench(token)
        _benches[setup.token] = Bench(setup)
    return _benches[setup.token]


def close_bench(token: str) -> None:
    """Close this process's bench for a study, if it has one."""
    if token in _benches:
        _benches.pop(token).close()


def on_bench(setup: Setup, method: Callable[..., Rows], *arguments: object) -> list[Row]:
    """Collect the rows of a method of `Bench`, in whichever process calls this."""
    # On one thread, the scoring in this process leaves no BLAS thread spinning beside a worker.
    with threadpool_limits(1):
        return list(method(bench_for(setup), *arguments))
