import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import redis
import trustme
from redis.backoff import NoBackoff
from redis.retry import Retry

from c3bandit.server.process.redis_program import find_redis

COMMAND = str(Path(sys.executable).with_name("c3bandit"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, timeout_s=60):
    """The first true result of `check`, which may fail to connect until then."""
    deadline = time.monotonic() + timeout_s
    while True:
        with contextlib.suppress(httpx.TransportError, redis.RedisError):
            if result := check():
                return result
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def environment(**extra):
    return {name: value for name, value in os.environ.items() if not name.startswith("C3BANDIT_")} | extra


def run(*args, **env):
    """Run the command to its end."""
    command = [COMMAND, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(**env), timeout=300)


class Process:
    """Can be stopped or killed, and started again."""

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)


def certificate(folder):
    """A file with a key, its certificate for 127.0.0.1, and the authority that signed it."""
    authority, path = trustme.CA(), folder / "tls.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    authority.cert_pem.write_to_path(path, append=True)
    return path


class RedisServer(Process):
    def __init__(self, folder, *options, program=None, password=None, tls=None):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        address = f"{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        self.url = f"rediss://{address}?ssl_ca_certs={tls}" if tls else f"redis://{address}"
        self.client = redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0), protocol=2)
        self.command = [
            program or find_redis(),
            *options,
            "--bind",
            "127.0.0.1",
            "--port",
            0 if tls else self.port,
        ]
        if password:
            self.command += ["--requirepass", password]
        if tls:
            self.command += ["--tls-port", self.port, "--tls-replication", "yes", "--tls-auth-clients", "no"]
            for part in ("cert", "key", "ca-cert"):
                self.command += [f"--tls-{part}-file", tls]

    def start(self):
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(list(map(str, self.command)), cwd=self.folder, stdout=output)
        eventually(self.client.ping)

    def stop(self):
        self.client.close()
        self.kill()


class Server(Process):
    """`c3bandit serve`, with its messages in `log`."""

    def __init__(self, folder, *options, **env):
        self.folder, self.port, self.env = Path(folder), free_port(), environment(**env)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.url, self.data_dir = f"http://127.0.0.1:{self.port}", self.folder / "data"
        self.command = [COMMAND, "serve", "--port", self.port, "--data-dir", self.data_dir, *options]

    def start(self):
        self.http = httpx.Client(base_url=self.url, timeout=120)
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(list(map(str, self.command)), stderr=log, env=self.env)
        eventually(lambda: self.process.poll() is not None or self.http.get("/healthz").is_success, 180)
        assert self.process.poll() is None, self.log

    def stop(self):
        self.http.close()
        return super().stop()

    def kill(self):
        self.http.close()
        super().kill()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def workers(self):
        return [
            each
            for each in self.family
            if "--multiprocessing-fork" in (each.as_dict(["cmdline"])["cmdline"] or ())
        ]
