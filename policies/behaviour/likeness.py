"""Affinity through features: the cosine of categories and tags, the rare ones counting most, and nearness."""

import numpy as np

from ..catalogue.indexes import COUNT, EDITION, HEAD, NEXT, ROW, Ints, TokenIndex
from ..catalogue.ragged import Ragged
from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.kernels import Buckets, Singles, empty_buckets, enter, find, inlined, kernel, row_of

_MOST_TOKENS = 64  # of one item
_FEW_NUMBERS = 16  # more are taken for an embedding
_READS = 2_048  # postings, for one search


class Likeness:
    """Compares candidates with a few profiles, each a weighted sum of some items' tokens."""

    def __init__(self, index: TokenIndex, size: int, seeds: Ragged, weights: Floats) -> None:
        """`weights` is (seeds, profiles), and `size` the number of items in the index."""
        self._index, tokens = index, index.tokens
        self._rarity = tokens.buckets, tokens.keys, tokens.values, size
        self._profiles = _profiles(*self._rarity, seeds.spans, seeds.pool, weights)

    def search(self, profile: int) -> tuple[Rows, Singles]:
        """Rows that share the profile's rarer tokens, and how much."""
        index, (_, keys, weights) = self._index, self._profiles
        slots = index.tokens.find(keys)
        return _search(index.tokens.values, index.postings, index.editions, slots, weights, profile)

    def of(self, tokens: Ragged, rows: Rows) -> Floats:
        """(rows, profiles)"""
        return _cosines(*self._rarity, *self._profiles, tokens.spans, tokens.pool, rows)


@inlined
def _rarity(buckets: Buckets, keys: Keys, counts: Floats, size: int, token: np.uint64) -> float:
    """The square of its inverse document frequency. A token of one item alone links nothing."""
    count = counts[find(buckets, keys, token), COUNT]
    return np.log((size + 1) / count) ** 2 if count > 1 else 0.0


@kernel
def _profiles(
    buckets: Buckets, keys: Keys, counts: Floats, size: int, spans: Rows, pool: Keys, weights: Floats
) -> tuple[Buckets, Keys, Floats]:
    """A hash table of the seeds' tokens, and each one's weights in the profiles."""
    most = np.minimum(spans[:, 1], _MOST_TOKENS).sum()
    table, tokens = empty_buckets(most), np.empty(most, np.uint64)
    profiles, rarities, count = np.zeros((most + 1, weights.shape[1])), np.empty(_MOST_TOKENS), 0
    for seed in range(len(spans)):
        held, norm = row_of(spans, pool, seed)[:_MOST_TOKENS], 1e-9
        for k, token in enumerate(held):
            rarities[k] = _rarity(buckets, keys, counts, size, token)
            norm += rarities[k]
        for k, token in enumerate(held):
            place, count = enter(table, tokens, count, token)
            for j in range(weights.shape[1]):
                profiles[place, j] += weights[seed, j] * rarities[k] / np.sqrt(norm)
    return table, tokens[:count], profiles


@kernel
def _cosines(
    buckets: Buckets,
    keys: Keys,
    counts: Floats,
    size: int,
    table: Buckets,
    tokens: Keys,
    profiles: Floats,
    spans: Rows,
    pool: Keys,
    rows: Rows,
) -> Floats:
    found = np.zeros((len(rows), profiles.shape[1]))
    for i in range(len(rows) if len(tokens) else 0):
        norm = 1e-9
        for token in row_of(spans, pool, rows[i])[:_MOST_TOKENS]:
            norm += _rarity(buckets, keys, counts, size, token)
            place = find(table, tokens, token)
            for j in range(profiles.shape[1]):
                found[i, j] += profiles[place, j]
        for j in range(profiles.shape[1]):
            found[i, j] /= np.sqrt(norm)
    return found


@kernel
def _search(
    tokens: Floats, postings: Ints, editions: Ints, slots: Rows, profiles: Floats, profile: int
) -> tuple[Rows, Singles]:
    """A token is read whole or not at all, so the result does not depend on the order of its postings."""
    table, rows = empty_buckets(_READS), np.empty(_READS, np.uint64)
    sums, count, room = np.zeros(_READS, np.float32), 0, float(_READS)
    for place in np.argsort(
        -profiles[: len(slots), profile] / (tokens[:, COUNT][slots] + 8), kind="mergesort"
    ):
        weight, slot = profiles[place, profile], slots[place]
        if weight > 0 and tokens[slot, COUNT] <= room:
            at, room = int(tokens[slot, HEAD]) - 1, room - tokens[slot, COUNT]
            while at >= 0:
                row = postings[at, ROW]
                if postings[at, EDITION] == editions[row]:
                    found, count = enter(table, rows, count, np.uint64(row))
                    sums[found] += weight
                at = postings[at, NEXT]
    return rows[:count].view(np.intp), sums[:count]


@kernel
def nearness(numbers: Singles, seeds: Singles, weights: Floats) -> Floats:
    """(rows, profiles), from 0 to 1: how near each row's numbers are to the seeds', on a log scale.

    A number is measured against its spread among these rows, so units do not matter.
    """
    found, width = np.zeros((len(numbers), weights.shape[1])), numbers.shape[1]
    if not width:
        return found
    is_short, distances = width <= _FEW_NUMBERS, np.zeros((len(seeds), len(numbers)), np.float32)
    column = np.empty(len(numbers), np.float32)
    for k in range(width):
        total, count = 0.0, 1e-9
        for i in range(len(numbers)):
            column[i] = _warped(numbers[i, k], is_short)
            if column[i] == column[i]:
                total, count = total + column[i], count + 1
        spread = 1e-9
        for x in column:
            spread += abs(x - total / count) / count if x == x else 0.0
        gain = np.float32(1 / (spread * width))
        for j in range(len(seeds)):
            own = _warped(seeds[j, k], is_short)
            for i in range(len(numbers)):
                gap = abs(column[i] - own) * gain
                distances[j, i] += min(gap, np.float32(4 / width)) if gap == gap else np.float32(1.4 / width)
    for j in range(len(seeds)):
        for profile in range(weights.shape[1]):
            for i in range(len(numbers) if weights[j, profile] else 0):
                found[i, profile] += weights[j, profile] / (1 + 4 * distances[j, i])
    return found


@inlined
def _warped(x: float, is_short: bool) -> np.float32:
    return np.float32(np.arcsinh(x) if is_short else x)
