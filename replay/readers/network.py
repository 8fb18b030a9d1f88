"""The one network reader: a graph file, a table with a row for each link, or a network of `topohub`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...policies.numeric.arrays import Rows
from ...protocol import Edge
from ...protocol.errors import quote
from . import graph_files
from .files import DataFile, Readable
from .tables.cells import fraction
from .tables.columns import Features
from .tables.grid import Block
from .tables.records import of_records
from .tables.roles import LINKS
from .tables.table import BLANKS, Table, read_table

_ENDS, _OPTIONAL = ("source", "target"), ("id", "direction")
_SAYS_DIRECTED = re.compile(
    r"(?<!not )(?<!non-)\b(directed|asym|coordinate \w+ general)\b(?!\W+(false|no|0)\b)"
)
_WAYS = {"directed": 1.0, "one-way": 1.0, "undirected": 0.0, "mutual": 0.0, "two-way": 0.0, "both": 0.0}


class Link(NamedTuple):
    source: str
    target: str
    attributes: dict[str, Any]  # as the file has them, so an edge list's are text
    id: str | None = None  # the file's own


class Network(NamedTuple):
    """Nodes and links, both sorted, so that a file's order makes no difference.

    Parallel links, self-loops and disconnected parts stay. A node exists once a link names it.
    """

    nodes: list[str]
    links: list[Link]
    ends: Rows  # (links, 2): each link's source and target among `nodes`
    directed: bool


def read_network(source: Readable, as_features: bool = False) -> Network:
    """From a file, or a `topohub` name such as topozoo/Abilene."""
    table, directed = _open(DataFile.of(source))
    table.check_options()
    are_one_way = _directions(table)
    links = list(_links(table, Features(table) if as_features else None))
    if any(are_one_way.values()):
        there = {link[:2] for _, link in links}
        links += [
            (line, Link(link.target, link.source, link.attributes, link.id and f"{link.id}#2"))
            for line, link in links
            if not are_one_way.get(line, directed) and (link.target, link.source) not in there
        ]
    directed = any(are_one_way.values()) if are_one_way else directed
    ordered = sorted(_without_repeats(table.file, links, directed), key=lambda link: sorted(link[:2]))
    if not ordered:
        raise table.file.refusal(0, "the network has no links")
    for role, node in zip(_ENDS, links[0][1], strict=False):  # the example is the name that requests use
        table.file.columns[table.roles[role]] = f"the {role}", node
    nodes = sorted({end for link in ordered for end in link[:2]})
    number = {node: at for at, node in enumerate(nodes)}
    ends = np.array([(number[link.source], number[link.target]) for link in ordered], np.intp)
    return Network(nodes, ordered, ends, directed)


def read_edges(source: Readable) -> tuple[list[Edge], bool]:
    """A network's links, and whether they are directed. A link with no id is named after its ends."""
    network, edges = read_network(source, as_features=True), []
    uses = Counter(link.id for link in network.links)
    for link in network.links:
        uses[name := f"{link.source}-{link.target}"] += not link.id
        link_id = link.id or name + f"#{uses[name]}" * (uses[name] > 1)
        edges.append(Edge(link_id, link.attributes or None, link.source, link.target))
    return edges, network.directed


def _open(file: DataFile) -> tuple[Table, bool]:
    """The links as a table, and whether the file as a whole says that they are directed."""
    if not file.path.exists():
        hub = Path(str(resources.files("topohub") / "data" / f"{file.path}.json"))
        if not hub.is_file():
            raise file.refusal(0, "there is no such file, nor such a topohub name (as topozoo/Abilene is)")
        file = DataFile(hub, layout=file.layout, notes=file.notes, columns=file.columns)
    if found := graph_files.read(file):
        links, directed = found
        if not links:
            raise file.refusal(0, "the network has no links")
        grid, file.unit = of_records(lambda: enumerate(links, 1)), "link"
        table = Table(file, grid, LINKS, _ENDS, _OPTIONAL)
    else:
        table = read_table(file, LINKS, _ENDS, _OPTIONAL, _no_header)
        directed = table.grid.document.get("directed")
    if directed is None:
        return table, _SAYS_DIRECTED.search(table.grid.preamble.lower()) is not None
    if "direction" in table.roles and not (directed and table.roles["direction"] == "directed"):
        table.release("direction")  # the file lists each way that is open, whatever a street's sign says
    return table, directed is True


