"""The `replay` and `reproduce` commands."""

import json
import signal
from pathlib import Path
from typing import Annotated

import typer

from ..protocol import Error
from ..replay.readers.files import DataFile
from ..replay.readers.tables.layout import Layout
from ..replay.readers.tables.roles import INTERACTION_ROLES, LINKS
from .files import DryRun, check_outputs, describe, reads_tables

app = typer.Typer()

Policies = Annotated[
    list[str] | None,
    typer.Option(
        "--policy", metavar="NAME", help="A policy, with options as in c3ucb:scale=0.1. Repeatable."
    ),
]
Rounds = Annotated[
    int | None, typer.Option(min=1, max=10**7, help="Rounds a seed; each scenario has a default.")
]
Seeds = Annotated[int, typer.Option(min=1, max=10**6, help="How many seeds to average over.")]
First = Annotated[int, typer.Option("--seed", min=0, max=2**53, help="The first seed.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes; by default one a seed, up to the cores.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Report = Annotated[Path | None, typer.Option(dir_okay=False, help="Also write a self-contained HTML page.")]


@app.command()
@reads_tables(*INTERACTION_ROLES, *LINKS)
def replay(
    scenario: Annotated[
        str, typer.Argument(help="baskets, movielens, shop, synthetic, overlay, payments, isp or telemetry")
    ],
    layout: Layout,
    policies: Policies = None,
    rounds: Rounds = None,
    seeds: Seeds = 1,
    first: First = 0,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="Your own ratings or network.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A scenario's parameter. Repeatable."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="A server to play on; its key is C3BANDIT_ADMIN_KEY.")
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="The same decisions with no server.")
    ] = False,
    plugins: Annotated[
        list[str] | None, typer.Option("--plugin", metavar="FILE.py", help="Registers a policy of your own.")
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
    csv: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write a row a policy and seed.")
    ] = None,
    report: Report = None,
    dry_run: DryRun = False,
) -> None:
    """Compare policies on a simulator, against a live server."""
    from ..replay import summary
    from ..replay.experiment import DEFAULT_POLICIES, Experiment
    from ..replay.options import assignments
    from ..replay.reports import terminal
    from ..replay.simulators import make_scenario

    if url and in_process:
        raise Error("invalid_request", "Pass --url or --in-process, not both")
    if plugins and not in_process:
        raise Error("invalid_request", "A server does not know a plugin's policy; add --in-process")
    if not data and (given := layout.words() + ["--dry-run"] * dry_run):
        raise Error("invalid_request", f"{given[0]} is for a file of your own; name it with --data")
    check_outputs([csv, report], [data, *(plugins or ())])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the run's models are deleted then too
    chosen = make_scenario(scenario, **assignments(settings or ()))
    file = DataFile(Path(data), layout=layout) if data else None
    if file and dry_run:
        chosen.read(file)
        describe(file, is_dry_run=True)
        return
    experiment = Experiment(
        chosen,
        policies or chosen.policies or DEFAULT_POLICIES,
        rounds or 0,
        range(first, first + seeds),
        file,
        plugins or (),
    )
    result = terminal.watch(experiment, jobs, url, in_process)
    if file:
        describe(file)
    if as_json:
        print(json.dumps(summary.as_json(result)))
    else:
        terminal.show(summary.as_sheet(result))
    if csv:
        csv.write_text(summary.as_csv(result), "utf-8")
    if report:
        from ..replay.reports.replay import replay_page

        report.write_text(replay_page(result), "utf-8")


@app.command()
def reproduce(
    ratings: Annotated[
        str | None, typer.Option(metavar="PATH", help="MovieLens; the authors used 20M.")
    ] = None,
    network: Annotated[str | None, typer.Option(metavar="PATH", help="The authors used 1221.cch.")] = None,
    policies: Policies = None,
    rounds: Rounds = None,
    seeds: Seeds = 5,
    first: First = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Run both experiments of the C³-UCB authors' draft, and show them beside its figures."""
    from ..replay import reproduction
    from ..replay.reports import terminal

    check_outputs([report], [ratings, network])
    done = reproduction.reproduce(
        lambda experiment: terminal.watch(experiment, jobs),
        range(first, first + seeds),
        ratings,
        network,
        policies or (),
        rounds or 0,
    )
    if as_json:
        print(json.dumps(reproduction.document(done)))
    else:
        for sheet in reproduction.sheets(done):
            terminal.show(sheet)
    if report:
        from ..replay.reports.replay import reproduction_page

        report.write_text(reproduction_page(done), "utf-8")
