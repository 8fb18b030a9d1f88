"""Policies that shadow a log: each answers a logged decision, and only then learns from it."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from ...policies import Observation, Policy, Query, Scores
from ...policies.arms import Arms, check_distinct, ids_of
from ...policies.auto import C3UcbAuto
from ...policies.base import Draw
from ...policies.catalogue import Catalogue, Edit
from ...policies.choosing import Inline, choose_list, competing
from ...policies.features import Floats, Rows, check_lengths
from ...protocol import Error, Id, Item
from ...protocol.errors import quote
from .events import Event


class Learner:
    def __init__(self, policy: Policy[Any]) -> None:
        self.policy, self.estimator = policy, policy.estimator()

    def choose(self, query: Query, k: int) -> list[Id]:
        def score(arms: Arms, rows: Rows, top: int | None) -> Scores:
            return self.policy.score(self.estimator, Query(query.context, arms, rows, query.draw, top))

        return choose_list(score, query.arms, query.rows, k, query.draw, self.policy.random_rate).arms.ids

    def predict(self, query: Query, rows: Rows) -> Floats:
        distinct = np.array(sorted(set(rows.ravel().tolist())), np.intp)
        scores = self.policy.score(self.estimator, msgspec.structs.replace(query, rows=distinct))
        return scores.estimate[distinct.searchsorted(rows)]


class Shadows:
    """The policies and the click model, which is the default policy's. Features are encoded once for all."""

    def __init__(self, policies: Mapping[str, Policy[Any]], seed: int) -> None:
        default = C3UcbAuto()
        learners = {policy: Learner(policy) for policy in (default, *policies.values())}
        self._click_model, self._learners = learners[default], list(learners.values())
        self._targets, self._seed = [learners[policy] for policy in policies.values()], seed
        self._catalogue = Catalogue()
        self._inline: Inline | None = None  # the last inline candidates, which the next may well repeat
        self._inlined: list[Item] = []
        self._inline_row_of: dict[str, int] = {}
        self._lengths: dict[str, dict[str, int]] = {"context": {}, "item": {}}
        self._number = 0

    def follow(self, event: Event) -> None:
        """Keep up with the catalogue."""
        for change in event.changes:
            arms = self._encode(change.items)
            edit = Edit(change.replace, arms.pack(), change.remove)
            if edit.replace:
                self._catalogue = Catalogue(edit)
            else:
                self._catalogue.patch(edit, arms)
            for learner in self._learners:
                learner.estimator.survey(arms, stored=True)

    def watch(self, event: Event) -> None:
        """Learn from a decision that cannot be scored."""
        self._learn(
            event, self._checked(Arms.of_context(event.context), "context"), self._encode(event.shown)
        )

    def answer(self, event: Event) -> tuple[int, Rows, Floats]:
        """The number of candidates, then the lists' rows and predicted chances. The logged list is first."""
        self._number += 1
        context, draw = (
            self._checked(Arms.of_context(event.context), "context"),
            Draw(self._seed, self._number),
        )
        given = None if event.candidates is None else self._offer(event.candidates, draw)
        row_of = self._catalogue.row_of if given is None else self._inline_row_of
        query = Query(context, *competing(self._catalogue, given, event.exclude), draw)
        k = event.slot + len(event.shown)
        check_distinct(ids := ids_of(event.shown), "chosen")
        if not all(str(each) in row_of for each in ids):
            raise Error("invalid_request", f"the shown items {quote(ids)} are not all among the candidates")
        if len(query.rows) < k:
            raise Error("invalid_request", f"{len(query.rows)} candidates cannot fill {k} positions")
        for learner in self._learners:
            learner.estimator.admit(context, query.arms)
        chosen = [learner.choose(query, k)[event.slot :] for learner in self._targets]
        lists = np.array([[row_of[str(each)] for each in some] for some in (ids, *chosen)])
        predicted = self._click_model.predict(query, lists)
        self._learn(event, context, query.arms, lists[0])
        return len(query.rows), lists, predicted

    def _offer(self, candidates: list[Item], draw: Draw) -> Inline:
        size = len(candidates)
        if self._inline is None or candidates != self._inlined:
            self._inline, self._inlined = Inline(self._encode(candidates), np.full(size, -1)), candidates
            self._inline_row_of = {str(item.id): row for row, item in enumerate(candidates)}
        if size:
            sample = self._inline.arms.sample(draw.salt)
            for learner in self._learners:
                learner.estimator.survey(sample, stored=False)
        return self._inline

    def _learn(self, event: Event, context: Arms, arms: Arms, rows: Rows | None = None) -> None:
        seen = np.array([at for at, outcome in enumerate(event.outcomes) if outcome is not None])
        observation = Observation(
            context,
            arms.take(seen if rows is None else rows[seen]),
            event.discount**seen,
            np.array([outcome for outcome in event.outcomes if outcome is not None], float),
            np.ones(len(seen)),
            decisions=1,
            lag=0,
        )
        for learner in self._learners:
            learner.estimator.admit(context, observation.arms)
            learner.estimator.learn(observation)

    def _encode(self, items: list[Item]) -> Arms:
        check_distinct(ids := ids_of(items), "candidates")
        return self._checked(Arms.of(ids, [item.features for item in items]), "item")

    def _checked(self, arms: Arms, side: str) -> Arms:
        check_lengths(arms.table.fields, self._lengths[side], side)
        self._lengths[side].update(arms.table.fields)
        return arms
