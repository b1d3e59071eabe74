"""One side of a comparison: a private environment with one revision installed in it."""

import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions, version
from pathlib import Path

import psutil
from asv.util import UserError, interpolate_command
from uv import find_uv_bin

from fastreg.gate.checkout import Revision, clean_environment, content_hash
from fastreg.gate.kept import build_key, claim
from fastreg.gate.project import Project, declared_name, package_name, read_pyproject
from fastreg.gate.pytest_project import TEST_GROUPS
from fastreg.gate.verdicts import Environment
from fastreg.measure.child import kill_tree

_ASV_BUILD = ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]
_ASV_UNINSTALL = ["return-code=any python -m pip uninstall -y {project}"]
_ASV_INSTALL = ["in-dir={env_dir} python -m pip install {wheel_file}"]


@dataclass(frozen=True)
class BuildInputs:
    """All that goes into the build of one side."""

    revision: Revision
    checkout: Path  # a copy of the revision, which lasts for this comparison
    project: Project
    suite: Project  # that it will run
    python: str
    overrides: Sequence[str] = ()  # requirements that take the place of the project's own

    @property
    def key(self) -> str:
        project, conf = self.project, self.project.conf
        commands = conf.build_command, conf.install_command, conf.uninstall_command
        interpreter = Path(self.python).resolve()
        running = distributions() if project.existing else ()
        # The files of a separate suite are not in the revision's hash, so such a build is new.
        reads_suite = project.tree != self.checkout and "conf_dir" in str(commands).lower()
        return build_key(
            content_hash(self.revision, self.checkout),
            [interpreter, interpreter.stat().st_mtime, version("asv_runner"), version("uv")],
            [conf.project, conf.repo_subdir, commands, project.variables, bool(project.tests)],
            [each.moved_to(Path("/")).requirements for each in (project, self.suite)],
            [project.folder.relative_to(project.tree), self.overrides],
            [project.existing and self.python, sorted(map(_release, running))],
            reads_suite and time.time_ns(),
        )

    def __str__(self) -> str:
        extra = f" with {', '.join(self.overrides)}" if self.overrides else ""
        return f"{self.revision}{extra}"


@dataclass(frozen=True)
class Side:
    """A recipe and its build. `folder` holds the tree, the environment and Numba's cache."""

    recipe: BuildInputs
    folder: Path

    @cached_property
    def project(self) -> Project:
        """Its settings, with the paths of the kept tree unless the suite lives apart."""
        project = self.recipe.project
        return project.moved_to(self.tree) if project.tree == self.recipe.checkout else project

    @property
    def scratch(self) -> Path:
        """The folder for the logs and working files of this comparison."""
        return self.recipe.checkout.parent

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def source(self) -> Path:
        return self.tree / self.project.conf.repo_subdir

    @property
    def prefix(self) -> Path:
        return self.folder / "env"

    @property
    def python(self) -> Path:
        return self.prefix / "bin" / "python"

    @property
    def variables(self) -> dict[str, str]:
        """The environment of its processes, with the variables that asv would set."""
        return {
            **clean_environment(),
            **self.project.variables,
            "ASV": "true",
            "ASV_PROJECT": self.project.conf.project,
            "ASV_COMMIT": self.recipe.revision.commit,
            "ASV_CONF_DIR": str(self.project.folder),
            "ASV_ENV_NAME": "fastreg-check",
            "ASV_ENV_TYPE": "existing" if self.project.existing else "virtualenv",
            "ASV_ENV_DIR": str(self.prefix),
            "ASV_BUILD_DIR": str(self.source),
            "NUMBA_CACHE_DIR": str(self.folder / "numba"),
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self.prefix),
        }

    @property
    def wheels(self) -> Path:
        return self.folder / "wheels"

    @property
    def project_name(self) -> str:
        return declared_name(self.source) or self.project.conf.project

    def installed(self, name: str | None = None) -> list[Distribution]:
        """Return the packages in its environment, or only the one with this name."""
        folders = [str(path) for path in self.prefix.glob("lib/*/site-packages")]
        return list(distributions(name=name, path=folders))

    @property
    def environment(self) -> Environment:
        """Its Python and packages. The libraries are those that the project or suite asks for."""
        running = list(distributions()) if self.project.existing else []
        packages = {found.name: found.version for found in running + self.installed()}
        needs = [need for own in self.installed(self.project_name) for need in own.requires or ()]
        asked = [need for need in needs if "extra ==" not in need] + list(self.recipe.overrides)
        asked += ["pytest", "pytest-benchmark"] if self.project.tests else self.project.requirements
        names = set(map(package_name, asked))
        libraries = sorted(name for name in packages if package_name(name) in names)
        lines = (self.prefix / "pyvenv.cfg").read_text().splitlines()
        made = dict(line.partition(" = ")[::2] for line in lines)
        return Environment(f"{made['implementation']} {made['version_info']}", libraries, packages)

    def __str__(self) -> str:
        return str(self.recipe)


