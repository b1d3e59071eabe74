"""Plans the study: first calls, real workloads (so that a budget spares them), then the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from fastreg.core.limits import usable_cores
from fastreg.measure.cluster import Cluster
from fastreg.measure.race.user_code import UserCode
from fastreg.measure.recorder import Recorder, Rows, Task
from fastreg.studies.compare import L1_MODELS, CompareSettings, grid
from fastreg.studies.compare.bench import Bench, Setup, bench_for, close_bench, on_bench
from fastreg.studies.compare.grid import Race
from fastreg.studies.compare.problems import Problems
from fastreg.studies.compare.reuse import Row, keep_if_narrower, stored_rows
from fastreg.studies.compare.speedups import is_compute_bound
from fastreg.studies.compare.workloads import select

_HARNESS_COPIES = 6


def measure(settings: CompareSettings, recorder: Recorder) -> None:
    """Run the grid that the settings describe, on this machine or on a cluster."""
    if not settings.scheduler and (most := max(settings.threads, default=1)) > usable_cores():
        raise ValueError(f"--threads is {most}, but only {usable_cores()} cores are usable")
    setup = Setup(settings)
    with ExitStack() as resources:
        resources.callback(close_bench, setup.token)
        bench = bench_for(setup)
        if not (races := _races(bench, recorder)):
            return
        cluster = None
        if settings.scheduler:
            files = {spec: UserCode.parse(spec, "--solver").files() for spec in settings.solver}
            setup = Setup(settings, files)
            cluster = Cluster(settings.scheduler, partial(close_bench, setup.token), recorder.note)
            resources.enter_context(cluster)
        stored: dict[str, list[Row]] = {}
        if settings.reuse:
            stored = stored_rows(recorder)
            keep_if_narrower(stored, {(it.digest(settings), it.threads) for it in races}, recorder)
        tasks = {_race_task(setup, bench, race, stored): race for race in races}
        real = {
            task for task, race in tasks.items() if race.workload and race.workload.origin == "real"
        }
        others = recorder.shuffled([*tasks, *_gemm_tasks(setup, races)])
        first = [Task("missing peers", partial(on_bench, setup, Bench.missing_rows))]
        if not all(race.workload for race in races):
            rows = stored.get("first call", [])
            first += [_task("first calls", setup, Bench.first_call_rows, rows)]
        ordered = first + sorted(others, key=lambda task: task not in real)
        if cluster:
            bench.close()
        recorder.run(ordered, shuffle=False, executor=cluster.run if cluster else None)


def _races(bench: Bench, recorder: Recorder) -> list[Race]:
    """The races that have entrants. Raises ValueError if nothing was chosen."""
    settings, problems = bench.settings, Problems(bench.settings, recorder)
    missing, chosen = bench.missing, problems.chosen()
    workloads = {}
    for workload in select(settings.workload):
        data = workload.data
        if problem := problems.named(data) if isinstance(data, str) else data:
            workloads[workload] = problem
    planned = grid.races(settings, chosen, workloads, bench.users)
    if not planned and not recorder.skipped:
        raise ValueError("there is nothing to compare: give --problem, --data or --workload")
    if settings.scheduler:  # its workers may have other peers
        return planned
    entered = {entrant.library for race in planned for entrant in bench.entrants(race)}
    if planned and not entered:
        raise ValueError("there is nothing to compare: no chosen solver or peer takes these races")
    if idle := sorted({*settings.peer} - {"all", "none", *missing, *entered}):
        recorder.note(f"These peers have no solver for any of the races: {', '.join(idle)}.")
    return planned


def _race_task(setup: Setup, bench: Bench, race: Race, stored: dict[str, list[Row]]) -> Task:
    settings, problem = setup.settings, race.problem
    name = race.name if race.workload else f"{race.model} on {race.name}"
    varied = {axis: at for axis, at in race.axes.items() if at and len(vars(settings)[axis]) > 1}
    key = ", ".join([name, *(f"{axis}={at}" for axis, at in varied.items())])
    # The optimum of OLS or ridge is certified on a dense copy.
    entries = problem.entries if race.workload or race.model in L1_MODELS else problem.n * problem.d
    # Each worker holds a copy of X, and one at a time works on a few more.
    workers = len({entrant.library for entrant in bench.entrants(race)}) * len(
        settings.threads or [1]
    )
    task = _task(key, setup, Bench.race_rows, stored.get(race.digest(settings), []), race)
    return replace(task, bytes=8 * (_HARNESS_COPIES + workers) * entries)


def _task(
    key: str, setup: Setup, method: Callable[..., Rows], stored: list[Row], *arguments: object
) -> Task:
    """Make a task that is best run on the machine that measured its stored rows."""
    home = str(stored[0]["machine"]) if stored else None
    return Task(key, partial(on_bench, setup, method, *arguments, stored), machine=home)


def _gemm_tasks(setup: Setup, races: Sequence[Race]) -> Iterator[Task]:
    fits = ((race, race.problem) for race in races if race.workload)
    large = (race for race, X in fits if is_compute_bound(race.model, X.n, X.d, X.sparse))
    for threads in dict.fromkeys(race.threads for race in large):
        rows = partial(on_bench, setup, Bench.gemm_rows, threads)
        yield Task(f"gemm rate, threads={threads or 'all'}", rows)
