"""What a project's asv.conf.json says about its suite and how to build it."""

import re
import shlex
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from asv.config import Config
from asv.environment import iter_matrix
from asv.util import ParsedPipDeclaration, UserError

from fastreg.gate.checkout import listed_files

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_CONDA = ("conda", "mamba", "rattler")


@dataclass(frozen=True)
class Project:
    """A suite in one checkout, and how it asks for the project to be built."""

    conf: Config
    tree: Path  # the checkout
    folder: Path  # to which the paths of `conf` are relative
    python: str  # a version or a path
    requirements: dict[str, list[str]]  # pip's arguments, by the package's name
    variables: dict[str, str]
    existing: bool  # dependencies come from the running Python
    suite_code: Sequence[Path]  # both sides import these files and folders from this checkout
    config: Path | None = None  # for asv
    tests: Sequence[Path] = ()  # for pytest

    @property
    def benchmark_dir(self) -> Path:
        return (self.folder / self.conf.benchmark_dir).resolve()

    def moved_to(self, tree: Path) -> "Project":
        """Return the same settings for another checkout."""

        def moved(path: Path) -> Path:
            return tree / path.relative_to(self.tree) if path.is_relative_to(self.tree) else path

        return replace(
            self,
            tree=tree,
            folder=moved(self.folder),
            requirements={
                name: [text.replace(str(self.tree), str(tree)) for text in arguments]
                for name, arguments in self.requirements.items()
            },
            suite_code=list(map(moved, self.suite_code)),
            config=self.config and moved(self.config),
            tests=list(map(moved, self.tests)),
        )


def find_config(tree: Path, start: Path) -> Path | None:
    """Find the asv configuration in the folder `start`, or else the one nearest the top."""
    found = [path for path in listed_files(tree, "*asv.conf.json*") if path.name in CONFIG_NAMES]
    if not found:
        return None
    depth = min(len(path.parts) for path in found)
    nearest = [path for path in found if path.parent == start]
    nearest = nearest or [path for path in found if len(path.parts) == depth]
    if len(nearest) > 1:
        names = ", ".join(str(path.relative_to(tree)) for path in nearest)
        raise ValueError(f"choose a suite with --config: {names}")
    return nearest[0]


def read_pyproject(folder: Path) -> dict[str, dict]:
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"cannot read pyproject.toml: {error}") from error


def declared_name(folder: Path) -> str:
    """Return the name that pyproject.toml gives the package, if it can be read and gives one."""
    with suppress(ValueError):
        pyproject = read_pyproject(folder)
        table = pyproject.get("project") or pyproject.get("tool", {}).get("poetry", {})
        return table.get("name", "")
    return ""


def package_name(requirement: str) -> str:
    """Return the name at the start of a requirement, in its normal form."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def read_project(tree: Path, path: Path, existing: bool, python: str | None = None) -> Project:
    """Read the first environment of the matrix, preferring `python` or else the running one."""
    try:
        conf = Config.load(str(path))
        matrix = list(iter_matrix(conf.environment_type or "virtualenv", conf.pythons, conf))
    except (UserError, ValueError, TypeError) as error:
        raise ValueError(f"cannot read {path.name}: {error}") from error
    running = "{}.{}".format(*sys.version_info)
    preferred = python or running
    chosen: dict = min(matrix, key=lambda entry: entry["python", None] != preferred, default={})
    variables = {name: value for (kind, name), value in chosen.items() if kind.startswith("env")}
    existing = existing or conf.environment_type == "existing"
    python = str(chosen.get(("python", None), running))
    python = sys.executable if existing or python in (running, "same") else python
    wanted = dict(
        _requirement(conf, path.parent, name, version)
        for (kind, name), version in chosen.items()
        if kind == "req" and not existing
    )
    code = [(path.parent / conf.benchmark_dir).resolve()]
    return Project(conf, tree, path.parent, python, wanted, variables, existing, code, path)


def _requirement(conf: Config, folder: Path, key: str, version: str) -> tuple[str, list[str]]:
    """Return the name of a matrix entry's package, and pip's arguments for it.

    A bare version is exact for pip and a prefix for conda. `pip+` marks a name from PyPI.
    """
    name = key.removeprefix("pip+")
    declaration = f"{name} {version}"
    # asv's parser reads flags, git URLs and paths, but it mangles extras and dotted names.
    if re.search(r"(?<!\S)(?<!@ )(-|git\+https:|\.\.?/)", declaration):
        parsed = ParsedPipDeclaration(declaration)
        target = parsed.path or f"{parsed.pkgname}{parsed.specification or ''}"
        target = str(folder / target) if target.startswith(".") else target
        return parsed.pkgname or target, [*shlex.split(" ".join(parsed.flags)), target]
    if version[:1].isdigit():
        by_conda = conf.environment_type in _CONDA and name == key
        version = f"=={version.removesuffix('.*')}.*" if by_conda else f"=={version}"
    return re.split(r"[^\w.-]", name)[0], [name + version]
