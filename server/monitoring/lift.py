"""The policy against the baseline, with an interval that stays valid however often one looks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

ERROR_RATE = 0.05
_TIGHTEST_NEAR = 200.0  # the mixture's weight, in effective decisions; the interval is best at about 8× it
_PADDING = 2.0  # imagined values at each end of the range, so that a run of equal ones does not look certain

Range = tuple[float, float]


class Sample(NamedTuple):
    """Values: how many, their sum, and the sum of their squares.

    `groups` has the same for those that came with a unit, with each unit wholly in one group.
    """

    size: float
    total: float
    squares: float
    groups: Sequence["Sample"] = ()

    @property
    def mean(self) -> float:
        return self.total / self.size

    def variance_of_mean(self, bounds: Range) -> float:
        (least, most), size = bounds, self.size + 2 * _PADDING
        total, squares = (
            self.total + _PADDING * (least + most),
            self.squares + _PADDING * (least**2 + most**2),
        )
        spread = max(squares / size - (total / size) ** 2, 0.0)
        sizes = [group.size for group in self.groups]
        # A unit's values are alike, so its group counts as one draw. Few groups say little of their spread.
        count = sum(sizes) ** 2 / max(sum(each * each for each in sizes), 1)
        between = sum((group.total - self.mean * group.size) ** 2 for group in self.groups)
        worst = sum(each * each for each in sizes) * (most - least) ** 2 / 4
        between = between * count / (count - 5) if count > 8 else worst
        return max(spread * self.size, spread * (self.size - sum(sizes)) + between) / self.size**2


class Lift(msgspec.Struct, frozen=True):
    """Two means, and the bounds on `policy` − `baseline`."""

    policy: float
    baseline: float
    low: float
    high: float


def design_effect(samples: Sequence[Sample], bounds: Range) -> float:
    """By what factor returning units raise the variance of a mean, at most."""
    ratios = [
        each.variance_of_mean(bounds) / each._replace(groups=()).variance_of_mean(bounds)
        for each in samples
        if each.size >= 1
    ]
    return max(ratios, default=1.0)


def lift(policy: Sample, baseline: Sample, bounds: Range = (0.0, 1.0), effect: float = 1.0) -> Lift | None:
    """A confidence sequence: with chance 1 − α, every interval that it ever gives holds the true difference.

    The radius is Robbins's normal mixture boundary with an estimated variance, so the guarantee is
    asymptotic: with n = 1 / (1/n₁ + 1/n₀), it is the standard error times √((1 + m/n)·ln((1 + n/m) / α²)).
    """
    if min(policy.size, baseline.size) < 1:
        return None
    share = 1 / (1 / policy.size + 1 / baseline.size) / _TIGHTEST_NEAR
    variance = effect * (policy.variance_of_mean(bounds) + baseline.variance_of_mean(bounds))
    radius = math.sqrt(variance * (1 + 1 / share) * math.log((1 + share) / ERROR_RATE**2))
    ours, theirs = (min(max(each.mean, bounds[0]), bounds[1]) for each in (policy, baseline))
    gain, width = ours - theirs, bounds[1] - bounds[0]
    return Lift(ours, theirs, max(gain - radius, -width), min(gain + radius, width))
