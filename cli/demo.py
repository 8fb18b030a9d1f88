"""`c3bandit demo`."""

import os
import signal
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[
        int, Option(min=0, max=65_535, help="Of the temporary server; 0 takes a free one.")
    ] = 8000,
    url: Annotated[
        str | None, Option(help="Send the traffic to this server instead, with C3BANDIT_ADMIN_KEY.")
    ] = None,
) -> None:
    """Watch two models learn: movie lists and network routes, each against a baseline."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        print("Starting; the first run takes longer, as it compiles", file=sys.stderr)
        from ..client import Client
        from ..replay.live import demo
        from ..server.process.temporary import temporary_server

        key = os.environ.get("C3BANDIT_ADMIN_KEY") if url else None
        client = stack.enter_context(Client(url or stack.enter_context(temporary_server(port)), key))
        traffic = demo.prepare(client)
        login = ' -H "authorization: Bearer $C3BANDIT_ADMIN_KEY"' if key else ""
        print(
            f"Dashboard: {client.url}/dashboard\n\nAsk for a list yourself:\n\n"
            f"  curl {client.url}/recommend -H 'content-type: application/json'{login} "
            f"""-d '{{"model": "{demo.MOVIES}", "history": ["Toy Story (1995)"], "record": false}}'\n""",
            flush=True,
        )
        print("Sending simulated traffic; Ctrl-C stops it", file=sys.stderr)
        demo.drive(traffic)
