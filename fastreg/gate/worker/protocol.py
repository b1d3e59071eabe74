"""The requests that a worker answers, whichever tool its suite is written for."""

from __future__ import annotations

import json
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

# One turn: batches of at least a millisecond, for 10 ms in all or one call if that is longer.
TURN = {"repeat": (1, 1000, 0.01), "sample_time": 0.001, "warmup_time": 0, "min_run_count": 1}


class Channel:
    """The child's end of the pipes of `measure/child.py`, taken from the suite's reach."""

    def __init__(self) -> None:
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def receive(self) -> object:
        message, _array_sizes = pickle.load(self._requests)
        return pickle.loads(message)

    def send(self, **message: object) -> None:
        # JSON leaves only built-in types: the parent may lack the suite's packages.
        pickle.dump((pickle.dumps(json.loads(json.dumps(message))), []), self._replies)
        self._replies.flush()

    def serve_turns(self, take_turn: Callable[[], object]) -> None:
        """Report that the benchmark is set up, then take a turn for each request until the end."""
        self.send(value=None)
        while self.receive() == "sample":
            self.send(value=take_turn())

    def serve_jobs(
        self, discover: Callable[[], dict[str, object]], run: Callable[[dict[str, Any]], None]
    ) -> NoReturn:
        """Run each job in a fork, and report its exit code. A job with an `id` is a benchmark."""
        while True:
            job = self.receive()
            if not isinstance(job, dict):  # meant for a fork that has since died
                continue
            sys.stdout.flush()
            child = os.fork()
            if child == 0:
                os._exit(self._run_job(job, discover, run))
            status = os.waitpid(child, 0)[1]
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            self.send(exit=code)

    def _run_job(
        self,
        job: dict[str, Any],
        discover: Callable[[], dict[str, object]],
        run: Callable[[dict[str, Any]], None],
    ) -> int:
        try:
            if "id" in job:
                run(job)
            else:
                found = discover()
                found["origin"] = getattr(sys.modules.get(job["module"]), "__file__", None)
                self.send(value=found)
        except ReportedFailure as failure:
            print(f"\n{failure}")
            return 1
        except BaseException:
            traceback.print_exc()
            return 1
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
        return 0


class ReportedFailure(Exception):
    """A benchmark failed, and this is the whole report: it needs no traceback."""
