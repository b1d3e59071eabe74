"""`check` on pytest-benchmark tests, on a suite that lives apart, and with kept builds.

Every time comes from a made-up clock, so no verdict depends on the machine.
"""

import json
import os
import subprocess
import sys
import zipfile

import pytest

CLOCK = """
    import pytest
    class Clock:
        now = 0.0
    timed = pytest.mark.benchmark(timer=lambda: Clock.now)
    def spend(seconds):
        Clock.now += seconds
"""


def test_pytest_tests_run_with_their_fixtures_and_parameters(repo):
    tests = """
        import pytest, lib
        from .clock import spend, timed
        pytestmark = timed

        @pytest.mark.parametrize("job", ["slower-1", "same-1"])
        def test_job(benchmark, job, scale):
            benchmark(lambda: spend(scale * lib.COST[job]))
            assert benchmark.stats["min"] == pytest.approx(scale * lib.COST[job])
        def test_answer(benchmark):
            assert benchmark(lambda: lib.ANSWER) == 42
        def test_pedantic(benchmark):
            inputs = [((1,), {}), ((1,), {})]
            benchmark.pedantic(spend, setup=inputs.pop, rounds=2)
            assert not inputs
        def test_skipped(benchmark):
            pytest.skip()
        def test_no_benchmark():
            raise RuntimeError
    """
    repo.commit(
        {
            "pytest.ini": "[pytest]\naddopts = --benchmark-skip --benchmark-disable",
            "lib.py": "COST = {'slower-1': 1, 'same-1': 1}; ANSWER = 42",
            "tests/__init__.py": "",
            "tests/clock.py": CLOCK,
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef scale():\n    return 3",
            "tests/test_speed.py": tests,
            "tests/test_unrelated.py": "import nonesuch",
        }
    )
    repo.write({"lib.py": "COST = {'slower-1': 1.5, 'same-1': 1}; ANSWER = 41"})
    result = repo.check("HEAD", "--existing", "--accept", "test_job[slower-1]")
    found = {name.partition("::")[2]: each for name, each in result.found.items()}
    assert {name: each["verdict"] for name, each in found.items()} == {
        "test_job[slower-1]": "slower",
        "test_job[same-1]": "same",
        "test_answer": "failed",
        "test_pedantic": "same",
        "test_skipped": "skipped",
    }
    slower = found["test_job[slower-1]"]
    assert (slower["base"], slower["head"], slower["accepted"]) == (3, 4.5, True)
    assert found["test_answer"]["note"] == "assert 41 == 42"
    assert f"CPython {sys.version.split()[0]} with pytest {pytest.__version__}" in result.output


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_tests_inside_the_package_are_heads_and_the_rest_is_each_sides(repo, mode):
    test = """
        from lib.cost import COST
        from lib.tests.clock import spend, timed
        @timed
        def test_job(benchmark):
            benchmark(spend, COST * FACTOR)
    """
    files = {"lib/__init__.py": "", "lib/tests/__init__.py": "", "lib/tests/clock.py": CLOCK}
    files["pytest.ini"] = f"[pytest]\naddopts = --import-mode={mode}"
    repo.commit(files | {"lib/cost.py": "COST = 2", "lib/test_a.py": test.replace("FACTOR", "7")})
    repo.write({"lib/cost.py": "COST = 1", "lib/test_a.py": test.replace("FACTOR", "10")})
    (job,) = repo.check("HEAD", "--existing", "--tests", "lib").found.values()
    assert (job["base"], job["head"]) == (20, 10)


def test_what_the_tests_need_is_read_from_the_usual_places(repo):
    from fastreg.gate.pytest_project import read_pytest_project

    pyproject = """
        project = {name = "lib", optional-dependencies = {test = ["a>1"], docs = ["no"]}}
        dependency-groups = {bench = ["b", {include-group = "x"}], x = ["pytest<10"], dev = ["no"]}
    """
    listed = "-e .\n-r more.txt\nc==1 \\\n  --hash=sha256:0  # why\n"
    repo.commit({"pyproject.toml": pyproject, "tests/requirements.txt": listed})
    repo.commit({"tests/more.txt": "d\n-r requirements.txt"})
    project = read_pytest_project(repo.root, repo.root.relative_to(repo.root), [], False)
    expected = {"a>1", "b", "pytest<10", "c==1", "d", "pytest", "pytest-benchmark"}
    assert set(project.requirements) == expected


@pytest.mark.parametrize("how", ["path", "url", "option"])
def test_a_suite_that_lives_apart_measures_the_repository_that_it_names(repo, how, monkeypatch):
    repo.start()
    repo.commit({"lib.py": "STEPS = 20"})
    suite = repo.root.parent / "suite"
    suite.mkdir()
    named = {"path": "../a project", "url": repo.root.as_uri(), "option": "../gone"}[how]
    conf = {"version": 1, "project": "lib", "repo": named, "environment_type": "existing"}
    files = {"asv.conf.json": json.dumps(conf), "benchmarks/__init__.py": ""}
    files["benchmarks/b.py"] = "import lib\ndef track_apart():\n    return lib.STEPS"
    repo.write({f"../suite/{name}": text for name, text in files.items()})
    monkeypatch.chdir(suite)
    if how != "path":
        type(repo)(suite).commit({})
    result = repo.check("main~", *(["--repo", str(repo.root)] if how == "option" else []))
    assert [(each["base"], each["head"]) for each in result.found.values()] == [(10, 20)]
    assert list(result.found) == ["track_apart"]


