"""Outages and brownouts: where success is the norm, a hidden Markov model of each part that can fail.

An arm's parts are its id and, for a link, its two nodes or, for an item, the id within each category of the
context. A part is healthy or in a *spell* in which it loses one of `RATES`, on top of the usual losses that
the posterior predicts. The worst of an arm's parts decides. What a spell explains does not reach the
posterior, so that is intact when the spell ends.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..base import Observation, Query, Scores
from ..catalogue.arms import Arms
from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.kernels import Buckets, find, inlined, kernel, mixed, scalar_step
from ..numeric.slots import Slots
from ..state import Saved, Tree
from .fast.compiled_posterior import CompiledPosterior

RATES = np.array([0.0, *expit(np.linspace(-9, 1.5, 22)), 0.9999])
"""Healthy; brownouts from 0.01% to 82%; and dead."""
STATES = len(RATES)
_ONSETS = np.array([0.0, *[0.5 / (STATES - 2)] * (STATES - 2), 0.5])
"""The chance of each rate, when a spell begins."""

LINK_OR_ITEM, NODE, CATEGORY = range(3)
"""The kinds of part. Each kind has a row of its onsets, its exposure in ticks, and the mean gap."""
_FIRST_KINDS = ((1.0, 1e4, 1.0), (1.0, 4e4, 1.0), (1.0, 2e4, 1.0))

SEEN, GAP, PACKETS, BEGAN, IS_DOWN, IS_SUSPECT, ONSETS, EXPECTED, OWNER, WIDTH = range(STATES, STATES + 10)
"""A row holds the chance of each state; the tick when the part was last examined; the mean gap between such
ticks while it is healthy; the packets in its last report; the mean tick when its spell began; whether the
spell is certain; how many it has had, and how many its kind would have had; and 53 bits of its id's key."""

YOUTH, TAIL = 20.0, 1.5
"""A spell outlasts n gaps with chance (1 + n / YOUTH)^−TAIL."""
_MOST_ONSET, _DISPERSION = 0.05, 0.25
_MOST_ROWS, _BITS = 2**18, 4_096
DONE, LACKS_ROWS, LACKS_USUAL = range(3)


@inlined
def part_count(ends: Keys, categories: Keys) -> int:
    return 3 if len(ends) else 1 + len(categories)


@inlined
def part_key(keys: Keys, ends: Keys, categories: Keys, arm: int, part: int) -> np.uint64:
    if part == 0:
        return keys[arm]
    return ends[arm, part - 1] if len(ends) else mixed(keys[arm] ^ categories[part - 1])


@inlined
def _lasts(row: Floats, clock: float, youth: float) -> float:
    """The chance that a spell has lasted since the part was last examined."""
    start = row[BEGAN] - youth * row[GAP]
    share = (row[SEEN] - start) / (clock - start)
    return share * math.sqrt(share)


@scalar_step
def _likelihoods(out: Floats, usual: float, doubt: float, outcome: float, count: float) -> None:
    """Of the outcome in each state, up to a factor. `doubt` is the variance of the `usual` rate of loss.

    A count is beta-binomial: rates vary between reports, so no number of packets gives certainty.
    """
    lost, passed = count * (1 - outcome), count * outcome
    for state in range(STATES):
        rate = usual + RATES[state] * (1 - usual)
        if count <= 1:
            out[state] = (
                (1 - rate if passed else rate)
                if count == 1 and not lost * passed
                else (rate**lost * (1 - rate) ** passed)
            )
            continue
        variance = doubt * (1 - RATES[state]) ** 2 + (_DISPERSION * rate * (1 - rate)) ** 2
        size = max(rate * (1 - rate) / variance - 1, 1.0)
        a, b = size * rate, size * (1 - rate)
        out[state] = math.lgamma(a + lost) - math.lgamma(a) + math.lgamma(b + passed) - math.lgamma(b)
        out[state] += math.lgamma(size) - math.lgamma(size + count)
    if count > 1:
        most = out[0]
        for state in range(STATES):
            most = max(most, out[state])
        for state in range(STATES):
            out[state] = math.exp(max(out[state] - most, -200.0))


