"""What a project's asv.conf.json says about its suite and how to build it."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from asv.config import Config
from asv.environment import iter_matrix
from asv.util import ParsedPipDeclaration, UserError

_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_CONDA = ("conda", "mamba", "rattler")


@dataclass(frozen=True)
class Project:
    conf: Config
    folder: Path  # of asv.conf.json, to which its paths are relative
    python: str
    requirements: dict[str, list[str]]  # pip's arguments, by the package's name
    variables: dict[str, str]
    existing: bool  # dependencies come from the running Python

    @property
    def suite(self) -> Path:
        return (self.folder / self.conf.benchmark_dir).resolve()


def find_config(tree: Path, start: Path) -> Path | None:
    """Find the asv configuration in the folder `start`, or else the one nearest the top."""
    found = [path.relative_to(tree) for name in _NAMES for path in tree.rglob(name)]
    if not found:
        return None
    depth = min(len(path.parts) for path in found)
    nearest = [path for path in found if path.parent == start]
    nearest = nearest or [path for path in found if len(path.parts) == depth]
    if len(nearest) > 1:
        raise ValueError(f"choose a suite with --config: {', '.join(sorted(map(str, nearest)))}")
    return nearest[0]


def read_project(path: Path, existing: bool) -> Project:
    """Read the first environment of the matrix, preferring the Python that is running."""
    try:
        conf = Config.load(str(path))
        matrix = list(iter_matrix(conf.environment_type or "virtualenv", conf.pythons, conf))
    except (UserError, ValueError, TypeError) as error:
        raise ValueError(f"cannot read {path.name}: {error}") from error
    running = "{}.{}".format(*sys.version_info)
    chosen: dict = min(matrix, key=lambda entry: entry["python", None] != running, default={})
    variables = {name: value for (kind, name), value in chosen.items() if kind.startswith("env")}
    if existing or conf.environment_type == "existing":
        return Project(conf, path.parent, sys.executable, {}, variables, existing=True)
    python = str(chosen.get(("python", None), running))
    python = sys.executable if python in (running, "same") else python
    wanted = dict(
        _requirement(conf, path.parent, name, version)
        for (kind, name), version in chosen.items()
        if kind == "req"
    )
    return Project(conf, path.parent, python, wanted, variables, existing=False)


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
