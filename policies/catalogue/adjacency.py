"""A network's links, sorted by node for searching."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..numeric.arrays import Rows
from ..numeric.compilation import compiled


class Adjacency(NamedTuple):
    """Node v's ways out are `ways[starts[v]:starts[v + 1]]`, and its ways in follow at v + node count."""

    starts: NDArray[np.int32]  # (2 · nodes + 1,)
    ways: NDArray[np.int32]  # (ways, 2): the link's row, and the node at its other end


def adjacency(ends: Rows, rows: Rows, node_count: int, directed: bool) -> Adjacency:
    """The adjacency of the links `rows`, where link r runs from node `ends[r, 0]` to `ends[r, 1]`."""
    return Adjacency(*_sort_ways(ends, rows, node_count, directed))


@compiled()
def _sort_ways(
    ends: Rows, rows: Rows, nodes: int, directed: bool
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    starts = np.zeros(2 * nodes + 2, np.int32)
    ways = np.empty(((2 if directed else 4) * len(rows), 2), np.int32)
    for filling in range(2):  # a counting sort: count, then fill
        for row in rows:
            for turn in range(1 if directed else 2):
                for side in range(2):
                    owner = ends[row, side ^ turn] + side * nodes
                    if filling:
                        at = starts[owner + 1]
                        ways[at, 0], ways[at, 1] = row, ends[row, 1 ^ side ^ turn]
                    starts[owner + 2 - filling] += 1
        if not filling:
            for owner in range(1, len(starts)):
                starts[owner] += starts[owner - 1]
    return starts[:-1], ways
