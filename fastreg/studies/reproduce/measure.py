"""Each paper's experiments, as tasks. A row's `experiment` column says which one made it."""

from functools import partial

from fastreg.data import bundled
from fastreg.measure.recorder import Recorder, Task
from fastreg.studies.reproduce import ReproduceSettings, first, published, second
from fastreg.studies.reproduce.published import BOSTON, CALIFORNIA, METHODS


def measure(settings: ReproduceSettings, recorder: Recorder) -> None:
    """Nothing here is timed, so the tasks run in the order of the papers."""
    boston, tasks = bundled.boston(), []
    sets = {BOSTON: (boston.X, boston.y)}
    if path := bundled.external(published.CALIFORNIA_FILE):
        used, listed, y = first.california(path)
        sets[CALIFORNIA] = used, y
        tasks.append(Task("California, other protocols", partial(first.variants, used, listed, y)))
    else:
        recorder.skip(CALIFORNIA, f"the data set is absent. {published.GET_CALIFORNIA}")
    for name, data in sets.items():
        for method in METHODS:
            rows = partial(first.table, name, *data, method, settings.tol)
            tasks.append(Task(f"{name}, {method}", rows))
        tasks.append(Task(f"{name}, predictions", partial(first.predictions, name, *data)))
        tasks.append(Task(f"{name}, the algorithms", partial(first.algorithms, name, *data)))
    split = second.Split.of(boston)
    tasks += [
        Task("Table 3", partial(second.table, split, settings.seed)),
        Task("Simple and multiple regression", partial(second.formulas, split)),
        Task("Grid searches", partial(second.searches, split)),
        Task("SGD over seeds", partial(second.seeds, split, settings.seed, settings.seeds)),
    ]
    recorder.run(tasks, shuffle=False)
