"""`c3ucb-auto`: C³-UCB on a probit model that finds its own scales, priors and radius."""

from typing import Annotated

from msgspec import Meta

from ..base import Policy, Query, Scores
from .learner import Learner


class C3UcbAuto(Policy[Learner], tag="c3ucb-auto", frozen=True):
    """Needs no settings. `scale` multiplies its exploration, and 0 turns that off."""

    scale: Annotated[float, Meta(ge=0, le=100)] = 1.0

    def estimator(self) -> Learner:
        return Learner()

    def score(self, estimator: Learner, query: Query) -> Scores:
        return estimator.score(estimator.contest.serving, query, self.scale)

    def exploit(self, estimator: Learner, query: Query) -> Scores:
        return estimator.score(estimator.contest.incumbent, query, 0.0)