@scalar_step
def _advance(row: Floats, kind: Floats, clock: float, youth: float) -> float:
    """Let time pass until `clock`: a spell may end or begin. Gives the chance that one has just begun."""
    if not row[SEEN]:
        row[0], row[GAP], row[SEEN], row[BEGAN] = 1.0, kind[2], clock - 1, clock - 1
        gap = kind[2]
    else:
        gap = clock - row[SEEN]
    if not gap:
        return 0.0
    if row[0] > 0.5:
        row[GAP] += (min(gap, 10 * row[GAP]) - row[GAP]) / 16
        kind[2] += (min(gap, 10 * kind[2]) - kind[2]) / 256
    lasts, hazard = _lasts(row, clock, youth), kind[0] / kind[1]
    healthy, usual_onset = 1 - lasts * (1 - row[0]), min(hazard * gap, _MOST_ONSET)
    onset = min(usual_onset * (1 + row[ONSETS]) / (1 + row[EXPECTED]), 2 * _MOST_ONSET)
    kind[1] += healthy * usual_onset / hazard
    row[EXPECTED] += healthy * usual_onset
    row[0], row[SEEN] = healthy * (1 - onset), clock
    for state in range(1, STATES):  # a spell may also give way to another
        row[state] = row[state] * lasts * (1 - onset) + onset * _ONSETS[state]
    return onset


@scalar_step
def _filter(row: Floats, kind: Floats, onset: float, others: Floats, likelihoods: Floats) -> None:
    """Bayes' rule for one part, where `others[s]` is the chance that no other part is worse than s."""
    total = fresh = trouble = above = 0.0
    for state in range(STATES - 1, -1, -1):
        likelihood = others[state] * likelihoods[state] + above
        above += (others[state] - (others[state - 1] if state else 0.0)) * likelihoods[state]
        row[state] *= likelihood
        trouble, total = total, total + row[state]
        fresh += onset * _ONSETS[state] * likelihood
    for state in range(STATES):
        row[state] /= total
    if trouble:
        row[BEGAN] += min(fresh / trouble, 1.0) * (row[SEEN] - row[BEGAN])
    if row[0] < 0.1 and not row[IS_DOWN]:
        row[IS_DOWN], row[ONSETS], kind[0] = 1.0, row[ONSETS] + 1, kind[0] + 1
    elif row[0] > 0.5:
        row[IS_DOWN] = 0.0


@inlined
def _is_suspect(row: Floats) -> bool:
    loss = 0.0
    for state in range(STATES):
        loss += row[state] * RATES[state]
    return row[SEEN] > 0 and (loss > 2e-3 or row[0] < 0.7)


