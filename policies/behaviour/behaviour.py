"""All that a model knows of what users did, and the shortlist that this gives a visit."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ...protocol import Id
from ..base import Draw
from ..catalogue.arms import Arms, Packed
from ..catalogue.features import keys_of
from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.kernels import Singles
from ..state import Saved, Tree
from . import past
from .affinity import Walker
from .baskets import LARGEST, Baskets
from .forecast import Example, Forecast
from .past import Past, Summary
from .signals import Input, Pool, Signals, signals

SHORTLIST = 64
PROBIT_SLOPE = 0.42
"""About how much Φ⁻¹(p) grows with ln p, at the chances that lists have."""

_SHOWN_INPUTS = np.array(
    [Input.HISTORY, Input.USER, Input.LASTING, Input.PASSES, Input.POPULARITY, Input.LIKE_HISTORY], np.intp
)
"""The inputs that the policy gets as features, in the order of `SIGNALS`."""
_ALL_TRAIN, _LEAST_TRAIN = 10_000, 1 / 64
_SCARCE, _MOST_SPLITS = 8_000, 4
_HISTORIES = (0, 1, 1, 2, 2, 2, 4)  # lengths, in examples
_QUIET = 100  # clicks with no interaction between them
_PAST_QUOTA = 32  # one in so many baskets counts


class Basket(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """An interaction, as far as all workers need it."""

    keys: bytes
    user: int = 0
    type: int = past.INTERACTION
    examples: list[Example] = []
    repeats: bytes = b""  # for each item, whether the user had used it before; empty if that is not known


class Shortlist(NamedTuple):
    """The candidates that have signals."""

    rows: Rows  # ascending
    signals: Singles  # (rows, SIGNALS)
    source: Signals | None = None  # for `explain`

    def pack(self, arms: Arms) -> Packed:
        return Packed([arms.ids[row] for row in self.rows.tolist()], signals=self.signals.tobytes())

    @staticmethod
    def unpack(packed: Packed, pool: Pool) -> "Shortlist":
        rows = pool.keys.find(keys_of(packed.ids))
        order = np.argsort(rows)[np.count_nonzero(rows < 0) :]
        return Shortlist(rows[order], packed.signal_matrix[order])


class Behaviour:
    def __init__(self) -> None:
        self.baskets, self.forecast = Baskets(), Forecast()
        self.walker = Walker(self.baskets)
        self.types: list[int] = []  # the first few that came
        self.interactions = 0
        self.quiet = _QUIET  # clicks since the last interaction

    def shortlist(
        self, pool: Pool, stored: Pool, history: Keys, user: int, own: Past, size: int, worth: Floats | None
    ) -> Shortlist:
        """The `size` candidates that are likeliest to be used, or to earn most by their `worth`."""
        found = signals(
            self.baskets, self.walker, pool, stored, history, own.summary(history, self.types), user
        )
        logs = merit = self.forecast.predict(found.inputs, found.guess)
        if worth is not None:
            merit = logs + np.log(worth[found.rows] + 1e-30)
        is_cut = len(found.rows) < len(pool.rows)
        top = np.sort(np.argsort(-merit, kind="stable")[:size]) if is_cut else slice(None)
        inputs, logs = found.inputs[top], logs[top]
        if not self.forecast.examples:  # clicks alone made the baskets, and the policy knows who got those
            inputs[:, Input.POPULARITY] = 0
            logs = logs - np.log(found.parts[top, 0] * self._size(pool.size))
        elif is_cut and len(logs):  # however low the forecast is, those that it left out are no likelier
            logs = logs + max(-math.log(self._size(pool.size)) - float(np.sort(logs)[len(logs) // 2]), 0)
        columns = np.column_stack((inputs[:, _SHOWN_INPUTS], self.offsets(logs, pool.size)))
        return Shortlist(found.rows[top], columns, found)

    def _size(self, candidates: int) -> int:
        return max(candidates, len(self.baskets.items))

    def offsets(self, logs: Singles, size: int) -> Singles:
        """The forecast as a change of η from that of an average item. It counts more as it is trained."""
        trust = (self.forecast.examples + 5) / (self.forecast.examples + 20)
        return (trust * PROBIT_SLOPE * (np.minimum(logs, 0) + math.log(self._size(size)))).astype(np.float32)

    def trains_on(self, draw: Draw) -> bool:
        """Whether an interaction becomes an example. Later ones seldom do, as that costs what a list does."""
        return draw.salt < 2**64 * max((_ALL_TRAIN / (self.interactions + 1)) ** 2, _LEAST_TRAIN)

    def basket(self, items: Sequence[Id], user: int, kind: int, draw: Draw) -> Basket:
        keys = keys_of([*dict.fromkeys(map(str, items))])
        if len(keys) > LARGEST:
            keys = keys[np.sort(draw.rng.choice(len(keys), LARGEST, replace=False))]
        return Basket(keys.tobytes(), user, kind)

    def with_examples(self, basket: Basket, pool: Pool, own: Past, draw: Draw) -> Basket:
        """While examples are scarce, a larger basket is split in several ways."""
        keys = np.frombuffer(bytearray(basket.keys), np.uint64)
        count = min(1 + len(keys) // 4, _MOST_SPLITS) if self.forecast.examples < _SCARCE else 1
        found = [self._example(keys, basket.user, pool, own, draw.rng) for _ in range(count)]
        summary = found[0][1]
        used = summary.keys[summary.columns[:, past.USES] > 0]
        repeats = (keys[:, None] == used).any(1).tobytes() if summary.uses else b""
        return msgspec.structs.replace(basket, examples=[each for each, _ in found if each], repeats=repeats)

    def _example(
        self, keys: Keys, user: int, pool: Pool, own: Past, rng: np.random.Generator
    ) -> tuple[Example | None, Summary]:
        """A basket of one item is foretold from the user's latest ones."""
        length, shuffled = _HISTORIES[rng.integers(len(_HISTORIES))], rng.permutation(keys)
        history, wanted = shuffled[: (cut := min(length, len(keys) - 1))], shuffled[cut:]
        summary = own.summary(history, self.types, before_visit=True)
        if len(keys) == 1 and length and summary.uses:
            history = summary.latest[-length:]
            history = history[history != keys[0]]
            summary = own.summary(history, self.types, before_visit=True)
        found = signals(self.baskets, self.walker, pool, pool, history, summary, user)
        candidates = pool.arms.keys[found.rows][:, None]
        (kept,) = (candidates != history).all(1).nonzero()
        if not len(kept):
            return None, summary
        is_wanted = (candidates[kept] == wanted).any(1)
        return self.forecast.example(
            found.inputs[kept], found.guess[kept], is_wanted, len(wanted), rng
        ), summary

    def learn(self, basket: Basket) -> None:
        self.interactions, self.quiet = self.interactions + 1, 0
        if basket.type != past.INTERACTION and basket.type not in self.types and len(self.types) < past.TYPES:
            self.types.append(basket.type)
        if self.baskets.is_over_quota(basket.user) and self.interactions % _PAST_QUOTA:
            return
        self.baskets.add(keys := np.frombuffer(bytearray(basket.keys), np.uint64), basket.user)
        if basket.repeats:
            self.baskets.count_repeats(keys, np.frombuffer(basket.repeats, np.bool_))
        for example in basket.examples:
            self.forecast.learn(example)

    def learn_click(self, history: Sequence[Id], clicked: Sequence[Id], user: int) -> None:
        """Where no interactions come, a click and its history stand in for one."""
        self.quiet += 1
        if self.quiet > _QUIET and not (self.baskets.is_over_quota(user) and self.quiet % _PAST_QUOTA):
            self.baskets.add(keys_of([*dict.fromkeys(map(str, [*clicked, *history[-4:]]))][:LARGEST]), user)

    def save(self) -> Tree:
        parts = {"baskets": self.baskets.save(), "forecast": self.forecast.save()}
        counts = {"interactions": self.interactions, "quiet": self.quiet}
        return parts | counts | {"types": np.array(self.types, np.uint64)}

    def restore(self, saved: Saved) -> None:
        self.baskets.restore(saved.part("baskets"))
        self.forecast.restore(saved.part("forecast"))
        self.types = saved.keys("types")[: past.TYPES].tolist()
        self.interactions, self.quiet = saved.count("interactions"), saved.count("quiet")
