import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest
from scipy import sparse

from fastreg.data.synthetic import gaussian
from fastreg.measure.calls import Answer, Instance
from fastreg.measure.jobs import JOBS, Goal, JobOptions
from fastreg.measure.memory import peak_growth
from fastreg.measure.race.entrants import TOL, Entrant
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.race.stopwatch import TimedAnswer
from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers

SOLVERS = """
import functools, itertools, os, sys, time
import numpy as np

def right(X, y):
    assert abs(X.mean(axis=0)).max() < 1e-12 and abs(y.mean()) < 1e-12
    return np.linalg.lstsq(X, y)[0]
def ridge(X, y, l2):
    return np.linalg.solve(X.T @ X + len(y) * l2 * np.eye(X.shape[1]), X.T @ y)[:, None]
def noisy(X, y):
    print("x" * 100_000); os.write(1, b"y"); os.write(2, b"z")
    return list(right(X, y))
def mutates(X, y):
    coef = right(X, y); X[:] = 1; y[:] = 1
    return coef
def loose(X, y, tol): return right(X, y) * (1 - tol)
def steps(X, y, max_iter): return right(X, y) * (1 - 0.5**max_iter)
def halves(X, y):
    coef = np.zeros(X.shape[1])
    while True:
        coef += (right(X, y) - coef) / 2
        yield coef
def stalls(X, y): yield right(X, y) / 2
def wrong(X, y): return right(X, y) * 1.01
def nan(X, y): return right(X, y) * np.nan
def short(X, y): return right(X, y)[1:]
def pair(X, y): return right(X, y), 0.0
def raises(X, y): raise RuntimeError("no luck")
def asks(X, y): return input()
def exits(X, y): sys.exit(3)
def dies(X, y): os.abort()
def hangs(X, y):
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as calls:
        calls.write(f"{os.getpid()} ")
    time.sleep(1000)
def odd(X, y, z): pass
def ista(X, y, l1, l2=0.0, w0=None, eta=1.0):
    w, step = w0, eta / (np.linalg.norm(X @ np.eye(X.shape[1]), 2) ** 2 / len(y) + l2)
    while True:
        w = w - step * (X.T @ (X @ w - y) / len(y) + l2 * w)
        w = w - np.clip(w, -step * l1, step * l1)
        yield w
def cold(X, y, l1): return ista(X, y, l1, w0=np.zeros(X.shape[1]))
short_steps = functools.partial(ista, eta=0.25)
def only_sparse(X, y, l1):
    assert X.format == "csc"
    return cold(X, y, l1)
only_sparse.sparse = True
def whole(X, y, l1_path):
    return [list(itertools.islice(cold(X, y, l1), 200))[-1] for l1 in l1_path]
RATES = itertools.count()
def speeds_up(X, y):
    slow, coef = not next(RATES), right(X, y)
    time.sleep(0.03)  # so long a call is a whole sample
    yield from (coef * (1 - (0.5 if slow else 0.1) ** k) for k in range(1, 99))
def freezes(X, y):
    yield from itertools.islice(halves(X, y), 5)
    time.sleep(1000)
class Bare:
    def fit(self, X, y): self.coef_ = right(X, y)
bare = Bare()
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(SOLVERS)
    return tmp_path / "mine.py"


def goal(job="ols", **penalties):
    X, y = gaussian(40, 3)
    return Goal.of_epsilon(Instance(job, X + 5, y + 5, **penalties), 1e-8)


def entered(spec, goal, timeout=200):
    with Workers(threads=1, timeout=timeout) as workers:
        measurement = Measurement(workers, *user_entrants([spec], workers), goal, min_time=1e-4)
        measurement.tune(), measurement.time(), measurement.time()
    return measurement


@pytest.mark.parametrize(
    ("name", "status", "detail"),
    [
        ("right", "converged", ""),
        ("noisy", "converged", ""),
        ("mutates", "converged", ""),
        ("stalls", "not converged", "0.25"),
        ("wrong", "wrong", "0.0001"),
        ("nan", "wrong", "not finite"),
        ("short", "wrong", "not 3 coefficients"),
        ("pair", "error", "only the coefficients"),
        ("raises", "error", "no luck (mine.py, line"),
        ("asks", "error", "EOFError"),
        ("exits", "crashed", "exit code 3"),
        ("dies", "crashed", "signal 6"),
    ],
)
def test_each_kind_of_solver_gets_its_status(file, name, status, detail):
    measurement = entered(f"{file}:{name}", goal())
    assert (measurement.entrant.name, measurement.status) == (name, status)
    assert detail in measurement.detail
    assert len(measurement.runs) == (2 if status == "converged" else 0)


def test_a_hanging_solver_is_killed_and_not_repeated(file):
    assert entered(f"{file}:hangs", goal(), timeout=1).status == "timeout"
    (pid,) = (file.parent / "calls").read_text().split()
    assert not psutil.pid_exists(int(pid))


def test_start_up_is_not_on_the_timeout(file):
    file.write_text(SOLVERS + "time.sleep(1.5)")
    assert entered(f"{file}:right", goal(), timeout=1).status == "converged"


def test_a_penalty_needs_its_keyword(file):
    assert entered(f"{file}:ridge", goal("ridge", l2=0.1)).status == "converged"
    assert entered(f"{file}:ridge", goal("enet", l1=0.1, l2=0.1)).status == "unsupported"


def test_iterative_solvers_are_tuned_or_followed(file):
    assert entered(f"{file}:halves", goal()).best.iterations == 14  # 4 ** -14 < 1e-8 < 4 ** -13
    assert 14 <= entered(f"{file}:steps", goal()).best.setting <= 16
    assert 1e-5 <= entered(f"{file}:loose", goal()).best.setting <= 1e-4


def test_sparse_data_arrives_dense_and_centred(file):
    X, y = gaussian(40, 3)
    sparse_goal = Goal.of_epsilon(Instance("ols", sparse.csr_array(X + 1), y), 1e-8)
    assert entered(f"{file}:right", sparse_goal).status == "converged"


def raced(specs, *goals):
    """Return each goal's measurements by name."""
    with Workers(threads=1, timeout=200) as workers:
        entrants = user_entrants(specs, workers)
        harness = Harness(workers, np.random.default_rng(0), repeats=1, min_time=1e-4)
        return [{m.entrant.name: m for m in harness.race(goal, entrants)} for goal in goals]


