"""Code that a user names as `file.py:name` or `module:name`, with a grid of its parameters."""

import ast
import hashlib
import importlib.util
import itertools
import math
import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from fastreg.measure.settings import MAX_VALUES

_SPEC = re.compile(r"(?P<source>.+?):(?P<name>[\w.]+)(\[(?P<grid>.*)\])?", re.DOTALL)
_COMPANIONS = (".R", ".jl", ".so")


@dataclass(frozen=True)
class UserCode:
    """An object in a file or a module, and the values to try for some of its parameters.

    Examples
    --------
    >>> UserCode.parse("mine.py:fit[eta=[0.5, 1.0], rule=greedy]", "--solver").points()
    [{'eta': 0.5, 'rule': 'greedy'}, {'eta': 1.0, 'rule': 'greedy'}]
    """

    source: str
    name: str
    grid: Mapping[str, list[object]] = field(default_factory=dict)
    home: Path | None = None  # a folder with copies of its `files`, on another machine

    @classmethod
    def parse(cls, spec: str, flag: str, home: Path | None = None) -> Self:
        """Read the value of the option `flag`. The grid is read as data, and never run."""
        if not (parts := _SPEC.fullmatch(spec)):
            raise ValueError(f"{flag} takes file.py:name or module:name, got {spec!r}")
        try:
            code = cls(parts["source"], parts["name"], _grid(parts["grid"] or ""), home)
        except (SyntaxError, ValueError, TypeError, RecursionError):
            example = "name[eta=[0.5,1.0],restart=True]"
            raise ValueError(f"{flag} {spec}: write parameters once each, as {example}") from None
        if math.prod(map(len, code.grid.values())) > MAX_VALUES:
            raise ValueError(f"{flag} {spec}: a grid may have at most {MAX_VALUES:,} points")
        if code.is_file and not code.path.is_file():
            raise ValueError(f"{flag} {spec}: there is no file {code.source}")
        return code

    def __str__(self) -> str:
        return f"{self.source}:{self.name}"

    @property
    def is_file(self) -> bool:
        return self.source.endswith(".py")

    @property
    def path(self) -> Path:
        """The file, if it is one."""
        path = Path(self.source).expanduser()
        return self.home / path.name if self.home else path.parent.resolve() / path.name

    @property
    def folder(self) -> Path:
        """Where its own imports are looked for, after the installed packages."""
        return self.path.parent if self.is_file else self.home or Path.cwd()

    def points(self) -> list[dict[str, object]]:
        """List every combination of the grid's values."""
        combinations = itertools.product(*self.grid.values())
        return [dict(zip(self.grid, values, strict=True)) for values in combinations]

    def module(self) -> ModuleType:
        """Import the file or the module. This runs the user's code, so only a worker may."""
        return _import(str(self.path) if self.is_file else self.source, self.folder)

    def load(self) -> Any:
        """Return the object itself, in a worker."""
        return attrgetter(self.name)(self.module())

    def files(self) -> dict[str, bytes]:
        """Read the user's own files that it consists of, by their paths from `folder`.

        They are the file, the modules and packages that it imports from its folder, and any file
        of the same stem as one of those, such as `mine.R` beside `mine.py`. No code is run.
        """
        found: dict[Path, bytes] = {}
        waiting = [self.path] if self.is_file else _modules(self.folder, self.source)
        while waiting:
            if (path := waiting.pop()) in found or not path.is_file():
                continue
            found[path] = path.read_bytes()
            waiting += [path.with_suffix(suffix) for suffix in _COMPANIONS]
            for name in _imports(found[path]) if path.suffix == ".py" else []:
                waiting += _modules(self.folder, name)
        return {path.relative_to(self.folder).as_posix(): found[path] for path in sorted(found)}

    def digest(self) -> str:
        """Identify its `files` by content, and all else that this worker has imported by date."""
        files = self.files()
        digest = hashlib.sha256(repr(files).encode())
        own = {self.folder / name for name in files}
        for name, module in sorted(sys.modules.items()):
            file = isinstance(module, ModuleType) and vars(module).get("__file__")
            if file and (path := Path(file)) not in own and path.is_file():
                digest.update(f"{name} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        return digest.hexdigest()[:12]


def labelled(name: str, point: Mapping[str, object]) -> str:
    """Name one point of a grid, such as `fit[eta=0.5]`."""
    values = ",".join(f"{parameter}={value}" for parameter, value in point.items())
    return f"{name}[{values}]" if point else name


def _modules(folder: Path, name: str) -> list[Path]:
    """The files that importing `name` from the folder may read."""
    top = name.partition(".")[0]
    return [folder / f"{top}.py", *(folder / top).rglob("*.py")] if top.isidentifier() else []


def _imports(source: bytes) -> list[str]:
    """The modules that a file imports, at its top or in any function."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # importing it will say so, if it is ever imported
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return names + [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]


def _grid(text: str) -> dict[str, list[object]]:
    """Read `a=1,b=[2,3]`. As in benchopt, a list gives several values and a bare word is text."""
    source = f"grid({text})"
    call = ast.parse(source, mode="eval").body
    if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
        raise ValueError(text)

    def value(node: ast.expr) -> object:
        try:
            return ast.literal_eval(node)
        except ValueError:
            return ast.get_source_segment(source, node)

    grid = {}
    for keyword in call.keywords:
        nodes = keyword.value.elts if isinstance(keyword.value, ast.List) else [keyword.value]
        if not keyword.arg or keyword.arg in grid or not nodes:
            raise ValueError(text)
        grid[keyword.arg] = [value(node) for node in nodes]
    return grid


@cache
def _import(source: str, folder: Path) -> ModuleType:
    sys.path.append(str(folder))
    if not source.endswith(".py"):
        return pkgutil.resolve_name(f"{source}:")
    path = Path(source)
    # A file called random.py must not take the place of a module that libraries import.
    found = None if "." in path.stem else importlib.util.find_spec(path.stem)
    name = path.stem if found and found.origin == str(path) else "user_solver"
    file = importlib.util.spec_from_file_location(name, path)
    assert file
    sys.modules[name] = module = importlib.util.module_from_spec(file)
    # Cached bytecode is told from its source by whole seconds, so it can miss a quick edit.
    sys.dont_write_bytecode = True
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
