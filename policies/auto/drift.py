"""Notices that the world has changed: in its base rate, for one id, or in its weights."""

import math

import numpy as np

from ..numeric.arrays import Floats
from .gauges import BEND, DRIFT, INFORMATION, LEVEL, MATCH, PRIOR, ROUTINE, loosen
from .ids import AGED, CHANGED, FALL, MEAN, OFFSET_PRIOR, RISE, TOUCHED, TRACES, invert, layout
from .kernels import scalar_step, step
from .probit import log_likelihood

WINDOWS = (30.0, 300.0, 3_000.0)
"""The spans over which learning is watched, in units of information: about 2.5 for a rare click."""

MEMORY, _SKEW, _SWINGS, _RIVAL, _RIVAL_LEAD, _LOW, _ALARMS, _, _TESTS = range(DRIFT, DRIFT + 9)
"""Its gauges: the share of all evidence to keep now; twice the mean deviation of feedback's lag; 1 while the
level swings; a rival level's distance from it, and that one's lead in ln likelihood; the lowest level that is
no news; the level's two alarms; and for each window a sum and its variance."""

_PACES = (0.001, 0.02)  # the variance of a still level, and of a swinging one
_SWITCH = 7.0  # ln odds
_LEVEL_JUMP, _ID_JUMP = 0.3, 1.0  # the changes of η that are watched for
_ALARM = 12.0  # ln odds
_CHASING = 3.7  # standard deviations
_MEMORY_IF_FALLEN, _MEMORY_IF_CHASING = 0.05, 0.4
_CHANGED_PRIOR = 3.0
_CHANGED_HAZARD, _USUAL_HAZARD = 0.3, 0.01
_LAG_MEMORY = 500  # decisions


@scalar_step
def _jump(sums: Floats, size: float, z: float, outcome: float, weight: float) -> float:
    """Page's test for a rise and for a fall of z by `size`. Gives the one that it finds, or 0."""
    usual = log_likelihood(z, outcome)
    for side in range(2):
        jump = -size if side else size
        sums[side] = max(sums[side] + weight * (log_likelihood(z + jump, outcome) - usual), 0.0)
        if sums[side] > _ALARM:
            sums[0] = sums[1] = 0.0
            return jump
    return 0.0


@scalar_step
def is_watching(gauges: Floats, now: int) -> bool:
    """If clicks come long before silences, there are nothing but clicks at the start. Later, outcomes come
    in runs that only look like change, so each test counts them for less.
    """
    return now >= 10 * gauges[_SKEW]


@scalar_step
def trust_in(gauges: Floats) -> float:
    """How far the surprises of all arms together can be taken at face value. An arm looks too good until its
    silences come, so they run against whatever has just risen.
    """
    return 1 / (1 + gauges[_SKEW] / 60)


@scalar_step
def watch_swings(gauges: Floats, z: float, outcome: float, weight: float, alpha: float, omega: float) -> None:
    """The level is still, or else a random walk. A rival assumes the other, and takes over if it wins.

    Only rises count towards swinging, since a fall may also be a shift in taste.
    """
    swings, gap = gauges[_SWINGS] > 0, gauges[_RIVAL]
    if swings or gap > 0:
        lead = weight * trust_in(gauges) * (log_likelihood(z + gap, outcome) - log_likelihood(z, outcome))
        gauges[_RIVAL_LEAD] = max(gauges[_RIVAL_LEAD] + lead, 0.0)
    gauges[_RIVAL] += _PACES[0 if swings else 1] * (alpha - omega * gap) - gauges[LEVEL + 1] * alpha
    gauges[LEVEL + 1] += swings * omega * _PACES[1] ** 2
    if gauges[_RIVAL_LEAD] > _SWITCH:
        gauges[LEVEL] += gauges[_RIVAL]
        gauges[_LOW] = gauges[LEVEL] - (0 if swings else 2 * _LEVEL_JUMP)
        gauges[_SWINGS], gauges[_RIVAL], gauges[_RIVAL_LEAD] = not swings, 0, 0


@scalar_step
def watch_level(gauges: Floats, z: float, outcome: float, weight: float) -> None:
    """If the favourites fall faster or further than the level has, only trying the other arms again can tell
    a slow hour from a shift in taste.
    """
    jump = _jump(gauges[_ALARMS:_TESTS], _LEVEL_JUMP, z, outcome, weight * trust_in(gauges))
    gauges[LEVEL + 1] += jump**2
    if jump < 0 or (gauges[_SWINGS] and gauges[LEVEL] < gauges[_LOW] - _LEVEL_JUMP):
        gauges[MEMORY], gauges[_LOW] = _MEMORY_IF_FALLEN, min(gauges[_LOW], gauges[LEVEL])


@scalar_step
def _blur(row: Floats, m: int, variance: float) -> None:
    """Let the id's offset take a step of this variance: its likelihood widens, and its prior stays."""
    _, at_h, at_g, _ = layout(m)
    share = variance / (1 + variance * row[at_h])
    for j in range(m - 1, -1, -1):  # the first row and column are read until the end
        factor = share * row[at_h + j * m]
        row[at_g + j] -= factor * row[at_g]
        for k in range(m):
            row[at_h + j * m + k] -= factor * row[at_h + k]


