"""A hidden Markov model of one part that can fail, such as a link or a node.

The part is healthy, or in a *spell* in which it loses one of `RATES` on top of its usual losses. How often
spells begin and how long they last is learned from all parts, by recursive maximum likelihood.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ...numeric.arrays import Floats
from ...numeric.compilation import compiled
from ...numeric.kernels import inlined, kernel, scalar_step

RATES = np.array([0.0, *expit(np.linspace(-9, 1.5, 22)), 0.9999])
"""Healthy; brownouts from 0.01% to 82%; and dead."""
STATES = len(RATES)
_BROWNOUTS = np.minimum(RATES[1:-1] / 0.02, 1) ** 0.5
_ONSETS = np.array([0.0, *0.5 * _BROWNOUTS / _BROWNOUTS.sum(), 0.5])
"""The chance of each rate when a spell begins: half are outages, and few are too mild to matter."""

SEEN, GAP, PACKETS, BEGAN, SENSITIVITY, WIDTH = range(STATES, STATES + 6)
"""A row holds the chance of each state; the tick when the part was last examined; the mean gap between such
ticks while it is healthy; the packets in its last report; the mean tick when its spell began; and the
derivative of its chance of a spell in the ln hazard."""

NARROW, WIDE, YOUTH, TYPICAL_GAP = range(4)
"""The rows of `habits`: the hazards of two kinds of part, and the scale of a spell's length, each as its
logarithm in typical gaps and with the information about that; and the typical gap, with its samples."""

TAIL = 1.5
"""A spell outlasts t ticks with chance (1 + t / youth)^−TAIL."""
_MOST_ONSET, _DISPERSION = 0.05, 0.25
_MOST_INFORMATION, _MOST_STEP = 50.0, 0.5


def first_habits() -> NDArray[Any]:
    return np.array([[math.log(3e-4), 1.0], [math.log(5e-5), 1.0], [math.log(60), 1.0], [1.0, 0.0]])


@inlined
def youth_of(habits: Floats) -> float:
    return math.exp(habits[YOUTH, 0]) * habits[TYPICAL_GAP, 0]


@inlined
def _lasts(row: Floats, clock: float, youth: float) -> float:
    """The chance that a spell has lasted since the part was last examined."""
    share = (youth + row[SEEN] - row[BEGAN]) / (youth + clock - row[BEGAN])
    return share * math.sqrt(share)


@compiled(inline="always")  # or each constant argument would compile it anew
def _climb(habits: Floats, at: int, slope: float, low: float, high: float) -> None:
    """One step of Fisher scoring, given the slope of an outcome's ln likelihood."""
    habits[at, 1] = min(habits[at, 1] + slope * slope, _MOST_INFORMATION)
    habits[at, 0] = min(
        max(habits[at, 0] + min(max(slope / habits[at, 1], -_MOST_STEP), _MOST_STEP), low), high
    )


@kernel
def usual_rates(chances: Floats, variances: Floats) -> Floats:
    """(2, arms): each rate of loss and about its variance, from its chance and its η's variance."""
    found = np.empty((2, len(chances)))
    for arm in range(len(chances)):
        found[0, arm] = rate = 1 - chances[arm]
        steepness = 2.5 - 1.6 * math.log(2 * min(rate, 1 - rate))  # of the log-odds in η, squared
        found[1, arm] = (rate * (1 - rate)) ** 2 * math.expm1(min(steepness * max(variances[arm], 0.0), 20.0))
    return found


@scalar_step
def likelihoods_of(out: Floats, usual: float, doubt: float, outcome: float, count: float) -> None:
    """Of the outcome in each state, up to a factor. `doubt` is the variance of the `usual` rate of loss.

    A count is beta-binomial: rates vary between reports, so no number of packets gives certainty.
    """
    count = min(count, 1e9)  # more would add nothing but rounding errors
    lost, passed, most = count * (1 - outcome), count * outcome, -np.inf
    for state in range(STATES):
        rate = usual + RATES[state] * (1 - usual)
        if count == 1 and outcome == 1:
            out[state] = 1 - rate
        elif count <= 1:
            out[state] = rate**lost * (1 - rate) ** passed
        else:
            variance = doubt * (1 - RATES[state]) ** 2 + (_DISPERSION * rate * (1 - rate)) ** 2
            size = max(rate * (1 - rate) / variance - 1, 1.0)
            a, b = size * rate, size * (1 - rate)
            out[state] = math.lgamma(a + lost) - math.lgamma(a) + math.lgamma(b + passed) - math.lgamma(b)
            out[state] += math.lgamma(size) - math.lgamma(size + count)
            most = max(most, out[state])
    for state in range(STATES if count > 1 else 0):
        out[state] = math.exp(max(out[state] - most, -100.0))


