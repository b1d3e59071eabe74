"""Each adapter solves the problem that the harness scores, and each judge can say no."""

from dataclasses import replace

import numpy as np
import pytest

from fastreg.data.synthetic import gaussian
from fastreg.measure.race import fits
from fastreg.measure.race.entry import Contest
from fastreg.studies.compare import CompareSettings
from fastreg.studies.compare.contests import JOBS, contests
from fastreg.studies.compare.problems import job_for
from fastreg.studies.compare.workloads import WORKLOADS, Workload, select

# skglm is left to the study itself: it compiles for many seconds in every process.
LIBRARIES = ["fastreg", "numpy", "scipy", "sklearn", "statsmodels", "celer", "glmnet"]

pytestmark = pytest.mark.filterwarnings("ignore")


def answers(entrants, library, job):
    pytest.importorskip(library)
    for entrant in entrants:
        if entrant.library == library and entrant.takes(job) and entrant.name != "fastreg SGD":
            setting = (1e-17 if library == "glmnet" else 1e-12) if entrant.ladder else None
            yield entrant.name, entrant.read(entrant.prepare(job, setting)())


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("shape", [(60, 6), (12, 30)])
@pytest.mark.parametrize("model", ["ols", "ridge", "lasso", "enet"])
def test_every_solver_is_asked_for_the_problem_that_is_scored(library, shape, model):
    job = job_for(*gaussian(*shape), model, CompareSettings(l2=0.3))
    contest, before = Contest.to_epsilon(job, 1e-8), job.X.copy()
    # Without a guard, Gram's method may fail on the singular matrix of a wide OLS problem.
    recipes = fits.RECIPES if job.tall or job.l2 else ()
    for name, answer in answers(fits.OURS + recipes + fits.PEERS, library, job):
        assert contest.judge(answer) <= 1e-8, name
        np.testing.assert_array_equal(job.X, before, err_msg=name)


@pytest.mark.parametrize("library", [name for name in LIBRARIES if name != "statsmodels"])
@pytest.mark.parametrize("job", JOBS)
def test_workloads_accept_right_answers_and_reject_wrong_ones(job, library):
    if library == "celer" and job.endswith("-cv"):
        pytest.skip("celer 0.7.4 cannot build its CV estimators on scikit-learn 1.9")
    contest = contests(Workload(job, 600, 20, "test", penalty=0.01), seed=0, min_time=0)["F"]
    before = contest.job.X.copy()
    for name, answer in answers(JOBS[job].entrants, library, contest.job):
        assert contest.judge(answer) <= contest.target, name
        assert contest.judge(replace(answer, values=answer.values * 1.2)) > contest.target
        if answer.fold_error:
            assert contest.judge(replace(answer, fold_error=answer.fold_error * 2)) > contest.target
        np.testing.assert_array_equal(contest.job.X, before, err_msg=name)


def test_workloads_are_named_once_and_chosen_by_pattern():
    assert len({workload.name for workload in select(("all",))}) == len(WORKLOADS)
    assert [w.name for w in select(("sgd-*",))] == ["sgd-200000x50", "sgd-20000x500"]
    with pytest.raises(ValueError, match=r"'typo' matches none of: ols-506x13"):
        select(("typo",))
