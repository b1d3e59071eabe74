"""The controlling end of `worker.py`: one fresh interpreter, running one suite on one build."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from fastreg.gate.build import Side

_SCRIPT = Path(__file__).with_name("worker.py")
_DISCOVERY_SECONDS = 600


class BenchmarkError(Exception):
    """The benchmark raised, crashed or timed out."""


class OutOfTime(Exception):
    """The budget ended, which says nothing about the benchmark."""


@dataclass(frozen=True)
class Benchmark:
    """One asv benchmark at one choice of parameters."""

    id: str
    unit: str
    noisy: bool  # a time or a peak of memory; anything else may turn out to be an exact count
    repeats: bool  # may be called many times in one process
    timeout: float | None
    cache: str | None  # names the `setup_cache` that it shares with others
    cache_timeout: float | None


@dataclass(frozen=True)
class Catalogue:
    benchmarks: dict[str, Benchmark]
    errors: str  # tracebacks of the suite's modules that could not be imported


class Runner:
    """Runs the suite of `owner` on the build of `side`. The interpreter starts on first use."""

    def __init__(self, side: Side, owner: Side, deadline: float, hash_seed: int = 0) -> None:
        self._side, self._owner, self._deadline = side, owner, deadline
        self._hash_seed = hash_seed
        self._log = side.folder / f"{owner.folder.name}.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._timeout = 0.0
        self._running = self._reply_due = False

    def discover(self) -> Catalogue:
        try:
            self._begin({}, _DISCOVERY_SECONDS)
            found = self.receive()
        except BenchmarkError as error:
            return Catalogue({}, str(error))
        finally:
            self.close()
        benchmarks = {name: Benchmark(**entry) for name, entry in found["benchmarks"].items()}
        return Catalogue(benchmarks, found["errors"])

    def works(self, benchmark: Benchmark) -> bool:
        """Whether it runs once and gives a number."""
        try:
            self.set_up(benchmark)
            self.receive()
            samples = self.sample()
            self.tear_down()
        except BenchmarkError:
            return False
        finally:
            self.close()
        return bool(samples)

    def set_up(self, benchmark: Benchmark) -> None:
        """Start the benchmark's process without waiting: `receive` returns once it is ready."""
        shared = f"{self._owner.folder.name} {benchmark.cache or benchmark.id}"
        folder = self._side.folder / "work" / hashlib.sha256(shared.encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        timeout = benchmark.timeout or self._owner.project.conf.default_benchmark_timeout
        if benchmark.cache:
            timeout += benchmark.cache_timeout or timeout
        job = {"id": benchmark.id, "folder": str(folder), "repeats": benchmark.repeats}
        self._begin(job, timeout)

    def sample(self) -> list[float] | None:
        """One turn of measurements, or None if the benchmark was skipped."""
        self._signal(signal.SIGCONT)
        self._send("sample")
        return self.receive()

    def pause(self) -> None:
        """Idle BLAS and OpenMP threads spin, and would slow the other side's turn."""
        self._signal(signal.SIGSTOP)

    def tear_down(self) -> None:
        self._signal(signal.SIGCONT)
        self._send("end")
        self.receive()

    def abandon(self) -> None:
        """Bring a benchmark to an orderly end, whatever its stage, after the other side failed."""
        with contextlib.suppress(BenchmarkError):
            if self._reply_due:
                self.receive()
            if self._running:
                self.tear_down()

    def receive(self) -> Any:
        left = self._deadline - time.monotonic()
        if not self._channel.poll(max(0, min(self._timeout, left))):
            self.close()
            if left < self._timeout:
                raise OutOfTime
            raise BenchmarkError(f"timed out after {self._timeout:g} s")
        try:
            message = json.loads(self._channel.recv_bytes())
        except (EOFError, ConnectionError):
            self.close()
            message = {"exit": 1}
        self._running, self._reply_due = "exit" not in message, False
        if code := message.get("exit"):
            output = self._log.read_text(errors="replace").strip()
            if code < 0:
                output += f"\ncrashed: {signal.strsignal(-code)}"
            raise BenchmarkError(output.strip() or f"exited with status {code}")
        return message.get("value")

    def close(self) -> None:
        if self._process is not None:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._channel.close()
            self._process = None
        self._running = self._reply_due = False

    def _begin(self, job: dict[str, Any], timeout: float) -> None:
        self._log.write_bytes(b"")
        self._timeout = timeout
        if self._process is None:
            self._launch()
        self._send(job)

    def _launch(self) -> None:
        side, project = self._side, self._owner.project
        self._channel, theirs = Pipe()
        arguments = [theirs.fileno(), project.suite, self._owner.tree, side.tree]
        arguments.append(project.conf.launch_method)
        variables = side.variables | {"ASV_CONF_DIR": str(project.folder)}
        variables.setdefault("PYTHONHASHSEED", str(self._hash_seed))
        with theirs, self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [side.python, _SCRIPT, *map(str, arguments)],
                cwd=side.folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def _send(self, message: object) -> None:
        self._reply_due = True
        with contextlib.suppress(ConnectionError):  # `receive` reports a worker that has died
            self._channel.send_bytes(json.dumps(message).encode())

    def _signal(self, number: int) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)
