"""Plans the study: first calls, real workloads (so that a budget spares them), then the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from fastreg.core.limits import usable_cores
from fastreg.data import catalogue
from fastreg.data.catalogue import FAMILIES, REAL_SETS, NamedProblem, RealData, Synthetic
from fastreg.data.r_sets import R_SETS
from fastreg.measure import roofline
from fastreg.measure.objective import Centred
from fastreg.measure.race.entrants import L1, SOLVERS, Entrant
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.race.peers import PEERS, RECIPES, installed
from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Rows, Task
from fastreg.measure.settings import parse_shape
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import interleave, settle
from fastreg.studies.compare import CompareSettings
from fastreg.studies.compare.races import first_call_rows, goal_for, label, race_rows
from fastreg.studies.compare.speedups import GEMM_COLUMNS
from fastreg.studies.compare.workloads import select, workload_rows

FIRST_CALL = Synthetic(200, 10)
GEMM_ORDER, GEMM_REPEATS = 2_000, 7
_HARNESS_COPIES = 6


def measure(settings: CompareSettings, recorder: Recorder) -> None:
    """Measure what the settings choose. A real set that is absent goes on record as skipped."""
    missing = _missing_libraries(settings.peer)
    load = cache(partial(_load, settings=settings, recorder=recorder))
    problems = _problems(settings, load, recorder)
    workloads = {}
    for workload in select(settings.workload):
        if problem := load(workload.data) if isinstance(workload.data, str) else workload.data:
            workloads[workload] = problem
    if not workloads and not (problems and settings.model):
        if recorder.skipped:
            return
        raise ValueError("there is nothing to compare: give --problem, --data or --workload")
    peers = [peer for peer in PEERS if peer.library not in missing]
    recipes = [recipe for recipe in RECIPES if recipe.library not in missing]
    threads = settings.threads or usable_cores()

    # On one thread, the scoring in this process leaves no BLAS thread spinning beside a worker.
    with threadpool_limits(1), Workers(threads, settings.timeout) as workers:
        entrants = [*SOLVERS, *recipes, *peers, *user_entrants(settings.solver, workers)]
        harness = Harness(workers, recorder.rng, settings.repeats, settings.patience)
        # Each worker holds a copy of X, and one at a time works on a few more.
        bytes_per_entry = 8 * (_HARNESS_COPIES + len({entrant.library for entrant in entrants}))
        tasks = []
        for problem in problems:
            for model in settings.model:
                # The optimum of OLS or ridge is certified on a dense copy.
                entries = problem.entries if model in L1 else problem.n * problem.d
                rows = partial(race_rows, problem, model, entrants, harness, settings)
                tasks.append(Task(f"{model} on {label(problem)}", rows, bytes_per_entry * entries))
        first_calls = _first_calls(entrants, workers, settings) if tasks else []
        harness = replace(harness, long_repeats=max(2, settings.repeats - 1))
        for workload, problem in workloads.items():
            rows = partial(workload_rows, workload, problem, peers, harness, settings.seed)
            tasks.append(Task(workload.name, rows, bytes_per_entry * problem.entries))
        if any(w.job == "ols" and p.n > p.d >= GEMM_COLUMNS for w, p in workloads.items()):
            tasks.append(Task("gemm rate", partial(_gemm_rows, threads, recorder.rng)))
        missing_peers = Task("missing peers", partial(_missing_rows, missing))
        real = {workload.name for workload in workloads if workload.origin == "real"}
        tasks = sorted(recorder.shuffled(tasks), key=lambda task: task.key not in real)
        recorder.run([missing_peers, *first_calls, *tasks], shuffle=False)


def _problems(
    settings: CompareSettings, load: Callable[[str], NamedProblem | None], recorder: Recorder
) -> list[NamedProblem]:
    """The user's table and the problems that --problem names, each once."""
    specs = list(settings.problem or (() if settings.workload else ["all"]))
    if "all" in specs:
        specs += [*FAMILIES, *REAL_SETS]
    found = [load(spec) for spec in specs if spec not in ("all", "none")]
    if settings.data is not None:
        table = catalogue.load_table(Path(settings.data), settings.target, settings.reading)
        found.insert(0, _checked(table, recorder))
    return list({label(problem): problem for problem in found if problem}.values())


def _load(spec: str, settings: CompareSettings, recorder: Recorder) -> NamedProblem | None:
    """The problem that a spec names, such as `wine` or `tall:1e5x20`; None if it is absent."""
    if spec in REAL_SETS or spec in R_SETS:
        try:
            return _checked(catalogue.load(spec), recorder)
        except FileNotFoundError as absent:
            recorder.skip(spec, str(absent))
            return None
    family, _, shape = spec.partition(":")
    if family not in FAMILIES:
        names = ", ".join([*FAMILIES, *REAL_SETS, *R_SETS])
        raise ValueError(
            f"--problem takes {names}, all or none, and a size as in "
            f"tall:100000x20 for the first {len(FAMILIES)}; got {spec!r}"
        )
    n, d = parse_shape(shape, f"--problem {family}:") if shape else FAMILIES[family]
    if n < 3 or (family == "ill-conditioned" and n <= d):
        raise ValueError(f"--problem {spec} has too few rows or columns")
    return catalogue.from_family(family, n, d, settings.kappa, settings.correlation)


def _checked(problem: RealData, recorder: Recorder) -> RealData:
    """Pass on the reader's notes, and refuse data that leaves nothing to fit."""
    recorder.note(*(f"{problem.title}: {note}" for note in problem.dataset.notes))
    if not Centred(*problem.draw()).l1_max:
        raise ValueError(
            f"{problem.title} leaves nothing to fit: its target or all its features are constant"
        )
    return problem


def _missing_libraries(chosen: Sequence[str]) -> dict[str, RunStatus]:
    """The peers' libraries that are not installed or not chosen."""
    libraries = sorted({peer.library for peer in PEERS})
    for name in chosen:
        if name not in (*libraries, "all"):
            raise ValueError(f"--peer must be one of {', '.join(libraries)} or all, got {name!r}")
    missing = {}
    for library in libraries:
        if not installed(library):
            missing[library] = RunStatus.ABSENT
        elif library not in chosen and "all" not in chosen:
            missing[library] = RunStatus.LEFT_OUT
    return missing


def _missing_rows(missing: dict[str, RunStatus]) -> Rows:
    for library, status in missing.items():
        yield {"part": "peers", "solver": library, "library": library, "status": status}


def _gemm_rows(threads: int, rng: np.random.Generator) -> Rows:
    """Time BLAS's matrix product on the workers' threads, as the yardstick for a large fit."""
    probe = roofline.gemm(*rng.random((2, GEMM_ORDER, GEMM_ORDER)))
    with threadpool_limits(threads):
        samples = interleave({"gemm": probe.call}, GEMM_REPEATS, rng)["gemm"]
    settle()
    for seconds in samples:
        yield {"part": "gemm", "status": RunStatus.TRIAL, "seconds": seconds, "flops": probe.work}


def _first_calls(
    entrants: Sequence[Entrant], workers: Workers, settings: CompareSettings
) -> list[Task]:
    """A task for each library, with its first entrant that takes a small OLS or lasso problem."""
    tasks: dict[str, Task] = {}
    for model in ("ols", "lasso"):
        goal = goal_for(*FIRST_CALL.draw(), model, settings)
        for entrant in entrants:
            if entrant.takes(goal.instance) and entrant.library not in tasks:
                rows = partial(first_call_rows, Measurement(workers, entrant, goal), model)
                tasks[entrant.library] = Task(f"first call of {entrant.name}", rows)
    return list(tasks.values())
