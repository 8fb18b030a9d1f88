"""`c3bandit serve`."""

import os
import re
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from ..server.config import Config

app = typer.Typer()
_DEFAULT = Config()


def _port(given: str | int) -> int:
    """For a Service named c3bandit, Kubernetes sets C3BANDIT_PORT to its address."""
    if str(given).startswith("tcp://"):
        return _DEFAULT.port
    if not (str(given).isdecimal() and int(given) <= 65_535):
        raise typer.BadParameter(f"{given!r} is not a port from 0 to 65535")
    return int(given)


def _origin(given: str) -> str:
    """As a browser spells it."""
    if not (found := re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?/?", given.lower())):
        raise typer.BadParameter(f"{given!r} is not an origin such as https://shop.example, with no path")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if port == {'http': ':80', 'https': ':443'}[scheme] else port}"


@app.command()
def serve(
    host: Annotated[
        str, Option(envvar="C3BANDIT_HOST", help="Anything but loopback needs keys.")
    ] = _DEFAULT.host,
    port: Annotated[int, Option(envvar="C3BANDIT_PORT", parser=_port, metavar="INTEGER")] = _DEFAULT.port,
    workers: Annotated[
        int, Option(envvar="C3BANDIT_WORKERS", min=1, help="Processes; one for each core.")
    ] = 1,
    redis_url: Annotated[
        str | None,
        Option(
            envvar="C3BANDIT_REDIS_URL", help="Your Redis, Sentinel group or cluster. Default: a private one."
        ),
    ] = None,
    redis_replicas: Annotated[
        int | None,
        Option(
            envvar="C3BANDIT_REDIS_REPLICAS",
            min=0,
            help="Replicas that must have a write before it is acknowledged. Default: 1 if there are any.",
        ),
    ] = None,
    redis_prefix: Annotated[
        str,
        Option(
            envvar="C3BANDIT_REDIS_PREFIX", help="Starts every key, so that installations can share a Redis."
        ),
    ] = _DEFAULT.redis_prefix,
    data_dir: Annotated[
        Path | None,
        Option(
            envvar="C3BANDIT_DATA_DIR",
            help="Where the private Redis keeps its files. Default: your data folder.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(envvar="C3BANDIT_ALLOW_HOST", help="A Host name to accept on loopback, for a proxy."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(
            envvar="C3BANDIT_ALLOW_ORIGIN",
            parser=_origin,
            metavar="TEXT",
            help="A site whose pages may send feedback by token, such as https://shop.example.",
        ),
    ] = None,
    max_in_flight: Annotated[
        int,
        Option(envvar="C3BANDIT_MAX_IN_FLIGHT", min=1, help="Requests a worker takes on before it sheds."),
    ] = _DEFAULT.max_in_flight,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Option(envvar="C3BANDIT_LOG_LEVEL")
    ] = "info",
) -> None:
    """Run the server. Keys come from C3BANDIT_ADMIN_KEY, C3BANDIT_API_KEY and C3BANDIT_READ_KEY."""
    # Before the slow imports: the first process of a container ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from ..server.process.serve import serve

    keys = [os.environ.get(f"C3BANDIT_{role}_KEY", "").strip() or None for role in ("ADMIN", "API", "READ")]
    options = host, port, workers, redis_url, redis_replicas, data_dir, tuple(allow_host or ()), max_in_flight
    admin_key, api_key, read_key = keys
    serve(
        Config(
            *options,
            log_level,
            admin_key,
            api_key,
            read_key,
            redis_prefix=redis_prefix,
            allow_origins=tuple(allow_origin or ()),
        )
    )
