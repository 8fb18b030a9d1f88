"""The one network reader: Rocketfuel, GML, GraphML, edge lists and the networks of `topohub`."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np

from ...policies.numeric.arrays import Rows
from ...protocol.errors import quote
from .files import open_text, unreadable
from .table import open_table

_COLUMNS = {
    "source": ("src", "from", "source_id", "node1", "node_a", "u"),
    "target": ("dst", "to", "target_id", "destination", "node2", "node_b", "v"),
}


class Link(NamedTuple):
    source: str
    target: str
    attributes: dict[str, Any]  # as the file has them, so an edge list's are text
    id: str | None = None  # from an edge list's `id` column


class Network(NamedTuple):
    """Nodes and links, both sorted, so that a file's order makes no difference.

    Parallel links, self-loops and disconnected parts stay. A node exists once a link names it.
    """

    nodes: list[str]
    links: list[Link]
    ends: Rows  # (links, 2): each link's source and target among `nodes`
    directed: bool


def read_network(source: str) -> Network:
    """From a file, whose suffix tells its format, or a `topohub` name such as topozoo/Abilene."""
    path = Path(source)
    suffix, hub = path.suffix.lower(), resources.files("topohub") / "data" / f"{source}.json"
    if not path.exists():
        if not hub.is_file():
            raise unreadable(source, "there is no such file, nor such a topohub name (as topozoo/Abilene is)")
        graph = nx.node_link_graph(json.loads(hub.read_bytes()), edges="edges")
        links, directed = _of_graph(graph), graph.is_directed()
    elif suffix in (".gml", ".graphml"):
        graph = _markup(path)
        links, directed = _of_graph(graph), graph.is_directed()
    else:
        links, directed = {".cch": _cch, ".intra": _intra}.get(suffix, _edge_list)(path), False

    links = sorted(links, key=lambda link: sorted(link[:2]))
    if not links:
        raise unreadable(source, "the network has no links")
    nodes = sorted({end for link in links for end in link[:2]})
    number = {node: at for at, node in enumerate(nodes)}
    ends = np.array([(number[link.source], number[link.target]) for link in links], np.intp)
    return Network(nodes, links, ends, directed)


def _markup(path: Path) -> nx.Graph:
    """Topology Zoo files have parallel links but do not say so, and networkx must be told."""
    try:
        if path.suffix.lower() == ".graphml":
            return nx.read_graphml(path, force_multigraph=True)
        with open_text(path) as text:
            gml = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text.read(), count=1)
        return nx.parse_gml(gml, label="id")
    except (nx.NetworkXError, ParseError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise unreadable(path, f"this is not valid {path.suffix[1:].upper()}: {error}") from None


def _of_graph(graph: nx.Graph) -> Iterator[Link]:
    """A node goes by its label or name, to which one that repeats adds the node's id."""
    labels = {
        node: str(about.get("label") or about.get("name") or node) for node, about in graph.nodes(data=True)
    }
    uses = Counter(labels.values())
    names = {node: label if uses[label] == 1 else f"{label} #{node}" for node, label in labels.items()}
    for source, target, about in graph.edges(data=True):
        yield Link(
            names[source], names[target], {key: about[key] for key in about if key not in ("id", "key")}
        )


def _matches(path: Path, pattern: str, form: str) -> Iterator[re.Match[str]]:
    with open_text(path) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line and not line.startswith("#"):
                if not (match := re.fullmatch(pattern, line)):
                    raise unreadable(path, f"{quote(line)} does not have the form `{form}`", number)
                yield match


def _once(links: Iterable[Link]) -> Iterable[Link]:
    """Rocketfuel lists each link from both its ends."""
    return {frozenset(link[:2]): link for link in links}.values()


def _cch(path: Path) -> Iterable[Link]:
    """Routers outside the ISP have negative ids, and are left out."""
    lines = _matches(path, r"-\d+\s.*|(\d+)\s.*?->(.*)", "id @place ... -> <neighbour> ...")
    return _once(Link(line[1], end, {}) for line in lines for end in re.findall(r"<(\d+)>", line[2] or ""))


def _intra(path: Path) -> Iterable[Link]:
    lines = _matches(path, r"(\S+)\s+(\S+)\s+(\d+\.?\d*)", "source target number")
    return _once(Link(line[1], line[2], {"value": float(line[3])}) for line in lines)


def _edge_list(path: Path) -> Iterator[Link]:
    with open_table(path, _COLUMNS, headerless=True) as table:
        (source, target), id_at = table.needed, table.find("id", "edge_id", "link_id")
        others = {
            name: at for at, name in enumerate(table.names) if name and at not in (source, target, id_at)
        }
        for _, cells in table:
            attributes = {name: cells[at] for name, at in others.items() if cells[at] not in ("", None)}
            link_id = None if id_at is None or cells[id_at] in ("", None) else str(cells[id_at])
            yield Link(str(cells[source]), str(cells[target]), attributes, link_id)
