"""`c3bandit evaluate`."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from typer import Argument, Option

from ..protocol import Error
from ..protocol.settings import DEFAULT_POLICY

if TYPE_CHECKING:
    from ..replay.evaluation.run import Findings
    from ..replay.readers.logs.events import Source

app = typer.Typer()

Log = Annotated[Path, Argument(help="Our decision log, dsjson, or a CSV or Parquet table of impressions.")]
ItemsFile = Annotated[Path | None, Option(help="For a table: the items that competed, with their features.")]
RewardRange = Annotated[
    tuple[float, float],
    Option(metavar="LOW HIGH", help="The log's worst and best reward; they become 0 and 1."),
]


@contextmanager
def reading(log: Path, items: Path | None, reward_range: tuple[float, float]) -> Iterator["Source"]:
    """The log, with a progress bar on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    from ..replay.readers.logs.events import Source

    if not 0 < reward_range[1] - reward_range[0] < math.inf:
        raise Error("invalid_request", "--reward-range takes the lowest reward, then a higher one")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading the log", total=None)
        yield Source(
            log, items, reward_range, progress=lambda share: progress.update(task, total=1, completed=share)
        )


@app.command()
def evaluate(
    log: Log,
    policy: Annotated[
        list[str] | None,
        Option(
            help=f"Repeat it for several; options as in c3ucb:scale=0.1. Default: {DEFAULT_POLICY}, random."
        ),
    ] = None,
    json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
    report: Annotated[Path | None, Option(help="Also write an HTML report.")] = None,
    items: ItemsFile = None,
    reward_range: RewardRange = (0, 1),
    seed: Annotated[int, Option(min=0, max=2**63 - 1, help="For the policies' random draws.")] = 0,
) -> None:
    """Estimate what list policies would have earned on a log."""
    from ..policies import make_policy
    from ..replay.evaluation import run
    from ..replay.options import parse_policy
    from ..replay.reports.findings import print_table

    policies = {spec: make_policy(parse_policy(spec)) for spec in policy or (DEFAULT_POLICY, "random")}
    write_report = _reporter(report, log) if report else None
    with reading(log, items, reward_range) as source:
        findings = run.evaluate(source, policies, seed)
    if json:
        print(msgspec.json.format(msgspec.json.encode(findings)).decode())
    else:
        print_table(findings)
    for note in findings.notes:
        print(note, file=sys.stderr)
    if write_report:
        write_report(findings)


def _reporter(report: Path, log: Path) -> Callable[["Findings"], object]:
    """Whatever would stop the report is found now, and not after a long log has been read."""
    from ..replay.reports.evaluation import render

    if report.resolve() == log.resolve():
        raise Error("invalid_request", "--report would overwrite the log; name another file")
    if not report.parent.is_dir():
        raise Error("invalid_request", f"--report: there is no folder {report.parent}")
    return lambda findings: report.write_text(render(log.name, findings), "utf-8")
