"""One side of a comparison: a private environment with one revision installed in it."""

import json
import os
import re
import shlex
import site
import subprocess
import threading
import time
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions, version
from pathlib import Path

import psutil
from asv.util import UserError, interpolate_command
from uv import find_uv_bin

from fastreg.gate.checkout import Revision, clean_environment
from fastreg.gate.project import Project
from fastreg.measure.child import kill_tree

_ASV_BUILD = ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]
_ASV_UNINSTALL = ["return-code=any python -m pip uninstall -y {project}"]
_ASV_INSTALL = ["in-dir={env_dir} python -m pip install {wheel_file}"]


@dataclass(frozen=True)
class Side:
    folder: Path  # holds the tree, the environment and every cache of this side
    revision: Revision
    project: Project
    overrides: Sequence[str] = ()  # requirements that take the place of the project's own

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
            "ASV_COMMIT": self.revision.commit,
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
        return _pyproject(self).get("project", {}).get("name", self.project.conf.project)

    def installed(self, name: str | None = None) -> list[Distribution]:
        """Return the packages in its environment, or only the one with this name."""
        folders = [str(path) for path in self.prefix.glob("lib/*/site-packages")]
        return list(distributions(name=name, path=folders))

    def __str__(self) -> str:
        extra = f" with {', '.join(self.overrides)}" if self.overrides else ""
        return f"{self.revision}{extra}"


def build_sides(base: Side, head: Side, deadline: float) -> None:
    """Build both at once. Raises ValueError, with the end of the log, if a step fails."""
    cancelled = threading.Event()
    builders = [_Builder(side, deadline, cancelled) for side in (base, head)]
    with ThreadPoolExecutor() as pool:
        try:
            list(pool.map(_build, builders))
        except BaseException:
            cancelled.set()
            raise
    # BASE runs HEAD's suite, so it gets the packages of HEAD's matrix that it lacks altogether.
    for name, arguments in head.project.requirements.items():
        known = name in base.project.requirements or base.installed(name)
        if not (known or base.project.existing or "/" in name):  # a bare URL names no package
            builders[0].install(*arguments)


def _build(builder: "_Builder") -> None:
    side = builder.side
    conf = side.project.conf
    existing = side.project.existing
    builder.uv("venv", "--no-project", "--python", side.project.python, str(side.prefix))
    # The worker uses asv_runner's classes, so it gets the release that fastreg runs with.
    pins = [f"asv_runner=={version('asv_runner')}", *side.overrides]
    (side.folder / "overrides.txt").write_text("\n".join(pins))
    wanted = [*pins, "pympler"]
    for arguments in side.project.requirements.values():
        if len(arguments) == 1:
            wanted += arguments
        else:  # a flag such as --pre would apply to every package of the command
            builder.install(*arguments)
    path_lines = site.getsitepackages() if existing else []

    if conf.build_command or conf.install_command:
        builder.install(*wanted, "pip", "build", "wheel", "setuptools", *_build_requires(side))
        # A dependency may have pulled in a release of the project, which pip would keep.
        builder.asv_commands(conf.uninstall_command, _ASV_UNINSTALL, side.prefix)
        builder.asv_commands(conf.build_command, _ASV_BUILD, side.source)
        builder.asv_commands(conf.install_command, _ASV_INSTALL, side.source)
        builder.install(*pins)  # those commands may have replaced them
        _replace_release(builder)
    elif not _is_installable(side):
        builder.install(*wanted)
        for release in side.installed(side.project_name):
            builder.uv("pip", "uninstall", "--python", str(side.python), release.name)
        path_lines = [str(side.source), *path_lines]
    elif existing:
        builder.install(*wanted)
        builder.install("--no-deps", str(side.source))
    else:
        builder.install(*wanted, str(side.source))
    if existing:
        path_lines += _editable_path_lines(side)
    for packages in side.prefix.glob("lib/*/site-packages"):
        # "~" sorts after an editable's file.
        (packages / "~fastreg.pth").write_text("\n".join(path_lines))


def _editable_path_lines(side: Side) -> Iterator[str]:
    """Yield the .pth lines of the running Python's editable packages, but for the project's."""
    for found in distributions():
        origin = json.loads(found.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable") and not side.installed(found.name):
            yield from (file.read_text() for file in found.files or () if file.suffix == ".pth")


def _replace_release(builder: "_Builder") -> None:
    """If the project's own commands left a release of it installed, force the built wheel in."""
    side = builder.side
    for found in side.installed(side.project_name):
        origin = found.read_text("direct_url.json") or ""  # ours is in the scratch folder
        if found.read_text("INSTALLER") and side.folder.parent.name not in origin:
            name = re.sub(r"[-_.]+", "_", found.name).lower()
            built = [*side.wheels.glob("*.whl"), *side.source.glob("dist/*.whl")]
            wheels = [wheel for wheel in built if wheel.name.lower().startswith(f"{name}-")]
            if not wheels:
                raise ValueError(
                    f"the build of {side} left the release {found.name} {found.version} installed "
                    "in place of this revision: make install_command force the install"
                )
            builder.install("--reinstall", "--no-deps", str(wheels[0]))


@dataclass(frozen=True)
class _Builder:
    side: Side
    deadline: float
    cancelled: threading.Event

    def uv(self, *arguments: str) -> None:
        self._run([find_uv_bin(), *arguments], {}, {0}, self.side.folder)

    def install(self, *arguments: str) -> None:
        python = str(self.side.python)
        self.uv("pip", "install", "--python", python, "--overrides", "overrides.txt", *arguments)

    def asv_commands(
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
            try:
                arguments, variables, codes, folder = interpolate_command(command, names)
            except UserError as error:
                raise ValueError(f"the build of {self.side} failed: {error}") from error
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
                    advice = "raise --budget or install_timeout"
                    raise ValueError(f"the build of {self.side} ran out of time: {advice}")
        finally:
            kill_tree(process)
        if codes is not None and process.returncode not in codes:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-25:])
            raise ValueError(f"the build of {self.side} failed in `{shlex.join(command)}`:\n{tail}")


def _pyproject(side: Side) -> dict[str, dict]:
    path = side.source / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"the build of {side} failed: pyproject.toml: {error}") from error


def _build_requires(side: Side) -> list[str]:
    """Return the build requirements, which asv installs for builds without isolation."""
    return _pyproject(side).get("build-system", {}).get("requires", [])


def _is_installable(side: Side) -> bool:
    described = _pyproject(side).keys() & {"project", "build-system"}
    return bool(described) or (side.source / "setup.py").exists()