def find_python(request: str, say: Callable[[str], None]) -> str:
    """Return the path of the interpreter of this version or name. uv downloads a missing one."""
    if request == sys.executable:
        return request

    def uv_python(*arguments: str) -> subprocess.CompletedProcess[str]:
        command = [find_uv_bin(), "python", *arguments, "--", request]
        return subprocess.run(command, capture_output=True, text=True, env=clean_environment())

    find = "find", "--no-project", "--no-python-downloads"
    done = uv_python(*find)
    if done.returncode and "/" not in request:
        say(f"Python {request} is not installed. Downloading it with uv; --python names another.")
        done = uv_python("install", "--no-bin")
        done = done if done.returncode else uv_python(*find)
    if done.returncode:
        raise ValueError(f"found no Python {request}: {done.stderr.strip()}")
    return str(Path(done.stdout.strip()).absolute())


@contextmanager
def build_sides(
    recipes: Sequence[BuildInputs], cache: Path, deadline: float, say: Callable[[str], None]
) -> Iterator[tuple[Side, Side]]:
    """Build both sides at once, or reuse kept builds. A failed step raises ValueError.

    A kept build may hold older releases than a new one would. So one that differs from the other
    side is made again, unless it already differed in that way when it was new.
    """
    with ExitStack() as stack:
        kept = [stack.enter_context(claim(cache, recipe.key)) for recipe in recipes]
        base, head = (Side(recipe, each.folder) for recipe, each in zip(recipes, kept, strict=True))
        sides, known = (base, head), [each.differences() for each in kept]
        built: set[int] = set()
        due = [k for k in (0, 1) if known[k] is None]
        while True:
            if due:
                say(f"Building {' and '.join(str(sides[k]) for k in due)}")
                for k in due:
                    kept[k].empty()
                _build_together([sides[k] for k in due], deadline)
                built.update(due)
            differences = _other_releases(base, head), _other_releases(head, base)
            due = [k for k in {0, 1} - built if not differences[k] <= (known[k] or set())]
            if not due:
                break
        for k, side in enumerate(sides):
            if k not in built:
                say(f"Using the kept build of {side}")
            elif _is_self_contained(side):
                kept[k].keep(differences[k] | (known[k] or set()))
        yield sides


def _other_releases(side: Side, other: Side) -> set[str]:
    """List the other side's releases of the libraries that this side has in another release."""
    ours = {found.name: _release(found) for found in side.installed() if not _local_source(found)}
    theirs = {found.name: _release(found) for found in other.installed()}
    return {theirs[name] for name in ours.keys() & theirs.keys() if ours[name] != theirs[name]}


def _origin(found: Distribution) -> dict:
    return json.loads(found.read_text("direct_url.json") or "{}")


def _release(found: Distribution) -> str:
    commit = _origin(found).get("vcs_info", {}).get("commit_id", "")
    return f"{found.name} {found.version} {commit}".strip()


def _local_source(found: Distribution) -> str:
    url = _origin(found).get("url", "")
    return url if url.startswith("file:") else ""


def _is_self_contained(side: Side) -> bool:
    """Say whether it took no package from a folder of the user's, which may change unseen."""
    return all(side.folder.name in url for url in map(_local_source, side.installed()) if url)


def _build_together(sides: Sequence[Side], deadline: float) -> None:
    cancelled = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            list(pool.map(_Builder.build, [_Builder(side, deadline, cancelled) for side in sides]))
        finally:
            cancelled.set()


