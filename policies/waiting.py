"""Clicks that wait for the silences of their time.

If an application reports only clicks, a list's failures come a whole feedback window after its successes.
Until then, whatever is shown most would look best, and so be shown more.
"""

from collections import deque
from collections.abc import Iterable

import msgspec

from .cascade import Lesson

LEAD = 256
"""A click waits only if it comes at least this many log entries sooner than silences do."""
MOST_BYTES = 2**25
_LAG_MEMORY = 20  # decisions
_AT_ONCE = 4  # so that no entry of the log takes long to apply

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Lesson).decode


class Waiting:
    """Lessons leave in the order they came, so a correction never overtakes what it corrects."""

    def __init__(self, lag: float = 0.0, stored: Iterable[bytes] = ()) -> None:
        self.lag = lag  # the mean number of entries until a cascade is known to have run to its end
        self._queue = deque((_decode(each).decision.version, each) for each in stored)
        self._bytes = sum(map(len, self.stored))

    @property
    def stored(self) -> list[bytes]:
        return [each for _, each in self._queue]

    def holds(self, lesson: Lesson, version: int) -> bool:
        """Meet the log's entry of this version, and keep it if it is early."""
        report, age = lesson.after, version - lesson.decision.version
        if lesson.decision.observed:
            return False
        if lesson.before is not None:
            is_early = bool(self._queue)
        elif report is not None and (report.clicked or report.delivered is False):
            is_early = age + LEAD <= self.lag
        else:
            self.lag += (age - self.lag) / _LAG_MEMORY
            return False
        if is_early:
            self._queue.append((lesson.decision.version, data := _encode(lesson)))
            self._bytes += len(data)
        return is_early

    def due(self, version: int) -> list[Lesson]:
        """Give up a few lessons that have waited long enough, and any for which there is no room."""
        lessons, queue = [], self._queue
        while queue and (
            self._bytes > MOST_BYTES or (len(lessons) < _AT_ONCE and version - queue[0][0] >= self.lag)
        ):
            lessons.append(_decode(data := queue.popleft()[1]))
            self._bytes -= len(data)
        return lessons
