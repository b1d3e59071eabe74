"""The controlling end of `worker/`: one fresh interpreter, running one suite on one build."""

import json
import shutil
import signal
import tempfile
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastreg.gate.build import Side
from fastreg.gate.kept import short_hash
from fastreg.gate.project import Project
from fastreg.measure.child import Child

_SCRIPT = Path(__file__).parent / "worker" / "main.py"
_DISCOVERY_SECONDS = 600


class BenchmarkError(Exception):
    """The benchmark raised, crashed or timed out."""


class OutOfTime(Exception):
    """The budget ended, which says nothing about the benchmark."""


@dataclass(frozen=True)
class Benchmark:
    """One benchmark at one choice of parameters. The defaults describe a pytest test."""

    id: str
    file: str = ""  # from which pytest collects it
    unit: str = "seconds"
    noisy: bool = True  # a time or a peak of memory; anything else may turn out to be a count
    repeats: bool = True  # may be called many times in one process
    profiles: bool = True  # a profiler in its process can see where the time goes
    timeout: float | None = None
    cache: str | None = None  # names the `setup_cache` that it shares with others
    cache_timeout: float | None = None


@dataclass(frozen=True)
class Suite:
    """The benchmarks that one build finds in one revision's suite, by name."""

    benchmarks: dict[str, Benchmark]
    errors: str  # tracebacks of the suite's modules that could not be imported


class Runner(AbstractContextManager["Runner"]):
    """Runs `suite` on the build of `side`. The interpreter starts on first use.

    Given `files`, pytest collects only those. With `profile`, samples are profiles, not times.
    """

    def __init__(
        self,
        side: Side,
        suite: Project,
        deadline: float,
        files: Sequence[str] = (),
        hash_seed: int = 0,
        profile: bool = False,
    ) -> None:
        self._side, self._suite, self._deadline = side, suite, deadline
        self._files, self._hash_seed, self._profile = files, hash_seed, profile
        self._folder = side.scratch / short_hash(suite.tree)
        self._folder.mkdir(exist_ok=True)
        self._log = self._folder / "log"
        self._module = side.project_name.replace("-", "_")
        self._child: Child | None = None
        self._timeout = 0.0
        self._running = self._reply_due = False

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start_discovery(self) -> None:
        """Start to import the suite without waiting: `discovered` returns what was found."""
        self._begin({"module": self._module}, _DISCOVERY_SECONDS)

    def discovered(self) -> Suite:
        try:
            found = self.receive()
        except BenchmarkError as error:
            return Suite({}, str(error))
        self._require_own_build(found["origin"])
        benchmarks = {name: Benchmark(**entry) for name, entry in found["benchmarks"].items()}
        return Suite(benchmarks, found["errors"])

    def works(self, benchmark: Benchmark) -> bool:
        """Say whether the benchmark runs once and gives a number."""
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
        work = self._folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(exist_ok=True)
        folder = tempfile.mkdtemp(dir=work)  # no round may find what an earlier one wrote
        cache = self._folder / "caches" / short_hash(benchmark.cache)
        timeout = benchmark.timeout or self._suite.conf.default_benchmark_timeout
        if benchmark.cache:
            timeout += benchmark.cache_timeout or timeout
        job = {
            "id": benchmark.id,
            "folder": folder,
            "cache": str(cache),
            "repeats": benchmark.repeats,
            "profile": self._profile,
        }
        self._begin(job, timeout)

    def sample(self) -> list | None:
        """Return one turn of measurements, or None if the benchmark was skipped."""
        self._send("sample")
        return self.receive()

    def tear_down(self) -> None:
        self._send("end")
        self.receive()

    def abandon(self) -> None:
        """Bring a benchmark to an orderly end, whatever its stage, after the other side failed."""
        with suppress(BenchmarkError):
            if self._reply_due:
                self.receive()
            if self._running:
                self.tear_down()

    def receive(self) -> Any:
        """Wait for the reply, and leave the interpreter suspended until the next request."""
        assert self._child is not None
        left = self._deadline - time.monotonic()
        try:
            message = self._child.receive(min(self._timeout, left))
            self._child.suspend()
        except TimeoutError:
            self.close()
            if left < self._timeout:
                raise OutOfTime from None
            raise BenchmarkError(f"timed out after {self._timeout:g} s") from None
        except ChildProcessError:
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
        if self._child is not None:
            self._child.kill()
        self._child = None
        self._running = self._reply_due = False

    def _require_own_build(self, origin: str | None) -> None:
        """Refuse a suite that imports the project from elsewhere, as both sides then would."""
        allowed = self._side.folder, *self._suite.suite_code
        if origin is None or any(map(Path(origin).is_relative_to, allowed)):
            return
        sources = f"{self._module}.py", f"{self._module}/__init__.py"
        if any(any(self._side.tree.rglob(source)) for source in sources):
            raise ValueError(
                f"{self._side} imports {self._module} from {origin}, not its own build"
            )

    def _begin(self, job: dict[str, object], timeout: float) -> None:
        self._log.write_bytes(b"")
        self._timeout = timeout
        self._send(job)

    def _send(self, message: object) -> None:
        self._child = self._child or self._launch()
        self._reply_due = True
        self._child.send(message)

    def _launch(self) -> Child:
        side, suite = self._side, self._suite
        imports = {"suite_tree": suite.tree, "own_tree": side.tree, "suite_code": suite.suite_code}
        settings: dict[str, object] = {"imports": imports}
        if suite.tests:
            settings |= {"tool": "pytest", "folder": suite.folder, "paths": suite.tests}
            settings |= {"files": self._files, "temporary": self._folder / "work" / "pytest"}
        else:
            settings |= {"tool": "asv", "folder": suite.benchmark_dir}
            settings |= {"launch_method": suite.conf.launch_method}
        variables = side.variables | {"ASV_CONF_DIR": str(suite.folder)}
        variables.setdefault("PYTHONHASHSEED", str(self._hash_seed))
        if self._profile:  # from Python 3.12 on, Numba reports its kernels only on request
            variables["NUMBA_ENABLE_SYS_MONITORING"] = "1"
        command = side.python, _SCRIPT, json.dumps(settings, default=str)
        with self._log.open("ab") as log:
            return Child(command, variables, self._folder, log)
