"""Puts the forecast's term of an explanation down to the signals that it came from."""

from collections.abc import Mapping

import numpy as np

from ...protocol import Id
from ..numeric.arrays import Keys, Rows
from .behaviour import Behaviour
from .signals import SOURCES, Seeds, Signals

_READS, _SMALL = 4_000, 0.1


def split_forecast(
    behaviour: Behaviour, found: Signals, at: Rows, terms: list[dict[str, float]], size: int
) -> None:
    """Change the `terms` of the candidates `at`. A source gets what it adds to the sources before it."""
    inputs, parts, offsets = found.inputs[at], found.parts[at], []
    known = inputs.copy()
    known[:, [column for columns in SOURCES.values() for column in columns]] = 0
    for count, columns in enumerate([[], *map(list, SOURCES.values())], 1):
        known[:, columns] = inputs[:, columns]
        offsets.append(
            behaviour.offsets(behaviour.forecast.predict(known, np.log(parts[:, :count].sum(1))), size)
        )
    for each, gains, offset in zip(terms, np.diff(offsets, axis=0).T, offsets[-1].tolist(), strict=True):
        whole = each.pop("(forecast)", 0.0)
        gains = gains * (
            max(whole / offset, 0) if offset > _SMALL else 1
        )  # the policy weighs the forecast too
        for source, term in zip(
            ("popularity", *SOURCES), [whole - gains.sum().item(), *gains.tolist()], strict=True
        ):
            if term:
                each[f"({source})"] = each.get(f"({source})", 0.0) + term


def name_seeds(
    behaviour: Behaviour,
    found: Signals,
    keys: Keys,
    terms: list[dict[str, float]],
    ids: Mapping[int, Id],
    asker: int,
) -> None:
    """Add to `(history)` and `(user)` the item that each of these has the most affinity to."""
    for name, seeds in zip(("(history)", "(user)"), found.seeds, strict=True):
        for each, seed in zip(terms, _strongest(behaviour, seeds, keys, asker).tolist(), strict=True):
            if seed >= 0 and name in each:
                each[f"{name} {ids[seeds.keys.item(seed)]}"] = each.pop(name)


def _strongest(behaviour: Behaviour, seeds: Seeds, keys: Keys, asker: int) -> Rows:
    """A seed for each key, or -1."""
    items, walker = behaviour.baskets.items, behaviour.walker
    rows, strengths = items.find(keys), [np.zeros(len(keys))]
    for seed, weight in zip(items.find(seeds.keys), seeds.weights, strict=True):
        affinity = walker.walk(np.array([seed]), np.ones(1), asker, _READS)
        strengths.append(weight * walker.read(affinity, rows)[0])
    return np.argmax(strengths, 0) - 1
