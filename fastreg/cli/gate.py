"""`fastreg check` and `fastreg diff`."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from fastreg.cli.console import err, out
from fastreg.gate.verdicts import Outcome, Policy, Verdict


def _fraction(text: str) -> float:
    if text.endswith("%"):
        return float(text[:-1]) / 100
    if float(text) >= 1:
        raise typer.BadParameter(f"{text} is ambiguous: write a percentage, such as 5%, or 0.05")
    return float(text)


def _option(help: str, metavar: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Threshold = Annotated[
    float, typer.Option(parser=_fraction, metavar="X%", help="The smallest change that matters.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on an undecided benchmark too.")]
Bench = Annotated[
    list[str] | None,
    _option("Only the benchmarks that match. Repeatable.", "PATTERN", "--bench", "-b"),
]
Accept = Annotated[
    list[str] | None,
    _option("Report a slowdown of these benchmarks without failing. Repeatable.", "PATTERN"),
]
Json = Annotated[Path | None, _option("Write the verdicts and measurements as JSON.", "FILE")]
Markdown = Annotated[Path | None, _option("Write Markdown for a pull request.", "FILE")]


def check(
    base: Annotated[str, typer.Argument(help="A commit, branch or tag.")],
    head: Annotated[str | None, typer.Argument(help="Another. Default: the working tree.")] = None,
    bench: Bench = None,
    threshold: Threshold = "5%",  # type: ignore[assignment]
    strict: Strict = False,
    accept: Accept = None,
    budget: Annotated[
        float | None, _option("A cap on the time, builds included.", "SECONDS")
    ] = None,
    base_with: Annotated[
        list[str] | None, _option("A dependency for BASE, as in numba==0.62.1.", "REQUIREMENT")
    ] = None,
    head_with: Annotated[
        list[str] | None, _option("A dependency for HEAD. Both are repeatable.", "REQUIREMENT")
    ] = None,
    config: Annotated[
        Path | None, _option("The asv.conf.json, if there are several.", "FILE")
    ] = None,
    existing: Annotated[
        bool, typer.Option("--existing", help="Use this Python's packages; build only the project.")
    ] = False,
    json: Json = None,
    markdown: Markdown = None,
) -> None:
    """Look for regressions between two commits, in any repository with an asv suite."""
    if not hasattr(os, "fork"):
        raise ValueError("check needs Linux or macOS")
    if not (find_spec("asv") and find_spec("uv")):
        raise ValueError(
            'check needs asv and uv: run `pip install ".[bench]"` in fastreg\'s folder'
        )
    from fastreg.gate.check import CheckRequest, check

    policy = Policy(threshold, strict, accept or ())
    request = CheckRequest(
        base, head, bench or (), budget, base_with or (), head_with or (), config, existing
    )
    with _signals_interrupt():
        _deliver(lambda: check(request, policy, err.print), json, markdown)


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


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """Treat a cancelled job and a closed terminal as Ctrl-C, so that they clean up too."""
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
        yield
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


def _as_json(outcome: Outcome) -> str:
    from fastreg.measure.store import FORMAT, plain, strict_json

    summary = {"format": FORMAT, "exit_code": outcome.exit_code, "headline": outcome.headline}
    return strict_json(summary | plain(outcome), indent=1) + "\n"