@kernel
def learn(
    buckets: Buckets,
    known: Keys,
    values: Floats,
    kinds: Floats,
    suspects: Rows,
    clock: float,
    youth: float,
    keys: Keys,
    ends: Keys,
    categories: Keys,
    outcomes: Floats,
    counts: Floats,
    usual: Floats,
    doubts: Floats,
    failed_node: np.uint64,
) -> tuple[int, Floats]:
    """Learn each arm's outcome. Gives `DONE`, and the counts that are left for the posterior to learn.

    Or it learns nothing, and says what it lacks: a row, or the `usual` rates of loss, which plain successes
    do not need. `suspects` counts the parts that may be in a spell, by the low bits of their keys.
    """
    parts, left = part_count(ends, categories), counts.copy()
    rows = np.empty((len(keys), parts), np.intp)
    for arm in range(len(keys)):
        if not len(usual) and (outcomes[arm] < 1 or counts[arm] > 1):
            return LACKS_USUAL, left
        for part in range(parts):
            rows[arm, part] = find(buckets, known, part_key(keys, ends, categories, arm, part))
            if rows[arm, part] < 0:
                return LACKS_ROWS, left

    likelihoods, others, onsets = np.empty(STATES), np.empty(STATES), np.empty(parts)
    at_most = np.empty((parts, STATES))  # each part's cumulative chances
    for arm in range(len(keys)):
        outcome, count = outcomes[arm], counts[arm]
        if count < 0 and (outcome > 0 or count < -1):
            continue  # only a single loss can be taken back
        rate, doubt = (usual[arm], doubts[arm]) if len(usual) else (0.0, 0.0)
        _likelihoods(likelihoods, rate, doubt, outcome, count)
        for part in range(parts):
            row, key = values[rows[arm, part]], known[rows[arm, part]]
            suspects[key % np.uint64(_BITS)] -= int(row[IS_SUSPECT])
            kind = kinds[LINK_OR_ITEM if part == 0 else NODE if len(ends) else CATEGORY]
            onsets[part], below = _advance(row, kind, clock, youth), 0.0
            row[PACKETS] = max(count, 1.0)
            row[OWNER] = (key if len(ends) else keys[arm]) >> np.uint64(11)
            for state in range(STATES):
                at_most[part, state] = below = below + row[state]
        is_at_node = False
        for part in range(1, parts if outcome < 1 and count > 0 else 0):
            is_at_node |= known[rows[arm, part]] == failed_node

        total = explained = below = 0.0
        for state in range(STATES if outcome < 1 else 0):
            worst = 1.0
            for part in range(parts):
                worst *= at_most[part, state]
            share, below = (worst - below) * likelihoods[state], worst
            total += share
            if count <= 1 or not state:
                explained += share * (1 - RATES[state]) * rate / (rate + RATES[state] * (1 - rate))
        if total > 0 and (outcome == 0 or count > 1):
            left[arm] *= 0.0 if is_at_node else explained / total

        for part in range(parts):
            row, key = values[rows[arm, part]], known[rows[arm, part]]
            for state in range(STATES):
                others[state] = 1.0
                for other in range(0 if is_at_node else parts):
                    others[state] *= 1.0 if other == part else at_most[other, state]
            if key == failed_node or not is_at_node:
                kind = kinds[LINK_OR_ITEM if part == 0 else NODE if len(ends) else CATEGORY]
                _filter(row, kind, onsets[part], others, likelihoods)
            suspects[-1] -= int(row[IS_SUSPECT])
            row[IS_SUSPECT] = _is_suspect(row)
            suspects[key % np.uint64(_BITS)] += int(row[IS_SUSPECT])
            suspects[-1] += int(row[IS_SUSPECT])
    return DONE, left


@scalar_step
def _survival(row: Floats, clock: float, youth: float, hope: float) -> tuple[float, float]:
    """The chance that the part passes a packet, and the same with what a trial would reveal allowed for.

    A trial of a part in a spell costs about one loss, or one report's losses. If the spell is over, which
    has chance q, all the packets gain that would have avoided it for the rest of the spell: about H. So
    the risk is divided by 1 + H·q²/(2 − q), as in the optimal inspection of Barlow, Hunter and Proschan (1963).
    """
    lasts, loss, risk = _lasts(row, clock, youth), 0.0, 0.0
    healed, packets = 1 - lasts * (1 - row[0]), (youth + (clock - row[BEGAN]) / row[GAP]) / TAIL
    gain = hope * packets * healed**2 / (2 - healed)
    for state in range(1, STATES):
        share = lasts * row[state] * RATES[state]
        loss, risk = loss + share, risk + share / (1 + gain * min(RATES[state] * row[PACKETS], 1.0))
    return 1 - loss, 1 - risk


@kernel
def apply(
    buckets: Buckets,
    known: Keys,
    values: Floats,
    suspects: Rows,
    clock: float,
    youth: float,
    hope: float,
    keys: Keys,
    ends: Keys,
    categories: Keys,
    rows: Rows,
    estimates: Floats,
    scores: Floats,
) -> None:
    """Lower the estimates and scores of those `rows` that have a suspect part."""
    for at, arm in enumerate(rows):
        for part in range(part_count(ends, categories)):
            key = part_key(keys, ends, categories, arm, part)
            if not suspects[key % np.uint64(_BITS)]:
                continue
            row = values[find(buckets, known, key)]
            if row[IS_SUSPECT]:
                passes, hoped = _survival(row, clock, youth, hope)
                estimates[at] *= passes
                scores[at] *= hoped


