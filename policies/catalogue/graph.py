"""A model's stored network: a catalogue whose rows are links."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...protocol import Edge, EdgeColumns, Error, Id
from ...protocol.errors import quote
from ..numeric.arrays import Keys, Rows, grown
from ..numeric.compilation import compiled
from .adjacency import Adjacency, adjacency
from .arms import Arms
from .items import Catalogue, Edit
from .links import Links, node_keys

_MOST_LONE_NODES = 10_000


class Topology(NamedTuple):
    """What follows from the links' ends. The core is what is left once dead ends are peeled off, in turn."""

    live: Rows  # the links that it was worked out for
    adjacency: Adjacency
    is_core: NDArray[np.bool_]  # (rows,)
    towards_core: Rows  # (nodes, 2): a peeled node's link and the node there, or -1


@compiled()
def _peel(ends: Rows, live: Rows, nodes: int, rows: int) -> tuple[NDArray[np.bool_], Rows]:
    is_core, towards = np.zeros(rows, np.bool_), np.full((nodes, 2), -1, np.intp)
    degree, links = (
        np.zeros(nodes, np.intp),
        np.zeros(nodes, np.intp),
    )  # the XOR of a node's links gives its last
    for row in live:
        if ends[row, 0] != ends[row, 1]:
            is_core[row] = True
            for node in ends[row]:
                degree[node] += 1
                links[node] ^= row
    for node in range(nodes):
        while degree[node] == 1:
            row = links[node]
            other = ends[row, 0] + ends[row, 1] - node
            towards[node, 0], towards[node, 1], is_core[row], degree[node] = row, other, False, 0
            degree[other] -= 1
            links[other] ^= row
            node = other
    return is_core, towards


def _end_keys(edit: Edit) -> Keys:
    return np.column_stack((node_keys(edit.sources), node_keys(edit.targets)))


class Graph(Catalogue):
    """Links with their ends. Parallel links are distinct, and a node exists once a link names it."""

    __slots__ = ("_end_keys", "_ends", "_names", "_topology", "directed", "node_of", "sources", "targets")

    def _hold(self, whole: Edit) -> None:
        super()._hold(whole)
        self.directed, self.sources, self.targets = whole.directed, list(whole.sources), list(whole.targets)
        self.node_of = {node: number for number, node in enumerate(dict.fromkeys(whole.lone_nodes))}
        self._ends, self._end_keys = self._number(whole), _end_keys(whole)  # (rows, 2)
        self._names: list[Id] | None = None
        self._topology: Topology | None = None

    def _number(self, edit: Edit) -> Rows:
        nodes = self.node_of
        ends = [
            [nodes.setdefault(end, len(nodes)) for end in map(str, side)]
            for side in (edit.sources, edit.targets)
        ]
        return np.array(ends, np.intp).T.copy()

    def _write(self, edit: Edit, arms: Arms) -> Rows:
        rows = super()._write(edit, arms)
        ends, self._ends = self._number(edit), grown(self._ends, len(self))
        self._end_keys, self._names = grown(self._end_keys, len(self)), None
        self._end_keys[rows] = _end_keys(edit)
        if (self._ends[rows] != ends).any():
            self._ends[rows], self._topology = ends, None
        for stored, given in ((self.sources, edit.sources), (self.targets, edit.targets)):
            stored += [0] * (len(self) - len(stored))
            for row, end in zip(rows.tolist(), given, strict=True):
                stored[row] = end
        return rows

    def as_edit(self) -> Edit:
        rows, is_lone = self.live.tolist(), np.ones(len(self.node_of), bool)
        is_lone[self._ends[self.live]] = False
        return msgspec.structs.replace(
            super().as_edit(),
            directed=self.directed,
            sources=[self.sources[row] for row in rows],
            targets=[self.targets[row] for row in rows],
            lone_nodes=list(compress(self.node_of, is_lone.tolist()))[-_MOST_LONE_NODES:],
        )

    @property
    def ends(self) -> Rows:
        """(rows, 2): the numbers of each link's source and target."""
        return self._ends[: len(self)]

    @property
    def end_keys(self) -> Keys:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._end_keys[: len(self)]

    @property
    def names(self) -> list[Id]:
        """Each node's id, by its number, as its links spell it."""
        if self._names is None:
            spelled = {
                str(end): end for row in self.live.tolist() for end in (self.sources[row], self.targets[row])
            }
            self._names = [spelled.get(node, node) for node in self.node_of]
        return self._names

    def as_links(self, arms: Arms, rows: Rows) -> Links:
        """These arms with their nodes, where they are the links in `rows`."""
        return Links(arms, self._end_keys.take(rows, 0))

    def links_at(self, node: int) -> Rows:
        """The links that start or end at a node."""
        starts, ways = self.topology.adjacency
        sides = (ways[starts[at] : starts[at + 1], 0] for at in (node, node + len(starts) // 2))
        return np.concatenate([*sides], dtype=np.intp)

    @property
    def topology(self) -> Topology:
        ends, live, nodes = self._ends, self.live, len(self.node_of)
        if self._topology is None or self._topology.live is not live:
            ways = adjacency(ends, live, nodes, self.directed)
            self._topology = Topology(live, ways, *_peel(ends, live, nodes, len(self)))
        return self._topology

    def links_between(self, source: int, destination: int) -> NDArray[np.bool_]:
        """Which rows a path between these nodes might use. In a real network most links lead to dead ends."""
        _, _, is_core, towards = self.topology
        usable = is_core.copy()
        for node in (source, destination):
            row, node = towards[node].tolist()
            while row >= 0:
                usable[row] = not usable[row]  # where the two ways run together, neither is needed
                row, node = towards[node].tolist()
        return usable

    def ends_of(self, given: Sequence[Edge] | EdgeColumns, rows: Rows) -> tuple[list[Id], list[Id]]:
        """The sources and targets of edited links: as given, or else as stored in `rows`."""
        if isinstance(given, EdgeColumns):
            sides = [side or [None] * len(rows) for side in (given.sources, given.targets)]
        else:
            sides = [[edge.source for edge in given], [edge.target for edge in given]]
        ends: tuple[list[Id], list[Id]] = ([], [])
        for side, stored, found in zip(sides, (self.sources, self.targets), ends, strict=True):
            if len(side) != len(rows):
                raise Error("invalid_request", "`sources` and `targets` must each be as long as `ids`")
            for i, (end, row) in enumerate(zip(side, rows.tolist(), strict=True)):
                if end is None and row < 0:
                    raise Error("invalid_request", f"`edges[{i}]` is new, so it needs a source and a target")
                found.append(stored[row] if end is None else end)
        return ends

    def node(self, node: Id | None, field: str) -> int:
        if node is None:
            raise Error("invalid_request", f"A route needs `{field}`, the id of a node")
        if str(node) not in self.node_of:
            raise Error("unknown_node", f"`{field}` {quote(node)} is not a node of the model's graph")
        return self.node_of[str(node)]

    def walk(self, source: Id, rows: Rows) -> list[Id] | None:
        """The nodes met along these links from `source`, or None if they do not join up."""
        nodes = [source]
        for row in rows.tolist():
            here = str(nodes[-1])
            if here == str(self.sources[row]):
                nodes.append(self.targets[row])
            elif here == str(self.targets[row]) and not self.directed:
                nodes.append(self.sources[row])
            else:
                return None
        return nodes
