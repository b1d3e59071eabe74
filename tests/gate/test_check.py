"""`fastreg check` on small real repositories.

The suites track counts, or time with a made-up clock, so no verdict depends on the machine.
Their environment type is `existing`, so only asv_runner has to be installed.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytest.importorskip("asv")
pytest.importorskip("uv")

CONF = {"version": 1, "project": "lib", "repo": ".", "environment_type": "existing"}
COUNT = "import lib\ndef track_steps():\n    return lib.STEPS\n"


def snapshot(root):
    return {p: (p.stat().st_mtime_ns, p.read_bytes()) for p in root.rglob("*") if p.is_file()}


def test_every_verdict_in_one_run(repo):
    shared = """
        import lib

        class Clock:
            params = ["slower", "faster", "same"]
            number, repeat, warmup_time, now = 1, 1, 0, 0.0
            def timer(self):
                return self.now
            def time_job(self, job):
                self.now += lib.COST[job]

        def track_answer():
            assert lib.ANSWER == 42, "wrong answer"
            return 1
        def track_convergence():
            return lib.ITERATIONS
        def track_crash():
            return lib.crash()
        def track_long_broken():
            raise RuntimeError
        def track_skipped():
            return float("nan")
    """
    repo.start(
        "COST = dict(slower=1, faster=1, same=1); ANSWER = 42; ITERATIONS = 7; crash = lambda: 1",
        shared
        + """
        def track_dropped():
            return 1
        def track_spoiled():
            return 1
        """,
    )
    head_lib = """
        import os
        COST = dict(slower=1.1, faster=0.5, same=1.01)
        ANSWER, ITERATIONS, FEATURE = 41, float("nan"), 1
        crash = lambda: os.kill(os.getpid(), 9)
    """
    added = """
        def track_feature():
            return lib.FEATURE
        def track_spoiled():
            raise RuntimeError
    """
    repo.commit({"lib.py": head_lib, "benchmarks/b.py": shared + added})
    result = repo.check("HEAD~", "HEAD")
    assert result.verdicts == {
        "Clock.time_job('slower')": "slower",
        "Clock.time_job('faster')": "faster",
        "Clock.time_job('same')": "same",
        "track_answer": "failed",
        "track_convergence": "failed",
        "track_crash": "failed",
        "track_spoiled": "failed",
        "track_long_broken": "broken",
        "track_skipped": "skipped",
        "track_feature": "new",
        "track_dropped": "removed",
    }
    assert result.found["Clock.time_job('slower')"]["ratio"] == pytest.approx(1.1)
    assert result.found["track_answer"]["note"] == "AssertionError: wrong answer"
    assert result.exit_code == 1


def test_the_json_holds_all_that_the_first_release_wrote(repo):
    released = json.loads((Path(__file__).parent / "fixtures" / "check.json").read_text())
    repo.start()
    repo.write({"lib.py": "STEPS = 20"})
    repo.check("HEAD")
    written = json.loads((repo.root.parent / "check.json").read_text())
    assert written["machine"].keys() == released["machine"].keys()
    for benchmark in written["benchmarks"]:
        assert benchmark.pop("causes") == []
    for key in released.keys() - {"base", "head", "machine", "seconds"}:
        assert written[key] == released[key]


def test_working_tree_is_measured_and_left_alone(repo, monkeypatch):
    repo.start()
    repo.commit({"gone.py": ""})
    (repo.root / "gone.py").unlink()
    repo.write({"lib.py": "from untracked import STEPS", "untracked.py": "STEPS = 20"})
    before = snapshot(repo.root)
    monkeypatch.setenv("PYTHONPATH", str(repo.root))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git" / "index"))  # as in a git hook
    result = repo.check("main", "--accept", "steps")
    steps = result.found["track_steps"]
    assert (steps["base"], steps["head"], steps["accepted"], result.exit_code) == (10, 20, True, 0)
    assert snapshot(repo.root) == before


def test_suite_in_a_subfolder_that_puts_its_checkout_on_the_path(repo):
    suite = "import sys, pathlib\nsys.path.insert(0, str(pathlib.Path(__file__).parents[2]))\n"
    conf = "// a comment\n" + json.dumps(CONF | {"repo": "..", "benchmark_dir": "suite"})
    files = {"asv/asv.conf.json": conf, "asv/suite/__init__.py": ""}
    repo.commit(files | {"lib.py": "STEPS = 10", "asv/suite/b.py": suite + COUNT})
    repo.commit({"lib.py": "STEPS = 20"})
    assert repo.check("HEAD~", "HEAD").verdicts == {"track_steps": "slower"}


def test_a_commit_cannot_hide_a_slowdown_by_shrinking_the_benchmark(repo):
    repo.start()
    repo.commit({"lib.py": "STEPS = 20", "benchmarks/b.py": COUNT.replace("STEPS", "STEPS / 2")})
    assert repo.check("HEAD~", "HEAD").found["track_steps"]["ratio"] == pytest.approx(2)


def test_parameters_that_depend_on_the_build_are_matched_by_value(repo):
    suite = """
        import lib
        class Jobs:
            params = list(lib.COST)
            def setup_cache(self):
                return lib.COST
            def track_cost(self, costs, job):
                return costs[job]
    """
    repo.start("COST = dict(a=1, b=5)", suite)
    repo.write({"lib.py": "COST = dict(b=5, c=9)"})
    verdicts = repo.check("HEAD").verdicts
    assert [verdicts[f"Jobs.track_cost('{job}')"] for job in "abc"] == ["removed", "same", "new"]


def test_every_round_starts_in_a_new_folder_with_the_files_of_setup_cache(repo):
    suite = """
        import os, lib
        def work():
            done = os.path.exists("memo")
            open("memo", "w").close()
            return 1 if done else lib.STEPS
        class Plain:
            def setup(self):
                os.mkdir("output")
            def track_steps(self):
                return work()
        class Cached:
            def setup_cache(self):
                os.makedirs("inputs/x")
            def track_steps(self):
                assert os.listdir("inputs") == ["x"]
                return work()
    """
    repo.start(suite=suite)
    repo.write({"lib.py": "STEPS = 100"})
    found = repo.check("HEAD").found
    assert [(each["base"], each["head"]) for each in found.values()] == [(10, 100)] * 2


def test_sides_that_clash_over_a_file_are_run_apart(repo, tmp_path):
    suite = f"""
        import os
        def setup():
            os.mkdir({str(tmp_path / "lock")!r})
        def teardown():
            os.rmdir({str(tmp_path / "lock")!r})
        def track_one():
            return 1
    """
    repo.start(suite=suite)
    assert repo.check("HEAD").verdicts == {"track_one": "same"}


def test_a_module_that_no_longer_imports_is_a_regression(repo):
    repo.start("STEPS = OLD = 1")
    repo.commit({"benchmarks/c.py": "from lib import OLD\ndef track_old():\n    return OLD"})
    repo.write({"lib.py": "STEPS = 1"})
    assert repo.check("HEAD").verdicts == {"track_steps": "same", "c.track_old": "failed"}
    assert repo.check("HEAD", "--bench", "steps").exit_code == 0


def test_base_gets_a_package_that_only_the_new_suite_needs(repo):
    conf = CONF | {"environment_type": "virtualenv"}
    repo.start(**conf)
    repo.write({"lib.py": "STEPS = 20", "benchmarks/b.py": "import lazy_loader\n" + COUNT})
    repo.write({"asv.conf.json": json.dumps(conf | {"matrix": {"req": {"lazy_loader": ""}}})})
    assert repo.check("HEAD").verdicts == {"track_steps": "slower"}


# Writes the wheel of lib 1.0 into a folder, with no build backend to download.
MAKE_WHEEL = """
import sys, zipfile
with zipfile.ZipFile(sys.argv[1] + "/lib-1.0-py3-none-any.whl", "w") as wheel:
    wheel.write("lib.py")
    wheel.writestr("lib-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: lib\\nVersion: 1.0")
    wheel.writestr("lib-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
    record = "lib-1.0.dist-info/RECORD"
    wheel.writestr(record, "".join(name + ",,\\n" for name in [*wheel.namelist(), record]))
"""
BUILD = {"build_command": "python make_wheel.py {build_cache_dir}"}


@pytest.mark.parametrize(
    "commands",
    [BUILD, BUILD | {"uninstall_command": []}, {}],
    ids=["uninstalled", "forced", "not installable"],
)
def test_a_release_that_the_matrix_pulls_in_is_not_measured(repo, tmp_path, commands):
    repo.write({"make_wheel.py": MAKE_WHEEL, "lib.py": "STEPS = 1"})
    subprocess.run([sys.executable, "make_wheel.py", tmp_path], check=True)
    release = f"lib @ {(tmp_path / 'lib-1.0-py3-none-any.whl').as_uri()}"
    repo.start(environment_type="virtualenv", matrix={"req": {release: ""}}, **commands)
    repo.write({"lib.py": "STEPS = 20"})
    result = repo.check("HEAD")
    assert result.exit_code == 1, result.output
    assert [(each["base"], each["head"]) for each in result.found.values()] == [(10, 20)]


def test_a_suite_that_imports_the_project_from_elsewhere_is_refused(repo):
    repo.start(suite=f"import sys\nsys.path.insert(0, {str(repo.root)!r})\n" + COUNT)
    result = repo.check("HEAD")
    assert result.exit_code == 2
    assert "not its own build" in result.output


def test_a_matrix_with_a_flag_and_a_command_with_the_environments_name(repo):
    copy = "import shutil, site; shutil.copy('lib.py', site.getsitepackages()[0])"
    repo.start(
        suite="import lazy_loader\n" + COUNT,
        environment_type="virtualenv",
        matrix={"req": {"pip+lazy_loader": "--pre"}},
        build_command="python -c pass {env_name} {env_type}",
        install_command=f'python -c "{copy}"',
    )
    assert repo.check("HEAD").verdicts == {"track_steps": "same"}


def test_an_editable_dependency_of_the_running_python_is_found(repo, tmp_path, monkeypatch):
    files = {
        "source/helper.py": "",
        "site/helper.pth": str(tmp_path / "source"),
        "site/helper-1.dist-info/METADATA": "Name: helper\nVersion: 1",
        "site/helper-1.dist-info/RECORD": "helper.pth,,",
        "site/helper-1.dist-info/direct_url.json": '{"dir_info": {"editable": true}}',
    }
    repo.write({f"../{name}": text for name, text in files.items()})
    monkeypatch.syspath_prepend(tmp_path / "site")
    repo.start(suite="import helper\n" + COUNT)
    assert repo.check("HEAD").verdicts == {"track_steps": "same"}


def test_a_shallow_clone_compares_with_a_remote_branch(repo, tmp_path, monkeypatch):
    repo.start()
    repo.git("branch", "old")
    repo.commit({"lib.py": "STEPS = 5"})
    repo.git("clone", "-q", "--depth=1", "--no-single-branch", repo.root.as_uri(), "../shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert repo.check("origin/old", "HEAD").verdicts == {"track_steps": "faster"}


def test_a_hang_is_ended_by_the_budget_and_is_no_pass(repo, tmp_path):
    suite = f"""
        import os, time
        def track_hang():
            open(os.path.join({str(tmp_path)!r}, f"{{os.getpid()}}.pid"), "w").close()
            time.sleep(600)
    """
    repo.start(suite=suite)
    assert repo.check("HEAD", "--budget", "4").exit_code == 2
    pids = [int(path.stem) for path in tmp_path.glob("*.pid")]
    left = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    assert all(each.status() == "zombie" for each in psutil.wait_procs(left, timeout=1)[1])


@pytest.mark.parametrize(
    ("stage", "number"),
    [("benchmark", signal.SIGHUP), ("import", signal.SIGINT), ("build", signal.SIGTERM)],
)
def test_a_signal_leaves_no_process_and_no_scratch_folder(repo, tmp_path, stage, number):
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    lib = f"""
        import time
        def hang():
            open({str(started)!r}, "w").close()
            time.sleep(600)
    """
    suite = "import lib\ndef track_hang():\n    lib.hang()\n" + "lib.hang()" * (stage == "import")
    conf = {"build_command": "python -c 'import lib; lib.hang()'"} if stage == "build" else {}
    repo.start(lib, suite, **conf)
    command = psutil.Popen(
        [sys.executable, "-m", "fastreg", "check", "HEAD"],
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while not started.exists() and command.poll() is None:
        time.sleep(0.05)
    workers = command.children(recursive=True)
    command.send_signal(number)
    assert workers and command.wait(60) == 130
    assert all(each.status() == "zombie" for each in psutil.wait_procs(workers, timeout=1)[1])
    assert not list(scratch.glob("fastreg-*"))


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        ({}, ["nonesuch"], "'nonesuch' is not a commit"),
        ({}, ["HEAD", "--bench", "nonesuch"], "matches nonesuch"),
        ({}, ["HEAD", "--bench", "("], "not a regular expression"),
        ({}, ["HEAD", "--threshold", "1.05"], "ambiguous"),
        ({}, ["HEAD", "--threshold", "1e9%"], "at most 100,000%"),
        ({}, ["HEAD", "--budget", "inf"], "at most 604,800 seconds"),
        ({}, ["HEAD", *["--accept=a"] * 10_001], "the limit is 10,000 patterns"),
        ({}, ["HEAD", *["--head-with=a"] * 1001], "the limit is 1,000 requirements"),
        ({}, ["HEAD", "--config", "other.json"], "found no other.json"),
        ({"asv.conf.json": "{"}, ["HEAD"], "cannot read asv.conf.json"),
        ({"pyproject.toml": "[project"}, ["HEAD"], "the build of the working tree"),
        ({"lib.py": "def"}, ["HEAD"], "SyntaxError"),
        (
            {"asv.conf.json": json.dumps(CONF | {"build_command": "python -c 'import nonesuch'"})},
            ["HEAD"],
            "No module named 'nonesuch'",
        ),
    ],
)
def test_what_cannot_be_measured_exits_2_with_its_cause(repo, files, arguments, cause):
    repo.start()
    repo.write(files)
    result = repo.check(*arguments)
    assert (result.exit_code, list(repo.root.parent.iterdir())) == (2, [repo.root])
    assert cause in result.output
    assert "internal error" not in result.output
