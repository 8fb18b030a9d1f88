"""Arms that are links, and so tell a policy which nodes they join."""

from collections.abc import Sequence

import numpy as np

from ...protocol import Id
from ..numeric.arrays import Keys
from .arms import Arms
from .features import keys_of

_NODE_SALT = np.uint64(0x9E3779B97F4A7C15)


def node_keys(nodes: Sequence[Id]) -> Keys:
    """They differ from the keys of links with the same ids."""
    return keys_of(nodes) ^ _NODE_SALT


class Links(Arms):
    __slots__ = ("end_keys",)

    def __init__(self, arms: Arms, end_keys: Keys) -> None:
        self.ids, self.keys, self.table, self.named = arms.ids, arms.keys, arms.table, arms.named
        self.end_keys = end_keys