HOPE = 1.0
_NO_KEYS, _NOT_YET = np.empty(0, np.uint64), np.empty(0)


class Outages:
    def __init__(self) -> None:
        self.rows, self.kinds, self.clock = Slots(WIDTH), np.array(_FIRST_KINDS), 0.0
        self._index()

    def _index(self) -> None:
        size = len(self.rows)
        keys = self.rows.keys[:size][self.rows.values[:size, IS_SUSPECT] > 0]
        self.suspects = np.append(np.bincount((keys % _BITS).astype(np.intp), minlength=_BITS), len(keys))

    @property
    def suspect_count(self) -> int:
        return self.suspects.item(-1)

    def learn(self, observation: Observation, posterior: CompiledPosterior) -> Floats:
        """Gives the observation's weights, less what spells explain."""
        arms, rows, usual = observation.arms, self.rows, (_NOT_YET, _NOT_YET)
        parts = arms.keys, arms.end_keys, _categories(observation.context, arms, posterior)
        self.clock += 1
        while True:
            state = rows.buckets, rows.keys, rows.values, self.kinds, self.suspects, self.clock, YOUTH
            news: tuple[Any, ...] = (
                observation.outcomes,
                observation.weights,
                *usual,
                np.uint64(observation.failed_node),
            )
            status, left = learn(*state, *parts, *news)
            if status == DONE:
                return left
            if status == LACKS_USUAL:
                chances, variances = posterior.predict(observation.context, arms)
                usual = _usual_rates(chances, variances)
            else:
                if len(rows) > _MOST_ROWS:
                    self._keep(np.argsort(np.argsort(self._column(SEEN), kind="stable")) >= len(rows) // 2)
                rows.add(_all_keys(*parts))

    def lower(self, scores: Scores, query: Query, posterior: CompiledPosterior, scale: float) -> None:
        arms, rows = query.arms, self.rows
        parts = arms.keys, arms.end_keys, _categories(query.context, arms, posterior)
        apply(
            rows.buckets,
            rows.keys,
            rows.values,
            self.suspects,
            self.clock + 1,
            YOUTH,
            HOPE * scale,
            *parts,
            *scores,
        )

    def _column(self, at: int) -> Floats:
        return self.rows.values[: len(self.rows), at]

    def _keep(self, wanted: NDArray[np.bool_]) -> None:
        self.rows.keep(wanted)
        self._index()

    def forget(self, keys: Keys) -> None:
        self._keep(~np.isin(self._column(OWNER), (keys >> np.uint64(11)).astype(float)))

    def save(self) -> Tree:
        size = len(self.rows)
        return {
            "keys": self.rows.keys[:size],
            "rows": self.rows.values[:size],
            "kinds": self.kinds,
            "clock": self.clock,
        }

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("keys")
        self.rows.reset(keys, saved.array("rows", len(keys), WIDTH, low=0))
        self.kinds, self.clock = saved.array("kinds", 3, 3, low=1e-9), saved.number("clock", low=0)
        self._index()


def _categories(context: Arms, arms: Arms, posterior: CompiledPosterior) -> Keys:
    if len(arms.end_keys) or not len(frequent := posterior.context.tokens):
        return _NO_KEYS
    tokens = context.table.tokens.row(0)
    return tokens[frequent.find(tokens) >= 0]


@kernel
def _all_keys(keys: Keys, ends: Keys, categories: Keys) -> Keys:
    parts = part_count(ends, categories)
    found = np.empty(len(keys) * parts, np.uint64)
    for at in range(len(found)):
        found[at] = part_key(keys, ends, categories, at // parts, at % parts)
    return found


@kernel
def _usual_rates(chances: Floats, variances: Floats) -> tuple[Floats, Floats]:
    rates, doubts = np.empty(len(chances)), np.empty(len(chances))
    for arm in range(len(chances)):
        rates[arm] = rate = 1 - chances[arm]
        steepness = 0.64 - 2 * math.log(2 * min(rate, 1 - rate))
        doubts[arm] = (rate * (1 - rate)) ** 2 * math.expm1(min(steepness * max(variances[arm], 0.0), 20.0))
    return rates, doubts
