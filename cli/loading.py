"""The jobs of `c3bandit models` that load a user's file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from typer import Argument, Option

from ..replay.readers.files import DataFile
from ..replay.readers.tables.layout import Layout
from ..replay.readers.tables.roles import EVENTS, INTERACTION_ROLES, LINKS
from .connection import URL, Name, Url, connect
from .files import (
    DryRun,
    ItemsFile,
    Log,
    RewardRange,
    describe,
    progress_bar,
    reading,
    reading_log,
    reads_tables,
)

if TYPE_CHECKING:
    from ..replay.readers.interactions import Interactions

app = typer.Typer()


@app.command()
@reads_tables("id", "item")
def load_items(
    name: Name,
    file: Annotated[Path, Argument(help="A table with an id and features on each row.")],
    layout: Layout,
    merge: Annotated[bool, Option("--merge", help="Keep the items that the file does not name.")] = False,
    id_column: Annotated[str | None, Option(metavar="NAME", help="The same as --column id=NAME.")] = None,
    dry_run: DryRun = False,
    url: Url = URL,
) -> None:
    """Replace a list model's catalogue."""
    from ..replay.live import loading
    from ..replay.readers.catalogue import read_items

    if id_column := id_column or next(iter(layout.column.values()), None):
        layout = msgspec.structs.replace(layout, column={"id": id_column})
    with reading(file, layout) as source:
        items = read_items(source)
    if dry_run:
        loading.check_items(items)
        return describe(source, f"The file holds {len(items):,} items", dry_run)
    size = loading.load_items(connect(url), name, items, merge)
    return describe(source, f"{name} holds {size:,} items")


@app.command()
@reads_tables(*LINKS)
def load_graph(
    name: Name,
    file: Annotated[str, Argument(help="A table of links, a graph file, or a topohub name.")],
    layout: Layout,
    directed: Annotated[
        bool | None, Option("--directed/--undirected", help="Default: as the file says, else undirected.")
    ] = None,
    dry_run: DryRun = False,
    url: Url = URL,
) -> None:
    """Replace a route model's network."""
    from ..replay.live import loading
    from ..replay.readers.network import read_edges

    with reading(file, layout) as source:
        edges, as_written = read_edges(source)
    directed = as_written if directed is None else directed
    links = "directed links" if directed else "undirected links"
    if dry_run:
        loading.check_graph(edges, directed)
        return describe(source, f"The file holds {len(edges):,} {links}", dry_run)
    size = loading.load_graph(connect(url), name, edges, directed)
    return describe(source, f"{name} holds {size:,} {links}")


@app.command()
@reads_tables(*INTERACTION_ROLES)
def load_interactions(
    name: Name,
    file: Annotated[
        Path, Argument(help="Orders, views or ratings: an item, and a user or a basket, on each row.")
    ],
    layout: Layout,
    dry_run: DryRun = False,
    url: Url = URL,
) -> None:
    """Tell a list model what people did. A basket counts once, however often it is sent."""
    from ..replay.readers.interactions import read_interactions

    with reading(file, layout) as source:
        rows = read_interactions(source)
    _send_interactions(name, source, rows, dry_run, url)


def _send_interactions(name: str, source: DataFile, rows: "Interactions", dry_run: bool, url: str) -> None:
    from ..replay.live.interactions import load_interactions

    size = f"{len(rows):,} rows of {len(rows.item.names):,} items and {len(rows.user.names):,} users"
    if dry_run:
        return describe(
            source, f"The file holds {sum(1 for _ in rows.baskets()):,} baskets in {size}", dry_run
        )
    with progress_bar("Sending") as progress:
        counts = load_interactions(connect(url), name, rows, progress)
    if counts["duplicate"] and rows.time is None and not rows.basket.names:
        source.note("With no basket and no time, a known user's new rows cannot be told from the old ones")
    describe(source, f"The file holds {size}")
    return print(f"Interactions learned: {counts['learned']:,}; already known: {counts['duplicate']:,}")


@app.command()
@reads_tables(*EVENTS, "id")
def warm_start(
    name: Name,
    log: Log,
    layout: Layout,
    items: ItemsFile = None,
    reward_range: RewardRange = (0, 1),
    dry_run: DryRun = False,
    url: Url = URL,
) -> None:
    """Train a model on a log. A decision counts once, however often it is sent."""
    from ..replay.live.warm_start import warm_start
    from ..replay.readers.interactions import read_interactions
    from ..replay.readers.logs.impressions import NoNegatives
    from .evaluate import count_decisions

    try:
        if dry_run:
            return count_decisions(log, items, reward_range, layout)
        with reading_log(log, items, reward_range, layout) as source:
            counts = warm_start(connect(url), name, source)
    except NoNegatives:
        with reading(log, layout) as source:
            rows = read_interactions(source, may_stand_alone=True)
        source.note("No row tells of an item that was passed over, so the rows count as interactions")
        return _send_interactions(name, source, rows, dry_run, url)
    describe(source)
    return print(
        f"Decisions learned: {counts['learned']:,}; already known: {counts['duplicate']:,}; "
        f"without an outcome: {counts['silent']:,}"
    )
