"""Loads the data axis of the grid: the catalogue's problems, and the user's files and functions."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fastreg.data import catalogue
from fastreg.data.bundled import Dataset
from fastreg.data.catalogue import FAMILIES, REAL_SETS, NamedProblem, RealData
from fastreg.data.options import ReadOptions
from fastreg.data.r_sets import R_SETS
from fastreg.measure.objective import Centred
from fastreg.measure.race.serve import Failure, SolveTimer
from fastreg.measure.race.user_code import UserCode, labelled
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder
from fastreg.measure.settings import parse_shape
from fastreg.studies.compare import CompareSettings, names_function


def label(problem: NamedProblem) -> str:
    """Name a problem as the table does, such as "tall 20000x50"."""
    return f"{problem.title} {problem.n}x{problem.d}"


class Problems:
    """Loads each problem once. A real set that is absent goes on record as skipped."""

    def __init__(self, settings: CompareSettings, recorder: Recorder) -> None:
        self._settings, self._recorder = settings, recorder
        self._loaded: dict[str, NamedProblem | None] = {}

    def chosen(self) -> list[NamedProblem]:
        """List what --data and --problem name, the user's own first."""
        named = [spec for spec in self._settings.data if _in_catalogue(spec)]
        own = self._own([spec for spec in self._settings.data if spec not in named])
        specs = [*named, *self._settings.problems]
        specs += [*FAMILIES, *REAL_SETS] if "all" in specs else []
        found = [self.named(spec) for spec in specs if spec != "all"]
        return own + list({label(problem): problem for problem in found if problem}.values())

    def named(self, spec: str) -> NamedProblem | None:
        """Return the catalogue's problem, such as `wine` or `tall:1e5x20`; None if it is absent."""
        if spec not in self._loaded:
            self._loaded[spec] = (
                self._real(spec) if spec in REAL_SETS | R_SETS else self._drawn(spec)
            )
        return self._loaded[spec]

    def _real(self, name: str) -> RealData | None:
        try:
            return self._checked(catalogue.load(name))
        except FileNotFoundError as absent:
            self._recorder.skip(name, str(absent))
            return None

    def _drawn(self, spec: str) -> NamedProblem:
        family, _, shape = spec.partition(":")
        if family not in FAMILIES:
            names = ", ".join([*FAMILIES, *REAL_SETS, *R_SETS])
            raise ValueError(
                f"--problem takes {names}, all or none, and a size as in "
                f"tall:100000x20 for the first {len(FAMILIES)}; got {spec!r}"
            )
        n, d = parse_shape(shape, f"--problem {family}:") if shape else FAMILIES[family]
        if n < 3 or (family == "ill-conditioned" and n <= d):
            raise ValueError(f"--problem {spec} has too few rows or columns")
        return catalogue.from_family(family, n, d, self._settings.kappa, self._settings.correlation)

    def _own(self, specs: list[str]) -> list[NamedProblem]:
        """Load files and functions. Those that would share a label get more of their spec."""
        self._refuse_idle_options(specs)
        loaded = [(spec, problem) for spec in specs for problem in self._load(spec)]
        found = [problem for _, problem in loaded]
        uses = Counter(map(label, found))
        for spec, problem in loaded:
            if uses[label(problem)] > 1 and not names_function(spec):
                path, column = _file_and_column(spec)
                problem.title = Path(path.parent.name, path.name).as_posix()
                problem.title += f":{column}" if column else ""
        uses = Counter(map(label, found))
        for number, problem in enumerate(found, 1):
            if uses[label(problem)] > 1:
                problem.title = f"{problem.title} ({number})"
        return [self._checked(problem) for problem in found]

    def _refuse_idle_options(self, specs: list[str]) -> None:
        files = [_file_and_column(spec) for spec in specs if not names_function(spec)]
        columns = [column for path, column in files if path.suffix != ".npz"]
        if self._settings.target is not None and all(columns):
            raise ValueError("--target cannot apply: no table in --data lacks a column to predict")
        if self._settings.reading != ReadOptions() and not columns:
            raise ValueError("the options for reading a table cannot apply: --data names no table")

    def _load(self, spec: str) -> Iterator[RealData]:
        if names_function(spec):
            yield from _from_function(spec)
            return
        path, column = _file_and_column(spec)
        if path.suffix != ".npz":
            target = column or self._settings.target
            yield catalogue.load_table(path, target, self._settings.reading)
        elif column:
            raise ValueError(f"--data {spec}: the target in an .npz file is its array y")
        else:
            yield catalogue.load_arrays(path)

    def _checked(self, problem: RealData) -> RealData:
        """Pass on the reader's notes, and refuse data that leaves nothing to fit."""
        prefix = f"{problem.title}: "
        self._recorder.note(*(prefix + note.removeprefix(prefix) for note in problem.dataset.notes))
        if not Centred(*problem.draw()).l1_max:
            raise ValueError(
                f"{problem.title} leaves nothing to fit: its target or every feature is constant"
            )
        return problem


def _in_catalogue(spec: str) -> bool:
    known = spec in REAL_SETS | R_SETS or spec.partition(":")[0] in FAMILIES
    return known and not Path(spec).exists()


def _file_and_column(spec: str) -> tuple[Path, str | None]:
    """Split `sales.csv:price` at the colon after the name of a file that exists."""
    for at in (k for k, letter in enumerate(spec + ":") if letter == ":"):
        if at and Path(spec[:at]).exists() and not Path(spec).exists():
            return Path(spec[:at]), spec[at + 1 :] or None
    return Path(spec), None


def _from_function(spec: str) -> Iterator[RealData]:
    """Call the user's function in a worker, once for each point of its grid."""
    code = UserCode.parse(spec, "--data")
    with Workers(threads=1, timeout=1) as workers:  # the timeout applies only to solves
        for point in code.points():
            try:
                dataset = workers.call(spec, None, _call, code, point)
            except Failure as failure:
                raise ValueError(f"--data {spec} failed: {failure.detail}") from None
            yield RealData(labelled(code.name, point), dataset)


def _call(instance: None, timer: SolveTimer, code: UserCode, point: dict[str, object]) -> Dataset:
    result = code.load()(**point)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ValueError(f"it must return X and y, not {type(result).__name__}")
    return catalogue.checked_arrays(*result)
