"""Formats that only networks have. Each gives a record for each link, as a table's rows would be."""

import ast
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from ...protocol.errors import quote
from .files import DataFile

Records = list[dict[str, Any]]

_MARKUP_ERRORS = (nx.NetworkXError, SyntaxError, ValueError, LookupError, TypeError, AttributeError)


def read(file: DataFile) -> tuple[Records, bool] | None:
    """The links, and whether they are directed. None if the file is a table."""
    if file.suffix in (".cch", ".intra"):
        links = _cch(file) if file.suffix == ".cch" else _intra(file)
        return list({frozenset((each["source"], each["target"])): each for each in links}.values()), False
    if parse := {".gml": _gml, ".graphml": _graphml, ".xml": _graphml, ".gexf": _gexf}.get(file.suffix):
        try:
            graph = parse(file)
        except _MARKUP_ERRORS as error:
            raise file.refusal(0, f"this is not valid {parse.__name__[1:].upper()}: {error}") from None
        return _of_graph(file, graph), graph.is_directed()
    if (
        re.search(rb"^[^#\s\"{]\S*[ \t]\S+[ \t]\{('.*)?\}\r?$", file.read_bytes(4_096), re.M)
        and file.suffix != ".tsv"
    ):
        return list(_with_dicts(file)), False
    return None


def node_names(nodes: Iterable[tuple[Any, Mapping[str, Any]]]) -> dict[Any, str]:
    """A node goes by its label or name, to which one that repeats adds the node's id."""
    labels = {node: str(about.get("label") or about.get("name") or node) for node, about in nodes}
    uses = Counter(labels.values())
    return {node: label if uses[label] == 1 else f"{label} #{node}" for node, label in labels.items()}


def _gml(file: DataFile) -> nx.Graph:
    """Topology Zoo files have parallel links but do not say so, and networkx must be told."""
    gml = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", "".join(file.text()), count=1)
    return nx.parse_gml(gml, label="id")


def _graphml(file: DataFile) -> nx.Graph:
    """networkx loses a link whose id repeats and refuses one with its own direction, so both become data."""
    root = ElementTree.fromstring(file.read_bytes())
    space, edges = root.tag.removesuffix("graphml"), root.findall(".//{*}edge")
    if any("directed" in edge.attrib for edge in edges):
        graph: Any = root.find("{*}graph")
        for edge in edges:
            edge.attrib.setdefault("directed", str(graph.get("edgedefault") == "directed"))
        graph.set("edgedefault", "directed")
    for name in ("id", "directed"):
        key = {"id": f"own {name}", "for": "edge", "attr.name": name, "attr.type": "string"}
        ElementTree.SubElement(root, f"{space}key", key)
        for edge in edges:
            if name in edge.attrib:
                edge.insert(0, data := ElementTree.Element(f"{space}data", key=key["id"]))
                data.text = edge.attrib.pop(name)
    for key in root.findall("{*}key[@for='all']"):  # or its default would be lost
        key.set("for", "edge")
    return nx.parse_graphml(ElementTree.tostring(root, "unicode"), force_multigraph=True)


def _gexf(file: DataFile) -> nx.Graph:
    return nx.read_gexf(io.BytesIO(file.read_bytes()))


def _of_graph(file: DataFile, graph: nx.Graph) -> Records:
    names, defaults = node_names(graph.nodes(data=True)), graph.graph.get("edge_default", {})
    links = [
        {
            key: value
            for key, value in (defaults | about).items()
            if key != "key" and not isinstance(value, dict)
        }
        | {"source": names[source], "target": names[target]}
        for source, target, about in graph.edges(data=True)
    ]
    ids = [str(link["id"]) for link in links if "id" in link]
    if len(set(ids)) < len(ids):  # networkx numbers the links between each two nodes from 0
        file.note("The file's link ids repeat, so links are named after their ends")
        return [{key: link[key] for key in link if key != "id"} for link in links]
    return links


def _matches(file: DataFile, pattern: str, form: str) -> Iterator[tuple[int, re.Match[str]]]:
    for number, line in file.lines():
        if not (line := line.strip()).startswith("#"):
            if not (match := re.fullmatch(pattern, line)):
                raise file.refusal(number, f"{quote(line)} does not have the form `{form}`")
            yield number, match


def _cch(file: DataFile) -> Iterator[dict[str, Any]]:
    """Rocketfuel lists each link from both its ends. Routers outside the ISP have negative ids."""
    for _, line in _matches(file, r"-\d+\s.*|(\d+)\s.*?->(.*)", "id @place ... -> <neighbour> ..."):
        yield from ({"source": line[1], "target": end} for end in re.findall(r"<(\d+)>", line[2] or ""))


def _intra(file: DataFile) -> Iterator[dict[str, Any]]:
    for _, line in _matches(file, r"(\S+)\s+(\S+)\s+(\d+\.?\d*)", "source target number"):
        yield {"source": line[1], "target": line[2], "value": float(line[3])}


def _with_dicts(file: DataFile) -> Iterator[dict[str, Any]]:
    """The edge list that networkx writes."""
    for number, line in _matches(file, r"(\S+)\s+(\S+)\s+(\{.*\})", "source target {attributes}"):
        try:
            yield {**ast.literal_eval(line[3]), "source": line[1], "target": line[2]}
        except (SyntaxError, ValueError, TypeError):
            raise file.refusal(number, f"{quote(line[3])} is no dict of plain values") from None
