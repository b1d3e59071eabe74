"""Each entrant solves the problem that the harness scores, and each job's error can say no."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from fastreg.data.catalogue import Synthetic
from fastreg.measure.calls import Instance
from fastreg.measure.jobs import JOBS, JobOptions
from fastreg.measure.race.entrants import L1, PUBLIC_CALLS, SMOOTH, SOLVERS
from fastreg.measure.race.peers import PEERS, RECIPES, installed
from fastreg.measure.workloads import WORKLOADS, Workload
from fastreg.studies.compare import CompareSettings
from fastreg.studies.compare.grid import races
from fastreg.studies.compare.races import goal_for

pytestmark = pytest.mark.filterwarnings("ignore")

TALL, WIDE = Synthetic(60, 6), Synthetic(12, 30)


def cells(entrants, jobs, problems):
    """Every entrant with every job and problem that it takes.

    skglm is left to the study itself: it compiles for many seconds in every process.
    """
    return [
        pytest.param(entrant, job, problem, id=f"{entrant.name}, {job}, {problem.n}x{problem.d}")
        for problem in problems
        for job in jobs
        for entrant in entrants
        if entrant.library != "skglm" and entrant.takes(Instance(job, *problem.draw()))
    ]


def answer_of(entrant, instance):
    if not installed(entrant.library):
        pytest.skip(f"{entrant.library} is not installed")
    before = instance.X.copy()
    tightest = 1e-17 if entrant.library in ("glmnet", "r-glmnet", "adelie") else 1e-12
    if entrant.tuning and entrant.tuning.name == "max_iter":
        tightest = entrant.tuning.values[-1]
    answer = entrant.read(entrant.call_at(instance, tightest)())
    assert not (before != instance.X).sum()
    return answer


def goal_of(job, problem):
    return Workload(job, problem, "test", JobOptions(penalty=0.01)).goal(problem)


@pytest.mark.parametrize(
    ("entrant", "model", "problem"),
    cells(SOLVERS + PEERS, SMOOTH + L1, [TALL, WIDE])
    + cells(RECIPES, SMOOTH, [TALL])
    + cells(RECIPES, ["ridge"], [WIDE]),  # with no guard, it fails on a singular Gram matrix
)
def test_every_solver_is_asked_for_the_problem_that_is_scored(entrant, model, problem):
    settings = CompareSettings(model=model, l2=0.3)
    (race,) = races(settings, [problem], workloads={}, users=[])
    goal = goal_for(race, *problem.draw(), settings)
    noise_floor = 1e-2 if entrant.name == "fastreg SGD" else 0
    assert goal.error(answer_of(entrant, goal.instance)) <= max(1e-8, noise_floor)


@pytest.mark.parametrize(
    ("entrant", "job", "problem"),
    cells(PUBLIC_CALLS + PEERS, JOBS, [Synthetic(600, 20)])
    + cells(PUBLIC_CALLS + PEERS, ["lasso-path"], [Synthetic(20, 30, support=3)])
    + cells(PUBLIC_CALLS + PEERS[:1], ["ridge"], [Synthetic(60, 5, targets=3)])
    + cells(PUBLIC_CALLS + PEERS, ["ridge-cv"], [Synthetic(20, 50), Synthetic(40, 9, targets=3)])
    + cells(PUBLIC_CALLS + PEERS, ["lasso-path", "lasso-cv"], [Synthetic(200, 20, density=0.3)]),
)
def test_workloads_accept_right_answers_and_reject_wrong_ones(entrant, job, problem):
    goal = goal_of(job, problem)
    answer = answer_of(entrant, goal.instance)
    assert goal.error(answer) <= goal.target
    spoilt = [replace(answer, values=answer.values * 1.2)]
    if answer.intercept is not None and goal.measure != "squared relative error":
        spoilt.append(replace(answer, intercept=answer.intercept + 1))
    if answer.held_out is not None:
        spoilt.append(replace(answer, held_out=answer.held_out * 2))
    assert min(map(goal.error, spoilt)) > goal.target


def test_a_search_must_choose_the_alpha_with_the_least_held_out_error():
    goal = goal_of("lasso-cv", Synthetic(600, 20))
    answer = answer_of(PUBLIC_CALLS[0], goal.instance)
    held_out = answer.held_out.copy()
    held_out[0] = 0
    assert goal.error(answer) <= goal.target < goal.error(replace(answer, held_out=held_out))


def test_every_job_has_one_entrant_of_ours_and_a_peer():
    for job in JOBS:
        assert sum(job in entrant.jobs for entrant in PUBLIC_CALLS) == 1
        assert any(job in peer.jobs for peer in PEERS)
    assert {workload.job for workload in WORKLOADS} == set(JOBS)


def test_the_gates_cases_take_their_data_and_scoring_from_the_checkout_alone():
    script = """
import sys
from benchmarks.checkout import cases, verified
for case in cases.MODELS[0], cases.Case("NormalEquations", 100, 3):
    verified(case)
assert "fastreg_checkout.measure.workloads" in sys.modules
print([name for name in sys.modules if name.startswith(("fastreg.data", "fastreg.measure"))])
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"[]"
