"""A route model's network as the dashboard draws it."""

import asyncio
from functools import lru_cache

import msgspec
import numpy as np

from ...policies import Decision, Model
from ...policies.catalogue.arms import Arms
from ...policies.catalogue.graph import Graph
from ...policies.numeric.arrays import Floats
from ...protocol import Error
from ..engine.model_copy import ModelCopy
from .insight import favourites

_MOST_NODES, _MOST_LINKS = 600, 2_000


class Link(msgspec.Struct, frozen=True):
    id: str
    source: int  # among the nodes
    target: int
    estimate: float  # with its stored features, in the latest context
    share: float  # of the latest routes that took it


class Network(msgspec.Struct, frozen=True):
    nodes: list[tuple[str, float, float]]  # the id, x and y
    links: list[Link]  # of a large network, only those of the latest routes


async def network(copy: ModelCopy, recent: list[Decision]) -> Network | None:
    if not (drawn := await copy.turns.run_next(_links, copy.model, recent, is_large=True)):
        return None
    nodes, links = drawn
    ends = tuple((each.source, each.target) for each in links)
    places = (await asyncio.to_thread(layout, ends)).round(3).tolist()
    return Network([(name, x, y) for name, (x, y) in zip(nodes, places, strict=True)], links)


def _links(model: Model, recent: list[Decision]) -> tuple[list[str], list[Link]] | None:
    if not isinstance(graph := model.catalogue, Graph):
        return None
    shares = {each.id: each.share for each in favourites(recent, _MOST_LINKS)}
    rows = graph.live
    if len(graph.node_of) > _MOST_NODES or len(rows) > _MOST_LINKS:
        rows = graph.find(list(shares))
        rows = np.sort(rows[rows >= 0][: _MOST_NODES // 2])
    if not len(rows):
        return None
    arms, context = graph.take(rows), Arms.unpack(recent[-1].context) if recent else Arms.of_context(None)
    try:
        estimates = model.estimates(context, arms)
    except Error:
        return None
    nodes: dict[str, int] = {}
    ends = tuple(
        (
            nodes.setdefault(str(graph.sources[row]), len(nodes)),
            nodes.setdefault(str(graph.targets[row]), len(nodes)),
        )
        for row in rows.tolist()
    )
    links = [
        Link(name, *pair, estimate, shares.get(name, 0.0))
        for name, pair, estimate in zip(map(str, arms.ids), ends, estimates.tolist(), strict=True)
    ]
    return list(nodes), links


@lru_cache(16)
def layout(ends: tuple[tuple[int, int], ...]) -> Floats:
    """(nodes, 2): places whose distances follow the hops between them, by stress majorisation."""
    from scipy.sparse.csgraph import shortest_path  # slow to import, and most servers never draw a network
    from scipy.spatial.distance import cdist

    sources, targets = np.array(ends).T
    joined = np.zeros((size := max(sources.max(), targets.max()) + 1, size))
    joined[sources, targets] = 1
    hops = shortest_path(joined, directed=False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    weights = np.maximum(hops, 1) ** -2.0 * (hops > 0)
    inverse = np.linalg.inv(np.diag(weights.sum(1)) - weights + 1 / size)  # the constant pins the centre

    places = np.random.default_rng(0).standard_normal((size, 2))
    for _ in range(200):
        pulls = weights * hops / np.maximum(cdist(places, places), 1e-9)
        places = inverse @ (pulls.sum(1)[:, None] * places - pulls @ places)
    return places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]  # the long way lies across