@scalar_step
def watch_id(
    gauges: Floats,
    row: Floats,
    prior: Floats,
    shared: float,
    z: float,
    outcome: float,
    weight: float,
    now: int,
) -> None:
    """If the id's offset has jumped, let it start anew from there. `shared` is W's part of that offset."""
    jump = _jump(row[RISE : FALL + 1], _ID_JUMP, z, outcome, weight / (1 + gauges[_SKEW] / 10))
    if jump:
        gauges[_ALARMS] = gauges[_ALARMS + 1] = 0  # one id explains it
        _, at_h, at_g, _ = layout(len(prior))
        _blur(row, len(prior), 10.0)
        row[at_h] += 2 / jump**2
        row[at_g] += 2 / jump**2 * (shared + row[MEAN] + 2 * jump)
        row[CHANGED] = row[AGED] = max(now, 1)
        row[OFFSET_PRIOR] = max(prior[0], _CHANGED_PRIOR)
        invert(row, prior)


@scalar_step
def age(row: Floats, prior: Floats, now: int) -> None:
    """What made an id unusual may end, the sooner the younger it is. So it is retried ever more rarely."""
    elapsed = math.log((now - row[CHANGED] + 100) / (row[AGED] - row[CHANGED] + 100))
    if elapsed > 0.05:
        hazard = _CHANGED_HAZARD if row[CHANGED] > 0 else _USUAL_HAZARD
        _blur(row, len(prior), hazard * elapsed * row[MEAN] ** 2)
        invert(row, prior)
        row[AGED] = now


@step
def watch_weights(
    gauges: Floats,
    traces: Floats,
    row: Floats,
    x: Floats,
    move: Floats,
    own: float,
    alpha: float,
    omega: float,
) -> None:
    """Sum each surprise α times the way that η has lately moved, which is 0 on average if nothing changes.

    The outcome moves W by α·move, and the id's own part of η by α·own.
    """
    for window in range(len(WINDOWS)):
        fading = 1 / (1 + omega / WINDOWS[window])
        moved = row[TRACES + window] * math.exp(
            min(row[TOUCHED] - gauges[INFORMATION], 0.0) / WINDOWS[window]
        )
        row[TRACES + window] = moved + alpha * own
        for i in range(len(x)):
            moved += traces[window, i] * x[i]
            traces[window, i] = fading * traces[window, i] + alpha * move[i]
        at = _TESTS + 2 * window
        gauges[at] = fading * gauges[at] + alpha * moved
        gauges[at + 1] = fading**2 * gauges[at + 1] + (alpha**2 + 2 * omega) / 3 * moved**2
    row[TOUCHED] = gauges[INFORMATION]


@scalar_step
def watch_chasing(gauges: Floats) -> None:
    """Forget if one of the sums of `watch_weights` is far above 0."""
    bar = _CHASING**2 * (1 + gauges[_SKEW] / 20)
    for at in range(_TESTS, len(gauges), 2):
        if gauges[at] > 0 and gauges[at] ** 2 > bar * gauges[at + 1]:
            gauges[MEMORY] = min(gauges[MEMORY], _MEMORY_IF_CHASING)


class Drift:
    def __init__(self) -> None:
        self.gauges = np.zeros(_TESTS + 2 * len(WINDOWS))
        self.gauges[[MATCH + 1, BEND + 1, MEMORY]] = PRIOR, PRIOR, 1
        self.gauges[ROUTINE] = 0.5  # at first, any traffic teaches W
        self.traces = np.zeros((len(WINDOWS), 1))  # for each window, the way that W has moved in it
        self.lag = 0.0  # the mean number of log entries between a decision and its outcome
        self.forgotten = 0.0  # information

    @property
    def information(self) -> float:
        """The sum of ω over the outcomes that are remembered."""
        return max(self.gauges.item(INFORMATION) - self.forgotten, 0.0)

    @property
    def remembered(self) -> float:
        """The share of all information that is not forgotten."""
        return (self.information + 1) / (self.gauges.item(INFORMATION) + 1)

    def note(self, lag: int, now: int) -> None:
        """Meet the lag of the `now`-th decision."""
        share, skew = 1 / min(now, _LAG_MEMORY), self.gauges.item(_SKEW)
        self.gauges[_SKEW] = skew + share * (2 * abs(lag - self.lag) * (now > 1) - skew)
        self.lag += share * (lag - self.lag)

    def restart(self, size: int, memory: float) -> None:
        self.forgotten += (1 - memory) * self.information
        loosen(self.gauges, memory)
        self.gauges[_TESTS:], self.gauges[MEMORY] = 0, 1
        self.traces = np.zeros((len(WINDOWS), size))

    def is_sound(self, size: int) -> bool:
        return bool(
            self.gauges.shape == (_TESTS + 2 * len(WINDOWS),)
            and self.traces.shape == (len(WINDOWS), size)
            and min(self.lag, *self.gauges[[LEVEL + 1, MATCH + 1, BEND + 1, INFORMATION, MEMORY, _SKEW]]) >= 0
        )
