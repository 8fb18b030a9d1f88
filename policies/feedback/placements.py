"""A reading curve for each placement."""

import msgspec
import numpy as np

from ...protocol import Error, limits
from ...protocol.errors import quote
from ..decision import Decision
from ..state import Saved, Tree
from .clicks import by_position, clicks_in
from .reading import ReadingCurve
from .reports import SILENCE, Lesson, Report


class Placements:
    """None stands for a request that names no placement."""

    def __init__(self) -> None:
        self.curves: dict[str | None, ReadingCurve] = {None: ReadingCurve()}

    def curve(self, placement: str | None) -> ReadingCurve:
        return self.curves.get(placement) or ReadingCurve()

    def check(self, placement: str) -> None:
        if placement not in self.curves and len(self.curves) > limits.PLACEMENTS:
            raise Error(
                "limit_exceeded",
                f"The model has {limits.PLACEMENTS} placements, so {quote(placement)} cannot be added; "
                "name the kind of place, and put the rest in `context`",
            )

    def count(self, lesson: Lesson, placement: str | None) -> ReadingCurve:
        """Tell the placement's curve where the clicks fell."""
        curve = self.curve(placement)
        if len(self.curves) <= limits.PLACEMENTS:
            self.curves[placement] = curve
        if lesson.before is not None:
            _count(curve, lesson.decision, lesson.before, -1.0)
        _count(curve, lesson.decision, lesson.after or SILENCE, 1.0)
        return curve

    def save(self) -> Tree:
        curves = {str(at): curve.save() for at, curve in enumerate(self.curves.values())}
        return curves | {"names": np.array([*msgspec.msgpack.encode([*self.curves])], np.int32)}

    def restore(self, saved: Saved) -> None:
        names = bytes(saved.array("names", None, dtype=np.int32).tolist())
        for at, name in enumerate(msgspec.msgpack.decode(names, type=list[str | None])):
            self.curves[name] = ReadingCurve()
            self.curves[name].restore(saved.part(str(at)))


def _count(curve: ReadingCurve, decision: Decision, report: Report, sign: float) -> None:
    clicks = clicks_in(decision, report)
    curve.told = curve.told + 1 if report.seen is not None or clicks is None else 0
    if report.seen != 0 and clicks is not None:
        order, estimates = by_position(decision, report)
        where = {at: clicks[key] for at, key in enumerate(map(str, order) if clicks else ()) if key in clicks}
        curve.count(estimates, where, sign)
        if report.seen and order:
            curve.leaving.count(report.seen, len(order), min(where, default=None), sign)
