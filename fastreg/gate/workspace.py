"""A project's repository and its suite, from which any two revisions can be built and compared."""

import math
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from fastreg.gate import checkout
from fastreg.gate.build import BuildInputs, build_sides, find_python
from fastreg.gate.checkout import Revision
from fastreg.gate.experiment import Experiment
from fastreg.gate.kept import short_hash
from fastreg.gate.options import SuiteOptions
from fastreg.gate.project import CONFIG_NAMES, Project, declared_name, find_config, read_project
from fastreg.gate.pytest_project import read_pytest_project

EXTRA_ROUNDS_SECONDS = 270.0
"""With no budget, the rounds that follow a benchmark's first analysis end at this time."""


class Workspace:
    """Opens in the current folder. `root` is the repository of the project under test."""

    def __init__(self, options: SuiteOptions, say: Callable[[str], None] = print) -> None:
        self.options, self.say = options, say
        self._separate_suite: Project | None = None  # one that lives apart from the project
        self._find_python = cache(partial(find_python, say=say))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            made = stack.enter_context(tempfile.TemporaryDirectory(prefix="fastreg-check-"))
            self._scratch = Path(made).resolve()
            self._cache = self._open_cache()
            self.root = self._find_project()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @contextmanager
    def experiment(
        self,
        base: Revision,
        head: Revision,
        suite: Revision,
        overrides: tuple[Sequence[str], Sequence[str]] = ((), ()),
    ) -> Iterator[Experiment]:
        """Build `base` and `head` to run the benchmarks of `suite`, a revision too."""
        start, budget = time.monotonic(), self.options.budget
        deadline = start + (budget or math.inf)
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch)))
            # The sides' paths have equal lengths: a path can shift the layout of memory.
            trees = [scratch / role / "tree" for role in ("base", "head", "suite")]
            revisions = [base, head] if suite in (base, head) else [base, head, suite]
            for revision, tree in zip(revisions, trees, strict=False):
                checkout.export(self.root, revision, tree)
            suite_tree = trees[1 if suite == head else revisions.index(suite)]
            benchmarks = self._separate_suite or self._read_suite(suite_tree, suite)
            recipes = [
                self._recipe(revision, tree, benchmarks, pins)
                for revision, tree, pins in zip((base, head), trees, overrides, strict=False)
            ]
            sides = stack.enter_context(build_sides(recipes, self._cache, deadline, self.say))
            yield Experiment(sides, benchmarks, deadline, start + (budget or EXTRA_ROUNDS_SECONDS))

    def _open_cache(self) -> Path:
        if self.options.fresh:
            return self._scratch
        folder = Path(os.environ.get("FASTREG_CACHE") or user_cache_path("fastreg") / "builds")
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.resolve()
        self.say(f"Builds are not kept, since {folder} cannot be written: set FASTREG_CACHE")
        return self._scratch

    def _find_project(self) -> Path:
        """Return the repository that the suite's `repo` names, which is most often its own."""
        options = self.options
        config = options.config.resolve() if options.config else None
        folder = config.parent if config and config.exists() else Path.cwd()
        home = checkout.enclosing_root(folder)
        named = None
        with suppress(ValueError):  # `_read_suite` reports on the file of the commit that counts
            if config is None and not options.tests:
                beside = (folder / name for name in CONFIG_NAMES if (folder / name).exists())
                config = find_config(home, folder) if home else next(beside, None)
            if config and config.exists():
                named = read_project(home or folder, config, options.existing)
        if options.repo and named is None:
            raise ValueError("--repo needs an asv.conf.json that can be read, and found none")
        root = self._named_repository(named, home) if named else None
        if root is None or root == home:
            return home or checkout.find_root(folder)
        assert config is not None
        tree = folder
        if home:
            tree = self._scratch / "suite"
            checkout.export(home, checkout.resolve(home, None), tree)
        suite = read_project(
            tree, tree / config.relative_to(home or folder), options.existing, options.python
        )
        self._separate_suite = _require_benchmarks(replace(suite, suite_code=[tree]))
        return root

    def _named_repository(self, suite: Project, home: Path | None) -> Path | None:
        """Return a local copy of `repo`, or None if that only names the suite's own repository."""
        given = self.options.repo
        name = given or suite.conf.repo or "."
        path = (Path() if given else suite.folder) / Path(name).expanduser()
        if path.is_dir():
            return checkout.find_root(path)
        if home and not given and _is_home_of(suite, name):
            return None
        if ":" not in name:
            raise ValueError(f"the project's repository {name} does not exist: name it with --repo")
        self.say(f"Fetching {checkout.without_password(name)}")
        mirror = self._cache / "mirrors" / short_hash(name)
        checkout.update_mirror(name, mirror)
        return mirror

    def _read_suite(self, tree: Path, revision: Revision) -> Project:
        options = self.options
        start = self._inside(Path())
        if options.config:
            config: Path | None = tree / self._inside(options.config)
        else:
            config = None if options.tests else find_config(tree, tree / start)
        if config is None:
            tests = [self._inside(path) for path in options.tests]
            for path in tests:
                if not (tree / path).exists():
                    raise ValueError(f"found no {path} in {revision} of {self.root}")
            suite = read_pytest_project(tree, start, tests, options.existing)
            if suite.tests:
                return suite
            raise ValueError(
                f"found no asv.conf.json and no pytest-benchmark test in {revision} of {self.root}"
            )
        if not config.is_file():
            raise ValueError(f"found no {options.config} in {revision} of {self.root}")
        return _require_benchmarks(read_project(tree, config, options.existing, options.python))

    def _inside(self, path: Path) -> Path:
        """Return a path of the user's as one relative to the repository's top."""
        if path.resolve().is_relative_to(self.root):
            return path.resolve().relative_to(self.root)
        if path == Path():
            return path
        raise ValueError(f"found no {path} in {self.root}")

    def _recipe(
        self, revision: Revision, tree: Path, suite: Project, overrides: Sequence[str]
    ) -> BuildInputs:
        """A side is built as it asks to be, so that a change of a pinned version is measured."""
        options = self.options
        project = suite
        if suite is not self._separate_suite and suite.tree != tree:
            project = suite.moved_to(tree)
            if suite.tests:  # the tests' own requirements stay those of the suite
                start = suite.folder.relative_to(suite.tree)
                tests = [self._inside(path) for path in options.tests]
                own = read_pytest_project(tree, start, tests, options.existing)
                project = replace(project, tests=own.tests or project.tests)
            elif project.config and project.config.exists():
                project = read_project(tree, project.config, options.existing, options.python)
        if options.python and project.existing:
            raise ValueError('--python cannot apply to the "environment_type" "existing"')
        python = self._find_python(options.python or project.python)
        return BuildInputs(revision, tree, project, suite, python, overrides)


def _require_benchmarks(suite: Project) -> Project:
    if not (suite.benchmark_dir / "__init__.py").exists():
        raise ValueError(f"benchmark_dir {suite.conf.benchmark_dir!r} has no __init__.py")
    return suite


def _is_home_of(suite: Project, url: str) -> bool:
    """Say whether the suite's repository holds the project: a fork names its upstream as `repo`."""

    def tail(address: str) -> list[str]:
        return re.split(r"[:/]", address.lower().rstrip("/").removesuffix(".git"))[-2:]

    source = suite.tree / suite.conf.repo_subdir
    module = suite.conf.project.lower().replace("-", "_")
    name = declared_name(source).lower().replace("-", "_")
    return (
        tail(url) in map(tail, checkout.remotes(suite.tree))
        or name == module
        or (not name and (source / "setup.py").exists())
        or any((source / top / module / "__init__.py").exists() for top in ("", "src", "lib"))
        or (source / f"{module}.py").exists()
    )
