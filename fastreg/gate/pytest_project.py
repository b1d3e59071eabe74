"""A project with no asv.conf.json: where its pytest-benchmark tests are, and what they need."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from asv.config import Config

from fastreg.gate.checkout import listed_files
from fastreg.gate.project import Project, declared_name, package_name, read_pyproject

TEST_GROUPS = ("bench", "benchmark", "benchmarks", "test", "tests", "testing")
"""The names under which projects list what their tests need."""

_TAKES_FIXTURE = re.compile(rb"def \w+\((?:[^()]*[,\s])?benchmark\s*[,:)]")
_DEFINES_TEST = re.compile(rb"def test")
_TEST_FOLDER = re.compile(r"tests?|bench(es|marks?)?|perf")
_TIMEOUT = 600.0  # seconds


def read_pytest_project(tree: Path, start: Path, tests: Sequence[Path], existing: bool) -> Project:
    """Read the package in or above the folder `start`. Both it and `tests` are relative to `tree`.

    With no `tests`, they are looked for in the whole package.
    """
    above = (tree / folder for folder in (start, *start.parents))
    folder = next((path for path in above if _is_package(path)), tree)
    paths = [tree / path for path in tests if (tree / path).exists()]
    paths = paths if tests else _find_tests(folder)
    conf = Config()
    conf.project = declared_name(folder) or "project"
    conf.repo_subdir = str(folder.relative_to(tree))
    conf.default_benchmark_timeout = _TIMEOUT
    code = [tree / "tests", folder / "tests"]
    code += [each for path in paths for each in _suite_code(folder, path)]
    needs = [] if existing else _test_requirements(folder)
    return Project(
        conf,
        tree,
        folder,
        python=sys.executable,
        requirements={need: [need] for need in needs},
        variables={},
        existing=existing,
        suite_code=sorted(set(code)),
        tests=paths,
    )


def _is_package(folder: Path) -> bool:
    return (folder / "pyproject.toml").exists() or (folder / "setup.py").exists()


def _find_tests(folder: Path) -> list[Path]:
    """List the files whose tests take the fixture. One that only wraps it stands for its folder."""
    found = set()
    for path in listed_files(folder, "*.py"):
        if path.is_file() and _TAKES_FIXTURE.search(source := path.read_bytes()):
            is_test = _DEFINES_TEST.search(source) and path.name != "conftest.py"
            if is_test or b"pytest" in source or "test" in str(path.relative_to(folder)):
                found.add(path if is_test else path.parent)
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _suite_code(folder: Path, path: Path) -> list[Path]:
    """Return the folder of tests that holds `path`, or else only the test files in it.

    Any other folder may hold the project too, which each side must import from its own build.
    """
    inside = [each for each in (path, *path.parents) if folder in each.parents]
    if named := [each for each in inside if _TEST_FOLDER.fullmatch(each.name)]:
        return [named[-1]]
    if path.is_file():
        return [path]
    files = [*path.rglob("test_*.py"), *path.rglob("*_test.py")]
    return [code for file in files for code in _suite_code(folder, file)]


def _test_requirements(folder: Path) -> list[str]:
    """Gather the tests' requirements, and the developers' too if pytest is not among those."""
    needs = list(_declared(folder, TEST_GROUPS))
    if "pytest" not in map(package_name, needs):
        needs += _declared(folder, ("dev",))
    return list(dict.fromkeys([*needs, "pytest", "pytest-benchmark"]))


def _declared(folder: Path, groups: Sequence[str]) -> Iterator[str]:
    pyproject = read_pyproject(folder)
    poetry = pyproject.get("tool", {}).get("poetry", {}).get("group", {})
    for name in groups:
        yield from _dependency_group(pyproject.get("dependency-groups", {}), name)
        yield from pyproject.get("project", {}).get("optional-dependencies", {}).get(name, ())
        yield from poetry.get(name, {}).get("dependencies", ())  # its versions are not pip's
        for separator in "-_/":
            yield from _requirements_file(folder / f"requirements{separator}{name}.txt")
            yield from _requirements_file(folder / f"{name}{separator}requirements.txt")


def _dependency_group(groups: dict[str, list[str | dict[str, str]]], name: str) -> Iterator[str]:
    others = {key: entries for key, entries in groups.items() if key != name}  # ends any cycle
    for entry in groups.get(name, ()):
        if isinstance(entry, str):
            yield entry
        else:
            yield from _dependency_group(others, entry["include-group"])


def _requirements_file(path: Path, within: Sequence[Path] = ()) -> Iterator[str]:
    """Yield the named requirements: not pip's options, nor paths, such as the project's own."""
    if path.is_file() and path.resolve() not in within:
        for line in path.read_text("utf-8-sig").splitlines():
            text = re.split(r"(?:^|\s)(?:#|--hash|\\$)", line)[0].strip()
            if text.startswith("-r"):
                included = path.parent / text[2:].strip()
                yield from _requirements_file(included, [*within, path.resolve()])
            elif text[:1].isalnum():
                yield text
