"""What decides the headline: a workload's race and its speed-up, on a simulated clock."""

import itertools
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fastreg.data.catalogue import RealData, Synthetic, checked_arrays
from fastreg.measure.race import stopwatch
from fastreg.measure.race.entrants import TOL, Entrant
from fastreg.measure.race.harness import Harness
from fastreg.measure.workloads import WORKLOADS, Workload
from fastreg.studies.compare import CompareSettings, workloads
from fastreg.studies.compare.analyse import analyse
from fastreg.studies.compare.bench import Setup
from fastreg.studies.compare.grid import Race
from fastreg.studies.compare.measure import _gemm_tasks
from fastreg.studies.compare.races import race_rows

DATA = Synthetic(30, 2)
WORKLOAD = Workload("ols", DATA, "test")
OPTIMUM = WORKLOAD.goal(DATA).scorer.coef


class Bench:
    """Stands in for the workers and the clock. Only the entrants' calls take time."""

    timeout = 1e6

    def __init__(self, monkeypatch):
        self.now, self.turns = 0.0, []
        monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=lambda: self.now))

    def call(self, library, instance, function, *arguments, timeout=None):
        self.turns.append((library, "F" if instance.X.flags.f_contiguous else "C"))
        timer = SimpleNamespace(start=lambda: None, report=None, compiler_seconds=0)
        return function(instance, timer, *arguments)

    def entrant(self, name, seconds, error=lambda tol: 0, tuning=None):
        """`seconds` is a number, or a function of the instance and the tolerance."""

        def prepare(instance, tol=None):
            def call():
                self.now += seconds(instance, tol) if callable(seconds) else seconds
                return OPTIMUM * (1 + error(tol))

            return call

        return Entrant(name, name, ["ols"], prepare, tuning)

    def race(self, our_seconds, *peers, repeats=3):
        """Return the rows of the timed runs, and the report's verdict for each memory order."""
        entrants = [self.entrant("fastreg", our_seconds), *peers]
        harness = Harness(self, np.random.default_rng(0), repeats)
        table = pd.DataFrame(workloads.workload_rows(WORKLOAD, DATA, entrants, harness, seed=0))
        cells = analyse(table, CompareSettings()).workloads.cells.set_index("order")
        return table[table.kind == "run"], cells


@pytest.fixture
def bench(monkeypatch):
    return Bench(monkeypatch)


def counts(runs, order):
    return runs[runs.order == order].groupby("solver").seconds.count().to_dict()


def test_the_speed_up_is_over_the_fastest_verified_peer_of_each_order(bench):
    by_columns = bench.entrant("columns", lambda it, _: 4 if it.X.flags.f_contiguous else 7)
    cheat = bench.entrant("cheat", 0.5, error=lambda _: 1e-6)
    runs, cells = bench.race(1, cheat, by_columns, bench.entrant("steady", 6))
    assert cells.peer.to_dict() == {"F": "columns", "C": "steady"}
    assert cells.speedup.to_dict() == pytest.approx({"F": 4, "C": 6})
    assert set(runs.status[runs.solver == "cheat"]) == {"wrong"}
    assert ("cheat", "C") not in bench.turns


def test_a_peer_is_timed_at_its_cheapest_verified_setting(bench):
    def cost(instance, tol):
        return -np.log10(tol)

    # Ten digits take a tolerance of 3e-11, and 10 ** -11 is the next half decade.
    runs, cells = bench.race(1, bench.entrant("cg", cost, lambda tol: tol / 0.3, TOL))
    assert runs.setting[runs.solver == "cg"].tolist() == pytest.approx([1e-11] * 6, abs=0)
    assert cells.speedup.tolist() == pytest.approx([11, 11])
    assert bench.turns.count(("cg", "C")) == 1 + 3  # the second order starts at that setting


