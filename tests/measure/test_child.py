"""A child process that is suspended, dies or is killed."""

import os
import sys

import psutil
import pytest

from fastreg.measure.child import Child

STARTS_A_SLEEPER = """
import pickle, subprocess, sys
sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], stdout=2)
pickle.dump((pickle.dumps(sleeper.pid), []), sys.stdout.buffer)
sys.stdout.flush()
sys.stdin.buffer.read(1)
sys.exit(3)
"""

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


def test_a_death_is_reported_and_what_the_child_left_is_killed():
    child = Child([sys.executable, "-c", STARTS_A_SLEEPER], os.environ)
    sleeper = psutil.Process(child.receive(60))
    child.suspend()
    with pytest.raises(TimeoutError):
        child.receive(0.01)
    child.send("end")
    with pytest.raises(ChildProcessError, match="exit code 3"):
        child.receive(60)
    child.kill()
    assert all(each.status() == "zombie" for each in psutil.wait_procs([sleeper], timeout=2)[1])


def test_a_group_of_zombies_that_refuses_signals_as_on_macos_is_no_error(monkeypatch):
    def refuse(*_):
        raise PermissionError

    child = Child([sys.executable, "-c", "raise SystemExit(3)"], os.environ)
    monkeypatch.setattr(os, "killpg", refuse)
    child.send("anything")
    with pytest.raises(ChildProcessError, match="exit code 3"):
        child.receive(60)
    child.suspend()
    child.kill()
