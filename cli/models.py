"""`c3bandit models`: the everyday jobs on a running server."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer
from typer import Argument, Option

from ..protocol import Error
from ..protocol.log import DecisionLine, GapLine, LogLine
from .evaluate import ItemsFile, Log, RewardRange, reading

if TYPE_CHECKING:
    from ..client import Client

app = typer.Typer(no_args_is_help=True, help="Manage a server's models. The key is C3BANDIT_ADMIN_KEY.")

Name = Annotated[str, Argument(help="The model's name.")]
Url = Annotated[str, Option(envvar="C3BANDIT_URL", help="The server.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
_URL = "http://127.0.0.1:8000"


def _connect(url: str) -> "Client":
    from ..client import Client

    return Client(url, os.environ.get("C3BANDIT_ADMIN_KEY"))


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def _exists(client: "Client", name: str) -> bool:
    try:
        client.get_model(name)
    except Error as error:
        if error.code not in ("unknown_model", "broken_model"):
            raise
        return error.code == "broken_model"
    return True


def _confirm_loss(client: "Client", name: str, yes: bool) -> None:
    if not yes and sys.stdin.isatty() and _exists(client, name):
        typer.confirm(f"Lose all that {name} has learned?", abort=True, err=True)


@app.command("list")
def list_models(url: Url = _URL, json: Annotated[bool, Option("--json")] = False) -> None:
    """List the models."""
    from rich.console import Console
    from rich.table import Column, Table

    from ..client.calls import model_list

    found = _connect(url).send(model_list())
    if json:
        return _print_json(found)
    for detail in found.broken.values():
        _say(detail)
    counts = (Column(title, justify="right") for title in ("size", "decisions", "feedback", "version"))
    table = Table("name", "kind", "policy", *counts, box=None, pad_edge=False)
    for each in found.models:
        policy = each.policy if isinstance(each.policy, str) else each.policy["name"]
        numbers = each.size, each.stats.decisions, each.stats.feedback, each.version
        table.add_row(each.name, each.kind, policy, *(f"{number:,}" for number in numbers))
    return Console(width=1_000, markup=False).print(table)  # so that no name is cut short


@app.command()
def show(name: Name, url: Url = _URL) -> None:
    """Print a model's settings and counts as JSON."""
    _print_json(_connect(url).get_model(name))


@app.command("update", help="Change the settings that are given, and keep the others.")
@app.command("create", help="Create a model.")
def configure(
    context: typer.Context,
    name: Name,
    kind: Annotated[Literal["list", "route"] | None, Option(help="Default: list.")] = None,
    policy: Annotated[str | None, Option(help="A name, with options as in c3ucb:scale=0.1.")] = None,
    k: Annotated[int | None, Option("--k", "-k", help="The length of a list.")] = None,
    discount: Annotated[float | None, Option(help="Position i weighs this to the power i.")] = None,
    feedback_window_s: Annotated[float | None, Option(help="How long feedback is accepted.")] = None,
    on_silence: Annotated[Literal["no_click", "delivered", "ignore"] | None, Option()] = None,
    random_rate: Annotated[float | None, Option(help="The chance that a position is random.")] = None,
    holdout: Annotated[float | None, Option(help="The share of decisions left to the baseline.")] = None,
    log_retention_mb: Annotated[float | None, Option(help="The size of the decision log.")] = None,
    seed: int | None = None,
    url: Url = _URL,
) -> None:
    from ..protocol import Settings

    client, fields = _connect(url), Settings.__struct_fields__
    given = {field: context.params[field] for field in fields if context.params.get(field) is not None}
    if policy is not None:
        from ..replay.options import parse_policy

        given["policy"] = parse_policy(policy)
    if context.info_name == "update":
        current = client.get_model(name)
        base: dict[str, Any] = {field: getattr(current, field) for field in fields}
    elif _exists(client, name):
        raise Error("settings_conflict", f"The model {name} exists; change it with `models update`")
    else:
        base = {"kind": "list"}
    _print_json(client.put_model(name, **base | given))


@app.command()
def delete(name: Name, yes: Yes = False, url: Url = _URL) -> None:
    """Delete a model, with all that it has learned."""
    _confirm_loss(client := _connect(url), name, yes)
    client.delete_model(name)
    _say(f"Deleted {name}")