@scalar_step
def advance(row: Floats, habits: Floats, kind: int, clock: float) -> tuple[float, float]:
    """Let time pass until `clock`, in which a spell may end or begin.

    Gives the chance that one has just begun, and the derivative of an older one's chance in ln youth.
    """
    typical, youth = habits[TYPICAL_GAP, 0], youth_of(habits)
    gap = clock - row[SEEN]
    if not row[SEEN]:
        row[0], row[GAP], row[SEEN], row[BEGAN], gap = 1.0, typical, clock, clock, typical
    elif gap and row[0] > 0.5:
        row[GAP] += (min(gap, 10 * row[GAP]) - row[GAP]) / 16
        if kind == NARROW:
            habits[TYPICAL_GAP, 1] = min(habits[TYPICAL_GAP, 1] + 1, 1_000.0)
            habits[TYPICAL_GAP, 0] += (min(gap, 10 * typical) - typical) / habits[TYPICAL_GAP, 1]
    lasts, trouble = _lasts(row, clock, youth), 1 - row[0]
    lean = TAIL * youth * (1 / (youth + row[SEEN] - row[BEGAN]) - 1 / (youth + clock - row[BEGAN]))
    # Of the spells that began in a long gap, only the last few are still on.
    onset = min(math.exp(habits[kind, 0]) / typical * gap / (1 + gap / youth), _MOST_ONSET)
    row[0], row[SEEN] = (1 - lasts * trouble) * (1 - onset), clock
    row[SENSITIVITY] = row[SENSITIVITY] * lasts * (1 - onset) + onset * (1 - lasts * trouble)
    for state in range(1, STATES):  # a spell may also give way to another
        row[state] = row[state] * lasts * (1 - onset) + onset * _ONSETS[state]
    return onset, trouble * lasts * (1 - onset) * lean


@scalar_step
def update(
    row: Floats, habits: Floats, kind: int, onset: float, lean: float, others: Floats, likelihoods: Floats
) -> None:
    """Bayes' rule, after `advance`. `others[s]` is the chance that nothing else is worse than state s."""
    healthy, total, fresh, trouble, above, likelihood = row[0], 0.0, 0.0, 0.0, 0.0, 0.0
    for state in range(STATES - 1, -1, -1):
        likelihood = others[state] * likelihoods[state] + above
        above += max(others[state] - (others[state - 1] if state else 0.0), 0.0) * likelihoods[state]
        row[state] *= likelihood
        trouble, total = total, total + row[state]
        fresh += onset * _ONSETS[state] * likelihood
    for state in range(STATES):
        row[state] /= total
    if 1e-12 < healthy < 1 - 1e-12:
        row[BEGAN] += min(fresh / trouble, 1.0) * (row[SEEN] - row[BEGAN])
        older = max(trouble - fresh, 0.0) / max(1 - healthy - onset, 1e-12)  # its likelihood
        _climb(habits, YOUTH, lean * (older - likelihood) / total, 0.0, 10.0)
        odds_slope = min(row[SENSITIVITY] / (healthy * (1 - healthy)), 1.0)
        _climb(habits, kind, odds_slope * (healthy - row[0]), -14.0, -2.0)
        row[SENSITIVITY] = odds_slope * row[0] * max(1 - row[0], 0.0)


@inlined
def is_suspect(row: Floats) -> bool:
    loss = 0.0
    for state in range(STATES):
        loss += row[state] * RATES[state]
    return loss > 2e-3 or row[0] < 0.7


@scalar_step
def survival(row: Floats, clock: float, youth: float, hope: float) -> tuple[float, float]:
    """The chance that the part passes a packet, and the same with what a trial would reveal allowed for.

    A trial of a part in a spell costs about one loss, or one report's losses. If the spell is over, which
    has chance q, all the packets gain that would have avoided it for the rest of the spell: about H. The
    best schedule of inspections (Barlow, Hunter and Proschan, 1963) so divides the risk by 1 + H·q²/(2 − q).
    """
    lasts, loss, risk = _lasts(row, clock, youth), 0.0, 0.0
    healed, packets = 1 - lasts * (1 - row[0]), (youth + clock - row[BEGAN]) / (TAIL * row[GAP])
    gain = hope * packets * healed**2 / (2 - healed)
    for state in range(1, STATES):
        share = lasts * row[state] * RATES[state]
        loss, risk = loss + share, risk + share / (1 + gain * min(RATES[state] * row[PACKETS], 1.0))
    return 1 - loss, 1 - risk
