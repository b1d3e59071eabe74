"""fastreg's own asv suite, without timing anything."""

import json
import subprocess
import sys
from dataclasses import is_dataclass
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import fastreg
from fastreg.measure.cases import GATE, MODELS
from fastreg.solvers.base import Solver

ROOT = Path(__file__).parents[2]


def test_the_default_selection_covers_every_solver():
    public = {name: getattr(fastreg, name) for name in fastreg.__all__}
    solvers = {
        n for n, value in public.items() if is_dataclass(value) and issubclass(value, Solver)
    }
    assert solvers - {"Solver"} == {case.solver for case in GATE}


@pytest.mark.parametrize("case", MODELS, ids=lambda case: case.name)
def test_a_model_case_passes_the_right_answer_and_refuses_a_wrong_one(case):
    result = case.prepare(fastreg)()
    assert case.verify(result) <= 1e-8
    if case.public_name == "lasso_path":
        result[1][:, 7] *= 1.001
    elif case.public_name == "cross_validate":
        result.loc[3, "mse"] *= 1.001
    else:
        result.coef_ = result.coef_ * 1.001
    with pytest.raises(AssertionError, match=case.name):
        case.verify(result)


def test_the_cases_load_nothing_from_the_build_under_test():
    """An older build lacks today's modules, and every benchmark would then count as new."""
    script = "import sys, benchmarks.checkout; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert [name for name in modules if name.startswith("fastreg.")] == []


def test_the_suite_needs_only_the_packages_in_asvs_matrix():
    """asv installs fastreg without its dependencies."""
    matrix = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    allowed = {"fastreg"}.union(*(installed_with(name) for name in matrix if "+" not in name))
    script = f"""
import sys
from importlib.metadata import packages_distributions
from packaging.utils import canonicalize_name
for module, owners in packages_distributions().items():
    if module not in sys.modules and not set(map(canonicalize_name, owners)) & {allowed}:
        sys.modules[module] = None
from benchmarks.gate import cases, verified
verified(cases.Case("NormalEquations", 100, 3))
import fastreg
[getattr(fastreg, case.solver) for case in cases.GATE]
[case.prepare(fastreg)() for case in cases.MODELS]
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def installed_with(name):
    needs = map(Requirement, requires(name) or ())
    wanted = [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return {canonicalize_name(name)}.union(*map(installed_with, wanted))
