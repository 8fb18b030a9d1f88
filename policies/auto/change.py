"""Tells a slow hour from a shift in taste, by a contest between the posterior and a rival that has forgotten.

Both make the favourites fall. The incumbent puts that down to the level, and the rival to the weights. Both
learn from every outcome, and nothing is forgotten unless the rival predicts decisively better.
"""

import copy

from ..base import Observation
from ..state import Saved, Tree
from .fast.compiled_posterior import CompiledPosterior
from .posterior import regimes

LEVEL_HAZARD = 5e-3
"""Times p(1 − p), the chance that the level jumps at an outcome. So false alarms follow the information."""
KEPT_INFORMATION = 50.0  # by a rival; a rare click brings about 2.5

_WON, _DOUBTED, _LOST = 8.0, -4.0, -20.0  # the rival's lead in ln likelihood
_TURNS = 3  # one of so many is the rival's
_CONFIRMED = 0.95


class Contest:
    def __init__(self, incumbent: CompiledPosterior) -> None:
        self.incumbent = incumbent
        self.rival: CompiledPosterior | None = None
        self.regime = regimes.USUAL  # of the incumbent's level, as last confirmed
        self.is_blackout = False
        self.lead = 0.0
        self.turn = 0  # observations since the contest began
        self.deadline = 0  # in the incumbent's decisions
        self.before = regimes.USUAL  # the regime that the level fell from
        self.saw_blackout = False

    @property
    def posteriors(self) -> list[CompiledPosterior]:
        return [self.incumbent, self.rival] if self.rival else [self.incumbent]

    @property
    def serving(self) -> CompiledPosterior:
        """A plausible rival gets some turns: the incumbent would never show what could prove it wrong."""
        if self.rival and self.lead > _DOUBTED and self.turn % _TURNS == 0:
            return self.rival
        return self.incumbent

    def learn(self, observation: Observation, now: int) -> None:
        regime, is_blackout, log_likelihood = self.incumbent.learn(observation, now, LEVEL_HAZARD)
        if rival := self.rival:
            lead = rival.learn(observation, now, 0.0)[2] - log_likelihood
            # A blackout says nothing about taste. The rival stays, and goes on looking for a success.
            self.lead, self.turn = 0.0 if self.is_blackout else self.lead + lead, self.turn + 1
            self.saw_blackout |= self.is_blackout
            if self.lead > _WON and observation.outcomes.any():
                self.incumbent, self.rival = rival, None
                self.regime = regime = regimes.USUAL
            elif self.lead < _LOST or self.incumbent.decisions > self.deadline:
                self.rival = None
        self.is_blackout = is_blackout
        if regime < self.regime and self.incumbent.level[: self.regime].sum() > _CONFIRMED:
            self._fall()
            self.regime = regime
        elif regime > self.regime and self.incumbent.level[: self.regime + 1].sum() < 1 - _CONFIRMED:
            self.regime = regime
            if self.saw_blackout and regime >= self.before:
                self.rival = None

    def _fall(self) -> None:
        incumbent = self.incumbent
        incumbent.excuse_ids()
        self.lead = min(self.lead, 0.0)  # a rival must not win by being quicker to expect nothing
        if not self.rival:
            self.rival = copy.deepcopy(incumbent)
            self.rival.forget(KEPT_INFORMATION / (KEPT_INFORMATION + incumbent.ids.information.sum()))
            self.lead, self.turn, self.deadline = 0.0, 0, 2 * incumbent.decisions
            self.before, self.saw_blackout = self.regime, False

    def save(self) -> Tree:
        saved = {"incumbent": self.incumbent.save(), "regime": self.regime, "has_rival": bool(self.rival)}
        saved["is_blackout"] = self.is_blackout
        if not self.rival:
            return saved
        names = ("lead", "turn", "deadline", "before", "saw_blackout")
        return saved | {"rival": self.rival.save()} | {name: getattr(self, name) for name in names}

    def restore(self, saved: Saved) -> None:
        self.incumbent.restore(saved.part("incumbent"))
        self.regime = saved.count("regime", high=regimes.COUNT - 1)
        self.is_blackout = saved.flag("is_blackout")
        if saved.flag("has_rival"):
            self.rival = CompiledPosterior(self.incumbent.context, self.incumbent.item)
            self.rival.restore(saved.part("rival"))
            self.lead, self.saw_blackout = saved.number("lead"), saved.flag("saw_blackout")
            self.turn, self.deadline, self.before = map(saved.count, ("turn", "deadline", "before"))
