"""`c3ucb-auto`: C³-UCB on a probit model that finds its own scales, priors and radius."""

import math
from typing import Annotated

from msgspec import Meta

from ..base import Policy, Query, Scores
from .gauges import INFORMATION, PIVOT
from .posterior import Posterior

_RADIUS, _CAUTION = 0.93, 0.08
"""The radius where half the outcomes are good, and how fast it falls as η rises. Where most are good, an
unknown arm has little to gain and much to lose."""
_HEAD_START, _PAYBACK = 1_500, 50
"""The future is taken to bring the information of the past and of this many more decisions. An arm's fair
share of that is one for each id, but at least one in this many, and it is explored while it has less."""
_HALF_JITTER_LAG = 50
"""Until feedback comes, one model would try the same arms again and again. Jitter spreads the trials."""


class C3UcbAuto(Policy[Posterior], tag="c3ucb-auto", frozen=True):
    """Needs no settings. `scale` multiplies its exploration, and 0 turns that off."""

    scale: Annotated[float, Meta(ge=0, le=100)] = 1.0

    def estimator(self) -> Posterior:
        return Posterior()

    def score(self, estimator: Posterior, query: Query) -> Scores:
        drift = estimator.drift
        rate = (drift.gauges.item(INFORMATION) + 1) / (estimator.now + 1)
        horizon = (drift.information + _HEAD_START * rate) / min(_PAYBACK, 2 + estimator.ids.rows.count)
        jitter = drift.lag / (drift.lag + _HALF_JITTER_LAG)
        radius = _RADIUS * math.exp(-_CAUTION * drift.gauges.item(PIVOT))
        return estimator.score(query, self.scale * radius, horizon, jitter)
