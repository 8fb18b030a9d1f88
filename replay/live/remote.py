"""Playing on a live server."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import msgspec

from ...client import Client
from ...policies import Model, snapshot
from ...protocol import (
    Error,
    Feedback,
    GraphPut,
    Id,
    Interaction,
    ItemsPatch,
    Problem,
    Recommendation,
    limits,
)
from ..players import Player
from ..simulators import Round, World
from .loading import PART_BYTES, parts

T = TypeVar("T")

_WINDOW_S = 86_400  # windows close by rounds, in the game, so the server's clock must never close one


class Server(NamedTuple):
    """Where a run keeps its models, all of whose names start with `prefix`."""

    url: str
    key: str | None
    prefix: str

    def connect(self) -> Client:
        return Client(self.url, self.key, timeout_s=30)


@contextmanager
def borrowed(url: str) -> Iterator[Server]:
    """Room for a run's models on this server. They are deleted however the run ends."""
    server = Server(url, os.environ.get("C3BANDIT_ADMIN_KEY"), f"replay-{secrets.token_hex(6)}-")
    with server.connect() as client:
        client.list_models()  # so that a wrong address or key is reported at once
        try:
            yield server
        finally:
            for model in client.list_models():
                if model.name.startswith(server.prefix):
                    client.delete_model(model.name)


class Session:
    """The players of one game on a server. They share each round's two batches."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.versions: dict[str, int] = {}  # by model: waiting for these, it decides as `InProcess` does
        self._reports: dict[str, Feedback] = {}
        self._round: Round | None = None
        self._choices: dict[str, list[Id]] = {}

    def decide(self, model: str, round: Round) -> list[Id]:
        if round.is_private:
            self.flush()
            request = msgspec.structs.replace(round.request, model=model, min_version=self.versions[model])
            return _recorded(*self.client.recommend_batch([request])).ids
        if round is not self._round:
            self.flush()
            requests = [
                msgspec.structs.replace(round.request, model=each, min_version=version)
                for each, version in self.versions.items()
            ]
            replies = [
                _recorded(each) for part in _parts(requests) for each in self.client.recommend_batch(part)
            ]
            self._round, self._choices = round, {reply.model: reply.ids for reply in replies}
        return self._choices[model]

    def report(self, model: str, feedback: Feedback) -> None:
        if model in self._reports:  # a batch keeps no order, and a model's reports have one
            self.flush()
        self._reports[model] = msgspec.structs.replace(feedback, model=model)

    def flush(self) -> None:
        reports, self._reports = self._reports, {}
        receipts = (each for part in _parts([*reports.values()]) for each in self.client.feedback_batch(part))
        self.versions |= {
            model: _accepted(each).version for model, each in zip(reports, receipts, strict=True)
        }


def _parts(requests: list[T]) -> Iterator[list[T]]:
    return parts(requests, PART_BYTES, limits.BATCH_ENTRIES)


def _accepted(result: T | Problem) -> T:
    if isinstance(result, Problem):
        raise Error(result.code, result.detail)
    return result


def _recorded(result: Recommendation | Problem) -> Recommendation:
    if not (reply := _accepted(result)).recorded:
        raise Error("unavailable", "The server has lost its Redis, so the replay cannot go on")
    return reply


class Remote(Player):
    """A policy in a model on a server."""

    has_grace = True

    def __init__(self, policy: str | dict[str, Any], session: Session, name: str) -> None:
        self.policy, self.session, self.name = policy, session, name

    def setup(self, world: World[Any]) -> None:
        client, catalogue = self.session.client, world.catalogue
        client.put_model(
            self.name, world.settings, policy=self.policy, feedback_window_s=_WINDOW_S, on_silence="ignore"
        )
        if isinstance(catalogue, GraphPut):
            edited = client.put_graph(self.name, catalogue.edges, directed=catalogue.directed)
        else:
            edited = client.put_items(self.name, catalogue.items)
        self.session.versions[self.name] = edited.version

    def edit(self, patch: ItemsPatch) -> None:
        self.session.flush()
        self.session.versions[self.name] = self.session.client.patch_items(
            self.name, patch.items, patch.remove
        ).version

    def decide(self, round: Round) -> list[Id]:
        return self.session.decide(self.name, round)

    def feedback(self, feedback: Feedback) -> None:
        self.session.report(self.name, feedback)

    def interact(self, interaction: Interaction) -> None:
        self.session.flush()
        told = msgspec.structs.asdict(msgspec.structs.replace(interaction, model=self.name))
        self.session.versions[self.name] = self.session.client.interact(**told).version

    def learned(self) -> Model:
        self.session.flush()
        return snapshot.load(self.session.client.export_model(self.name))
