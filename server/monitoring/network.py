"""A route model's links as the dashboard shows them: the ones that matter, and a map."""

import asyncio
import time
from collections import Counter
from itertools import compress
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from scipy.special import betaincinv

from ...policies import Decision, Model
from ...policies.catalogue.arms import Arms
from ...policies.catalogue.graph import Graph
from ...policies.feedback.track_record import FAILED_AT_S, FAILURES, STREAK, TRIALS
from ...policies.numeric.arrays import Floats, Rows
from ...protocol import Error
from ..engine.model_copy import ModelCopy
from .insight import favourites
from .layout import layout

_LISTED, _FOUND = 6, 12
_MOST_LINKS, _AROUND = 5_000, 400  # drawn of a whole network, and of a larger one
_LATELY_S = 3_600.0
_FEW_TRIALS = 20
_LOSSY, _BAD, _DEAD = 3.0, 10.0, 0.9  # times the typical odds of a loss; a chance of one

State = Literal["untried", "sound", "lossy", "bad"]


class Link(msgspec.Struct, frozen=True):
    id: str
    source: int  # among the nodes
    target: int
    estimate: float  # with its stored features, in the latest context
    state: State
    share: float  # of the latest routes that took it
    trials: float
    failures: float
    streak: float  # its latest failures in a row
    last_failed_s: float | None


class Network(msgspec.Struct):
    size: int  # the number of links, of which a large network shows a part
    directed: bool
    links: list[Link]
    weakest: list[int]  # among the links
    failing: list[int]
    search: str
    found: list[int]
    matching: int
    nodes: list[tuple[str, float, float]]  # the id, x and y


class _Health(NamedTuple):
    """By row of the graph."""

    estimates: Floats
    trials: Floats
    failures: Floats
    streaks: Floats
    failed_at_s: Floats
    loss: Floats  # the chance of one, as far as there is evidence for it
    typical: float  # the share of losses on links that are not failing

    def state(self, row: int) -> State:
        loss, typical, failures = self.loss.item(row), self.typical, self.failures.item(row)
        times = loss * (1 - typical) / max(typical * (1 - loss), 1e-12)
        if (loss >= _DEAD and failures > 1.5) or (times >= _BAD and failures > 2.5):
            return "bad"
        if times >= _LOSSY and (failures > 2.5 or self.streaks[row] > 1.5):
            return "lossy"
        return "sound" if self.trials[row] >= 0.5 else "untried"


def _health(model: Model, graph: Graph, context: Arms) -> _Health:
    estimates, record = model.estimates(context, graph), model.record.of(graph.keys[: len(graph)])
    trials = record[:, TRIALS].round(6).clip(0)
    failures = record[:, FAILURES].round(6).clip(0, trials)
    streaks = record[:, STREAK].clip(0, failures)
    typical = float((failures[streaks < 1.5].sum() + 0.5) / (trials[streaks < 1.5].sum() + 10))
    # A link that never failed is not weak, whatever its prior. A young one is no worse than its record shows.
    loss, young = np.where(failures > 0, 1 - estimates, 0), (failures > 0) & (trials < _FEW_TRIALS)
    shown = betaincinv(failures[young] + 0.5, (trials - failures)[young] + 0.5, 0.05)
    loss[young] = np.minimum(loss[young], shown)
    # A policy may hope that a dead link has healed, or be slow to see it die. Its streak tells: this is the
    # chance that the streak is a dead link's, if one of the links that were tried is dead.
    dead = 1 / (1 + np.count_nonzero(trials) * typical**streaks)
    loss = np.maximum(loss, dead * (streaks > 1.5))
    return _Health(estimates, trials, failures, streaks, record[:, FAILED_AT_S], loss, typical)


def _first(rows: Rows, sizes: Floats, most: int) -> list[int]:
    return rows[np.argsort(-sizes[rows], kind="stable")[:most]].tolist()


def _matching(graph: Graph, search: str) -> Rows:
    """The links with that id or node or, if there are none, with one that holds the text in any case."""
    is_named = np.zeros(len(graph), bool)
    if search in graph.row_of or search in graph.node_of:
        is_named[[graph.row_of[search]] if search in graph.row_of else []] = True
        nodes = [graph.node_of.get(search, -1)]
    else:
        search = search.casefold()
        is_named[[row for name, row in graph.row_of.items() if search in name.casefold()]] = True
        nodes = list(compress(graph.node_of.values(), (search in name.casefold() for name in graph.node_of)))
    return graph.live[(is_named | np.isin(graph.ends, nodes).any(1))[graph.live]]


def _around(graph: Graph, listed: list[int]) -> Rows:
    """These links and, as far as there is room, those that lie one, two or three hops from them."""
    rows = np.unique(np.array(listed, np.intp)) if listed else graph.live[:1]
    for _ in range(3):
        touching = graph.live[np.isin(graph.ends[graph.live], graph.ends[rows]).any(1)]
        rows = np.union1d(rows, np.setdiff1d(touching, rows)[: max(_AROUND - len(rows), 0)])
    return rows


def _unplaced(model: Model, recent: list[Decision], search: str) -> Network | None:
    if not isinstance(graph := model.catalogue, Graph) or not len(live := graph.live):
        return None
    try:
        health = _health(model, graph, Arms.unpack(recent[-1].context) if recent else Arms.of_context(None))
    except Error:
        return None
    failed = live[health.failures[live] >= 0.5]
    weakest = _first(failed, health.loss, _LISTED)
    lately = np.array(_first(failed, health.failed_at_s, len(failed)), np.intp)
    lately = lately[health.failed_at_s[lately] > time.time() - _LATELY_S]
    failing = _first(lately, health.streaks.round(), _LISTED)  # the longest streaks, and of those the latest
    matching = _matching(graph, search) if search else live[:0]
    found = _first(matching, health.loss, _FOUND)
    rows = live
    if len(live) > _MOST_LINKS:
        busiest = graph.find([each.id for each in favourites(recent)])
        rows = _around(graph, [*found, *weakest, *failing, *busiest[busiest >= 0].tolist()])

    nodes: dict[str, int] = {}
    uses, links = Counter(str(each) for decision in recent for each in decision.arms.ids), []
    for row in rows.tolist():
        name = str(graph.ids[row])
        ends = [nodes.setdefault(str(side[row]), len(nodes)) for side in (graph.sources, graph.targets)]
        share = round(uses[name] / max(len(recent), 1), 3)
        trials, failures, streak = (
            round(each.item(row), 2) for each in (health.trials, health.failures, health.streaks)
        )
        failed_at_s = (failures and health.failed_at_s.item(row)) or None
        estimate, state = round(health.estimates.item(row), 6), health.state(row)
        links.append(
            Link(name, ends[0], ends[1], estimate, state, share, trials, failures, streak, failed_at_s)
        )
    weakest, failing, found = (rows.searchsorted(each).tolist() for each in (weakest, failing, found))
    unplaced = [(name, 0.0, 0.0) for name in nodes]
    return Network(len(live), graph.directed, links, weakest, failing, search, found, len(matching), unplaced)


async def network(copy: ModelCopy, recent: list[Decision], search: str) -> Network | None:
    """The layout is slow, and the model's requests need not wait for it."""
    if shown := await copy.turns.run_next(_unplaced, copy.model, recent, search.strip(), is_large=True):
        places = await asyncio.to_thread(layout, tuple((each.source, each.target) for each in shown.links))
        pairs = zip(shown.nodes, places.round(2).tolist(), strict=True)
        shown.nodes = [(name, x, y) for (name, _, _), (x, y) in pairs]
    return shown
