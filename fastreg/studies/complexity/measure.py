"""Runs the study's measurements, or reads them from elsewhere."""

from pathlib import Path

from threadpoolctl import threadpool_info

from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Task
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.imported import imported_rows
from fastreg.studies.complexity.phases import Phases
from fastreg.studies.complexity.races import DIRECT, ITERATIVE, Races


def measure(settings: ComplexitySettings, recorder: Recorder) -> None:
    if settings.source is not None:
        rows = imported_rows(Path(settings.source), settings.reading)
        recorder.run([Task(settings.source, lambda: rows.to_dict("records"))])
        return
    threads = settings.threads or max(pool["num_threads"] for pool in threadpool_info())
    with Workers(threads, settings.timeout) as workers:
        users = user_entrants(settings.solver, workers)
        for user in users:
            if user.name in (*DIRECT, *ITERATIVE, *ops.OPERATIONS):
                raise ValueError(f"--solver: {user.name} is a name that the study uses; rename it")
        phases, races = Phases(settings, recorder.rng), Races(settings, recorder, workers, users)
        first, *later = (phases.timing_tasks(turn) for turn in range(settings.repeats))
        growth = races.growth_tasks()
        # Repeats come last, so that a run cut short by its budget still covers the grid. A user's
        # solver meets the smallest size first: if it hangs there, it is spared the others.
        stages = [first, phases.memory_tasks(), growth[:1], growth[1:], races.map_tasks(), *later]
        tasks = [stage[i] for stage in stages for i in recorder.rng.permutation(len(stage))]
        recorder.run(tasks, shuffle=False)