def job_goal(job):
    return JOBS[job](job, *gaussian(40, 3), JobOptions(alphas=8, folds=3))


def test_each_point_of_a_grid_and_a_partial_get_their_own_parameters(file):
    specs = [f"{file}:ista[eta=[0.25, 1.0]]", f"{file}:short_steps"]
    (found,) = raced(specs, goal("lasso", l1=0.1))
    counts = {name: measurement.best.iterations for name, measurement in found.items()}
    assert counts["ista[eta=0.25]"] == counts["short_steps"] > 3 * counts["ista[eta=1.0]"]


def test_a_path_is_taken_whole_or_warm_started_or_fitted_cold(file):
    specs = [f"{file}:{name}" for name in ("ista", "cold", "whole")]
    path, search = raced(specs, job_goal("lasso-path"), job_goal("lasso-cv"))
    assert all(measurement.converged for measurement in path.values())
    assert path["ista"].best.iterations < path["cold"].best.iterations
    assert search["whole"].converged
    assert {search[name].status for name in ("ista", "cold")} == {"unsupported"}


def test_sparse_data_arrives_as_it_is_where_the_solver_takes_it(file):
    X, y = gaussian(40, 3)
    aim = Goal.of_epsilon(Instance("lasso", sparse.csc_array(X), y, 0.1, 0, False), 1e-8)
    (found,) = raced([f"{file}:only_sparse", f"{file}:cold"], aim)
    assert [(m.converged, m.dense_copy) for m in found.values()] == [(True, False), (True, True)]


def test_estimators_get_the_penalties_as_alpha_and_do_the_jobs_they_have_methods_for():
    specs = [f"sklearn.linear_model:{name}" for name in ("ElasticNet", "Ridge")]
    enet, ridge, predict, chunks = raced(
        specs, *map(job_goal, ["enet", "ridge", "predict", "partial-fit"])
    )
    assert all(m.converged for m in (enet["ElasticNet"], *ridge.values(), predict["Ridge"]))
    assert enet["ElasticNet"].entrant.user.sparse
    assert enet["Ridge"].detail.startswith("it declares no l1")
    assert "partial_fit" in chunks["Ridge"].detail


BENCHOPT = """
import numpy as np
from benchopt import BaseSolver
from mine import ista

class Called(BaseSolver):
    name, sampling_strategy, parameters = "ISTA", "callback", {"eta": [0.5, 1.0]}
    def skip(self, X, y, lmbd, fit_intercept): return self.eta > 1, "too long a step"
    def set_objective(self, X, y, lmbd, fit_intercept): self.problem = X, y, lmbd / len(y)
    def get_result(self): return {"beta": self.w}
    def run(self, go_on):
        self.w = np.zeros(3)
        iterates = ista(*self.problem, w0=self.w, eta=self.eta)
        while go_on(): self.w = next(iterates)

class Counted(Called):
    name, sampling_strategy = "counted", "iteration"
    def run(self, n_iter): super().run(iter([True] * n_iter + [False]).__next__)
"""


