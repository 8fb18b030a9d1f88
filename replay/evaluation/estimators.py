"""The estimators. Each takes logged lists a batch at a time, and keeps only sums."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from ...policies.numeric.arrays import Floats, Rows
from .sums import Estimate, Sums
from .weights import item_weights

DEFAULT = "doubly-robust"

_PRIOR_CLICKS = 3  # how firmly the click model's level is believed
_STEPS = 16  # thresholds of rejection replay, for each doubling of the weight


class Stakes(NamedTuple):
    """Of the logged items, where lists have a value or a cost."""

    values: Floats  # as the click model had them
    costs: Floats
    amounts: Floats  # what a success really gave


class Logged:
    """Lists of one length k. Arrays are (lists, k), except `counts`, which is (lists,)."""

    def __init__(
        self,
        outcomes: Floats,  # NaN where not examined
        propensities: Floats,
        predicted: Floats,  # by a click model that had not yet seen this decision
        reading: Floats,  # the chance that a position was read, which `predicted` includes
        left: Floats,  # the candidates that a position could have had; 0 at a pin
        counts: Floats,
        discount: float,
        cascades: bool,
        stakes: Stakes | None = None,
    ) -> None:
        self.propensities, self.predicted, self.left = propensities, predicted, left
        self.counts, self.cascades, self.k = counts, cascades, outcomes.shape[1]
        self.reading, self.discounts = reading, discount ** np.arange(self.k)
        self.outcomes = np.nan_to_num(outcomes)
        self.reached = self.reach(self.outcomes)
        self.examined = self.reached * ~np.isnan(outcomes)
        self.rewards = self.examined * self.outcomes * self.discounts
        self.most = 1.0 if cascades else float(self.discounts.sum())
        self.stakes = stakes
        if stakes:
            paid = stakes.costs * np.where(self.outcomes > 0, 1, reading)
            self.rewards = self.rewards * stakes.amounts - self.examined * paid * self.discounts
            self.most = np.inf

    def reach(self, chances: Floats) -> Floats:
        """The chance of no click above each position."""
        reach = np.ones_like(chances)
        if self.cascades:
            reach[:, 1:] = (1 - chances[:, :-1]).cumprod(1)
        return reach

    @cached_property
    def uniform(self) -> Floats:
        """The propensities of a uniformly random list."""
        return 1 / np.maximum(self.left, 1)


class Attention:
    """How far users read, in the lists of one length so far."""

    def __init__(self) -> None:
        self._sums = np.zeros((3, 1))

    def weigh(self, logged: Logged) -> tuple[Floats, Floats]:
        """Each examined item's weight, and the chance that a user who has not clicked sees each position."""
        modelled = logged.reach(logged.predicted.clip(0, 0.9))
        self._sums = self._sums + np.stack((logged.examined, logged.reached, modelled)).sum(1)
        examined, reached, expected = np.maximum(self._sums, 1e-12)
        weights = item_weights(logged.propensities, logged.left, examined * logged.reading.mean(0))
        return weights * logged.examined / (modelled * examined / expected), examined / reached


class Chosen(NamedTuple):
    """A policy's lists for the logged decisions."""

    predicted: Floats  # (lists, k), by the click model
    places: Rows  # (lists, k): where each logged item stands in the policy's list, or -1
    is_uniform: bool = False  # the lists are draws from all lists, so every propensity is known
    values: Floats | float = 1.0
    costs: Floats | float = 0.0


class DoublyRobust:
    """The click model's value of the policy's list, plus Σ slope · weight · (outcome − predicted).

    A list is worth V = Σ γ^i p_i Π_{j<i} (1 − p_j), and an item's slope is ∂V/∂p. The sum is over those of
    the policy's items that the user examined, anywhere. What bias is left is a product of two model errors.
    """

    def __init__(self) -> None:
        self.sums, self.model_alone = Sums(normalised=False), Sums(normalised=False)
        self._count = self._clicks = self._expected = self._mass = self._squares = 0.0

    @property
    def _level(self) -> float:
        """By what factor the model has so far been off on the policy's items."""
        prior = _PRIOR_CLICKS * self._squares / self._mass if self._mass else 1.0
        return (self._clicks + prior) / (self._expected + prior)

    def add(self, logged: Logged, chosen: Chosen, weights: Floats, patience: Floats) -> Floats:
        """Gives each decision's term of the estimate."""
        level, worth = self._level, logged.discounts * patience
        value, slopes = _value(logged, (level * chosen.predicted).clip(0, 1), worth)
        slopes *= logged.reading  # in the chance of a click once read
        total = np.maximum(slopes.sum(1), 1e-12)
        if chosen.is_uniform:
            pull = weights * (total / logged.left[:, 0])[:, None]
        else:
            pull = weights * np.take_along_axis(slopes, chosen.places, 1) * (chosen.places >= 0)
        cover = pull.sum(1) / total
        pull /= logged.reading
        value += (pull * (logged.outcomes - (level * logged.predicted).clip(0, 1))).sum(1)
        if chosen.is_uniform:  # where the logger was uniform too, the reward is simply known
            known = np.isclose(logged.propensities, logged.uniform, rtol=1e-3, atol=0).all(1)
            value[known], cover[known] = logged.rewards.sum(1)[known], 1

        if logged.stakes:
            value = _valued(logged, logged.stakes, chosen, level, worth, weights)

        self.sums.add(logged.counts, cover, value)
        self.model_alone.add(
            logged.counts, cover, _value(logged, chosen.predicted, worth, chosen.values, chosen.costs)[0]
        )
        pull *= logged.counts[:, None]
        self._count += float(logged.counts.sum())
        self._clicks += float((pull * logged.outcomes).sum())
        self._expected += float((pull * logged.predicted).sum())
        self._mass += float((pull * logged.reading).sum())
        self._squares += float((pull**2 * logged.reading).sum())
        return value

    def estimate(self, most: float) -> Estimate:
        """Its noise is that of a mean of so many plain decisions, were all items alike."""
        return self.sums.estimate(most, trials=most * self._count * self._mass / max(self._squares, 1e-300))


