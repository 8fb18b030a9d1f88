"""Reads our own decision log."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ....protocol import Item
from ....protocol.log import LOG_FORMAT, CatalogueLine, DecisionLine, EarnedLine, GapLine, LogLine
from ....protocol.settings import EARNED
from ..files import decode_line
from .events import Event, Source

_REMEMBERED_ROWS = 100_000

_lines = msgspec.json.Decoder(LogLine)


class _Step(NamedTuple):
    forward: CatalogueLine
    back: CatalogueLine

    @property
    def size(self) -> int:
        return 1 + len(self.forward.items) + len(self.back.items)


class Timeline:
    """The catalogue's recent versions. Decisions settle a little out of order, so it also steps back."""

    def __init__(self) -> None:
        self._latest: dict[str, Item] = {}
        self._steps: deque[_Step] = deque()
        self._rows = 0  # in all steps
        self._behind = 0  # how many of the last steps the reader has not been given
        self._owed: list[CatalogueLine] = []  # steps that were forgotten before it was given them

    def add(self, line: CatalogueLine) -> None:
        if self._steps and line.version <= self._steps[-1].forward.version:
            self.__init__()  # another export starts here
        if not (self._steps or line.replace):
            return  # the copy that it changes is in an earlier file
        latest, written = self._latest, {str(item.id): item for item in line.items}
        if line.replace:
            back, self._latest = msgspec.structs.replace(line, items=list(latest.values())), written
        else:
            added = [item.id for key, item in written.items() if key not in latest]
            old = [latest.pop(key) for key in (*map(str, line.remove), *written) if key in latest]
            back = msgspec.structs.replace(line, items=old, remove=added)
            latest.update(written)
        self._steps.append(_Step(line, back))
        self._rows += self._steps[-1].size
        self._behind += 1
        while self._rows > _REMEMBERED_ROWS + 4 * len(self._latest) and len(self._steps) > 2:
            self._forget()

    def _forget(self) -> None:
        oldest = self._steps.popleft()
        self._rows -= oldest.size
        if self._behind > len(self._steps):
            self._behind -= 1
            self._owed = [oldest.forward] if oldest.forward.replace else [*self._owed, oldest.forward]

    def move_to(self, version: int) -> list[CatalogueLine] | None:
        """The changes from the version last moved to, or None if this one is not known."""
        steps, was = self._steps, self._behind
        found = (at for at, step in enumerate(reversed(steps)) if step.forward.version == version)
        if (behind := next(found, None)) is None:
            return None
        changes = self._owed + [steps[-at].forward for at in range(was, behind, -1)]
        self._behind, self._owed = behind, []
        return changes + [steps[-1 - at].back for at in range(was, behind)]


def read(source: Source) -> Iterator[Event]:
    timeline, gaps, amounts = Timeline(), [], None
    for number, text in source.lines():
        line = decode_line(_lines, text, source.path, number)
        if line.format != LOG_FORMAT:
            raise source.refusal(number, f"it has format {line.format}, and this release reads {LOG_FORMAT}")
        if isinstance(line, GapLine):
            gaps.append(line.missed)
            timeline = Timeline() if line.missed is None else timeline
        elif isinstance(line, CatalogueLine):
            timeline.add(line)
        elif isinstance(line, DecisionLine):
            for each in line.chosen:
                if not (0 <= (each.outcome or 0) <= 1 and 0 < (each.propensity or 1) <= 1 + 1e-9):
                    raise source.refusal(number, "outcomes and propensities lie between 0 and 1")
            event = _event(number, line, None if line.catalogue is None else timeline.move_to(line.catalogue))
            if event.asked and event.asked.value == EARNED:
                amounts = _amounts(source) if amounts is None else amounts
                event = msgspec.structs.replace(
                    event, earned=amounts.get((str(line.decision_id), line.version), {})
                )
            yield event
    if missed := sum(filter(None, gaps)):
        source.notes.append(f"The log lacks {missed:,} decisions that passed its retention unread")
    if None in gaps:
        source.notes.append("The log lacks decisions from before its model was restored or created anew")


def _amounts(source: Source) -> dict[tuple[str, int], dict[str, float]]:
    """What each decision's clicks earned in the end. That may stand far down the file."""
    told, added = (defaultdict[tuple[str, int], Counter[str]](Counter) for _ in range(2))
    for number, text in source.lines():
        if '"adds"' in text and isinstance(
            line := decode_line(_lines, text, source.path, number), EarnedLine
        ):
            kept = (added if line.adds else told)[str(line.decision_id), line.version]
            (Counter.update if line.adds else dict.update)(kept, line.earned)
    return {key: dict(told[key] + added[key]) for key in {*told, *added}}


def _event(number: int, line: DecisionLine, changes: list[CatalogueLine] | None) -> Event:
    seen = [each for each in line.chosen if each.position is not None]
    in_order = sorted(seen, key=lambda each: each.position or 0)
    is_weighted = any(each.weight != 1 for each in seen)
    return Event(
        line=number,
        id=line.decision_id,
        time=line.time,
        chain=line.chain,
        context=line.context,
        shown=[Item(each.id, each.features) for each in line.chosen],
        outcomes=[each.outcome for each in line.chosen],
        propensities=[each.propensity or 1.0 for each in line.chosen],
        candidates=line.candidates,
        changes=changes or (),
        exclude=line.exclude,
        order=None if in_order == line.chosen[: len(seen)] else [each.id for each in in_order],
        discount=line.discount,
        hides_depth=line.kind == "list" and is_weighted and all(each.outcome in (0, 1) for each in seen),
        asked=line.asked or None,
        is_route=line.kind == "route",
        failed_somewhere=line.kind == "route" and is_weighted,
        flaw=_flaw(line, has_candidates=line.candidates is not None or changes is not None),
    )


def _flaw(line: DecisionLine, has_candidates: bool) -> str | None:
    if line.kind == "route":
        return "are routes; only list policies can be evaluated"
    if line.holdout:
        return "were left to the holdout's baseline, which does not explore"
    if not line.random_rate:
        return "were made without exploration; set the model's `random_rate`, say to 0.1, and log again"
    if not has_candidates:
        return (
            "chose from a catalogue that the file lacks; read the log from its start, more often, or with "
            "a larger `log_retention_mb`"
        )
    return None