def _no_header(rows: list[list[str]]) -> list[str] | None:
    """The first row is a link if it holds a number or a node of it comes again. Only numbers may follow."""
    (source, target, *rest), widths = rows[0], set(map(len, rows))
    later, numbers = (
        {cell for row in rows[1:] for cell in row[:2]},
        [fraction(cell) > -np.inf for cell in rest],
    )
    if source.isdecimal() != target.isdecimal() or not all(numbers) or max(widths) > min(widths) + 1:
        return None
    if not (source.isdecimal() or numbers or later & {source, target}):
        return None
    return [*_ENDS, "weight", *(f"column {number + 1}" for number in range(3, max(widths)))][: max(widths)]


def _directions(table: Table) -> dict[int, bool]:
    """Whether the link on each line is one-way. A `type` that never says so stays an attribute."""
    if not (name := table.roles.get("direction")):
        return {}
    pairs = (pair for block in table.blocks() for pair in zip(block.lines, block.cells(name), strict=True))
    cells = {line: cell for line, cell in pairs if cell not in BLANKS}
    is_flag = re.search("directed|way", name, re.I) or "direction" in table.file.layout.column
    if not (is_flag or any(str(cell).lower().endswith("directed") for cell in cells.values())):
        table.release("direction")
        return {}
    ways = {line: _WAYS.get(str(cell).lower(), fraction(cell)) for line, cell in cells.items()}
    for line, way in ways.items():
        if way not in (0, 1):
            raise table.misfit(line, "direction", cells[line], "directed or undirected, or true or false")
    return {line: bool(way) for line, way in ways.items()}


def _links(table: Table, features: Features | None) -> Iterator[tuple[int, Link]]:
    names = _node_names(table.grid.document)
    skipped = int("%%MatrixMarket" in table.grid.preamble)  # its first row gives the matrix's size
    for block in table.blocks():
        sources, targets = ([names.get(end) or str(end) for end in table.ids(block, role)] for role in _ENDS)
        ids = (str(each) or None for each in table.ids(block, "id", may_lack=True))
        links = map(Link, sources, targets, features.of(block) if features else _cells(table, block), ids)
        yield from list(zip(block.lines, links, strict=True))[skipped:]
        skipped = 0


def _cells(table: Table, block: Block) -> list[dict[str, Any]]:
    columns = [(str(name), cells) for name, cells in block.columns.items() if table.is_spare(name)]
    return [
        {name: cells[at] for name, cells in columns if cells[at] not in BLANKS}
        for at in range(len(block.lines))
    ]


def _node_names(document: Mapping[str, Any]) -> dict[Any, str]:
    """In node-link JSON, a link gives each end by its id, or by its place among the nodes."""
    nodes = document.get("nodes")
    if not (isinstance(nodes, list) and all(isinstance(each, dict) for each in nodes)):
        return {}
    ids = [each.get("id", at) for at, each in enumerate(nodes)]
    if all(str(each).isdecimal() for each in ids):
        return graph_files.node_names(zip(ids, nodes, strict=True))
    return {} if any(isinstance(each, int) for each in ids) else dict(enumerate(map(str, ids)))


def _without_repeats(file: DataFile, links: list[tuple[int, Link]], directed: bool) -> list[Link]:
    kept: dict[str | int, tuple[int, Link]] = {}
    for at, (line, link) in enumerate(links):
        first_line, first = kept.setdefault(link.id or at, (line, link))
        is_same = link == first or (not directed and link == first._replace(source=first[1], target=first[0]))
        if file.layout.repeats == "last":
            kept[link.id or at] = line, link
        elif not (is_same or file.layout.repeats):
            raise file.refusal(
                line,
                f"the id {quote(link.id)} is also on {file.unit} {first_line}; --ignore that column to keep "
                "both links, or give --repeats first or last",
            )
    return [link for _, link in kept.values()]
