"""What depends on the process: threads, forks, imports and the kernel cache."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import fastreg
from fastreg.core import threads
from fastreg.data.synthetic import gaussian

SOLVES = {
    "direct": (0.0, fastreg.NormalEquations()),
    "qr": (0.0, fastreg.QR()),
    "momentum": (0.0, fastreg.Momentum()),
    "lasso": (0.1, fastreg.CoordinateDescent()),
}


def fit(name):
    l1, solver = SOLVES[name]
    return fastreg.solve(fastreg.Problem(*gaussian(8000, 70), l1=l1), solver).coef


@pytest.mark.parametrize("name", SOLVES)
def test_concurrent_fits_agree_and_leave_blas_as_it_was(name):
    expected, before = fit(name), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(fit, [name] * 8):
            assert_allclose(found, expected, atol=1e-10)
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork on this system")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected, context = fit("direct"), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()
    child = context.Process(target=lambda: sender.send(fit("direct")), daemon=True)
    child.start()
    assert receiver.poll(120)
    assert_allclose(receiver.recv(), expected)


def test_asking_for_one_thread_gives_one():
    with threadpool_limits(1):
        assert threads.thread_count() == 1
    with threads.at_most(1):
        assert threads.thread_count() == 1


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.run(lambda k: 1 / k, [3, 2, 0, 1], threads=2)


def python(code, cwd=None, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True)


def test_solving_imports_no_heavy_library():
    code = """
import sys, fastreg
print(sorted({"numba", "numpy"} & set(sys.modules)))
fastreg.solve(fastreg.Problem([[1], [2], [4]], [1, 2, 3]))
print(sorted({"sklearn", "pandas", "vl_convert", "dask"} & set(sys.modules)))
"""
    assert python(code).split() == ["[]", "[]"]


CALL = """
from fastreg.kernels.caller import caller
print(caller(), sum(caller.stats.cache_hits.values()))
"""


@pytest.fixture
def copy(tmp_path):
    """A copy of the kernels, plus one whose helper is in another file."""
    kernels = tmp_path / "fastreg" / "kernels"
    source = Path(fastreg.__file__).parent / "kernels"
    shutil.copytree(source, kernels, ignore=shutil.ignore_patterns("__pycache__"))
    (kernels.parent / "__init__.py").touch()
    header = "from .jit import kernel\n"
    (kernels / "helper.py").write_text(header + "@kernel\ndef helper(): return 1")
    (kernels / "caller.py").write_text(
        header + "from .helper import helper\n@kernel\ndef caller(): return helper()"
    )
    return tmp_path


def test_a_second_process_compiles_nothing_and_an_upgrade_runs_new_code(copy):
    assert [python(CALL, copy).split() for _ in range(2)] == [["1", "0"], ["1", "1"]]
    helper = copy / "fastreg" / "kernels" / "helper.py"
    helper.write_text(helper.read_text().replace("return 1", "return 22"))
    assert python(CALL, copy).split() == ["22", "0"]


def test_kernels_run_where_no_cache_can_be_written(copy):
    blocked = copy / "fastreg" / "kernels" / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even root
    found = python(CALL, copy, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="")
    assert found.split() == ["1", "0"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_cache_file_costs_one_compilation(copy, suffix, kept):
    cache = copy / "cache"
    code = f"""
import importlib, pathlib, fastreg.kernels.helper as module
def call():
    helper = importlib.reload(module).helper
    print(helper(), sum(helper.stats.cache_hits.values()))
call()
for file in pathlib.Path("cache").rglob("*.{suffix}"):
    file.write_bytes(file.read_bytes()[:{kept}])
call(), call()
"""
    assert python(code, copy, NUMBA_CACHE_DIR=cache).splitlines() == ["1 0", "1 0", "1 1"]


def test_code_cached_for_other_argument_types_is_not_run(copy):
    source = "from fastreg.kernels.jit import kernel\n@kernel\ndef last(a): return a[-1]\n"
    (copy / "fastreg" / "kernels" / "last.py").write_text(source)
    code = """
import importlib, pathlib, numpy as np, fastreg.kernels.last as module
whole, real = np.arange(3), np.arange(3.0)
module.last(whole), module.last(real)
first, second = sorted(pathlib.Path("cache").rglob("*.nbc"))
first.write_bytes(second.read_bytes())
print(importlib.reload(module).last(whole))
"""
    assert python(code, copy, NUMBA_CACHE_DIR=copy / "cache").split() == ["2"]


def test_kernels_run_on_a_full_disk(copy):
    pytest.importorskip("resource")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert python(full + CALL, copy, NUMBA_CACHE_DIR=copy / "cache").split() == ["1", "0"]


def test_disabling_compilation_is_refused_by_name():
    code = "try: import fastreg.kernels.jit\nexcept ValueError as error: print(error)"
    assert "NUMBA_DISABLE_JIT is set" in python(code, NUMBA_DISABLE_JIT=1)


def blas_limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_thread_that_held_blas_leaves_it_to_others():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fit, "qr").result()
        with threadpool_limits(1):
            assert blas_limits() == {1}


@pytest.mark.parametrize("users_limit", [None, 3])
def test_overlapping_holds_leave_the_limit_as_it_was(users_limit):
    with ThreadPoolExecutor(1) as pool, threadpool_limits(users_limit):
        before, allowed = blas_limits(), threads.thread_count()
        later = threads.serial_blas()
        with threads.serial_blas():
            pool.submit(later.__enter__).result()
            assert blas_limits() == {1}
            assert pool.submit(threads.thread_count).result() == allowed
        pool.submit(later.__exit__, None, None, None).result()
        assert blas_limits() == before


def test_a_limit_that_belongs_to_a_thread_reaches_the_pool_and_is_restored(monkeypatch):
    class PerThread(threading.local):
        num_threads = 4

        def set_num_threads(self, count):
            self.num_threads = count

    library, together = PerThread(), threading.Barrier(2, timeout=60)
    monkeypatch.setattr(threads, "_libraries", lambda: [library])

    def limit(_):
        together.wait()
        return library.num_threads

    with threads.serial_blas():
        assert threads.run(limit, [0, 1], 2) == [1, 1]
    assert threads.run(limit, [0, 1], 2) == [4, 4]


HIDDEN_BLAS = """
import threadpoolctl
threadpoolctl._ALL_CONTROLLERS.clear()
from fastreg.core.threads import serial_blas, thread_count
with threadpoolctl.threadpool_limits(2):
    print(thread_count())
with serial_blas():
    print(thread_count())
print(thread_count())
"""


@pytest.mark.parametrize(
    ("veclib", "openmp", "expected"), [("", "", "8"), ("3", "", "3"), ("", "1,4", "1")]
)
def test_limits_reach_fastreg_where_threadpoolctl_sees_no_blas(veclib, openmp, expected):
    variables = {"VECLIB_MAXIMUM_THREADS": veclib, "OMP_NUM_THREADS": openmp}
    assert python(HIDDEN_BLAS, NUMBA_NUM_THREADS=8, **variables).split() == ["2", *[expected] * 2]


def test_work_goes_on_after_the_main_thread_ends():
    code = """
import threading
from fastreg.core.threads import run
def late():
    threading.main_thread().join()
    print(*run(abs, [-1, -2, -3], 2))
threading.Thread(target=late).start()
"""
    assert python(code).split() == ["1", "2", "3"]