@dataclass(frozen=True)
class _Builder:
    side: Side
    deadline: float
    cancelled: threading.Event

    def build(self) -> None:
        side = self.side
        shutil.copytree(side.recipe.checkout, side.tree, symlinks=True)
        try:
            self._uv("venv", "--no-project", "--python", side.recipe.python, str(side.prefix))
            self._install_project()
            self._install_for_suite()
        except (ValueError, UserError) as error:
            raise ValueError(f"the build of {side} failed: {error}") from error
        for packages in side.prefix.glob("lib/*/site-packages"):
            # "~" sorts after an editable's file.
            (packages / "~fastreg.pth").write_text("\n".join(self._path_lines()))

    def _install_project(self) -> None:
        side, project = self.side, self.side.project
        # The worker uses asv_runner's classes, so it gets the release that fastreg runs with.
        pins = [f"asv_runner=={version('asv_runner')}", *side.recipe.overrides]
        (side.folder / "overrides.txt").write_text("\n".join(pins))
        wanted = [*pins, "pympler"]
        for arguments in project.requirements.values():
            if len(arguments) == 1:
                wanted += arguments
            else:  # a flag such as --pre would apply to every package of the command
                self._install(*arguments)
        conf, pyproject = project.conf, read_pyproject(side.source)
        if conf.build_command or conf.install_command:
            # asv installs the build's requirements too, for builds without isolation.
            wanted += pyproject.get("build-system", {}).get("requires", [])
            self._install(*wanted, "pip", "build", "wheel", "setuptools")
            # A dependency may have pulled in a release of the project, which pip would keep.
            self._asv_commands(conf.uninstall_command, _ASV_UNINSTALL, side.prefix)
            self._asv_commands(conf.build_command, _ASV_BUILD, side.source)
            self._asv_commands(conf.install_command, _ASV_INSTALL, side.source)
            self._install(*pins)  # those commands may have replaced them
            self._replace_release()
        elif self._runs_in_place:
            self._install(*wanted)
            for release in side.installed(side.project_name):
                self._uv("pip", "uninstall", "--python", str(side.python), release.name)
        elif project.existing:
            self._install(*wanted)
            self._install("--no-deps", str(side.source))
        elif project.tests and "project" not in pyproject:
            # Only setuptools can tell what a setup.py lists for its tests. uv skips unknown extras.
            self._install(*wanted, f"{side.source}[{','.join(TEST_GROUPS)}]")
        else:
            self._install(*wanted, str(side.source))

    @property
    def _runs_in_place(self) -> bool:
        """Whether nothing says how to install it, so that it is imported from its tree."""
        conf, source = self.side.project.conf, self.side.source
        described = read_pyproject(source).keys() & {"project", "build-system"}
        commands = conf.build_command or conf.install_command
        return not (commands or described or (source / "setup.py").exists())

    def _install_for_suite(self) -> None:
        """It may run another revision's suite, so add that one's packages that it lacks."""
        side = self.side
        for name, arguments in side.recipe.suite.requirements.items():
            known = name in side.project.requirements or side.installed(name)
            if not (known or side.project.existing or "/" in name):  # a bare URL names no package
                self._install(*arguments)

    def _path_lines(self) -> Iterator[str]:
        """Yield the places outside its environment from which it imports."""
        side = self.side
        if self._runs_in_place:
            yield str(side.source)
        if side.project.existing:
            yield from site.getsitepackages()
            for found in distributions():
                editable = _origin(found).get("dir_info", {}).get("editable")
                if editable and not side.installed(found.name):
                    files = found.files or ()
                    yield from (file.read_text() for file in files if file.suffix == ".pth")

    def _replace_release(self) -> None:
        """If the project's own commands left a release of it installed, force the wheel in."""
        side = self.side
        for found in side.installed(side.project_name):
            if found.read_text("INSTALLER") and side.folder.name not in _local_source(found):
                name = package_name(found.name).replace("-", "_")
                built = [*side.wheels.glob("*.whl"), *side.source.glob("dist/*.whl")]
                wheels = [wheel for wheel in built if wheel.name.lower().startswith(f"{name}-")]
                if not wheels:
                    raise ValueError(
                        f"it left the release {found.name} {found.version} installed in place of "
                        "this revision: make install_command force the install"
                    )
                self._install("--reinstall", "--no-deps", str(wheels[0]))

    def _uv(self, *arguments: str) -> None:
        self._run([find_uv_bin(), *arguments], {}, {0}, self.side.folder)

    def _install(self, *arguments: str) -> None:
        python = str(self.side.python)
        self._uv("pip", "install", "--python", python, "--overrides", "overrides.txt", *arguments)

    def _asv_commands(
        self, commands: str | list[str] | None, default: list[str], start: Path
    ) -> None:
        wheels = self.side.wheels
        wheels.mkdir(exist_ok=True)
        commands = default if commands is None else commands
        for command in [commands] if isinstance(commands, str) else commands:
            names = {k[4:].lower(): v for k, v in self.side.variables.items() if k[:4] == "ASV_"}
            names |= {"build_cache_dir": str(wheels)}
            if len(built := list(wheels.glob("*.whl"))) == 1:
                names["wheel_file"] = str(built[0])
            arguments, variables, codes, folder = interpolate_command(command, names)
            variables = {"ASV_BUILD_CACHE_DIR": str(wheels), **variables}
            self._run(arguments, variables, codes, start / (folder or ""))

    def _run(
        self, command: list[str], variables: dict[str, str], codes: set[int] | None, folder: Path
    ) -> None:
        end = min(time.monotonic() + self.side.project.conf.install_timeout, self.deadline)
        log = self.side.folder / "build.log"
        with log.open("wb") as output:
            process = psutil.Popen(
                command,
                cwd=folder,
                env=self.side.variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            while process.poll() is None:
                if self.cancelled.wait(0.01) or time.monotonic() > end:
                    raise ValueError("it ran out of time: raise --budget or install_timeout")
        finally:
            kill_tree(process)
        if codes is not None and process.returncode not in codes:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-25:])
            raise ValueError(f"`{shlex.join(command)}` printed:\n{tail}")
