"""Deciding and learning: /recommend, /feedback and /observe, apart from their transport."""

import asyncio
import time
from collections import OrderedDict
from typing import Any, Protocol

import msgspec

from ...policies import Decision
from ...policies.catalogue.features import keys_of
from ...policies.feedback.reports import Report
from ...policies.model import fingerprint
from ...policies.tasks import Inline
from ...protocol import Error, Feedback, Observe, Receipt, Recommend, Recommendation
from ...protocol.errors import quote
from ..storage.database import Unreachable
from ..storage.operations import DONE, NEEDS_CATALOGUE, NO_REPORT, Append, Decide, Merge, Read
from ..storage.records import Offer
from .copies import ATTEMPTS, Copies
from .model_copy import ModelCopy

VERSION_TIMEOUT_S = 2.0
_LARGEST_KEPT_CATALOGUE = 2**28  # it goes to Redis as one value
_MANY_CANDIDATES = 2_000
_REMEMBERED, _REMEMBERED_BYTES = 20_000, 2_048

_encode = msgspec.msgpack.Encoder().encode
_decode_decision = msgspec.msgpack.Decoder(Decision).decode
_decode_report = msgspec.msgpack.Decoder(Report | None).decode


class Listener(Protocol):
    """Is told of each answer."""

    def decided(self, model: str, decision: Decision, recorded: bool) -> None: ...

    def received(self, feedback: Feedback | Observe, receipt: Receipt) -> None: ...


class Decisions:
    def __init__(self, copies: Copies, listener: Listener) -> None:
        self._copies, self._listener, self._database = copies, listener, copies.store.database
        # This worker's latest decisions, so that feedback need not read them back. Redis still checks them.
        self._recent: OrderedDict[tuple[str, str], bytes] = OrderedDict()

    async def recommend(self, request: Recommend) -> Recommendation:
        decision, recorded = await self._copies.use(request.model, self._decide, request)
        self._listener.decided(request.model, decision, recorded)
        return decision.reply(request.model, recorded)

    async def feedback(self, feedback: Feedback) -> Receipt:
        receipt = await self._copies.use(feedback.model, self._report, feedback)
        self._listener.received(feedback, receipt)
        return receipt

    async def observe(self, request: Observe) -> Receipt:
        receipt = await self._copies.use(request.model, self._observe, request)
        self._listener.received(request, receipt)
        return receipt

    async def _decide(self, copy: ModelCopy, request: Recommend) -> tuple[Decision, bool]:
        model = copy.model
        if request.min_version > model.version:
            await _reach(copy, request.min_version)
        for _ in range(ATTEMPTS):
            checked = model.edited, model.settings
            try:
                given = await _inline(copy, request) if request.items or request.edges else None
                decision = model.decide(request, given)
            except Error:
                if earlier := await _earlier(copy, request):
                    return earlier, True
                if (model.edited, model.settings) != checked:
                    continue  # what was refused may have just been stored through another worker
                raise
            try:
                result = await self._record(copy, request, decision, given)
            except Unreachable:
                return decision, False
            if result == DONE:
                return decision, True
            if isinstance(result, bytes):
                return _repeated(result, request), True
        raise Unreachable("the model's settings or items keep changing")

    async def _record(
        self, copy: ModelCopy, request: Recommend, decision: Decision, given: Inline | None
    ) -> Any:
        model, key, record = copy.model, str(decision.id), _encode(decision)
        offer, catalogue = b"", False
        if model.settings.random_rate:
            offer = _encode(Offer(model.settings.random_rate, given and given.arms.pack(), request.exclude))
            catalogue = not given and copy.catalogue_bytes < _LARGEST_KEPT_CATALOGUE and decision.edited
        keys = keys_of(decision.arms.ids).tobytes()
        result = await copy.submit(Decide(key, record, decision.version, keys, offer, catalogue))
        if result == NEEDS_CATALOGUE:
            await copy.keep_catalogue()
        elif result == DONE and len(record) < _REMEMBERED_BYTES:
            self._recent[request.model, key] = record
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return result

    async def _report(self, copy: ModelCopy, feedback: Feedback) -> Receipt:
        key, task = str(feedback.decision_id), copy.model.task
        guess = self._recent.pop((feedback.model, key), None)
        stored = [guess, NO_REPORT] if guess else await copy.submit(Read(key))
        while stored:
            record, before = stored
            known = _decode_report(before)
            try:
                merged = task.merge(_decode_decision(record), known, feedback)
            except Error:
                if stored == (stored := await copy.submit(Read(key))):
                    raise
                continue
            is_new = merged != known
            is_stop = task.says_stopped(merged) and not task.says_stopped(known)
            stored = await copy.submit(
                Merge(key, record, before, _encode(merged) if is_new else before, is_stop)
            )
            if isinstance(stored, int):
                return await self._acknowledge(copy, is_new, stored)
        raise Error(
            "unknown_decision",
            f"Decision {quote(feedback.decision_id)} is unknown, or its feedback window of "
            f"{copy.model.settings.feedback_window_s:g} s has closed",
        )

    async def _observe(self, copy: ModelCopy, request: Observe) -> Receipt:
        try:
            lesson = copy.model.observe(request, await _inline(copy, request))
        except Error:
            await copy.sync()
            lesson = copy.model.observe(request, await _inline(copy, request))
        if lesson is None:
            await copy.sync()  # a failover may have taken it back
            return await self._acknowledge(copy, False, copy.model.version)
        version = await copy.submit(Append(_encode(lesson)))
        if is_repeat := version in copy.repeats:
            copy.model.observe(request)  # refuses it if another observation took its id meanwhile
        return await self._acknowledge(copy, not is_repeat, version)

    async def _acknowledge(self, copy: ModelCopy, is_new: bool, version: int) -> Receipt:
        if self._database.replicas:
            await copy.confirm()
        return Receipt("learned" if is_new else "duplicate", version)


async def _inline(copy: ModelCopy, request: Recommend) -> Inline | None:
    given = request.items or request.edges
    if isinstance(given, list) and len(given) > _MANY_CANDIDATES:
        return await copy.in_thread(copy.model.inline, request)
    return copy.model.inline(request)


async def _reach(copy: ModelCopy, version: int) -> None:
    deadline = time.monotonic() + VERSION_TIMEOUT_S
    await copy.sync()
    while copy.model.version < version:
        if time.monotonic() > deadline:
            raise Error(
                "version_timeout",
                f"`min_version` is {version}, but the model stayed at {copy.model.version} for "
                f"{VERSION_TIMEOUT_S:g} s; send a version that a reply gave you",
            )
        await asyncio.sleep(0.02)
        await copy.sync()


async def _earlier(copy: ModelCopy, request: Recommend) -> Decision | None:
    """Catch up, and fetch the decision that this request repeats, if there is one."""
    try:
        stored = await (
            copy.submit() if request.decision_id is None else copy.submit(Read(str(request.decision_id)))
        )
    except Unreachable:
        return None
    return _repeated(stored[0], request) if stored else None


def _repeated(record: bytes, request: Recommend) -> Decision:
    decision = _decode_decision(record)
    if decision.fingerprint != fingerprint(request):
        raise Error(
            "decision_conflict", f"`decision_id` {quote(decision.id)} names another request; use a new id"
        )
    return decision
