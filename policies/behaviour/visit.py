"""What a list's decision keeps of its request: who asked, where, and under which rules."""

from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from ...protocol import Id
from ..catalogue.arms import Packed


class Visit(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    placement: str | None = None
    user: Id | None = None
    mark: bytes = b""  # of the user
    history: list[Id] = []
    value: float | str | None = None
    cost: float | str | None = None
    filter: dict[str, Any] | None = None
    pin: dict[str, int] | None = None
    max_per: dict[str, int] | None = None
    ignored: list[str] = []  # features
    blend: tuple[float, float] | None = None  # the policy's say, and its usual part then
    shortlist: Packed | None = None  # under `random_rate`: all the candidates that had signals


def mark_of(user: Id | None) -> bytes:
    """Bytes that stand only in this user's records, so that an erasure can search for them."""
    return b"" if user is None else xxh3_128_digest(str(user).encode())


def key_of(mark: bytes) -> int:
    """What a model's baskets know the user by; 0 for nobody."""
    return int.from_bytes(mark[:8], "little")
