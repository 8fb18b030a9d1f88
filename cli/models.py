"""`c3bandit models`: the everyday jobs on a running server."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer
from typer import Argument, Option

from ..protocol import Error
from ..protocol.errors import quote
from ..protocol.log import GapLine
from ..protocol.routes import Order
from . import loading
from .connection import URL, Name, Url, connect, say
from .files import check_outputs, write_whole

if TYPE_CHECKING:
    from ..client import Client

app = typer.Typer(no_args_is_help=True, help="Manage a server's models. The key is C3BANDIT_ADMIN_KEY.")
app.add_typer(loading.app)

Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Json = Annotated[bool, Option("--json", help="Print JSON, not a table.")]
User = Annotated[str, Argument(help="The user's id.")]
_CLOCK = "%Y-%m-%d %H:%M:%S"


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


def _print_table(words: Iterable[str], figures: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*words, *(Column(title, justify="right") for title in figures), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(text if text.isprintable() else repr(text) for text in map(str, row)))
    Console(width=1_000, markup=False, emoji=False).print(table)  # so that no name is cut short


@app.command("list")
def list_models(url: Url = URL, json: Json = False) -> None:
    """List the models."""
    from ..client.calls import model_list

    found = connect(url).send(model_list())
    if json:
        return _print_json(found)
    for detail in found.broken.values():
        say(detail)
    rows = []
    for each in found.models:
        policy = each.policy if isinstance(each.policy, str) else each.policy["name"]
        numbers = each.size, each.stats.decisions, each.stats.feedback, each.version
        rows.append((each.name, each.kind, policy, *(f"{number:,}" for number in numbers)))
    return _print_table(("name", "kind", "policy"), ("size", "decisions", "feedback", "version"), rows)


@app.command()
def show(name: Name, url: Url = URL) -> None:
    """Print a model's settings and counts as JSON."""
    _print_json(connect(url).get_model(name))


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
    value: Annotated[
        str | None, Option(help="What a success is worth: a number, a feature or earned.")
    ] = None,
    cost: Annotated[str | None, Option(help="What a try costs: a number or a feature.")] = None,
    earnings_window_s: Annotated[float | None, Option(help="How long amounts are accepted.")] = None,
    ignore_features: Annotated[
        str | None, Option(metavar="NAME,...", help="Features for rules alone, which are not learned from.")
    ] = None,
    user_retention_days: Annotated[float | None, Option(help="How long a user is remembered.")] = None,
    seed: int | None = None,
    url: Url = URL,
) -> None:
    from ..protocol import Settings
    from ..replay.options import SETTING_PARSERS

    client, fields = connect(url), Settings.__struct_fields__
    given = {field: context.params[field] for field in fields if context.params.get(field) is not None}
    for field, parse in SETTING_PARSERS.items():
        if field in given:
            given[field] = parse(given[field])
    if context.info_name == "update":
        current = client.get_model(name)
        base: dict[str, Any] = {field: getattr(current, field) for field in fields}
    elif _exists(client, name):
        raise Error("settings_conflict", f"The model {name} exists; change it with `models update`")
    else:
        base = {"kind": "list"}
    _print_json(client.put_model(name, **base | given))


@app.command()
def delete(name: Name, yes: Yes = False, url: Url = URL) -> None:
    """Delete a model, with all that it has learned."""
    _confirm_loss(client := connect(url), name, yes)
    client.delete_model(name)
    say(f"Deleted {name}")


@app.command()
def export(name: Name, file: Path, url: Url = URL) -> None:
    """Save a whole model as one file."""
    check_outputs([file])
    snapshot = connect(url).export_model(name)
    write_whole(file, snapshot)
    say(f"Saved {name} as {file} ({len(snapshot):,} bytes)")


@app.command()
def restore(
    name: Name,
    file: Path,
    learning_only: Annotated[
        bool, Option("--learning-only", help="Keep today's settings, catalogue, open decisions and log.")
    ] = False,
    yes: Yes = False,
    url: Url = URL,
) -> None:
    """Create or replace a model from an exported file."""
    snapshot = file.read_bytes()
    _confirm_loss(client := connect(url), name, yes)
    version = client.restore_model(name, snapshot, learning_only=learning_only).version
    say(f"Restored {'the learning of ' * learning_only}{name} at version {version:,}")


@app.command()
def log(
    name: Name,
    after: Annotated[str, Option(help="Go on from the cursor that an earlier run gave.")] = "",
    url: Url = URL,
) -> None:
    """Print the settled decisions as JSON Lines."""
    from ..replay.live.decision_log import decode, pages

    client = connect(url)
    pending = client.get_model(name).stats.pending
    for page in pages(client, name, after):
        lines, after = page
        sys.stdout.buffer.write(lines)
        for line in map(decode, lines.splitlines()[:2]):  # gaps lead a page
            if isinstance(line, GapLine) and line.missed is None:
                say("Missed an unknown number of decisions: the model was restored or created anew")
            elif isinstance(line, GapLine):
                say(f"Missed {line.missed:,} decisions; read more often, or raise `log_retention_mb`")
    sys.stdout.flush()
    waiting = f"{pending:,} decisions still wait for feedback. " if pending else ""
    say(f"{waiting}To go on from here: --after {after}")


@app.command()
def estimates(
    name: Name,
    order: Annotated[Order, Option(help="Which come first.")] = "worst",
    limit: Annotated[int, Option(min=1, help="How many.")] = 20,
    json: Json = False,
    url: Url = URL,
) -> None:
    """List links or items, each with its chance of success and its record."""
    found = connect(url).estimates(name, order, limit)
    if json:
        return _print_json(found)
    rows = [
        (
            each.id,
            "never" if each.last_failed is None else time.strftime(_CLOCK, time.localtime(each.last_failed)),
            *(f"{chance:.3%}" for chance in (each.estimate, each.low, each.high)),
            *(f"{count:,.0f}" for count in (each.trials, each.failures)),
        )
        for each in found
    ]
    return _print_table(("id", "last failed"), ("estimate", "low", "high", "trials", "failures"), rows)


@app.command()
def forget(
    name: Name, ids: Annotated[list[str], Argument(help="Of links or items.")], url: Url = URL
) -> None:
    """Drop what was learned about some links or items, as after a repair."""
    client = connect(url)
    (client.patch_graph if client.get_model(name).kind == "route" else client.patch_items)(name, forget=ids)
    say(f"{name} has forgotten what it learned about {', '.join(map(quote, ids))}")


@app.command()
def show_user(name: Name, user: User, url: Url = URL) -> None:
    """Print all that a model holds about a user, as JSON."""
    _print_json(connect(url).get_user(name, user))


@app.command()
def delete_user(name: Name, user: User, url: Url = URL) -> None:
    """Erase all that a model holds about a user."""
    connect(url).delete_user(name, user)
    say(f"{name} holds nothing about {quote(user)}")