def test_a_benchopt_class_runs_by_its_own_strategy_and_parameters(file):
    pytest.importorskip("benchopt")
    (theirs := file.with_name("theirs.py")).write_text(BENCHOPT)
    (found,) = raced([f"{theirs}:Called", f"{theirs}:Counted[eta=[1,3]]"], goal("lasso", l1=0.1))
    assert {name: m.detail for name, m in found.items() if not m.converged} == {
        "counted[eta=3]": "too long a step"
    }
    steps = found["ISTA[eta=1.0]"].best.iterations - 1  # it calls back before its first step
    assert steps <= found["counted[eta=1]"].best.setting < 4 * steps
    assert found["ISTA[eta=0.5]"].best.iterations > steps + 1


def test_a_generator_that_varies_is_not_held_to_the_count_of_its_trial(file):
    measurement = entered(f"{file}:speeds_up", replace(goal(), target=3e-8))
    assert [run.iterations for run in (measurement.best, *measurement.runs)] == [13, 4, 4]


def test_a_generator_that_stalls_keeps_its_curve(file):
    measurement = entered(f"{file}:freezes", goal(), timeout=1)
    assert measurement.status == "timeout"
    assert [run.error for run in measurement.trials] == pytest.approx(0.25 ** np.arange(1, 5))


def test_estimators_by_module_and_in_pipelines(tmp_path, monkeypatch):
    (tmp_path / "piped.py").write_text(
        "from sklearn import linear_model, pipeline, preprocessing\n"
        "model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge(1e-9))"
    )
    monkeypatch.chdir(tmp_path)
    assert entered("piped:model", goal()).status == "converged"
    assert entered("sklearn.linear_model:LinearRegression", goal()).status == "converged"


@pytest.mark.parametrize("name", ["Bare", "bare"])
def test_an_estimator_needs_nothing_but_fit(file, name):
    assert entered(f"{file}:{name}", goal()).status == "converged"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("{file}", "file.py:name"),
        ("absent.py:f", "no file absent.py"),
        ("{file}:absent", "no attribute 'absent'"),
        ("{file}:odd", "'z'"),
        ("{file}:ista[beta=1]", "'beta'"),
        ("{file}:ista[l1=1]", "the study sets l1"),
        ("{file}:ista[0.5]", "write parameters once each"),
        ("{file}:ista[eta=1,eta=2]", "write parameters once each"),
        ("no_such_module:f", "No module named"),
    ],
)
def test_a_solver_that_cannot_be_loaded_is_refused_with_the_cause(file, spec, cause):
    with Workers(1, 200) as workers, pytest.raises(ValueError, match=cause):
        user_entrants([spec.format(file=file)], workers)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_an_unguarded_script(file, stop):
    script, calls = file.parent / "script.py", file.parent / "calls"
    script.write_text(f"""
import signal, numpy as np
from fastreg.measure.race.harness import Goal, Instance, Measurement, Workers
from fastreg.measure.race.user import user_entrants
signal.signal(signal.SIGINT, signal.default_int_handler)
with Workers(1, 500) as workers:
    for entrant in user_entrants([r"{file}:right", r"{file}:hangs"], workers):
        goal = Goal.of_epsilon(Instance("ols", np.eye(3), np.arange(3.0)), 1e-8)
        Measurement(workers, entrant, goal).tune()
""")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    parent = psutil.Popen([sys.executable, script], stderr=subprocess.DEVNULL, env=environment)
    while not calls.exists():
        assert parent.poll() is None
        time.sleep(0.05)
    workers = parent.children()
    parent.send_signal(stop)
    parent.wait()
    assert len(workers) == 2
    for _ in range(400):
        if not any(map(alive, workers)):
            return
        time.sleep(0.05)
    pytest.fail("a worker is still there")


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Scripted:
    """Stands in for the workers: the error is the tolerance, and each decade costs a second."""

    timeout = 100

    def call(self, library, instance, function, *arguments, timeout=None):
        tol = function.__self__.setting
        return TimedAnswer(Answer(np.array(tol)), -np.log10(tol))


def scripted(**options):
    entrant = Entrant("peer", "peer", ["ols"], partial, TOL)
    aim = Goal(Instance("ols", None, None), lambda answer: float(answer.values), 4e-6, "tol")
    measurement = Measurement(Scripted(), entrant, aim)
    measurement.tune(**options)
    return measurement


def test_tuning_finds_the_cheapest_setting_to_half_a_decade():
    assert scripted().best.setting == pytest.approx(10**-5.5)
    assert len(scripted(start=10**-5.5).trials) == 1
    assert scripted(start=1e-4).best.setting == pytest.approx(10**-5.5)


def test_a_peer_far_behind_is_not_tuned_further():
    measurement = scripted(cutoff=2)
    measurement.time()
    assert (measurement.status, len(measurement.trials), measurement.runs) == ("outpaced", 2, [])


def test_peak_growth_sees_a_temporary_array():
    assert peak_growth(lambda: np.ones(4_000_000).sum()) == pytest.approx(32e6, rel=0.15)
