"""`fastreg check`, `bisect`, `history` and `diff`."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from fastreg.cli.console import err, out
from fastreg.cli.option_groups import option, with_options
from fastreg.gate.options import SuiteOptions
from fastreg.gate.verdicts import Outcome, Policy, Verdict

if TYPE_CHECKING:
    from fastreg.gate.bisect import Bisection
    from fastreg.gate.workspace import Workspace


def _fraction(text: str) -> float:
    if text.endswith("%"):
        return float(text[:-1]) / 100
    if float(text) >= 1:
        raise typer.BadParameter(f"{text} is ambiguous: write a percentage, such as 5%, or 0.05")
    return float(text)


Threshold = Annotated[
    float, typer.Option(parser=_fraction, metavar="X%", help="The smallest change that matters.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on an undecided benchmark too.")]
Bench = Annotated[
    list[str] | None,
    option("Only the benchmarks that match. Repeatable.", "PATTERN", "--bench", "-b"),
]
Accept = Annotated[
    list[str] | None,
    option("Report a slowdown of these benchmarks without failing. Repeatable.", "PATTERN"),
]
Json = Annotated[Path | None, option("Write the verdicts and measurements as JSON.", "FILE")]
Markdown = Annotated[Path | None, option("Write Markdown for a pull request.", "FILE")]


def _suite_options(
    bench: Bench = None,
    budget: Annotated[
        float | None, option("A cap on the time for two commits, builds included.", "SECONDS")
    ] = None,
    config: Annotated[
        Path | None, option("The asv.conf.json, if there are several.", "FILE")
    ] = None,
    tests: Annotated[
        list[Path] | None, option("Run the pytest-benchmark tests here. Repeatable.", "PATH")
    ] = None,
    repo: Annotated[
        str | None, option("The project's repository, in place of asv's `repo`.", "PATH|URL")
    ] = None,
    python: Annotated[str | None, option("The interpreter, such as 3.12.", "VERSION|PATH")] = None,
    existing: Annotated[
        bool, typer.Option("--existing", help="Use this Python's packages; build only the project.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Neither use nor keep builds of other runs.")
    ] = False,
) -> SuiteOptions:
    return SuiteOptions(bench or (), budget, config, tests or (), repo, python, existing, fresh)


@with_options("options", _suite_options)
def check(
    options: SuiteOptions,
    base: Annotated[str, typer.Argument(help="A commit, branch or tag; or BASE...HEAD.")],
    head: Annotated[str | None, typer.Argument(help="Another. Default: the working tree.")] = None,
    threshold: Threshold = "5%",  # type: ignore[assignment]
    strict: Strict = False,
    accept: Accept = None,
    base_with: Annotated[
        list[str] | None, option("A dependency for BASE, as in numba==0.62.1.", "REQUIREMENT")
    ] = None,
    head_with: Annotated[
        list[str] | None, option("A dependency for HEAD. Both are repeatable.", "REQUIREMENT")
    ] = None,
    json: Json = None,
    markdown: Markdown = None,
) -> None:
    """Look for regressions between two commits, with an asv or a pytest-benchmark suite."""
    _require_tools("check")
    from fastreg.gate.check import check

    policy = Policy(threshold, strict, accept or ())

    def judge() -> Outcome:
        with _workspace(options) as workspace:
            return check(workspace, base, head, policy, (base_with or (), head_with or ()))

    _deliver(judge, json, markdown)


@with_options("options", _suite_options)
def bisect(
    options: SuiteOptions,
    good: Annotated[str, typer.Argument(help="A commit on which the benchmark is fast.")],
    bad: Annotated[str, typer.Argument(help="A later one on which it is slow.")],
    threshold: Threshold = "5%",  # type: ignore[assignment]
    json: Json = None,
) -> None:
    """Find the first commit that made a benchmark slower."""
    _require_tools("bisect")
    from fastreg.data.atomic import replacing
    from fastreg.gate.bisect import bisect
    from fastreg.report.verdicts import bisection_lines

    policy = Policy(threshold)
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(json)) if json else None
        found = bisect(stack.enter_context(_workspace(options)), good, bad, policy)
        if draft:
            draft.write_text(_as_json(found), "utf-8")
    out.print("\n".join(bisection_lines(found)))
    raise typer.Exit(found.exit_code)


@with_options("options", _suite_options)
def history(
    options: SuiteOptions,
    folder: Annotated[
        Path, option("The folder of the history, which is added to.", "DIR", "--out")
    ],
    span: Annotated[
        str | None,
        typer.Argument(metavar="[RANGE]", help="OLD..NEW. Default: the last 20 commits."),
    ] = None,
    sources: Annotated[
        list[Path] | None,
        option("Read asv or pytest-benchmark results instead. Repeatable.", "PATH", "--from"),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Only N commits, spread over the range.")
    ] = None,
    threshold: Threshold = "5%",  # type: ignore[assignment]
) -> None:
    """Chart the benchmarks over the commits, and find the steps."""
    _require_tools("history", measures=not sources)
    from fastreg.gate.history import import_history, measure_history
    from fastreg.report.history_page import summary, write_history_page
    from fastreg.report.markdown import printable

    policy = Policy(threshold)
    if sources:
        defaults = asdict(SuiteOptions(options.bench))
        unused = [name for name, value in (("RANGE", span), ("--steps", steps)) if value]
        unused += [
            f"--{name}" for name, value in asdict(options).items() if value != defaults[name]
        ]
        if unused:
            raise ValueError(f"--from measures nothing, so {', '.join(unused)} cannot apply")
        result = import_history(sources, options.bench, folder, policy)
    else:
        with _workspace(options) as workspace:
            result = measure_history(workspace, span, steps, folder, policy)
    write_history_page(result, folder / "index.html")
    out.print("\n".join(map(printable, [*summary(result), f"Open {folder / 'index.html'}"])))


def diff(
    old: Annotated[Path, typer.Argument(help="A result file or folder.")],
    new: Annotated[Path, typer.Argument(help="Another, of the same tool.")],
    bench: Bench = None,
    threshold: Threshold = "5%",  # type: ignore[assignment]
    strict: Strict = False,
    accept: Accept = None,
    json: Json = None,
    markdown: Markdown = None,
) -> None:
    """Compare stored results of fastreg, asv or pytest-benchmark."""
    from fastreg.gate.diff import diff

    policy = Policy(threshold, strict, accept or ())
    _deliver(lambda: diff(old, new, policy, bench or ()), json, markdown)


def _say(progress: str) -> None:
    from fastreg.report.markdown import printable

    err.print(printable(progress))


def _require_tools(command: str, measures: bool = True) -> None:
    if measures and not hasattr(os, "fork"):
        raise ValueError(f"{command} needs Linux or macOS")
    if not all(map(find_spec, ("asv", "platformdirs", "uv"))):
        advice = 'run `pip install ".[bench]"` in fastreg\'s folder'
        raise ValueError(f"{command} needs asv and uv: {advice}")


@contextmanager
def _workspace(options: SuiteOptions) -> Iterator["Workspace"]:
    """Open one. A cancelled job and a closed terminal count as Ctrl-C, so they clean up too."""
    from fastreg.gate.workspace import Workspace

    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    handlers = {number: signal.getsignal(number) for number in numbers}

    def interrupt(*_: object) -> None:
        for number in numbers:  # a second signal must not cut the cleaning short
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    try:
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, interrupt)
        with Workspace(options, _say) as workspace:
            yield workspace
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _deliver(judge: Callable[[], Outcome], json: Path | None, markdown: Path | None) -> None:
    from fastreg.data.atomic import replacing
    from fastreg.report import verdicts

    if json and markdown and json.resolve() == markdown.resolve():
        raise ValueError(f"--json and --markdown both name {json}")
    with ExitStack() as files:  # opened first, so that a bad path costs no measuring
        formats = (json, _as_json), (markdown, verdicts.markdown)
        drafts = [(files.enter_context(replacing(path)), draw) for path, draw in formats if path]
        outcome = judge()
        for draft, draw in drafts:
            draft.write_text(draw(outcome), "utf-8")
    for each in outcome.benchmarks:
        if each.verdict is Verdict.FAILED and "\n" in each.output:
            err.print(f"{each.name} failed:\n{each.output}\n")
    console = Console(width=None if out.is_terminal else 200)  # a log keeps each name on one line
    console.print(verdicts.terminal(outcome))
    raise typer.Exit(outcome.exit_code)


def _as_json(outcome: "Outcome | Bisection") -> str:
    from fastreg.measure.store import FORMAT, plain, strict_json

    summary = {"format": FORMAT, "exit_code": outcome.exit_code, "headline": outcome.headline}
    return strict_json(summary | plain(outcome), indent=1) + "\n"