def _value(
    logged: Logged, chances: Floats, worth: Floats, values: Floats | float = 1.0, costs: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Each list's expected reward, and its slope in each of the chances."""
    value, gains = np.zeros(len(chances)), np.empty_like(chances)
    won, paid = np.broadcast_to(worth * values, chances.shape), worth * costs * logged.reading
    for at in reversed(range(logged.k)):
        gains[:, at] = won[:, at] - value * logged.cascades
        value += chances[:, at] * gains[:, at] - paid[:, at]
    return value, gains * logged.reach(chances)


def _valued(
    logged: Logged, stakes: Stakes, chosen: Chosen, level: float, worth: Floats, weights: Floats
) -> Floats:
    """The doubly robust terms, corrected for the click model's error in the chances and in the amounts."""
    chances = (level * chosen.predicted).clip(0, 1)
    value, slopes = _value(logged, chances, worth, chosen.values, chosen.costs)
    for slope, error in (
        (slopes, logged.outcomes - (level * logged.predicted).clip(0, 1)),
        (worth * logged.reach(chances), logged.outcomes * (stakes.amounts - stakes.values)),
    ):
        pull = weights * np.take_along_axis(slope * logged.reading, chosen.places, 1) * (chosen.places >= 0)
        value += (pull / logged.reading * error).sum(1)
    return value


def _running_product(ratios: Floats) -> Floats:
    """Along each row, and finite however long the row is."""
    return np.exp(np.log(np.maximum(ratios, 1e-300)).cumsum(1).clip(-1e3, 99)) * (ratios > 0).cumprod(1)


class Rejection:
    """Keeps a decision with chance weight / the largest weight, which is known only at the end.

    So a decision is filed under the highest threshold that it would pass.
    """

    def __init__(self) -> None:
        self._rng, self._largest = np.random.default_rng(0), -np.inf
        self._filed: defaultdict[float, Floats] = defaultdict(lambda: np.zeros((3, 3)))

    def add(self, counts: Floats, weights: Floats, rewards: Floats) -> None:
        matched = weights > 0
        heights = np.log2((weights * counts)[matched]) * _STEPS
        self._largest = max(self._largest, np.ceil(heights.max(initial=-np.inf) - 0.01))
        passed = np.floor(heights + 0.01 - np.log2(1 - self._rng.random(len(heights))) * _STEPS)
        terms = np.stack((np.ones_like(heights), np.ones_like(heights), rewards[matched]), 1)
        for threshold in np.unique(passed).tolist():
            some = terms[passed == threshold]
            self._filed[threshold] += some.T @ some

    @property
    def sums(self) -> Sums:
        kept = [products for threshold, products in self._filed.items() if threshold >= self._largest]
        return Sums.of(sum(kept, np.zeros((3, 3))))


class Tally:
    """Every estimator, for one policy."""

    def __init__(self) -> None:
        self.robust, self._rejection = DoublyRobust(), Rejection()
        self._ips, self._snips, self._rips = Sums(normalised=False), Sums(True), Sums(True)
        self._most = 0.0

    def add(self, logged: Logged, chosen: Chosen, weights: Floats, patience: Floats) -> Floats:
        """Gives each decision's term of the default estimate."""
        terms = self.robust.add(logged, chosen, weights, patience)
        agrees = logged.uniform if chosen.is_uniform else chosen.places == np.arange(logged.k)
        prefix = _running_product(agrees / logged.propensities)
        whole, rewards = prefix[:, -1], logged.rewards.sum(1)
        self._ips.add(logged.counts, whole, whole * rewards)
        self._snips.add(logged.counts, whole, whole * rewards)
        self._rips.add(logged.counts, prefix, prefix * logged.rewards)
        self._rejection.add(logged.counts, whole, rewards)
        self._most = max(self._most, logged.most)
        return terms

    @property
    def sums(self) -> dict[str, Sums]:
        others = {"ips": self._ips, "snips": self._snips, "rips": self._rips, "replay": self._rejection.sums}
        return {DEFAULT: self.robust.sums} | others

    def estimates(self) -> dict[str, Estimate]:
        found = {name: sums.estimate(self._most) for name, sums in self.sums.items()}
        found[DEFAULT] = self.robust.estimate(self._most)
        if found["snips"].refusal:  # replay draws from the very same decisions
            sample = found["replay"].effective_sample_size
            found["replay"] = msgspec.structs.replace(found["snips"], effective_sample_size=sample)
        return found