def test_the_merge_base_and_the_trailers_of_a_branch(repo):
    repo.start(repo="file:///nowhere/upstream/lib.git")  # as in a fork, which holds the project
    repo.git("switch", "-qc", "topic")
    repo.commit(
        {"lib.py": "STEPS = 20"}, "Slow\n\nAccept-Slowdown: track_steps\nAccept-Slowdown: ("
    )
    repo.git("switch", "-q", "main")
    repo.commit({"lib.py": "STEPS = 50"})
    result = repo.check("main...topic")
    steps = result.found["track_steps"]
    assert (steps["base"], steps["head"], steps["accepted"], result.exit_code) == (10, 20, True, 0)


def test_a_build_is_kept_until_anything_that_went_into_it_changes(repo, monkeypatch):
    repo.start("STEPS = 10")
    repo.write({"lib.py": "STEPS = 5"})

    def kept():
        result = repo.check("HEAD")
        return result.output.count("Using the kept build"), result.found["track_steps"]["head"]

    assert kept() == (0, 5)
    assert kept() == (2, 5)
    repo.write({"lib.py": "STEPS = 6"})
    assert kept() == (1, 6)
    monkeypatch.setenv("LIB_BUILD_FLAG", "1")
    assert kept() == (0, 6)


def test_a_kept_build_is_made_again_when_a_dependency_has_a_new_release(
    repo, tmp_path, monkeypatch
):

    def release(version):
        with zipfile.ZipFile(tmp_path / f"helper-{version}-py3-none-any.whl", "w") as wheel:
            info = f"helper-{version}.dist-info"
            wheel.writestr("helper.py", f"STEPS = {version}")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: helper\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")

    matrix = {"req": {"helper": ">=9000"}}
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    repo.start("from helper import STEPS", environment_type="virtualenv", matrix=matrix)
    release(9000)
    assert repo.check("HEAD").found["track_steps"]["base"] == 9000
    release(20000)
    repo.write({"other.py": ""})
    steps = repo.check("HEAD").found["track_steps"]
    assert (steps["base"], steps["head"]) == (20000, 20000)


def test_a_build_in_use_is_neither_shared_nor_pruned(tmp_path):
    kept = pytest.importorskip("fastreg.gate.kept")
    with kept.claim(tmp_path, "0" * 24) as first, kept.claim(tmp_path, "0" * 24) as second:
        assert first.folder != second.folder
        os.utime(first.folder, (0, 0))
        for number in range(1, 30):
            with kept.claim(tmp_path, f"{number:024}") as other:
                other.keep(set())
        assert first.folder.exists()
    assert len(list(tmp_path.iterdir())) == kept.MAX_KEPT  # the two were never completed


def test_a_download_of_python_is_announced(repo, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_OFFLINE", "1")
    repo.start(environment_type="virtualenv")
    result = repo.check("HEAD", "--python", "3.99")
    assert result.exit_code == 2
    assert result.output.index("Downloading it") < result.output.index("found no Python 3.99")


def test_the_function_that_got_slower_is_the_first_cause(repo, tmp_path):
    lib = """
        import statistics, threading
        def steady():
            return sum(i for i in range(300))
        def planted():
            return statistics.median(float(i) for i in range(SIZE))
        def job():
            steady()
            thread = threading.Thread(target=planted)
            thread.start()
            thread.join()
    """
    suite = """
        import lib
        class Clock:
            now = 0.0
            def timer(self):
                return self.now
            def time_job(self):
                self.now += lib.SIZE
                lib.job()
    """
    repo.start(lib + "    SIZE = 1", suite, launch_method="forkserver")
    repo.write({"lib.py": "\n" + lib + "    SIZE = 20000"})
    result = repo.check("HEAD", "--markdown", str(tmp_path / "check.md"))
    first = result.found["Clock.time_job"]["causes"][0]
    assert (first["function"], first["file"], first["line"]) == ("planted", "lib.py", 6)
    assert first["head"] > first["base"]
    assert "in planted (lib.py:6)" in result.output
    assert "` planted ` | ` lib.py:6 `" in (tmp_path / "check.md").read_text()


def test_a_numba_kernel_has_a_row_in_the_profile():
    script = """
import numba
from fastreg.gate.worker.profiler import CallProfiler
@numba.njit
def kernel():
    return 1
kernel()
profiler = CallProfiler()
print([row[0][2] for row in profiler.record(profiler.watch(lambda: kernel()))[0]])
"""
    variables = os.environ | {"NUMBA_ENABLE_SYS_MONITORING": "1"}
    assert "'kernel'" in subprocess.check_output(
        [sys.executable, "-c", script], env=variables, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["HEAD", "--python", "3.11", "--python", "3.12"], "--python was given 2 times"),
        (["HEAD", "--python", "3.11", "--existing"], "--python cannot apply"),
        (["HEAD", "--python", "3.11"], "--python cannot apply"),
        (["HEAD", "--tests", "a", "--config", "b"], "--tests names a pytest suite"),
        (["HEAD", "--tests", "nonesuch"], "found no nonesuch"),
        (["HEAD", "--repo", "nonesuch"], "nonesuch does not exist"),
        (["HEAD...HEAD", "HEAD"], "one too many"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(repo, arguments, cause):
    repo.start()
    result = repo.check(*arguments)
    assert result.exit_code == 2
    assert cause in result.output
