"""fastreg's own asv suite, without timing anything."""

import json
import subprocess
import sys
from dataclasses import is_dataclass
from pathlib import Path

import fastreg
from fastreg.measure.cases import GATE
from fastreg.solvers.base import Solver

ROOT = Path(__file__).parents[2]


def test_the_default_selection_covers_every_solver():
    public = {name: getattr(fastreg, name) for name in fastreg.__all__}
    solvers = {
        n for n, value in public.items() if is_dataclass(value) and issubclass(value, Solver)
    }
    assert solvers - {"Solver"} == {case.solver for case in GATE}


def test_solving_needs_only_the_packages_in_asvs_matrix():
    """asv installs fastreg without its dependencies."""
    matrix = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    allowed = {*matrix, "fastreg", "llvmlite", "packaging"}  # the last two come with the matrix
    script = f"""
import sys
from importlib.metadata import packages_distributions
for module, owners in packages_distributions().items():
    names = {{owner.lower().replace("-", "_") for owner in owners}}
    if module not in sys.modules and not names & {allowed}:
        sys.modules[module] = None
from benchmarks.gate import cases, verified
verified(cases.Case("NormalEquations", 100, 3))
import fastreg
[getattr(fastreg, case.solver) for case in cases.GATE]
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
