"""The ids of the observations that a model has learned, so that sending one again does not count it again."""

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ...protocol import Error, Id, Observe, Recommend
from ...protocol.items import plain
from ..catalogue.features import keys_of
from ..numeric.slots import Slots
from ..state import Saved, Tree

REMEMBERED = 5_000_000
"""At least this many of the latest ids are kept, however old, and at most twice as many."""

_canonical = msgspec.msgpack.Encoder(enc_hook=plain, order="sorted").encode


class Observed:
    def __init__(self) -> None:
        self.recent, self.older = Slots(1), Slots(1)

    def get(self, observation_id: Id) -> int:
        """The fingerprint that this id was learned with, or 0."""
        key = keys_of([observation_id])
        return int(max(each.values[each.find(key)[0], 0] for each in (self.recent, self.older)))

    def add(self, observation_id: Id, fingerprint: int) -> bool:
        """False if the id is already there. A fingerprint has 53 bits, so that a float holds it."""
        if self.get(observation_id):
            return False
        if len(self.recent) >= REMEMBERED:
            self.recent, self.older = Slots(1), self.recent
        row = self.recent.add(keys_of([observation_id]))
        self.recent.values[row] = fingerprint
        return True

    def save(self) -> Tree:
        return {
            name: {"ids": table.keys[: len(table)], "fingerprints": table.values[: len(table), 0]}
            for name, table in (("recent", self.recent), ("older", self.older))
        }

    def restore(self, saved: Saved) -> None:
        for part, table in ((saved.part("recent"), self.recent), (saved.part("older"), self.older)):
            keys = part.array("ids", None, dtype=np.uint64)
            table.reset(keys, part.array("fingerprints", len(keys))[:, None])


def fingerprint(request: Recommend) -> int:
    """Equal for requests that ask the same."""
    for field in ("pin", "outcomes", "lost") if isinstance(request, Observe) else ("pin",):
        if isinstance(by_id := getattr(request, field), dict):  # only text keys can be sorted
            request = msgspec.structs.replace(request, **{field: {str(k): v for k, v in by_id.items()}})
    try:
        return hash64(_canonical(msgspec.structs.replace(request, decision_id=None, min_version=0))) >> 11
    except (OverflowError, TypeError, RecursionError) as error:
        raise Error("invalid_features", f"A feature cannot be stored: {error}") from None
