"""Links whose luck persists, as a payment channel's does while its balance stands.

The posterior's chance Φ(z) says that a link holds if z + ε > 0, for a standard normal ε. Most of ε is the
link's *headroom*, which drifts as an Ornstein-Uhlenbeck process. So a link that passed an amount passes any
smaller one for a while, and one that refused it refuses any larger. Each link is filtered under several
lifetimes, and takes the one that has predicted best. None is used unless it beats having no headroom.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from ..base import Scores
from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.kernels import kernel, scalar_step
from ..numeric.slots import Slots
from ..state import Saved, Tree
from .posterior.probit import innovation, likelihood

LIFETIMES = 10 * 2.5 ** np.arange(15)  # in observations
SHARE = 0.97  # of the variance of ε
_COUNT = len(LIFETIMES)
_MEAN, _KNOWN, _LEAD, _SEEN, _WIDTH = 0, _COUNT, 2 * _COUNT, 3 * _COUNT, 3 * _COUNT + 1
"""For each lifetime, a row holds the headroom's mean, how much of its variance is known, and the link's own
lead; then the clock at its last outcome."""
_CONVINCED, _MOST_LEAD = 10.0, 200.0  # in ln likelihood
_SPREAD, _LEAD_MEMORY = 1.5, 0.999  # of a link's own lifetime around the common one, in places


@scalar_step
def _filter(
    values: Floats, leads: Floats, clock: float, rows: Rows, z: Floats, outcomes: Floats, weights: Floats
) -> None:
    """One step of assumed-density filtering for each outcome and lifetime."""
    noise = math.sqrt(1 - SHARE)
    for arm in range(len(rows)):
        row, outcome, weight = values[rows[arm]], outcomes[arm], weights[arm]
        if not 0 < weight <= 1:
            continue
        without = likelihood(z[arm], outcome, weight)
        for at in range(_COUNT):
            kept = math.exp((row[_SEEN] - clock) / LIFETIMES[at])
            mean, known = row[_MEAN + at] * kept, row[_KNOWN + at] * kept * kept
            lead = math.log(likelihood((z[arm] + mean) / math.sqrt(1 - known), outcome, weight) / without)
            leads[at] += lead
            row[_LEAD + at] = _LEAD_MEMORY * row[_LEAD + at] + lead
            doubt = max(SHARE - known, 0.0) / noise
            alpha, omega = innovation((z[arm] + mean) / noise, doubt / noise, outcome, weight)
            row[_MEAN + at], row[_KNOWN + at] = mean + alpha * doubt, min(known + omega * doubt**2, SHARE)
        row[_SEEN] = clock


@kernel
def _project(values: Floats, rows: Rows, common: int, clock: float) -> tuple[Floats, Floats]:
    """Each link's mean and spread at `clock`, under the lifetime that suits it best."""
    means, spreads = np.zeros(len(rows)), np.ones(len(rows))
    for arm in range(len(rows)):
        row, best, most = values[rows[arm]], common, -np.inf
        for at in range(_COUNT if row[_SEEN] else 0):
            # The quickest links say the most of the common lifetime, so the typical one is a little longer.
            fit = row[_LEAD + at] - (at - common - 0.5) ** 2 / (2 * _SPREAD**2)
            if fit > most:
                best, most = at, fit
        if row[_SEEN]:
            kept = math.exp((row[_SEEN] - clock) / LIFETIMES[best])
            means[arm], spreads[arm] = row[_MEAN + best] * kept, math.sqrt(1 - row[_KNOWN + best] * kept**2)
    return means, spreads


class Headroom:
    def __init__(self) -> None:
        self.rows, self.clock = Slots(_WIDTH), 0.0
        self.leads = np.zeros(_COUNT)  # of each lifetime over having no headroom

    @property
    def is_active(self) -> bool:
        return self.clock > 0 and self.leads.max() > _CONVINCED

    def _now(self, keys: Keys) -> tuple[Floats, Floats]:
        """The mean of each link's headroom, and the spread that is left to ε."""
        return _project(self.rows.values, self.rows.find(keys), int(self.leads.argmax()), self.clock)

    def chances(self, keys: Keys, chances: Floats) -> Floats:
        """The links' chances as things stand, from those in the long run."""
        means, spreads = self._now(keys)
        return ndtr(((ndtri(chances) + means) / spreads).clip(-7, 7)) if self.is_active else chances

    def adjust(self, keys: Keys, scores: Scores) -> None:
        """The same for `scores`, in place. What is known of the headroom needs no exploring."""
        (means, spreads), z = self._now(keys), ndtri(scores.estimate)
        now = ((z + means) / spreads).clip(-7, 7)
        scores.score[:] = ndtr(now + (ndtri(scores.score) - z) * spreads**3)
        scores.estimate[:] = ndtr(now)

    def learn(self, keys: Keys, chances: Floats, now: Floats, outcomes: Floats, weights: Floats) -> Floats:
        """Gives the weights, less the share of each outcome's surprise that the headroom had foreseen.

        `now` is what `chances` gave for these long-run chances.
        """
        left = weights
        if self.is_active:
            surprise, unaided = abs(outcomes - np.array((now, chances))) + 1e-12
            left = np.where(abs(weights) > 1, weights, weights * np.minimum(surprise / unaided, 1))
        self.clock += 1
        rows = self.rows.add(keys)
        _filter(self.rows.values, self.leads, self.clock, rows, ndtri(chances), outcomes, weights)
        # No lifetime gets so far ahead, or behind, that it could not be overtaken if the world changed.
        self.leads -= max(self.leads.max() - _MOST_LEAD, 0)
        self.leads.clip(-_MOST_LEAD, out=self.leads)
        return left

    def forget(self, keys: Keys) -> None:
        self.rows.keep(~np.isin(self.rows.keys[: len(self.rows)], keys))

    def prune(self, stored: Keys) -> None:
        self.rows.keep(np.isin(self.rows.keys[: len(self.rows)], stored))

    def save(self) -> Tree:
        size = len(self.rows)
        table = {"keys": self.rows.keys[:size], "rows": self.rows.values[:size]}
        return table | {"leads": self.leads, "clock": self.clock}

    def restore(self, saved: Saved) -> None:
        keys, self.clock = saved.keys("keys"), saved.number("clock", low=0)
        rows, self.leads = saved.array("rows", len(keys), _WIDTH), saved.array("leads", _COUNT)
        if (abs(rows[:, _KNOWN:_LEAD]) > SHARE).any() or (rows[:, _SEEN] > self.clock).any():
            raise ValueError("its headroom makes no sense")
        self.rows.reset(keys, rows)
