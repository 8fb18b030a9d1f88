"""Users' pasts: reading one for a decision, adding interactions, and showing or erasing all that is held."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap

import msgspec

from ...policies import Model
from ...policies.audience import Erase
from ...policies.base import Draw
from ...policies.behaviour import past
from ...policies.behaviour.past import Past
from ...policies.behaviour.users import note_of_interaction
from ...policies.behaviour.visit import key_of, mark_of
from ...policies.catalogue.features import keys_of
from ...protocol import Error, Id, Interaction, Receipt, Recommend, User
from ...protocol.users import Activity
from ..storage.database import Unreachable
from ..storage.operations import STALE, EraseUser, Interact, ReadUser
from ..storage.records import Credited, Settled, decode_logged
from .copies import Copies
from .model_copy import ModelCopy

_encode = msgspec.msgpack.Encoder().encode


async def read_past(copy: ModelCopy, user: Id | None) -> Past:
    return Past(*await copy.submit(ReadUser(mark_of(user))))


async def past_for(copy: ModelCopy, request: Recommend) -> Past:
    """Without Redis the user counts as new, unless that would break a rule."""
    with suppress(*() if request.exclude_interacted else (Unreachable,)):
        return await read_past(copy, request.user)
    return Past()


async def interact(copy: ModelCopy, requests: Sequence[Interaction], is_large: bool) -> list[Receipt | Error]:
    """Many take one turn of the model, since a turn would cost more than most of them do."""
    model = copy.model
    draws = [*map(model.draw, requests)]
    reads = {
        at: copy.submit(ReadUser(mark_of(request.user)))
        for at, request in enumerate(requests)
        if model.audience.needs_past(request, draws[at])
    }
    pasts = dict(zip(reads, starmap(Past, await asyncio.gather(*reads.values())), strict=True))

    def interactions() -> list[Interact | Error]:
        return [_operation(model, each, pasts.get(at, Past()), draws[at]) for at, each in enumerate(requests)]

    operations = await copy.turns.run(interactions, is_large=is_large or copy.is_large)
    versions = iter(
        await asyncio.gather(*(copy.submit(each) for each in operations if isinstance(each, Interact)))
    )
    repeat = await copy.acknowledge(False, copy.head.version)
    results = [each if isinstance(each, Error) else next(versions) for each in operations]
    return [
        each if isinstance(each, Error) else repeat if each == STALE else Receipt("learned", each)
        for each in results
    ]


def _operation(model: Model, request: Interaction, own: Past, draw: Draw) -> Interact | Error:
    try:
        entry, given = model.interacted(request, own, draw), request.interaction_id
    except Error as error:
        return error
    lines = [_encode(Credited(each, mark_of(request.user))) for each in entry.earnings]
    key = b"" if given is None else keys_of([given]).tobytes()
    return Interact(key, _encode(entry), note_of_interaction(request, time.time()), lines)


class Users:
    def __init__(self, copies: Copies) -> None:
        self._copies = copies

    async def get(self, name: str, user: str) -> User:
        found = await self._copies.use(name, _gather, user)
        if not any(msgspec.structs.astuple(found)[1:]):
            raise Error("not_found", f"The model {name!r} holds nothing about this user")
        return found

    async def erase(self, name: str, user: str) -> None:
        await self._copies.use(name, _erase, mark_of(user))


async def _gather(copy: ModelCopy, user: str) -> User:
    own, mark, found = await read_past(copy, user), mark_of(user), User(user, [], [], [], [], [])
    for kind, time_s, event in sorted(past.events(own.uses + own.shown), key=lambda each: each[1]):
        kept = (
            found.clicks if kind == past.CLICK else found.shown if kind == past.SHOWN else found.interactions
        )
        kept.append(Activity(time_s, event.items, event.type, event.decision_id))
    places = ("decisions", "clicked")
    found.open_decisions.extend(
        sorted({each.decode() for place in places async for each in copy.store.sweep(place, mark, False)})
    )
    async for entry in copy.store.sweep("history", mark, False):
        if isinstance(logged := decode_logged(entry), Settled):
            found.logged_decisions.append(logged.decision.id)
    return found


async def _erase(copy: ModelCopy, mark: bytes) -> None:
    """In the order that records move in, so that none slips past."""
    for place in ("decisions", "clicked", "history"):
        async for _ in copy.store.sweep(place, mark, True):
            pass
    await copy.append(EraseUser(mark, _encode(Erase(key_of(mark)))))
    await copy.confirm()
