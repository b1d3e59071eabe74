"""What a project's asv.conf.json says about its suite and how to build it."""

import sys
from dataclasses import dataclass
from pathlib import Path

from asv.config import Config
from asv.environment import iter_matrix
from asv.util import UserError

_NAMES = ("asv.conf.json", "asv.conf.jsonc")


@dataclass(frozen=True)
class Project:
    conf: Config
    folder: Path  # of asv.conf.json, to which its paths are relative
    python: str
    requirements: dict[str, str]  # name to version, "" for any
    variables: dict[str, str]

    @property
    def suite(self) -> Path:
        return (self.folder / self.conf.benchmark_dir).resolve()


def find_config(tree: Path, start: Path) -> Path | None:
    """The asv configuration in the folder `start` of the tree, or else the one nearest its top."""
    found = [path.relative_to(tree) for name in _NAMES for path in tree.rglob(name)]
    if not found:
        return None
    depth = min(len(path.parts) for path in found)
    nearest = [path for path in found if path.parent == start]
    nearest = nearest or [path for path in found if len(path.parts) == depth]
    if len(nearest) > 1:
        raise ValueError(f"choose a suite with --config: {', '.join(sorted(map(str, nearest)))}")
    return nearest[0]


def read_project(path: Path) -> Project:
    """Of a matrix of environments, take the first, preferring the Python that is running."""
    try:
        conf = Config.load(str(path))
        matrix = list(iter_matrix(conf.environment_type or "virtualenv", conf.pythons, conf))
    except (UserError, ValueError, TypeError) as error:
        raise ValueError(f"cannot read {path.name}: {error}") from error
    running = "{}.{}".format(*sys.version_info)
    chosen = min(matrix, key=lambda entry: entry["python", None] != running, default={})
    python = str(chosen.get(("python", None), running))
    return Project(
        conf,
        path.parent,
        sys.executable if python in (running, "same") else python,
        requirements={name: value for (kind, name), value in chosen.items() if kind == "req"},
        variables={name: value for (kind, name), value in chosen.items() if kind.startswith("env")},
    )
