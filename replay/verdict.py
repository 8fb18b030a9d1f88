"""Who won, in a sentence, from the paired differences between the best policy and each of the others."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_MOST_NAMED = 3


class Difference(NamedTuple):
    """With its 95% interval, which is NaN if there is none."""

    value: float
    low: float
    high: float

    def number(self, value: float, sign: str = "") -> str:
        """To two digits of the interval's width, and to as many more as show on which side of 0 it lies."""
        sizes = [(self.high - self.low) / 2, 10 * abs(self.low), 10 * abs(self.high)]
        size = 10 * abs(self.value) if math.isnan(self.low) else min(sizes)
        digits = min(max(1 - math.floor(math.log10(size)), 0), 6) if size > 1e-9 else 0
        return f"{value:{sign}z,.{digits}f}".replace("-", "−")

    @property
    def interval(self) -> str:
        return f"{self.number(self.low)} to {self.number(self.high)}"

    def __str__(self) -> str:
        return self.number(self.value) + ("" if math.isnan(self.low) else f" (95% interval: {self.interval})")


class Verdict(NamedTuple):
    best: str  # by its mean
    leads: Mapping[str, Difference]  # of the best over each of the others

    @property
    def runner_up(self) -> str | None:
        return min(self.leads, key=lambda name: self.leads[name].value, default=None)

    @property
    def ties(self) -> list[str]:
        """Those that the data cannot tell from the best, closest first."""
        ties = [name for name, lead in self.leads.items() if not lead.low > 0]
        return sorted(ties, key=lambda name: self.leads[name].value)

    @property
    def winner(self) -> str | None:
        return None if self.ties or not self.leads else self.best

    def sentence(self, measure: str) -> str:
        if self.runner_up is None:
            return f"There is nothing to compare {self.best} with."
        lead = self.leads[self.runner_up]
        if not self.ties:
            return f"{self.best} wins: in {measure} it leads the runner-up, {self.runner_up}, by {lead}."
        if math.isnan(lead.low):
            claim = f"{self.best} leads {self.runner_up} by {lead} in {measure}"
            return f"{claim}, but one seed cannot tell whether that is luck."
        return (
            f"{self.best} is ahead, but the data cannot tell it from {_listed(self.ties)}: in {measure} it "
            f"leads {self.ties[0] if self.ties[1:] else 'that'} by {self.leads[self.ties[0]]}."
        )


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
