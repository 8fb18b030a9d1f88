"""What a decision or an interaction adds to its user's past, and a store of pasts in memory."""

from collections.abc import Sequence
from typing import NamedTuple

from ...protocol import Id, Interaction
from ...protocol.settings import EARNED
from ..catalogue.features import keys_of
from ..decision import Decision
from .past import CLICK, INTERACTION, SHOWN, SHOWN_BYTES, USES_BYTES, Event, Past, appended
from .visit import mark_of


class Note(NamedTuple):
    """Events for the user with this mark."""

    mark: bytes
    uses: bytes = b""
    shown: bytes = b""


def note_of(decision: Decision, time_s: float, is_shown: bool, clicked: Sequence[str]) -> Note | None:
    if not (visit := decision.visit) or not visit.mark or not (is_shown or clicked):
        return None
    version, spelling = decision.version if visit.value == EARNED else None, {}
    if clicked:
        spelling = {str(each): each for each in decision.arms.ids}
    click = Event([spelling.get(each, each) for each in clicked], None, decision.id, version)
    return Note(
        visit.mark,
        click.pack(CLICK, time_s) if clicked else b"",
        Event(decision.arms.ids).pack(SHOWN, time_s) if is_shown and decision.arms.ids else b"",
    )


def kind_of(interaction: Interaction) -> int:
    return INTERACTION if interaction.type is None else keys_of([interaction.type]).item()


def note_of_interaction(interaction: Interaction, now_s: float) -> Note | None:
    if interaction.user is None:
        return None
    event = Event([*{str(each): each for each in interaction.items}.values()], interaction.type)
    time_s = now_s if interaction.time is None else min(interaction.time, now_s)
    return Note(mark_of(interaction.user), event.pack(kind_of(interaction), time_s))


class Users:
    """A server keeps these in Redis instead. They are not part of a snapshot."""

    def __init__(self) -> None:
        self._pasts: dict[bytes, Past] = {}
        self.interaction_ids: set[str] = set()

    def past(self, user: Id | None) -> Past:
        return self._pasts.get(mark_of(user), Past())

    def add(self, note: Note | None) -> None:
        if note:
            uses, shown = self._pasts.get(note.mark, Past())
            self._pasts[note.mark] = Past(
                appended(uses, note.uses, USES_BYTES), appended(shown, note.shown, SHOWN_BYTES)
            )

    def erase(self, user: Id) -> None:
        self._pasts.pop(mark_of(user), None)
