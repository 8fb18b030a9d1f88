"""The demo's traffic: movie recommendations and packet routes from the simulators, against a live server."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
import numpy as np

from ...client import Client
from ...protocol import EdgeColumns, Error, Feedback, Id, Item, Problem, Recommend, Recommendation
from ..game import settle
from ..simulators import Round, World
from ..simulators.baskets import Baskets, Orders, movielens_sessions
from ..simulators.isp import Isp

MOVIES, ROUTES = "demo-movies", "demo-routes"

_SEED = 0
_SETTINGS = {"holdout": 0.25, "feedback_window_s": 30, "log_retention_mb": 8, "seed": None}
_TICK_S = 0.1
_VISIT, _VISITS_A_TICK, _MOVIES_SHOWN = 20, 2, 8


class Packets:
    """A world's rounds as the traffic of a route model. The model knows arm i as `names[i]`, and nodes so."""

    def __init__(
        self,
        client: Client,
        model: str,
        world: World[Any],
        names: list[Id],
        per_tick: int,
        nodes: Sequence[str] = (),
    ) -> None:
        self._nodes: dict[Id | None, Id] = dict(enumerate(nodes))
        self._client, self._model, self._world, self._per_tick = client, model, world, per_tick
        self._row_of = {name: row for row, name in enumerate(names)}
        self._rounds: Iterator[Round] = map(world.deal, itertools.count())
        client.put_model(model, world.settings, **_SETTINGS)

    def tick(self) -> None:
        """One packet comes alone, as most applications would send it, and the rest in a batch, for speed."""
        rounds = list(itertools.islice(self._rounds, self._per_tick))
        first, *others = (self._request(each.request) for each in rounds)
        replies = [
            self._client.recommend(**msgspec.structs.asdict(first)),
            *self._client.recommend_batch(others),
        ]
        self._client.feedback_batch(
            [
                self._feedback(reply, round)
                for reply, round in zip(replies, rounds, strict=True)
                if not isinstance(reply, Problem) and reply.recorded
            ]
        )

    def _request(self, request: Recommend) -> Recommend:
        ends = {
            "source": self._nodes.get(request.source),
            "destination": self._nodes.get(request.destination),
        }
        return msgspec.structs.replace(request, model=self._model, decision_id=None, **ends)

    def _feedback(self, reply: Recommendation, round: Round) -> Feedback:
        outcomes = round.outcomes[[self._row_of[each] for each in reply.ids]].tolist()
        stop = [reply.ids[at] for at in settle(self._world, outcomes)[0][:1]]
        return Feedback(self._model, reply.decision_id, failed_at=next(iter(stop), None), delivered=not stop)


class Viewers:
    """MovieLens's sessions in time order, in visits of a few movies. After the last, it starts anew."""

    def __init__(self, client: Client) -> None:
        sessions, scenario = movielens_sessions(), Baskets(k=_MOVIES_SHOWN)
        visits = [
            (user, items[start : start + _VISIT])
            for user, items in sessions.baskets
            for start in range(0, len(items), _VISIT)
        ]
        self._client, self._world = client, scenario.build(scenario.narrowed(Orders(visits, {})), _SEED)
        self._names, self._rounds = self._world.names, iter(())
        self._row_of = {name: row for row, name in enumerate(self._names)}
        # The most-rated come first, which makes their list the baseline.
        rows = np.argsort(-self._world.appeal, kind="stable")
        self._items = [Item(self._names[row], sessions.features[self._names[row]]) for row in rows]
        self._start()

    def _start(self) -> None:
        """A model that had heard these visits before would know them by heart."""
        with suppress(Error):
            self._client.delete_model(MOVIES)
        self._client.put_model(MOVIES, self._world.settings, **_SETTINGS)
        self._client.put_items(MOVIES, self._items)
        self._rounds = self._world.rounds(len(self._world.baskets))

    def tick(self) -> None:
        if not (rounds := list(itertools.islice(self._rounds, _VISITS_A_TICK))):
            self._start()
        client, names = self._client, self._names
        for round in rounds:
            assert round.interaction
            assert round.reads is not None
            user, history = round.request.user, [names[int(row)] for row in round.request.history]
            reply = client.recommend(MOVIES, user=user, history=[*history], unit=round.request.decision_id)
            wanted = round.outcomes[[self._row_of[str(each)] for each in reply.ids]] * round.reads
            if reply.recorded:
                client.feedback(MOVIES, reply.decision_id, [reply.ids[at] for at in wanted.nonzero()[0][:1]])
            client.interact(MOVIES, [names[int(row)] for row in round.interaction.items], user)


def _routes(client: Client) -> Packets:
    """A request gives each link's features at that moment, and the graph holds their usual values."""
    scenario = Isp(d=3, h=0.5)
    world = scenario.build(network := scenario.read("sndlib/germany50"), _SEED)
    sources, targets = ([network.nodes[end] for end in side] for side in network.ends.T.tolist())
    links = EdgeColumns.of(world.ids, world.means, sources=sources, targets=targets)
    visitors = Packets(client, ROUTES, world, world.ids, per_tick=15, nodes=network.nodes)
    client.put_graph(ROUTES, links, directed=network.directed)
    return visitors


def prepare(client: Client) -> list[Viewers | Packets]:
    """Create the two models. The one for routes keeps what it has learned, if it exists."""
    return [Viewers(client), _routes(client)]


def drive(traffic: list[Viewers | Packets]) -> NoReturn:
    while True:
        due = time.monotonic() + _TICK_S
        for visitors in traffic:
            visitors.tick()
        time.sleep(max(due - time.monotonic(), 0))
