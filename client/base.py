"""What the two clients share: their options, and when to try again."""

import os
import random
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar
from urllib.parse import urlsplit

import msgspec

from ..protocol import Error, Problem
from .calls import Call, TryAgain

T = TypeVar("T")
Pool = TypeVar("Pool")

DEFAULT_URL = "http://127.0.0.1:8000"
_BULK_TIMEOUT_S = 300.0


class BaseClient(Generic[Pool]):
    def __init__(
        self, url: str = DEFAULT_URL, key: str | None = None, *, timeout_s: float = 5.0, retries: int = 5
    ) -> None:
        """`timeout_s` limits each try of a decision or of feedback. Five retries span about three seconds."""
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise Error("invalid_request", f"The server's URL must look like {DEFAULT_URL}, not {url!r}")
        self.url, self._timeout_s, self._retries = url.rstrip("/"), timeout_s, retries
        # By process id. A forked child must neither use nor close the connections that it inherits.
        self._pools: dict[int, Pool] = {}
        self._base_path = urlsplit(self.url).path
        self._headers = {"content-type": "application/msgpack"}
        if key:
            self._headers["authorization"] = f"Bearer {key.strip()}"

    def _new_pool(self) -> Pool:
        raise NotImplementedError

    @property
    def _pool(self) -> Pool:
        """This process's connections."""
        return self._pools.get(pid := os.getpid()) or self._pools.setdefault(pid, self._new_pool())

    def _timeout_for(self, call: Call[T]) -> float:
        return max(self._timeout_s, _BULK_TIMEOUT_S) if call.is_bulk else self._timeout_s

    def _pauses(self) -> Iterator[float]:
        return (min(0.1 * 2**retry, 2.0) * random.uniform(0.7, 1.3) for retry in range(self._retries))

    def _unreachable(self, cause: Exception) -> TryAgain:
        reason = str(cause).rpartition(": ")[2] or type(cause).__name__
        return TryAgain("unavailable", f"Cannot reach the c3bandit server at {self.url}: {reason}")

    def _result(self, call: Call[T], status: int, body: bytes, headers: Mapping[str, str]) -> T:
        try:
            if status < 300:
                return call.read(body, headers)
            problem = msgspec.json.decode(body, type=Problem)
        except msgspec.DecodeError:
            kind = TryAgain if status in (502, 503, 504) else Error
            raise kind(
                "unavailable", f"{self.url} answered {status}, and not as a c3bandit server does"
            ) from None
        raise (TryAgain if status in (408, 503) else Error)(problem.code, problem.detail)
