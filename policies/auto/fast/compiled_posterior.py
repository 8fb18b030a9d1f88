"""A posterior that learns and scores, by the kernels of this folder."""

from typing import Any

import numpy as np

from ...base import Observation, Query, Scores
from ...catalogue.features import Table
from ...numeric.arrays import Keys, Rows
from ...numeric.kernels import Singles, plain
from ..coordinates.basis import Basis
from ..coordinates.match import matches
from ..exploration import horizon, radius
from ..posterior import regimes
from ..posterior.posterior import Posterior
from . import learning, scoring
from .belief import Box, boxed


def _parts(table: Table, basis: Basis) -> tuple[Singles, Rows, Keys, Rows]:
    """What a kernel needs to encode these rows."""
    return plain(table.numbers), table.tokens.spans, table.tokens.pool, basis.places(table.fields)


Learned = tuple[int, bool, float]
"""The level's regime, whether that is a blackout, and the ln likelihood that the outcomes had beforehand."""


class CompiledPosterior(Posterior):
    _box: Box | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_box": None}

    def changed(self) -> None:
        self._box = None

    def _boxed(self) -> Box:
        self._box = boxed(self)
        return self._box

    def matches(self, context: Table, arms: Table) -> Singles:
        return matches(self.context, context, self.item, arms)

    def score(self, query: Query, scale: float, jitter: float) -> Scores:
        """Each arm's bonus is multiplied by `scale`, and cut at random by up to the share `jitter`."""
        context, arms, basis = query.context.table, query.arms, self.item
        matched, tokens = self.matches(context, arms.table), arms.table.tokens
        return Scores(
            *scoring.score(
                self._box or self._boxed(),
                *_parts(context, self.context),
                arms.derived(basis.tag, lambda some: basis.encode(some.table)),
                arms.keys,
                tokens.spans,
                tokens.pool,
                matched * self.scalars["match"].item() if len(matched) else matched,
                query.rows,
                query.top or len(query.rows),
                scale * radius(self, query.is_conjunctive),
                horizon(self),
                jitter,
                np.uint64(query.draw.salt),
            )
        )

    def learn(self, observation: Observation, now: int, level_hazard: float) -> Learned:
        context, arms = observation.context.table, observation.arms.table
        lesson: tuple[Any, ...] = (
            *_parts(context, self.context),
            *_parts(arms, self.item),
            observation.arms.keys,
            self.matches(context, arms),
            observation.outcomes,
            observation.weights,
            observation.depths,
            observation.decay,
            now,
            level_hazard,
            regimes.ID_HAZARD,
        )
        result = learning.learn(self._box or self._boxed(), *lesson)
        if result[0] == learning.LACKS_ROWS:
            self.ids.rows.add(observation.arms.keys)
            self.context_tokens.meet(context.tokens.row(0), self.context)
            self.item_tokens.meet(arms.tokens.flat(), self.item)
            result = learning.learn(self._boxed(), *lesson)
        return result
