"""A model's history: sums over slots of time, in a ring for each length of slot."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from .latency import BUCKETS

STEPS_S = (5, 120, 3_600)
SLOTS = 180


class Sums(NamedTuple):
    """Outcomes fall in the slot in which they began to count."""

    decisions: float = 0
    feedback: float = 0
    policy_outcomes: float = 0
    policy_reward: float = 0
    baseline_outcomes: float = 0
    baseline_reward: float = 0
    policy_successes: float = 0
    baseline_successes: float = 0
    unrecorded: float = 0
    refused_decisions: float = 0
    refused_feedback: float = 0


_FIRST = Sums._fields.index("policy_successes")  # a row of format 1 ends after these and the latencies
_NO_LATENCIES = (0,) * BUCKETS


def as_row(
    sums: Sums, latencies: Sequence[float] = _NO_LATENCIES, batch_latencies: Sequence[float] = _NO_LATENCIES
) -> bytes:
    return msgspec.msgpack.encode([*sums[:_FIRST], *latencies, *sums[_FIRST:], *batch_latencies])


class Slot(NamedTuple):
    start_s: int
    sums: Sums
    latencies: Sequence[float]  # of /recommend, by bucket
    batch_latencies: Sequence[float]

    @staticmethod
    def of(start_s: int, row: list[float]) -> "Slot":
        first, latencies, rest = Sums(*row[:_FIRST]), row[_FIRST:][:BUCKETS], row[_FIRST + BUCKETS :]
        rest = rest or [first.policy_reward, first.baseline_reward, *_NO_LATENCIES]
        return Slot(start_s, Sums(*first[:_FIRST], *rest[:-BUCKETS]), latencies, rest[-BUCKETS:])


class Stretch(NamedTuple):
    """The latest `length` slots of one ring."""

    step_s: int
    length: int
    now_s: float

    @property
    def _numbers(self) -> range:
        end = int(self.now_s // self.step_s) + 1
        return range(end - self.length, end)

    @property
    def fields(self) -> list[str]:
        return [f"{self.step_s}:{number % SLOTS}" for number in self._numbers]

    def slots(self, stored: Sequence[bytes | None]) -> list[Slot]:
        """From the values of its `fields`: oldest first, and none for a time when nothing happened."""
        rows = map(msgspec.msgpack.decode, filter(None, stored))
        return [Slot.of(number * self.step_s, row) for number, row in rows if number in self._numbers]