@app.command()
def load_items(
    name: Name,
    file: Annotated[Path, Argument(help="CSV, Parquet or JSON Lines: an id and features on each row.")],
    merge: Annotated[bool, Option("--merge", help="Keep the items that the file does not name.")] = False,
    id_column: Annotated[str | None, Option(help="Default: id, item_id, item, sku or product_id.")] = None,
    text: Annotated[list[str] | None, Option(help="A column of categories that look like numbers.")] = None,
    url: Url = _URL,
) -> None:
    """Replace a list model's catalogue."""
    from ..replay.live.loading import load_items
    from ..replay.readers.catalogue import read_items

    size = load_items(_connect(url), name, read_items(file, id_column, text or ()), merge)
    _say(f"{name} holds {size:,} items")


@app.command()
def load_graph(
    name: Name,
    file: Annotated[str, Argument(help="A network, in any format that `c3bandit replay isp` reads.")],
    directed: Annotated[
        bool | None, Option("--directed/--undirected", help="Default: as the file says, else undirected.")
    ] = None,
    url: Url = _URL,
) -> None:
    """Replace a route model's network."""
    from ..replay.live.loading import load_graph
    from ..replay.readers.catalogue import read_edges

    edges, as_written = read_edges(file)
    directed = as_written if directed is None else directed
    size = load_graph(_connect(url), name, edges, directed)
    _say(f"{name} holds {size:,} {'directed' if directed else 'undirected'} links")


def _write_whole(path: Path, data: bytes) -> None:
    """A file is replaced only once the new one is whole and on disk."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as output:
            if target.exists():
                shutil.copymode(target, draft)
            output.write(data)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        draft.unlink(missing_ok=True)


@app.command()
def export(name: Name, file: Path, url: Url = _URL) -> None:
    """Save a whole model as one file."""
    snapshot = _connect(url).export_model(name)
    _write_whole(file, snapshot)
    _say(f"Saved {name} as {file} ({len(snapshot):,} bytes)")


@app.command()
def restore(
    name: Name,
    file: Path,
    learning_only: Annotated[
        bool, Option("--learning-only", help="Keep today's settings, catalogue, open decisions and log.")
    ] = False,
    yes: Yes = False,
    url: Url = _URL,
) -> None:
    """Create or replace a model from an exported file."""
    snapshot = file.read_bytes()
    _confirm_loss(client := _connect(url), name, yes)
    version = client.restore_model(name, snapshot, learning_only=learning_only).version
    _say(f"Restored {'the learning of ' * learning_only}{name} at version {version:,}")


@app.command()
def warm_start(
    name: Name, log: Log, items: ItemsFile = None, reward_range: RewardRange = (0, 1), url: Url = _URL
) -> None:
    """Train a model on a log. A decision counts once, however often it is sent."""
    from ..replay.live.warm_start import warm_start

    with reading(log, items, reward_range) as source:
        counts = warm_start(_connect(url), name, source)
    for note in source.notes:
        _say(note)
    print(
        f"Decisions learned: {counts['learned']:,}; already known: {counts['duplicate']:,}; "
        f"without an outcome: {counts['silent']:,}"
    )


@app.command()
def log(
    name: Name,
    after: Annotated[str, Option(help="Go on from the cursor that an earlier run gave.")] = "",
    url: Url = _URL,
) -> None:
    """Print the settled decisions as JSON Lines."""
    client, decode = _connect(url), msgspec.json.Decoder(LogLine).decode
    stats = client.get_model(name).stats
    while True:
        page, after = client.read_log(name, after)
        sys.stdout.buffer.write(page)
        lines = page.splitlines()
        for line in map(decode, lines[:2]):  # gaps lead a page
            if isinstance(line, GapLine) and line.missed is None:
                _say("Missed an unknown number of decisions: the model was restored or created anew")
            elif isinstance(line, GapLine):
                _say(f"Missed {line.missed:,} decisions; read more often, or raise `log_retention_mb`")
        last = decode(lines[-1]) if lines else None
        # A busy model always has more, so stop at what had settled when this began.
        if not isinstance(last, DecisionLine) or last.sequence + 1 >= stats.decisions - stats.pending:
            break
    sys.stdout.flush()
    waiting = f"{stats.pending:,} decisions still wait for feedback. " if stats.pending else ""
    _say(f"{waiting}To go on from here: --after {after}")
