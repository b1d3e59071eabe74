"""Both sides run one copy of the suite, which often puts its own checkout on sys.path."""

from __future__ import annotations

import sys
import sysconfig
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path


class OwnBuild:
    """An import finder that takes `suite_code` from the suite's checkout, and nothing else.

    Any other module of that checkout is taken from this side's installed build, or else from the
    same place in this side's tree.
    """

    def __init__(self, suite_tree: str, own_tree: str, suite_code: list[str]) -> None:
        self._suite_tree, self._own_tree = Path(suite_tree), Path(own_tree)
        self._suite_code = [Path(path) for path in suite_code]
        self._replaced: dict[str, Path] = {}  # a package's folder in the suite's checkout

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def import_packages_with_tests(self) -> None:
        """Import the project's packages that hold suite code, each from this side's build."""
        for code in self._suite_code:
            names: list[str] = []
            for folder in reversed(code.parents):
                if self._suite_tree in folder.parents and (folder / "__init__.py").exists():
                    names.append(folder.name)
                    if find_spec(".".join(names)) is None:
                        break
                    import_module(".".join(names))

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        parent = name.rpartition(".")[0]
        if parent:
            return self._find_inside(name, parent, path)
        place = _place(PathFinder.find_spec(name, path))
        if place is None or self._suite_tree not in place.parents or self._is_suite_code(place):
            return None
        beside = self._own_tree / place.parent.relative_to(self._suite_tree)
        own = PathFinder.find_spec(name, [sysconfig.get_path("platlib"), str(beside)])
        if own is not None:
            self._replaced[name] = place
        elif not self._holds_suite_code(place):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return own

    def _find_inside(self, name: str, parent: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Find the tests that live inside a package of the project."""
        if parent not in self._replaced:
            return None
        spec = PathFinder.find_spec(name, [str(self._replaced[parent])])
        place = _place(spec)
        if place is None or self._is_suite_code(place):
            return spec
        if self._holds_suite_code(place):
            if PathFinder.find_spec(name, path) is None:
                return spec
            self._replaced[name] = place
        return None

    def _is_suite_code(self, place: Path) -> bool:
        inside = any(code == place or code in place.parents for code in self._suite_code)
        return inside or place.name == "conftest.py"

    def _holds_suite_code(self, place: Path) -> bool:
        return any(place in code.parents for code in self._suite_code)


def _place(spec: ModuleSpec | None) -> Path | None:
    """Return the file of a module, or the folder of a package."""
    if spec is None:
        return None
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).resolve()
