"""`c3bandit evaluate`."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from typer import Option

from ..protocol.settings import DEFAULT_POLICY
from ..replay.readers.tables.layout import Layout
from ..replay.readers.tables.roles import IMPRESSION_ROLES
from .files import DryRun, ItemsFile, Log, RewardRange, check_outputs, describe, reading_log, reads_tables

if TYPE_CHECKING:
    from ..replay.evaluation.run import Findings

app = typer.Typer()


@app.command()
@reads_tables(*IMPRESSION_ROLES, "id")
def evaluate(
    log: Log,
    layout: Layout,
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
    dry_run: DryRun = False,
) -> None:
    """Estimate what list policies would have earned on a log."""
    from ..policies import make_policy
    from ..replay.evaluation import run
    from ..replay.options import parse_policy
    from ..replay.readers.logs.impressions import ITEMS_BESIDE
    from ..replay.reports.findings import print_table

    policies = {spec: make_policy(parse_policy(spec)) for spec in policy or (DEFAULT_POLICY, "random")}
    check_outputs([report], [log, items, log.parent / ITEMS_BESIDE])
    if dry_run:
        count_decisions(log, items, reward_range, layout)
        return
    write_report = _reporter(report, log) if report else None
    with reading_log(log, items, reward_range, layout) as source:
        findings = run.evaluate(source, policies, seed)
    describe(source, notes=False)
    if json:
        print(msgspec.json.format(msgspec.json.encode(findings)).decode())
    else:
        print_table(findings)
    for note in findings.notes:
        print(note, file=sys.stderr)
    if write_report:
        write_report(findings)


def count_decisions(log: Path, items: Path | None, reward_range: tuple[float, float], layout: Layout) -> None:
    """A dry run."""
    from ..replay.readers.logs.formats import read_log

    with reading_log(log, items, reward_range, layout) as source:
        count = sum(1 for _ in read_log(source))
    describe(source, f"The log holds {count:,} decisions", is_dry_run=True)


def _reporter(report: Path, log: Path) -> Callable[["Findings"], object]:
    """A library that the report lacks is missed now, and not after a long log has been read."""
    from ..replay.reports.evaluation import render

    command = shlex.join(["c3bandit", *sys.argv[1:]])
    return lambda findings: report.write_text(render(log.name, findings, command), "utf-8")
