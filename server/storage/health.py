"""What Redis says of itself: its version, persistence, replicas and memory."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from ...protocol import Error

Info = dict[str, Any]
"""The fields of INFO. A managed service may leave out any but the version."""

_PERSISTENCE = ["none", "unsynced", "unknown", "everysec", "always"]


class Health(NamedTuple):
    """What the primaries are set to, taking the weakest. The memory is that of the fullest."""

    topology: str
    version: str
    persistence: str
    replicas: int
    used_memory_bytes: int | None  # None if Redis does not say
    max_memory_bytes: int  # 0 for no limit
    knows_eviction: bool = True  # whether the eviction policy could be checked


class Inspector:
    """Asks with INFO and CONFIG, and does without them once they have been refused."""

    def __init__(self) -> None:
        self._may_ask_info = self._may_ask_config = True

    async def ask(self, node: Redis) -> Info:
        """Raises `Error` for a node that cannot keep a model safe."""
        _check(info := await self._info(node))
        if info.get("aof_enabled") and self._may_ask_config:
            try:
                info["appendfsync"] = (await node.config_get("appendfsync")).get("appendfsync", "unknown")
            except ResponseError:
                self._may_ask_config = False
        return info

    async def _info(self, node: Redis) -> Info:
        if self._may_ask_info:
            with suppress(ResponseError):
                info = await node.info()
                return info | {"replicas": sum(map(_is_replica, info.values()))}
        reply: Any = await node.execute_command("HELLO", 2)
        hello = dict(zip(reply[::2], reply[1::2], strict=True))
        self._may_ask_info, version = False, hello[b"version"].decode()
        return {
            "redis_version": version,
            f"{hello[b'server'].decode()}_version": version,
            "cluster_enabled": hello[b"mode"] == b"cluster",
            "replicas": await node.execute_command("WAIT", 0, 1),
        }


def _is_replica(field: Any) -> bool:
    """A backup by `redis-cli --rdb` is listed among the replicas too, but it listens on no port."""
    return isinstance(field, dict) and field.get("state") == "online" and bool(field.get("port"))


def summarise(topology: str, infos: Sequence[Info]) -> Health:
    fullest = max(infos, key=_fullness)
    return Health(
        topology,
        _name_and_version(infos[0]),
        min(map(_persistence, infos), key=_PERSISTENCE.index),
        min(info["replicas"] for info in infos),
        fullest.get("used_memory"),
        fullest.get("maxmemory", 0),
        all("maxmemory_policy" in info for info in infos),
    )


def _fullness(info: Info) -> tuple[float, int]:
    used, limit = info.get("used_memory", 0), info.get("maxmemory")
    return used / limit if limit else 0.0, used


def _persistence(info: Info) -> str:
    if info.get("aof_enabled") == 0:
        return "none"
    return "unsynced" if (sync := info.get("appendfsync", "unknown")) == "no" else sync


def _name_and_version(info: Info) -> str:
    return (
        f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {info['redis_version']}"
    )


def _check(info: Info) -> None:
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        raise Error("invalid_request", f"{_name_and_version(info)} is too old; use 7.0 or later, or Valkey")
    # A volatile-* policy evicts only keys with a lifetime, and nothing that must last has one.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise Error(
            "invalid_request",
            f"Redis may evict a model's keys (maxmemory-policy is {policy}); "
            "run CONFIG SET maxmemory-policy noeviction, and set it in the configuration file",
        )
