"""The connection to one Redis, a Sentinel group or a Redis Cluster, and what it can promise."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar
from urllib.parse import urlsplit, urlunsplit

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.exceptions import (
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
)

from ...protocol import Error
from .health import Health, Info, Inspector, summarise
from .scripts import Script

T = TypeVar("T")

TIMEOUT_S = 2.0
BULK_TIMEOUT_S = 60.0
_REPLICA_TIMEOUT_MS = 1_000
_OPTIONS: dict[str, Any] = {"socket_timeout": None, "socket_connect_timeout": TIMEOUT_S, "protocol": 2}
_NO_RETRY = Retry(NoBackoff(), 0)


class Unreachable(Error):
    """Redis did not do what was asked, or did not say so."""

    def __init__(self, cause: object) -> None:
        self.cause = str(cause).rstrip(".")
        super().__init__("unavailable", f"Redis is unavailable: {self.cause}. A retry is safe")


class Full(Unreachable):
    """Redis is past its maxmemory, and did nothing."""


class Database:
    """Every write is safe to repeat, and every failure but that of a damaged key is `Unreachable`."""

    def __init__(self, url: str, replicas: int | None = None) -> None:
        self._url, self._wanted_replicas = url, replicas
        self._sentinel: Sentinel | None = None
        self._nodes: dict[str, Redis] = {}
        self.replicas = replicas or 0  # how many must have a write before it is acknowledged
        self.health: Health | None = None
        self._inspector = Inspector()
        self._run_id: str | None = None  # of the Redis that the address led to last
        self._may_have_moved = False
        try:
            self.redis: Any = self._connect(url)
        except (ValueError, TypeError) as error:
            raise Error("invalid_request", f"--redis-url is not valid: {error}") from None

    def _connect(self, url: str) -> Redis:
        parts = urlsplit(url)
        if not parts.scheme.endswith("+sentinel"):
            return Redis.from_pool(BlockingConnectionPool.from_url(url, retry=_NO_RETRY, **_OPTIONS))
        login, _, hosts = parts.netloc.rpartition("@")
        group, _, db = parts.path.strip("/").partition("/")
        if not group:
            raise ValueError("write it as redis+sentinel://host:port,host:port/GROUP")
        scheme = parts.scheme.removesuffix("+sentinel")
        options: dict[str, Any] = {**parse_url(urlunsplit((scheme, f"{login}@", db, parts.query, "")))}
        options["ssl"] = options.pop("connection_class", None) is not None
        own = {key: value for key, value in options.items() if key.startswith("ssl")} | {
            "username": options.pop("sentinel_username", None),
            "password": options.pop("sentinel_password", None),
            "socket_timeout": 0.5,
            "socket_connect_timeout": 0.5,
        }
        addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
        sentinels = [(each.hostname or "", each.port or 26379) for each in addresses]
        self._sentinel = Sentinel(sentinels, sentinel_kwargs=own)
        return self._sentinel.master_for(group, retry=_NO_RETRY, max_connections=2**16, **options, **_OPTIONS)

    async def open(self) -> Health:
        """Connect, as to a cluster if the address is a node of one."""
        if isinstance(self.redis, Redis) and (await self._ask(self.redis)).get("cluster_enabled"):
            await self.redis.aclose()
            retry = Retry(ConstantBackoff(0.05), 2)  # the cluster client re-reads the slots as it retries
            self.redis = RedisCluster.from_url(
                self._url, retry=retry, require_full_coverage=False, max_connections=2**16, **_OPTIONS
            )
        if isinstance(self.redis, RedisCluster):
            await self.call(self.redis.initialize())
        return await self.inspect()

    async def close(self) -> None:
        for client in (
            self.redis,
            *self._nodes.values(),
            *(self._sentinel.sentinels if self._sentinel else ()),
        ):
            await client.aclose()

    async def call(self, command: Awaitable[T], timeout_s: float = TIMEOUT_S) -> T:
        try:
            async with asyncio.timeout(timeout_s):
                return await command
        except TimeoutError as error:
            self._may_have_moved |= self._run_id is None
            raise Unreachable(f"no reply within {timeout_s:.0f} s") from error
        except OutOfMemoryError:
            raise Full("it is full; raise its maxmemory, or free some") from None
        except (RedisError, RedisClusterException, OSError) as error:
            if str(error).startswith(
                ("WRONGTYPE", "user_script:")
            ):  # a script met what it cannot have written
                raise Error(
                    "broken_model", f"The model's keys in Redis are damaged ({error}); delete it"
                ) from None
            self._may_have_moved |= isinstance(error, ReadOnlyError)
            raise Unreachable(error) from None

    async def run(
        self, script: Script, keys: Sequence[Any], args: Sequence[Any], timeout_s: float = TIMEOUT_S
    ) -> Any:
        return await self.call(self._evaluate(script, keys, args), timeout_s)

    async def _evaluate(self, script: Script, keys: Sequence[Any], args: Sequence[Any]) -> Any:
        try:
            return await self.redis.execute_command("EVALSHA", script.sha, len(keys), *keys, *args)
        except NoScriptError:
            return await self.redis.execute_command("EVAL", script.source, len(keys), *keys, *args)

    async def replicate(self, script: Script, keys: Sequence[Any], args: Sequence[Any]) -> None:
        """Run a script that writes, and wait until the replicas have that and so all that came before."""

        async def exchange() -> list[Any]:
            node = self.redis
            if isinstance(node, RedisCluster):
                node = self._client_of(node.get_node_from_key(keys[0]))
            pipeline = node.pipeline(transaction=False)
            pipeline.execute_command("EVAL", script.source, len(keys), *keys, *args)
            pipeline.execute_command("WAIT", self.replicas, _REPLICA_TIMEOUT_MS)
            return await pipeline.execute()

        confirmed, replicas = await self.call(exchange())
        if not confirmed:
            raise Unreachable("a failover took the write back")
        if replicas < self.replicas:
            raise Unreachable(f"{replicas} of {self.replicas} replicas have the write (see --redis-replicas)")

    def check_replicas(self) -> None:
        """Raise if there were too few at the last inspection for a write to be acknowledged."""
        if self.health and (found := self.health.replicas) < self.replicas:
            raise Unreachable(f"{found} of {self.replicas} replicas are connected (see --redis-replicas)")

    def _client_of(self, node: Any) -> Redis:
        """A client for one node alone: WAIT must follow its write on one connection, with no redirection."""
        if node.name not in self._nodes:
            host = f"[{node.host}]" if ":" in node.host else node.host
            parts = urlsplit(self._url)
            address = f"{parts.netloc.rpartition('@')[0]}@{host}:{node.port}"
            self._nodes[node.name] = self._connect(parts._replace(netloc=address).geturl())
        return self._nodes[node.name]

    async def inspect(self) -> Health:
        """Read how the primaries are set up. Raises `Error` for one that cannot keep a model safe."""
        if isinstance(self.redis, RedisCluster):
            infos = [await self._ask(self._client_of(node)) for node in self.redis.get_primaries()]
            self.health = summarise("cluster", infos)
        elif self._sentinel:
            self.health = summarise("sentinel", [await self._ask(self.redis)])
        else:
            self.health = summarise("single", [await self._follow_address()])
        if self._wanted_replicas is None and (self.health.replicas or self._sentinel):
            self.replicas = 1
        return self.health

    async def _ask(self, node: Redis) -> Info:
        return await self.call(self._inspector.ask(node))

    async def _follow_address(self) -> Info:
        """Ask on a new connection. If DNS or a proxy leads it to another Redis, drop those to the old one."""
        if self._url not in self._nodes:
            self._nodes[self._url] = self._connect(self._url)
        await self.call((node := self._nodes[self._url]).connection_pool.disconnect())
        info = await self._ask(node)
        has_moved = self._may_have_moved or self._run_id not in (None, info.get("run_id"))
        self._run_id, self._may_have_moved = info.get("run_id"), False
        if has_moved:
            await self.call(self.redis.connection_pool.disconnect())
        return info
