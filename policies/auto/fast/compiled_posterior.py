"""A posterior that learns and scores, by the kernels of this folder."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ...base import Draw, Observation, Query, Scores
from ...catalogue.arms import Arms
from ...catalogue.features import FORECAST, Table
from ...catalogue.followers import Followed
from ...catalogue.indexes import KeyIndex
from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Singles, plain
from ..coordinates.basis import Basis
from ..coordinates.match import matches
from ..exploration import horizon, radius
from ..posterior import ids, regimes
from ..posterior.posterior import Posterior
from ..posterior.probit import count_innovation
from . import learning, scoring
from .belief import Box, boxed
from .columns import NumberColumns, TokenColumns, number_columns

_NO_OFFSETS, _NO_AMOUNTS, _NO_DRAW = np.empty(0, np.float32), np.empty(0), Draw(0, 0)
_NO_KEYS = np.full(1, -1, np.int32), np.empty(0, np.uint64), np.empty((0, 1))
_NO_INDEX: tuple[Any, ...] = np.empty((0, 0), np.uint32), 0, *_NO_KEYS[:2], *_NO_KEYS
_FEW, _MANY = 64, 4_096  # candidates


def _parts(table: Table, basis: Basis) -> tuple[Singles, Rows, Keys, Rows]:
    """What a kernel needs to encode these rows."""
    return plain(table.numbers), table.tokens.spans, table.tokens.pool, basis.places(table.fields)


def _index(arms: Arms, count: int) -> tuple[Any, ...] | None:
    """The fields of an `Index` after the first, or None if screening so many candidates would not pay."""
    is_stored = isinstance(arms, Followed)
    if count <= _FEW or (len(arms.table.tokens.pool) and not is_stored):
        return None
    keys = arms.follower(KeyIndex).arrays if is_stored and count > _MANY else _NO_KEYS
    if not len(arms.table.tokens.pool):
        return *_NO_INDEX[:4], *keys
    tokens = arms.follower(TokenColumns)
    if len(slots := tokens.slots) > (len(tokens.columns) + 2) * count:
        return None
    return tokens.columns, tokens.most, slots.buckets, slots.keys[: len(slots)], *keys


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

    def offsets(self, arms: Table) -> Singles:
        """What each row's `FORECAST` adds to η, or nothing if none has one."""
        if not arms.fields or arms.fields[-1] != FORECAST:
            return _NO_OFFSETS
        return np.where(np.isnan(last := arms.numbers[:, -1]), np.float32(0), last)

    def score(self, query: Query, scale: float, jitter: float) -> Scores:
        """Each arm's bonus is multiplied by `scale`, and cut at random by up to the share `jitter`."""
        return Scores(*self._score(query, scale, jitter)[:3])

    def predict(self, context: Arms, arms: Arms) -> tuple[Floats, Floats]:
        """Each arm's chance of success, and the variance of its η."""
        _, estimates, _, variances = self._score(
            Query(context, arms, np.arange(len(arms)), _NO_DRAW), 0.0, 0.0
        )
        return estimates, variances

    def _score(self, query: Query, scale: float, jitter: float) -> tuple[Rows, Floats, Floats, Floats]:
        context, arms, basis = query.context.table, query.arms, self.item
        lifts, tokens, merit = self.offsets(arms.table), arms.table.tokens, query.merit
        if len(matched := self.matches(context, arms.table)):
            matched = matched * self.scalars["match"].item()
            lifts = matched + lifts if len(lifts) else matched
        box = self._box or self._boxed()
        if isinstance(arms, Followed):
            numbers, ranges = arms.follower(NumberColumns).of(arms, basis, box)
        else:
            numbers, ranges = number_columns(box, plain(arms.table.numbers), basis.places(arms.table.fields))
        values = _NO_AMOUNTS if merit.values is None else merit.values
        costs = _NO_AMOUNTS if merit.costs is None else merit.costs
        top = min(query.top or 0, len(query.rows))
        index = _index(arms, len(query.rows)) if top else None
        return scoring.score(
            box,
            *_parts(context, self.context),
            (numbers, arms.keys, tokens.spans, tokens.pool, lifts, values, costs),
            (ranges, *(index or _NO_INDEX)),
            query.rows,
            top,
            index is not None,
            merit.floor,
            merit.slope,
            merit.shift,
            scale * radius(self, query.is_conjunctive),
            horizon(self),
            jitter,
            np.uint64(query.draw.salt),
        )

    def loosen(self, observation: Observation) -> None:
        """Prepare the ids for the counts among these outcomes."""
        estimates, variances = self.predict(observation.context, observation.arms)
        means, table = ndtri(estimates) * np.sqrt(1 + variances), self.ids.rows
        rows = table.add(observation.arms.keys)
        for at in np.flatnonzero(observation.weights > 1):
            step = count_innovation(
                means[at], variances[at], observation.outcomes[at], observation.weights[at]
            )
            if not (row := table.values[rows[at]])[ids.OFFSET_PRIOR]:
                ids.start(row, self.ids.prior)
            ids.loosen(row, self.ids.prior, *step)
        self.changed()

    def learn(self, observation: Observation, now: int, level_hazard: float) -> Learned:
        context, arms = observation.context.table, observation.arms.table
        lesson: tuple[Any, ...] = (
            *_parts(context, self.context),
            *_parts(arms, self.item),
            observation.arms.keys,
            self.matches(context, arms),
            self.offsets(arms),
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
