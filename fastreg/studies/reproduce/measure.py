"""Each paper's experiments, as tasks. A row's `experiment` column says which one made it."""

from functools import partial

from fastreg.data import catalogue
from fastreg.measure.recorder import Recorder, Task
from fastreg.studies.reproduce import ReproduceSettings, al_bazzaz, ma_li_cai
from fastreg.studies.reproduce.published import BOSTON, CALIFORNIA, GET_CALIFORNIA, METHODS


def measure(settings: ReproduceSettings, recorder: Recorder) -> None:
    """Run the tasks in the order of the papers, since nothing here is timed."""
    boston, tasks = catalogue.load("boston").dataset, []
    sets = {BOSTON: (boston.X, boston.y)}
    try:
        california = catalogue.load("california").dataset
    except FileNotFoundError:
        recorder.skip(CALIFORNIA, f"the data set is absent. {GET_CALIFORNIA}")
    except ValueError as error:
        raise ValueError(f"{error} {GET_CALIFORNIA}") from None
    else:
        used, listed = al_bazzaz.california_features(california)
        sets[CALIFORNIA] = used, california.y
        rows = partial(al_bazzaz.variants, used, listed, california.y)
        tasks.append(Task("California, other protocols", rows))
    for name, data in sets.items():
        for method in METHODS:
            rows = partial(al_bazzaz.table, name, *data, method, settings.tol)
            tasks.append(Task(f"{name}, {method}", rows))
        tasks.append(Task(f"{name}, predictions", partial(al_bazzaz.predictions, name, *data)))
        tasks.append(Task(f"{name}, the algorithms", partial(al_bazzaz.algorithms, name, *data)))
    split = ma_li_cai.TrainTestSplit.of(boston)
    tasks += [
        Task("Table 3", partial(ma_li_cai.table, split, settings.seed)),
        Task("Simple and multiple regression", partial(ma_li_cai.formulas, split)),
        Task("Grid searches", partial(ma_li_cai.searches, split)),
        Task("SGD over seeds", partial(ma_li_cai.seeds, split, settings.seed, settings.seeds)),
    ]
    recorder.run(tasks, shuffle=False)
