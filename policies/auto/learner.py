"""All that the default policy has learned, and when its coordinates and priors are fitted anew."""

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtr, ndtri

from ..base import LONG_GONE, Draw, Estimator, Observation, Query, Scores
from ..catalogue.arms import Arms
from ..numeric.arrays import Floats, Keys
from ..numeric.threads import one_thread
from ..state import Saved, Tree
from .change import Contest
from .coordinates.basis import NORM
from .coordinates.sides import MOST_WEIGHTS, Side, fit_bases
from .explanation import explain
from .exploration import jitter
from .fast.compiled_posterior import CompiledPosterior
from .headroom import Headroom
from .old_states import UPGRADES
from .outages import Outages

_LAG_MEMORY = 500  # decisions
_RELIABLE = 0.5  # a mean η of items; 69% of them succeed
_LEAST_SUCCESSES, _SUCCESS_MEMORY = 0.6, 100


def _has_amounts(context: Arms, arms: Arms) -> bool:
    """Whether these are links, and the request has a number that their headroom may or may not cover."""
    return bool(len(arms.end_keys) and context.table.fields)


class Learner(Estimator):
    upgrades, takes_offsets = UPGRADES, True

    def __init__(self) -> None:
        self.context, self.item = Side(has_depth=False), Side(has_depth=True)
        self.contest = Contest(CompiledPosterior(self.context.basis, self.item.basis))
        self.outages, self.headroom = Outages(), Headroom()
        # The share of the latest outcomes that were good. η alone could rise on failures put down to outages.
        self.successes = 0.5
        self.now = 0  # decisions learned from
        self.lag = 0.0  # the mean number of log entries between a decision and its outcome

    @property
    def decay(self) -> float:
        return -self.contest.incumbent.shared.mean.item(0, -1)

    def decay_in(self, context: Arms) -> float:
        posterior = self.contest.incumbent
        return -float(posterior.context.encode(context.table)[0, :NORM] @ posterior.shared.mean[:, -1])

    def _can_fail(self, arms: Arms) -> bool:
        """Whether success is the norm, so that a run of failures means an outage."""
        return len(arms.end_keys) > 0 or (self._seems_reliable() and self.successes > _LEAST_SUCCESSES)

    def _seems_reliable(self) -> bool:
        return self.contest.incumbent.scalars["pivot"].item() > _RELIABLE

    def score(self, posterior: CompiledPosterior, query: Query, scale: float) -> Scores:
        """By one of the contest's posteriors, with `scale` times the usual exploration."""
        suspects = self._can_fail(query.arms) and self.outages.suspect_count
        if suspects and query.top:  # each suspect may drop out of the top
            query = replace(query, top=query.top + suspects)
        scores = posterior.score(query, scale, jitter(self.lag))
        if _has_amounts(query.context, query.arms) and self.headroom.is_active:
            self.headroom.adjust(query.arms.keys[scores.rows], scores)
        if suspects:
            self.outages.lower(scores, query, posterior, scale)
        return scores

    def _estimates(self, posterior: CompiledPosterior, context: Arms, arms: Arms) -> Floats:
        return self.score(posterior, Query(context, arms, np.arange(len(arms)), Draw(0, 0)), 0.0).estimate

    def explain(self, context: Arms, arms: Arms) -> list[dict[str, float]]:
        posterior = self.contest.serving
        explained = explain(posterior, context, arms)
        losses = ndtri(self._estimates(posterior, context, arms)) - ndtri(posterior.predict(context, arms)[0])
        return [
            terms | {"(recent)": loss} if loss else terms
            for terms, loss in zip(explained, losses.tolist(), strict=True)
        ]

    def assess(self, context: Arms, arms: Arms) -> Floats:
        """An outage counts as it stood at the last trial: a link that is avoided does not look mended."""
        posterior = self.contest.incumbent
        chances, variances = posterior.predict(context, arms)
        means, reach = ndtri(chances) * np.sqrt(1 + variances), ndtri(0.95) * np.sqrt(variances.clip(0))
        found = np.array((chances, ndtr(means - reach), ndtr(means + reach)))
        return found * self.outages.as_last_seen(context, arms, posterior) if self._can_fail(arms) else found

    def survey(self, arms: Arms, stored: bool) -> None:
        for posterior in self.contest.posteriors if stored else ():
            posterior.welcome(arms.keys, self.now)
        self.item.sample.add(arms.table)
        if self.item.is_stale(at_once=stored):
            self._refit()

    def learn(self, observation: Observation) -> None:
        contest = self.contest
        if observation.decisions > 0:
            if contest.rival:
                contest.rival.decisions += 1
            # A crawler's contexts must not push the users' out of the sample, nor age their ids.
            if not contest.is_blackout:
                self.now += 1
                contest.incumbent.decisions += 1
                self.lag += (max(observation.lag, 0) - self.lag) / min(self.now, _LAG_MEMORY)
                self.context.sample.add(observation.context.table)
                if self.context.is_stale():
                    self._refit()
        if not len(observation.arms.end_keys) and self._seems_reliable():
            for outcome, weight in zip(
                observation.outcomes.tolist(), observation.weights.tolist(), strict=True
            ):
                self.successes += (outcome - self.successes) * max(weight, 0) / _SUCCESS_MEMORY
        if self._can_fail(observation.arms):
            observation = self._unexplained(observation)
        contest.learn(observation, self.now)
        for posterior in contest.posteriors:
            if posterior.ids.is_overfull:
                context, item = self.context.basis, self.item.basis
                posterior.rebase(context, item, np.eye(len(context)), np.eye(len(item)))
            elif posterior.is_due:
                posterior.revise()

    def _unexplained(self, observation: Observation) -> Observation:
        """Outages have the first chance to explain the outcomes, then headroom, and then the posteriors."""
        context, arms, incumbent = observation.context, observation.arms, self.contest.incumbent
        if _has_amounts(context, arms):
            chances, variances = incumbent.predict(context, arms)
            now = self.headroom.chances(arms.keys, chances)
            weights = self.outages.learn(observation, incumbent, (now, variances))
            weights = self.headroom.learn(arms.keys, chances, now, observation.outcomes, weights)
        else:
            weights = self.outages.learn(observation, incumbent, None)
        observation = replace(observation, weights=weights)
        for posterior in self.contest.posteriors if max(weights.tolist()) > 1 else ():
            posterior.loosen(observation)
        return observation

    @one_thread()
    def _refit(self) -> None:
        context, item = fit_bases(self.context.sample, self.item.sample)
        maps = self.context.adopt(context), self.item.adopt(item)
        for posterior in self.contest.posteriors:
            posterior.rebase(context, item, *maps)

    def prune(self, stored: Keys) -> None:
        for posterior in self.contest.posteriors:
            posterior.prune(self.now - LONG_GONE, stored)
        self.headroom.prune(stored)

    def forget(self, keys: Keys) -> None:
        for posterior in self.contest.posteriors:
            posterior.drop(keys)
        self.outages.forget(keys)
        self.headroom.forget(keys)

    def save(self) -> Tree:
        parts = {"context": self.context.save(), "item": self.item.save(), "contest": self.contest.save()}
        return parts | {
            "outages": self.outages.save(),
            "headroom": self.headroom.save(),
            "successes": self.successes,
            "now": self.now,
            "lag": self.lag,
        }

    def restore(self, saved: Saved) -> None:
        self.context.restore(saved.part("context"))
        self.item.restore(saved.part("item"))
        if len(self.context.basis) * (len(self.item.basis) - 1) > MOST_WEIGHTS:
            raise ValueError("it has too many weights")
        self.contest = Contest(CompiledPosterior(self.context.basis, self.item.basis))
        self.contest.restore(saved.part("contest"))
        self.outages.restore(saved.part("outages"))
        self.headroom.restore(saved.part("headroom"))
        self.successes = saved.number("successes", 0, 1)
        self.now, self.lag = saved.count("now"), saved.number("lag", low=0)
