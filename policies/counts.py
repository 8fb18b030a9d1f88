"""The estimator of the featureless policies: each id's number of trials and sum of outcomes."""

import numpy as np

from .base import LONG_GONE, Estimator, Observation, Policy, Query, Scores
from .catalogue.arms import Arms
from .numeric.arrays import Floats, Keys
from .numeric.slots import Slots
from .state import Arrays, Saved, Tree

_COLUMNS = ("trials", "successes", "last_seen")
_TRIALS, _SUCCESSES, _LAST_SEEN = range(len(_COLUMNS))


def _name_the_columns(old: Arrays) -> Tree:
    trials, successes, last_seen = old["ids.values"].T
    named = {"trials": trials, "successes": successes, "last_seen": last_seen}
    return named | {"ids": old["ids.keys"], "decisions": old["decisions"]}


class Counts(Estimator):
    upgrades = (_name_the_columns,)

    def __init__(self) -> None:
        self.ids = Slots(len(_COLUMNS))
        self.decisions = 0

    def learn(self, observation: Observation) -> None:
        self.decisions += observation.decisions
        rows = self.ids.add(observation.arms.keys)
        values = self.ids.values
        for row, outcome, weight in zip(
            rows.tolist(), observation.outcomes.tolist(), observation.weights.tolist(), strict=True
        ):
            values[row, _TRIALS] += weight
            values[row, _SUCCESSES] += weight * outcome
            values[row, _LAST_SEEN] = self.decisions

    def of(self, keys: Keys) -> tuple[Floats, Floats]:
        """Each id's mean outcome, 0 if untried, and its number of trials."""
        values = self.ids.values.take(self.ids.find(keys), 0)
        trials = values[:, _TRIALS]
        trials[trials < 1e-9] = 0  # what rounding leaves of a share that was taken back
        return (values[:, _SUCCESSES] / np.maximum(trials, 1e-9)).clip(0, 1), trials

    def prune(self, stored: Keys) -> None:
        size = len(self.ids)
        recent = self.ids.values[:size, _LAST_SEEN] > self.decisions - LONG_GONE
        if not recent.all():
            self.ids.keep(recent | np.isin(self.ids.keys[:size], stored))

    def forget(self, keys: Keys) -> None:
        self.ids.keep(~np.isin(self.ids.keys[: len(self.ids)], keys))

    def explain(self, context: Arms, arms: Arms) -> list[dict[str, float]]:
        return [{"(id)": mean} for mean in self.of(arms.keys)[0].tolist()]

    def save(self) -> Tree:
        size = len(self.ids)
        columns = dict(zip(_COLUMNS, self.ids.values[:size].T, strict=True))
        return columns | {"ids": self.ids.keys[:size], "decisions": self.decisions}

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("ids")
        self.ids.reset(keys, np.column_stack([saved.array(name, len(keys)) for name in _COLUMNS]))
        self.decisions = saved.count("decisions")


class CountPolicy(Policy[Counts], frozen=True):
    """A policy that ranks each id by an index of its own counts. Untried ids rank first."""

    def estimator(self) -> Counts:
        return Counts()

    def index(self, mean: Floats, trials: Floats, t: int) -> Floats:
        """The score of ids that have been tried; t counts learned decisions and is at least 3."""
        raise NotImplementedError

    def score(self, estimator: Counts, query: Query) -> Scores:
        mean, trials = estimator.of(query.arms.keys[query.rows])
        tried, score = trials > 0, np.full(len(mean), np.inf)
        score[tried] = self.index(mean[tried], trials[tried], max(estimator.decisions, 3))
        return Scores(query.rows, mean, score)
