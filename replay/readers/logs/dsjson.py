"""Reads dsjson, the log of Vowpal Wabbit and Azure Personalizer, with one slot or several."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from xxhash import xxh3_64_hexdigest as digest

from ....protocol import Item
from ..files import decode_line
from .events import Event, Source

Chance = Annotated[float, Meta(ge=0, le=1.001)]  # single precision may pass 1

_APPRENTICE = (
    "In apprentice mode the cost says only whether the baseline was matched, so the reward is taken from "
    "`_original_label_cost`. Users saw the baseline's action, so they cannot show that another is better"
)
_WRAPPERS = ("FromUrl", "j")  # Personalizer's, around the caller's context and action features


class _Slot(msgspec.Struct, frozen=True):
    cost: float | None = field(name="_label_cost", default=None)
    real_cost: float | None = field(name="_original_label_cost", default=None)
    actions: list[int] | int = field(name="_a", default=[])  # from 0; the first was chosen
    chances: list[Chance] | Chance = field(name="_p", default=[])


class _Line(msgspec.Struct, frozen=True):
    c: msgspec.Raw = msgspec.Raw(b"null")  # msgspec would keep only the last of a repeated key
    a: list[int] = []  # from 1; the first was chosen
    p: list[Chance] = []
    action: int | None = field(name="_label_Action", default=None)
    chance: Chance | None = field(name="_label_probability", default=None)
    cost: float | None = field(name="_label_cost", default=None)
    real_cost: float | None = field(name="_original_label_cost", default=None)
    slots: list[_Slot] | None = field(name="_outcomes", default=None)
    pdrop: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    never_shown: bool = field(name="_skipLearn", default=False)
    id: str | int | None = field(name="EventId", default=None)
    time: str | float | None = field(name="Timestamp", default=None)


_whole, _lines = msgspec.json.Decoder(msgspec.Raw), msgspec.json.Decoder(_Line)


def read(source: Source) -> Iterator[Event]:
    others, torn, first_torn, actions, candidates = 0, 0, 0, None, []
    for number, text in source.lines("surrogateescape"):  # a line may be torn within a character
        try:
            is_object = bytes(_whole.decode(text)).startswith(b"{")  # a checkpoint is an array
        except (ValueError, RecursionError):
            torn, first_torn = torn + 1, first_torn or number
            continue
        line = decode_line(_lines, text, source, number) if is_object else _Line()
        context = json.loads(bytes(line.c), object_pairs_hook=_joined)
        if not isinstance(context, dict):
            others += 1
            continue
        given = context.get("_multi")
        if not (given and isinstance(given, list) and all(isinstance(each, dict) for each in given)):
            raise source.refusal(number, "`c._multi` must list the actions, each an object")
        if "_slot_id" in given[0]:
            raise source.refusal(number, "slates, with one reward for all slots, are not supported")
        if given != actions:
            actions, candidates = given, _candidates(given)
        yield _event(source, number, line, context, candidates)
    if actions is None:
        raise source.refusal(0, "no line is one whole JSON object with a context `c`, as in dsjson")
    if others:
        source.note(f"Lines that were left out as no decisions, such as checkpoints: {others:,}")
    if torn:
        source.note(f"Lines that were left out as torn or not JSON: {torn:,}, from line {first_torn} on")


def _event(
    source: Source, number: int, line: _Line, context: dict[str, Any], candidates: list[Item]
) -> Event:
    slots = line.slots or [
        _Slot(
            line.cost,
            line.real_cost,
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
    elif any("_inc" in slot for slot in _listed(context.get("_slots")) if isinstance(slot, dict)):
        flaw = "bar some actions from some slots, which a list policy cannot do"
    costs = [slot.cost if slot.real_cost is None else slot.real_cost for slot in slots]
    if costs != [slot.cost for slot in slots]:
        source.note(_APPRENTICE)
    return Event(
        line=number,
        id=line.id,
        time=line.time,
        context=features_of(context) or None,
        shown=[candidates[each[0]] for each in offered],
        outcomes=[
            None if line.never_shown or cost is None else source.outcome(0 - cost, number) for cost in costs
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


def _joined(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Every value of a repeated key counts: namespaces merge, numbers add up, and text becomes tags."""
    joined: dict[str, Any] = {}
    for key, new in pairs:
        if (old := joined.get(key)) is None or new is None:
            joined[key] = old if new is None else new
        elif isinstance(old, dict) and isinstance(new, dict):
            joined[key] = _joined([*old.items(), *new.items()])
        elif {type(old), type(new)} <= {int, float}:
            joined[key] = old + new
        elif old != new and key != "_tag":
            joined[key] = f"{old} {new}" if key == "_text" else _listed(old) + _listed(new)
    return joined


def features_of(namespaces: dict[str, Any]) -> dict[str, Any]:
    """Features as a request of ours would name them: a list of objects is merged into one."""
    pairs: list[tuple[str, Any]] = []
    for name, value in namespaces.items():
        if name.startswith("_") and name != "_text":
            continue
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            value = _joined(pair for each in value for pair in each.items())
        if not isinstance(value, dict):
            pairs.append((name, value.split() if name == "_text" and isinstance(value, str) else value))
        elif name in _WRAPPERS or not name:
            pairs += features_of(value).items()
        else:
            pairs.append((name, features_of(value)))
    return _joined(pairs)
