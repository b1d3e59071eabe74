"""Takes a study from its settings to its stored result. Heavy imports wait until one runs."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastreg.measure.settings import Settings, flag_of

if TYPE_CHECKING:
    import pandas as pd

    from fastreg.measure.store import Result

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Tracked:
    """The measurements of a study that `fastreg diff` compares between two runs.

    Parameters
    ----------
    keys
        The columns that identify a series, whose rows are repeats. By default, all but `measures`.
    measures
        The unit of each measured column. Less is better, unless the unit starts with "negated".
    only, without
        The values that a row must have, or must not have, in these columns.
    axes
        Columns that are keys too, in a table in which they have several values.
    """

    keys: Sequence[str] = ()
    measures: Mapping[str, str] = field(default_factory=lambda: {"seconds": "seconds"})
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    without: Mapping[str, Sequence[str]] = field(default_factory=dict)
    axes: Sequence[str] = ()

    def series(self, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each series' label, such as "tall, n=1000", and its rows.

        The rows have the `measures` and a `status`, empty if no task of the run wrote them.
        """
        keys = list(self.keys) or [name for name in table if name not in (*self.measures, "status")]
        keys += [name for name in self.axes if name in table and table[name].nunique() > 1]
        used = ["status", *keys, *self.measures, *self.only, *self.without]
        table = table.reindex(columns=list(dict.fromkeys(used)))
        for column, cells in self.only.items():
            table = table[table[column].isin(cells)]
        for column, cells in self.without.items():
            table = table[~table[column].isin(cells)]
        if not keys:
            yield "", table
            return
        for _, rows in table.groupby(keys, dropna=False, sort=False):
            label = rows.iloc[0][keys].dropna().items()
            parts = (cell if isinstance(cell, str) else f"{key}={cell:.6g}" for key, cell in label)
            yield ", ".join(parts), rows


@dataclass(frozen=True, eq=False)
class Study:
    """A study's name, its three presets and what `diff` tracks. Calling it runs it.

    `names_code` tells, for a list that may hold either, whether a value names code or data.
    """

    name: str
    default: Settings
    quick: Settings
    full: Settings
    tracked: Tracked = field(default_factory=Tracked)
    names_code: Mapping[str, Callable[[str], bool]] = field(default_factory=dict)

    def __call__(
        self,
        preset: str | None = None,
        *,
        out: str | Path | None = None,
        settings: str | Path | None = None,
        **options: object,
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Run the study.

        Parameters
        ----------
        preset
            "quick", "full", or None for the default settings.
        out
            A folder in which the result is stored, and from which an interrupted run resumes.
        settings
            A stored `<study>.json`, whose settings override the preset.
        **options
            Settings that override both, named like the command's options.

        Returns
        -------
        table, findings
            What `<study>.csv` holds, and the findings as `<study>.json` holds them.

        Examples
        --------
        >>> from fastreg.studies import accuracy
        >>> table, findings = accuracy.run("quick", kappas=[1e8], peers=["numpy"])
        """
        chosen = self.configure(preset, settings, **options)
        with (
            tempfile.TemporaryDirectory() as scratch,
            self.running(chosen, Path(out or scratch)) as result,
        ):
            return result.table, result.findings

    def configure(
        self, preset: str | None = None, file: str | Path | None = None, **options: object
    ) -> Settings:
        """Return a preset, overridden by a settings file, overridden by `options`."""
        presets = {None: self.default, "quick": self.quick, "full": self.full}
        if preset not in presets:
            raise ValueError(f"the preset must be 'quick', 'full' or None, got {preset!r}")
        given = list(options)
        if file is not None:
            options = self._stored_options(Path(file), options) | options
        known = [setting.name for setting in fields(self.default)]
        if unknown := [name for name in options if name not in known]:
            raise ValueError(f"{self.name} has no setting {unknown[0]!r}, only {', '.join(known)}")
        chosen = presets[preset].overridden(options)
        chosen.refuse_unused(given)
        if preset and file is not None and options.keys() >= self._changed_by(presets[preset]):
            raise ValueError(f"--{preset} cannot apply: {file} overrides all that it sets")
        return chosen

    def _changed_by(self, preset: Settings) -> set[str]:
        """The names of the settings in which a preset differs from the default."""
        return {name for name, value in vars(preset).items() if value != vars(self.default)[name]}

    @contextmanager
    def running(
        self,
        settings: Settings,
        folder: Path,
        progress: Callable[[int, int, str], None] | None = None,
    ) -> Iterator[Result]:
        """Measure, analyse and store. The run can be resumed until the caller's block completes."""
        from threadpoolctl import threadpool_limits

        from fastreg.measure import machine, recorder, store

        threads, cores = settings.threads, machine.usable_cores()
        if isinstance(threads, tuple):  # an axis, which the study checks against its machines
            threads = min(max(threads, default=cores), cores)
        if (threads or 1) > cores:
            raise ValueError(f"--threads is {threads}, but only {cores} cores are usable")
        measure, analyse = self._stage("measure"), self._stage("analyse")
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # an unwritable folder fails before measuring
        with threadpool_limits(threads):  # it reaches only the libraries loaded by now
            fingerprint = machine.identified()
            unfinished = recorder.Journal(folder, self.name, settings, fingerprint)
            record = recorder.Recorder(unfinished, settings, progress)
            measure(settings, record)
        table = record.table()
        if table.empty:
            causes = (f"{task}: {reason}" for task, reason in record.skipped.items())
            raise ValueError(f"nothing could be measured; {next(causes, 'the grid is empty')}")
        machines = record.machines()
        result = store.Result(
            name=self.name,
            table=table,
            findings=store.plain(analyse(table.copy(), settings)),
            settings=store.plain(settings),
            machine=next(iter(machines.values()), fingerprint),
            run=record.facts() | ({"machines": machines} if len(machines) > 1 else {}),
            skipped=[{"task": task, "reason": why} for task, why in record.skipped.items()],
        )
        store.save(result, folder)
        yield result
        unfinished.discard()

    def _stage(self, name: str) -> Callable[..., Any]:
        """Find `measure` or `analyse`: in the study's one file, or in its package's file."""
        module = import_module(f"{__package__}.{self.name}")
        if hasattr(module, "__path__"):
            module = import_module(f"{module.__name__}.{name}")
        return getattr(module, name)

    def _stored_options(self, path: Path, given: dict[str, object]) -> dict[str, object]:
        """Read the settings of a stored result or a bare JSON object, less any that name code."""
        from fastreg.measure.store import read_record

        record = read_record(path)
        if (study := record.pop("study", self.name)) != self.name:
            raise ValueError(f"{path} holds the settings of {study}, not of {self.name}")
        record.pop("format", None)
        stored = record.get("settings", record)
        if not isinstance(stored, dict):
            raise ValueError(f"the settings in {path} must be a JSON object")
        for setting in fields(self.default):
            code = stored.pop(setting.name, None) if setting.metadata["code"] else None
            if (is_code := self.names_code.get(setting.name)) and setting.name in stored:
                values = stored[setting.name]
                values = values if isinstance(values, list) else [values] if values else []
                code = [value for value in values if is_code(str(value))]
                stored[setting.name] = [value for value in values if value not in code]
            if code and setting.name not in given:
                message = "Left out %r: a settings file cannot run code. Pass %s to run it."
                log.warning(message, code, flag_of(setting))
        return stored
