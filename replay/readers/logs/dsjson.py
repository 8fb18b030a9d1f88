"""Reads dsjson, the log of Vowpal Wabbit and Azure Personalizer, with one slot or several."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from xxhash import xxh3_64_hexdigest as digest

from ....protocol import Item
from ..files import decode_line
from .events import Event, Source

Chance = Annotated[float, Meta(ge=0, le=1.001)]  # single precision may pass 1

_WRAPPERS = ("FromUrl", "j")  # Personalizer's, around the caller's context and action features


class _Slot(msgspec.Struct, frozen=True):
    cost: float | None = field(name="_label_cost", default=None)
    actions: list[int] | int = field(name="_a", default=[])  # from 0; the first was chosen
    chances: list[Chance] | Chance = field(name="_p", default=[])


class _Line(msgspec.Struct, frozen=True):
    c: dict[str, Any] | None = None
    a: list[int] = []  # from 1; the first was chosen
    p: list[Chance] = []
    action: int | None = field(name="_label_Action", default=None)
    chance: Chance | None = field(name="_label_probability", default=None)
    cost: float | None = field(name="_label_cost", default=None)
    slots: list[_Slot] | None = field(name="_outcomes", default=None)
    pdrop: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    never_shown: bool = field(name="_skipLearn", default=False)
    id: str | int | None = field(name="EventId", default=None)
    time: str | float | None = field(name="Timestamp", default=None)


_lines = msgspec.json.Decoder(_Line)


def read(source: Source) -> Iterator[Event]:
    others, actions, candidates = 0, None, []
    for number, text in source.lines():
        line = decode_line(_lines, text, source.path, number)
        if line.c is None:
            others += 1
            continue
        given = line.c.get("_multi")
        if not (given and isinstance(given, list) and all(isinstance(each, dict) for each in given)):
            raise source.refusal(number, "`c._multi` must list the actions, each an object")
        if "_slot_id" in given[0]:
            raise source.refusal(number, "slates, with one reward for all slots, are not supported")
        if given != actions:
            actions, candidates = given, _candidates(given)
        yield _event(source, number, line, candidates)
    if actions is None:
        raise source.refusal(0, "this JSON is neither our decision log nor dsjson: no line has a context `c`")
    if others:
        source.notes.append(f"{others:,} lines have no context `c`, so are not decisions, and were left out")


def _event(source: Source, number: int, line: _Line, candidates: list[Item]) -> Event:
    slots = line.slots or [
        _Slot(
            line.cost,
            [each - 1 for each in (line.a if line.action is None else [line.action])[:1]],
            line.p if line.chance is None else line.chance,
        )
    ]
    offered = [_listed(slot.actions) for slot in slots]
    if not all(each and 0 <= each[0] < len(candidates) for each in offered):
        raise source.refusal(number, f"a chosen action is missing, or not among the {len(candidates)} listed")
    if len({each[0] for each in offered}) < len(offered):
        raise source.refusal(number, "one action fills several slots")
    propensities = [min((_listed(slot.chances) or [0.0])[0], 1.0) for slot in slots]
    flaw = None
    if not all(propensities):
        flaw = "have no probability for the chosen action"
    elif any("_inc" in slot for slot in _listed((line.c or {}).get("_slots")) if isinstance(slot, dict)):
        flaw = "bar some actions from some slots, which a list policy cannot do"
    return Event(
        line=number,
        id=line.id,
        time=line.time,
        context=features_of(line.c or {}) or None,
        shown=[candidates[each[0]] for each in offered],
        outcomes=[
            None if line.never_shown or slot.cost is None else source.outcome(0 - slot.cost, number)
            for slot in slots
        ],
        propensities=propensities,
        candidates=candidates,
        weight=1 / (1 - line.pdrop),
        cascades=False,
        flaw=flaw,
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _candidates(actions: list[dict[str, Any]]) -> list[Item]:
    """An action without a name is known by its features, since its place may differ from line to line."""
    items: dict[str, Item] = {}
    for action in actions:
        features = features_of(action)
        own = features.get("i")  # Personalizer repeats the id there
        name = features.pop("i")["id"] if isinstance(own, dict) and "id" in own else None
        name = action.get("_tag", name)
        name = digest(msgspec.json.encode(features, order="sorted")) if name in (None, "") else str(name)
        name = f"{name}#{len(items)}" if name in items else name
        items[name] = Item(name, features or None)
    return list(items.values())


def features_of(namespaces: dict[str, Any]) -> dict[str, Any]:
    """Features as a request of ours would name them: a list of objects is merged into one."""
    features: dict[str, Any] = {}
    for name, value in namespaces.items():
        if name.startswith("_") and name != "_text":
            continue
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            value = {key: inner for each in value for key, inner in each.items()}
        if not isinstance(value, dict):
            features[name] = value.split() if name == "_text" and isinstance(value, str) else value
        elif name in _WRAPPERS or not name:
            features |= features_of(value)
        else:
            features[name] = features_of(value)
    return features
