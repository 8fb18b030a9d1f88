"""The server's own Redis: on a Unix socket in the data folder, synced to disk before each reply."""

import fcntl
import logging
import os
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import platformdirs
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...protocol import Error
from .redis_program import find_redis

_SOCKET = "redis.sock"
_LONGEST_SOCKET_PATH = 100
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.2, 15.0
_OPTIONS = {
    "port": "0",
    "unixsocket": _SOCKET,
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "aof-load-truncated": "yes",
    "aof-use-rdb-preamble": "no",  # plain commands open in any Redis or Valkey, and RDB files do not
    "save": "",
    "maxmemory-policy": "noeviction",
}

# Keeps Redis running until its standard input closes, as it does when the server ends in any way.
_GUARD = """
exec 3<&0
"$@" &
redis=$!
(read -r _ <&3; kill $redis) 2>/dev/null &
wait $redis
"""

logger = logging.getLogger("c3bandit")


@contextmanager
def private_redis(data_dir: Path | None, is_durable: bool = True) -> Iterator[str]:
    """Run a Redis on this folder, restarting it if it dies, and yield its URL."""
    try:
        data_dir = data_dir or platformdirs.user_data_path("c3bandit")
    except RuntimeError:
        raise Error(
            "invalid_request", "This user has no home folder; pass --data-dir or --redis-url"
        ) from None
    with ExitStack() as stack:
        try:
            data_dir.mkdir(0o700, parents=True, exist_ok=True)
            folder = data_dir.resolve() / "redis"
            folder.mkdir(0o700, exist_ok=True)
            folder.chmod(0o700)
            claim, in_use, log = (
                stack.enter_context(open(folder / name, "ab", 0, opener=_owner_only))
                for name in ("server.lock", "redis.lock", "redis.log")
            )
        except OSError as error:
            raise Error("invalid_request", f"Cannot use {data_dir} as --data-dir: {error.strerror}") from None
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error(
                "invalid_request",
                f"Another c3bandit server is using {data_dir}; stop it, or pass another --data-dir",
            ) from None
        log.truncate(0)
        fcntl.flock(in_use, fcntl.LOCK_EX)  # the Redis of a crashed server holds this until it has stopped

        socket = folder / _SOCKET
        if len(os.fsencode(socket)) > _LONGEST_SOCKET_PATH:
            shortcut = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "redis"
            shortcut.symlink_to(folder)
            socket = shortcut / _SOCKET
        url = f"unix://{quote(str(socket))}"
        runner = _Runner(folder, in_use, log, _OPTIONS if is_durable else _OPTIONS | {"appendonly": "no"})
        stack.callback(runner.stop)
        runner.wait_until_ready(url)
        yield url


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class _Runner:
    def __init__(self, folder: Path, in_use: IO[bytes], log: IO[bytes], options: dict[str, str]) -> None:
        self._options = [part for name, value in options.items() for part in (f"--{name}", value)]
        self._folder, self._in_use, self._log, self._program = folder, in_use, log, find_redis()
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "c3bandit-redis", self._program, *self._options],
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[self._in_use.fileno()],
            umask=0o077,
            start_new_session=True,  # Ctrl-C must not stop it while the workers drain
        )
        self._said = deque[bytes](maxlen=20)
        self._listener = threading.Thread(target=self._listen, args=[process.stdout], daemon=True)
        self._listener.start()
        return process

    def _listen(self, output: IO[bytes]) -> None:
        """Its last lines are also kept in memory, since a full disk takes no log."""
        with output:
            for line in output:
                self._said.append(line)
                with suppress(OSError):
                    self._log.write(line)

    def _last_words(self) -> str:
        """Of a released Redis: its warnings, which it marks with "#", or else its last lines."""
        lines = [line.decode(errors="replace").strip() for line in self._said]
        warnings = [line.partition(" # ")[2] for line in lines if " # " in line]
        return " ".join((warnings or lines)[-3:])

    def wait_until_ready(self, url: str) -> None:
        with redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), protocol=2) as client:
            while self._process.poll() is None:
                try:
                    client.ping()
                except redis.RedisError:
                    time.sleep(0.02)
                else:
                    threading.Thread(target=self._keep_running, daemon=True).start()
                    return
        self._release()
        raise Error("unavailable", f"Redis did not start in {self._folder}: {self._last_words()}")

    def _keep_running(self) -> None:
        """The pause doubles while Redis keeps stopping, as it does on a full disk."""
        pause_s = 0.0
        while True:
            began = time.monotonic()
            self._process.wait()
            with self._lock:
                if self._stopping.is_set():
                    return
                self._release()
            has_held = time.monotonic() - began > _LONGEST_PAUSE_S
            pause_s = _FIRST_PAUSE_S if has_held or not pause_s else min(2 * pause_s, _LONGEST_PAUSE_S)
            logger.error(
                "Redis stopped, and starts again in %g s. Its last words in %s: %s",
                *(pause_s, self._folder, self._last_words()),
            )
            self._stopping.wait(pause_s)
            with self._lock:
                if self._stopping.is_set():
                    return
                self._process = self._start()

    def _release(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()
        self._listener.join()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            self._release()
