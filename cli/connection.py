"""What the jobs of `c3bandit models` share."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from ..client import Client

Name = Annotated[str, Argument(help="The model's name.")]
Url = Annotated[str, Option(envvar="C3BANDIT_URL", help="The server.")]
URL = "http://127.0.0.1:8000"


def connect(url: str) -> "Client":
    from ..client import Client

    return Client(url, os.environ.get("C3BANDIT_ADMIN_KEY"))


def say(message: str) -> None:
    print(message, file=sys.stderr)
