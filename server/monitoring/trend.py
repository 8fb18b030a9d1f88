"""Whether events keep their usual share of trials: reports of decisions, or clicks of lists."""

import msgspec
from msgspec.structs import replace

_EXPECTED = 20  # events that a stretch of trials would usually bring, before it is judged
_LOW = 0.2  # of the usual share. By chance, a stretch falls under it 3 times in a million.
_MEMORY_S = 86_400.0  # the half-life of what is usual, and how long a lower share takes to become usual


class Totals(msgspec.Struct, frozen=True, array_like=True):
    trials: float = 0.0
    events: float = 0.0

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(self.trials - other.trials, self.events - other.events)

    @property
    def share(self) -> float:
        return self.events / max(self.trials, 1)


class Trend(msgspec.Struct, frozen=True):
    """Judges running totals a stretch at a time. A lapse is a run of stretches with too few events."""

    usual: Totals = Totals()
    latest: Totals = Totals()
    judged: Totals = Totals()  # at the end of the last stretch
    sound: Totals = Totals()  # at the end of the last one that had enough
    sound_s: float = 0.0
    lapsed_s: float | None = None  # when the lapse was first seen

    @property
    def lapse(self) -> Totals:
        return self.latest - self.sound

    def restarted(self) -> "Trend":
        """With nothing taken as usual."""
        return Trend(latest=self.latest, judged=self.latest, sound=self.latest)

    def advanced(self, totals: Totals, now_s: float) -> "Trend":
        trend, stretch, lapse = replace(self, latest=totals), totals - self.judged, totals - self.sound
        is_whole = self._expected(stretch) >= _EXPECTED
        if self.lapsed_s is not None:
            if not self._is_low(lapse):  # the events were only late
                return trend._ended(lapse, now_s)
            if lapse.events >= 1 and now_s - self.lapsed_s > _MEMORY_S:
                return replace(trend, usual=Totals())._ended(lapse, now_s)
        if not is_whole:
            return trend
        if self._is_low(stretch):
            return replace(trend, judged=totals, lapsed_s=self.lapsed_s or now_s)
        return trend._ended(stretch, now_s)

    def _expected(self, stretch: Totals) -> float:
        return stretch.trials * min(max(self.usual.events, 1) / max(self.usual.trials, 1), 1)

    def _is_low(self, stretch: Totals) -> bool:
        """Until the usual share is known, only a stretch with no event at all is."""
        return stretch.events < (_LOW * self._expected(stretch) if self.usual.events >= _EXPECTED else 1)

    def _ended(self, stretch: Totals, now_s: float) -> "Trend":
        kept = 0.5 ** min(max(now_s - self.sound_s, 0) / _MEMORY_S, 1)
        usual = Totals(kept * self.usual.trials + stretch.trials, kept * self.usual.events + stretch.events)
        return Trend(usual, self.latest, self.latest, self.latest, now_s)