def test_slow_peers_are_cut_off_but_a_slow_fastreg_is_repeated_and_loses(bench):
    peers = [bench.entrant(*peer) for peer in [("best", 1), ("close", 1.2), ("behind", 2)]]
    stuck = bench.entrant("stuck", 2, lambda tol: 1, TOL)
    runs, cells = bench.race(50, *peers, bench.entrant("hopeless", 9), stuck)
    expected = {"fastreg": 3, "best": 3, "close": 3, "behind": 1, "stuck": 0}
    assert counts(runs, "F") == expected | {"hopeless": 1}
    assert counts(runs, "C") == expected | {"hopeless": 0}
    assert set(runs.status[runs.solver == "stuck"]) == {"outpaced"}
    assert bench.turns.count(("stuck", "F")) == 1
    assert cells.speedup.tolist() == pytest.approx([0.02, 0.02])
    assert set(cells.verdict) == {"loss"}


def test_a_fast_fastreg_cuts_no_peer_off(bench):
    runs, _ = bench.race(0.001, bench.entrant("peer", 30))
    assert counts(runs, "F") == {"fastreg": 3, "peer": 3}


def test_a_peer_that_overtakes_a_lucky_leader_is_repeated(bench):
    luck = itertools.chain([1], itertools.repeat(5))
    runs, cells = bench.race(
        1, bench.entrant("lucky", lambda *_: next(luck)), bench.entrant("steady", 2)
    )
    assert counts(runs, "F") == {"fastreg": 3, "lucky": 3, "steady": 3}
    assert (cells.peer["F"], cells.speedup["F"]) == ("steady", pytest.approx(2))


def test_a_peer_that_fails_on_a_repeat_decides_nothing(bench):
    errors = itertools.chain([0, 0, 0], itertools.repeat(1))
    flaky = bench.entrant("flaky", 2, lambda _: next(errors))
    runs, cells = bench.race(1, flaky, bench.entrant("sound", 8))
    assert counts(runs, "F") == {"fastreg": 3, "flaky": 0, "sound": 3}
    assert cells.speedup.tolist() == pytest.approx([8, 8])


def test_a_drift_in_the_machines_speed_falls_on_both_sides(bench):
    def slowing(seconds):
        return lambda *_: seconds * (1 + bench.now / 100)

    _, cells = bench.race(slowing(1), bench.entrant("peer", slowing(1)), repeats=20)
    assert bench.now > 100  # the machine ended at less than half its speed
    assert cells.speedup.tolist() == pytest.approx([1, 1], abs=0.01)


def test_a_real_set_is_tuned_on_once_and_a_solver_far_behind_runs_once_a_draw(bench):
    problem = RealData("real", checked_arrays(*DATA.draw()))
    race, settings = Race(problem, "ols", epsilon=0.9), CompareSettings(standardise=False)
    clock = itertools.count(20)
    entrants = [bench.entrant("quick", 1), bench.entrant("slow", lambda *_: next(clock))]
    harness = Harness(bench, np.random.default_rng(0), repeats=3, patience=100)
    bench.call = partial(without_memory, bench.call)
    table = pd.DataFrame(race_rows(race, entrants, harness, settings))
    runs = table[table.kind == "run"].groupby("solver").seconds.agg(list)
    assert runs.to_dict() == {"quick": [1] * 9, "slow": [20, 21, 22]}
    assert set(table.draw[table.kind == "trial"]) == {0}


def without_memory(call, library, instance, function, *arguments, timeout):
    return 0 if function.__name__ == "peak_bytes" else call(library, instance, function, *arguments)


def test_short_runs_are_repeated_twice_as_often(bench):
    runs, cells = bench.race(0.001, bench.entrant("peer", 0.003))
    assert counts(runs, "C") == {"fastreg": 6, "peer": 6}
    assert cells.speedup.tolist() == pytest.approx([3, 3])


def test_workloads_are_named_once_and_chosen_by_pattern():
    assert len({workload.name for workload in workloads.select(("all",))}) == len(WORKLOADS)
    assert [w.name for w in workloads.select(("sgd-*",))] == ["sgd-200000x50", "sgd-20000x500"]
    with pytest.raises(ValueError, match=r"'typo' matches none of: .*ols-506x13"):
        workloads.select(("typo",))


@pytest.mark.parametrize(("density", "tasks"), [(None, 1), (0.01, 0)])
def test_gemm_is_timed_only_beside_a_dense_fit(density, tasks):
    race = Race(Synthetic(2000, 1000, density=density), "ols", workload=WORKLOADS[0])
    assert len(list(_gemm_tasks(Setup(CompareSettings()), [race]))) == tasks
