"""Outages and brownouts of links, nodes and providers, on top of the usual losses that a posterior predicts.

What an outage explains does not reach the posterior, so that is intact when the outage ends.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base import Observation, Query, Scores
from ..catalogue.arms import Arms
from ..numeric.arrays import Floats, Keys
from ..numeric.slots import Slots
from ..state import Saved, Tree
from .fast import parts
from .fast.compiled_posterior import CompiledPosterior
from .posterior import spells

LINK_HOPE, ITEM_HOPE = 0.6, 0.25
"""The share of a retry's worth that is counted on. What has healed may fail again, and a failed call in a
chain keeps someone waiting, which its cost seldom includes."""
MOST_ROWS = 2**18
"""Past this, the half that was examined longest ago is dropped."""

_NO_KEYS, _NO_RATES = np.empty(0, np.uint64), np.empty((2, 0))


class Outages:
    def __init__(self) -> None:
        self.rows, self.habits = Slots(parts.WIDTH), spells.first_habits()
        self.clock = 0.0  # a tick for each observation
        self._index()

    def _index(self) -> None:
        keys = self.rows.keys[: len(self.rows)][self._column(parts.IS_SUSPECT) > 0]
        counts = np.bincount((keys % parts.BINS).astype(np.intp), minlength=parts.BINS)
        self._suspects = np.append(counts, len(keys))

    @property
    def suspect_count(self) -> int:
        return self._suspects.item(-1)

    def _state(self, context: Arms, arms: Arms, posterior: CompiledPosterior) -> tuple[Any, ...]:
        """The first arguments of a kernel. An item's parts go by the context's frequent categories."""
        rows, categories = self.rows, _NO_KEYS
        if not len(ends := arms.end_keys) and len(frequent := posterior.context.tokens):
            tokens = context.table.tokens.row(0)
            categories = tokens[frequent.find(tokens) >= 0]
        return (
            rows.buckets,
            rows.keys,
            rows.values,
            self.habits,
            self._suspects,
            self.clock,
            arms.keys,
            ends,
            categories,
        )

    def learn(
        self, observation: Observation, posterior: CompiledPosterior, predicted: tuple[Floats, Floats] | None
    ) -> Floats:
        """Gives the observation's weights, less what outages explain. `predicted` replaces `predict`'s."""
        context, arms, usual = observation.context, observation.arms, _NO_RATES
        self.clock += 1
        while True:
            state = self._state(context, arms, posterior)
            news: tuple[Any, ...] = (
                observation.outcomes,
                observation.weights,
                usual,
                np.uint64(observation.failed_node),
                observation.is_blame,
            )
            status, left = parts.learn(*state, *news)
            if status == parts.DONE:
                return left
            if status == parts.LACKS_USUAL:
                usual = spells.usual_rates(*predicted or posterior.predict(context, arms))
                continue
            if len(self.rows) > MOST_ROWS:
                self._keep(
                    np.argsort(np.argsort(self._column(spells.SEEN), kind="stable")) >= len(self.rows) // 2
                )
            self.rows.add(parts.keys_of_parts(*state[-3:]))

    def lower(self, scores: Scores, query: Query, posterior: CompiledPosterior, scale: float) -> None:
        """Allow for outages in these scores, in place. `scale` multiplies the worth of a retry."""
        hope = scale * (LINK_HOPE if len(query.arms.end_keys) else ITEM_HOPE)
        rest: tuple[Any, ...] = hope, *scores
        parts.lower(*self._state(query.context, query.arms, posterior), *rest)

    def as_last_seen(self, context: Arms, arms: Arms, posterior: CompiledPosterior) -> Floats:
        """(3, arms): the share of packets that each one's worst part passed, and a 90% interval for that."""
        rows = self.rows.find(parts.keys_of_parts(*self._state(context, arms, posterior)[-3:]))
        found, is_suspect = np.ones((3, len(rows))), self.rows.values[rows, parts.IS_SUSPECT] > 0
        chances = self.rows.values[rows[is_suspect], : spells.STATES]
        ends = (spells.RATES[(chances.cumsum(1) < tail).sum(1)] for tail in (0.95, 0.05))
        found[:, is_suspect] -= chances @ spells.RATES, *ends
        return found.reshape(3, len(arms), -1).min(2)

    def _column(self, at: int) -> Floats:
        return self.rows.values[: len(self.rows), at]

    def _keep(self, wanted: NDArray[np.bool_]) -> None:
        self.rows.keep(wanted)
        self._index()

    def forget(self, keys: Keys) -> None:
        self._keep(~np.isin(self._column(parts.OWNER), (keys >> parts.OWNER_SHIFT).astype(float)))

    def save(self) -> Tree:
        size = len(self.rows)
        table = {"keys": self.rows.keys[:size], "rows": self.rows.values[:size]}
        return table | {"habits": self.habits, "clock": self.clock}

    def restore(self, saved: Saved) -> None:
        keys, self.clock = saved.keys("keys"), saved.number("clock", low=0)
        self.rows.reset(keys, saved.array("rows", len(keys), parts.WIDTH, low=0))
        self.habits = saved.array("habits", *self.habits.shape)
        self._index()
