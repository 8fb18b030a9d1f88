"""Running sums that give a weighted mean, its 95% interval and its effective sample size."""

import math

import msgspec
import numpy as np

from ...policies.numeric.arrays import Floats

Z = 1.959964
LEAST_SAMPLE = 5
LEAST_COVER = 0.9

_COUNT, _WEIGHT, _VALUE = range(3)


class Estimate(msgspec.Struct, frozen=True, omit_defaults=True):
    """Reward a decision, or else a `refusal` that says why the log cannot give it."""

    estimate: float | None
    interval: tuple[float, float] | None
    effective_sample_size: float
    refusal: str | None = None


class Sums:
    """Each decision adds a count, a weight and a weighted value to each of one or more parts.

    The mean is the sum over the parts of Σ value / Σ weight if `normalised`, else of Σ value / Σ count,
    each in proportion to its count. Its variance comes from the delta method.
    """

    def __init__(self, normalised: bool) -> None:
        self.normalised = normalised
        self._total, self._products = np.zeros(3), np.zeros((3, 3))

    @staticmethod
    def of(products: Floats) -> "Sums":
        """A plain mean, from the (3, 3) sum of the outer products of (1, 1, value)."""
        sums = Sums(normalised=False)
        sums._total, sums._products = products[_COUNT], products
        return sums

    def add(self, counts: Floats, weights: Floats, values: Floats) -> None:
        """`counts` is (decisions,); the others are that, or (decisions, parts)."""
        weights, values = weights.reshape(len(counts), -1), values.reshape(len(counts), -1)
        terms = np.stack((np.ones_like(weights), weights, values), 2).reshape(len(counts), -1)
        terms, size = terms * counts[:, None], terms.shape[1]
        if (more := size - len(self._total)) > 0:
            self._total, self._products = np.pad(self._total, (0, more)), np.pad(self._products, (0, more))
        self._total[:size] += terms.sum(0)
        self._products[:size, :size] += terms.T @ terms

    def _linearised(self) -> tuple[float, Floats]:
        """The mean, and its slope in each of the sums."""
        total, base = self._total.reshape(-1, 3), _WEIGHT if self.normalised else _COUNT
        count = max(total[0, _COUNT], 1e-300)
        shares, divisors = total[:, _COUNT] / count, np.maximum(total[:, base], 1e-300)
        means = total[:, _VALUE] / divisors
        slopes = np.zeros_like(total)
        slopes[:, _VALUE] = shares / divisors
        slopes[:, base] -= means * shares / divisors
        slopes[:, _COUNT] += means / count
        slopes[0, _COUNT] -= means @ shares / count
        return float(means @ shares), slopes.ravel()

    @property
    def mean(self) -> float:
        """Whether or not the log supports it. A part with no weight adds nothing."""
        return self._linearised()[0]

    def estimate(self, most: float, trials: float | None = None) -> Estimate:
        """A reward is at most `most`. The data count as `trials` plain ones, or else the sample's size."""
        counts, weights, _ = self._total.reshape(-1, 3).T
        squares = self._products.diagonal()[_WEIGHT::3]
        sample = float((weights**2 / np.maximum(squares, 1e-300)).min())
        if sample < LEAST_SAMPLE:
            return Estimate(None, None, sample, "too few logged decisions agree with the policy")
        # The weights should add up to the counts. If they fall short, some choices never had their chance.
        cover = (weights + 3 * np.sqrt(np.maximum(squares - weights**2 / counts, 0))) / counts
        if cover.min() < LEAST_COVER:
            share = (weights / counts)[cover.argmin()]
            return Estimate(None, None, sample, f"the log covers only {share:.0%} of the policy's choices")

        mean, slopes = self._linearised()
        reach = Z * math.sqrt(max(slopes @ self._products @ slopes, 0))
        if most == math.inf:  # values and costs have no bounds
            return Estimate(mean, (mean - reach, mean + reach), sample)
        mean = min(max(mean, 0.0), most)
        # A few clicks understate their own variance, and none would give it as 0. Wilson's interval knows.
        low, high = _wilson(mean / most, trials or sample)
        interval = max(min(mean - reach, most * low), 0.0), min(max(mean + reach, most * high), most)
        return Estimate(mean, interval, sample)


def _wilson(share: float, trials: float) -> tuple[float, float]:
    prior = Z**2 / trials
    reach = math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    return (share + prior / 2 - reach) / (1 + prior), (share + prior / 2 + reach) / (1 + prior)
