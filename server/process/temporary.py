"""Runs a throwaway server in a process of its own."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...protocol import Error
from ..config import Config
from .port import listen


@contextmanager
def temporary_server(port: int = 0, is_durable: bool = True) -> Iterator[str]:
    """Run a server on loopback with no keys and its own Redis, yield its URL, and leave nothing behind."""
    with listen("127.0.0.1", port) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-P", "-m", __name__, str(port), str(int(is_durable))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            _wait_until_ready(url := f"http://127.0.0.1:{port}", process)
            yield url
        finally:
            process.terminate()
            process.wait()


def _wait_until_ready(url: str, process: subprocess.Popen[bytes]) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while process.poll() is None:
        try:
            with direct.open(f"{url}/readyz"):
                return
        except OSError:
            time.sleep(0.05)
    raise Error("unavailable", "The temporary server did not start; its message is above")


def _serve_until_input_ends(port: int, is_durable: int) -> None:
    """Standard input ends when the caller does, however it does."""
    from .serve import serve

    def follow_caller() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_caller, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="c3bandit-") as folder:
        try:
            serve(Config(port=port, is_durable=bool(is_durable), data_dir=Path(folder), log_level="warning"))
        except Error as error:
            sys.exit(error.detail)


if __name__ == "__main__":
    _serve_until_input_ends(*map(int, sys.argv[1:]))
