"""Progress on standard error, and tables on standard output."""

from contextlib import ExitStack

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from ...server.process.temporary import temporary_server
from ..experiment import Experiment, Result, run
from ..live.remote import borrowed
from ..summary import Sheet


def watch(
    experiment: Experiment, jobs: int | None, url: str | None = None, in_process: bool = True
) -> Result:
    """Run with a progress bar: in process, or on the server at `url`, or else on a temporary one."""
    experiment, console = experiment.checked(), Console(stderr=True)
    with ExitStack() as stack:
        server = None
        if not in_process:
            server = stack.enter_context(
                borrowed(url or stack.enter_context(temporary_server(is_durable=False)))
            )
        bar = stack.enter_context(Progress(console=console, transient=True, disable=not console.is_terminal))
        task = bar.add_task(experiment.scenario.name, total=experiment.decisions)
        return run(experiment, server, jobs, lambda count: bar.advance(task, count))


def show(sheet: Sheet) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1_000  # a file or a pipe has no edge to fold at
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, title in enumerate(sheet.header):
        table.add_column(title, justify="right" if at else "left", overflow="fold")
    for row in sheet.rows:
        table.add_row(*row)
    console.print(sheet.title, style="bold")
    console.print(table)
    for sentence in sheet.conclusions:
        console.print(sentence)
    console.print(sheet.note, end="\n\n", style="dim")
