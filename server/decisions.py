"""Deciding and learning: /recommend, /feedback and /observe, apart from their transport."""

import asyncio
import time
from collections import OrderedDict
from typing import Any

import msgspec

from ..policies import Decision, cascade
from ..policies.choosing import Inline
from ..policies.features import keys_of
from ..policies.model import fingerprint
from ..protocol import Error, Feedback, Observe, Receipt, Recommend, Recommendation
from ..protocol.errors import quote
from .database import Unreachable
from .journal import Offer
from .monitoring.monitor import Monitor
from .replica import Replica
from .replicas import ATTEMPTS, Replicas
from .store import DONE, NEEDS_CATALOGUE, NO_REPORT

VERSION_TIMEOUT_S = 2.0
_LARGEST_KEPT_CATALOGUE = 2**28  # it goes to Redis as one value
_MANY_CANDIDATES = 2_000
_REMEMBERED, _REMEMBERED_BYTES = 20_000, 2_048

_encode = msgspec.msgpack.Encoder().encode
_decode_decision = msgspec.msgpack.Decoder(Decision).decode
_decode_report = msgspec.msgpack.Decoder(cascade.Report | None).decode


class Decisions:
    def __init__(self, replicas: Replicas, monitor: Monitor) -> None:
        self._replicas, self.monitor, self._database = replicas, monitor, replicas.store.database
        # This worker's latest decisions, which spare their feedback a read. Redis still checks them.
        self._recent: OrderedDict[tuple[str, str], bytes] = OrderedDict()

    async def recommend(self, request: Recommend) -> Recommendation:
        decision, recorded = await self._replicas.use(request.model, self._decide, request)
        self.monitor.decided(request.model, decision, recorded)
        return decision.reply(request.model, recorded)

    async def feedback(self, feedback: Feedback) -> Receipt:
        receipt = await self._replicas.use(feedback.model, self._report, feedback)
        self.monitor.received(feedback, receipt)
        return receipt

    async def observe(self, request: Observe) -> Receipt:
        receipt = await self._replicas.use(request.model, self._observe, request)
        self.monitor.received(request, receipt)
        return receipt

    async def _decide(self, replica: Replica, request: Recommend) -> tuple[Decision, bool]:
        model = replica.model
        if request.min_version > model.version:
            await _reach(replica, request.min_version)
        for _ in range(ATTEMPTS):
            checked = model.edited, model.settings
            try:
                given = await _inline(replica, request) if request.items or request.edges else None
                decision = model.decide(request, given)
            except Error:
                if earlier := await _earlier(replica, request):
                    return earlier, True
                if (model.edited, model.settings) != checked:
                    continue  # what was refused may have just been stored through another worker
                raise
            try:
                result = await self._record(replica, request, decision, given)
            except Unreachable:
                return decision, False
            if result == DONE:
                return decision, True
            if isinstance(result, bytes):
                return _repeated(result, request), True
        raise Unreachable("the model's settings or items keep changing")

    async def _record(
        self, replica: Replica, request: Recommend, decision: Decision, given: Inline | None
    ) -> Any:
        model, key, record = replica.model, str(decision.id), _encode(decision)
        offer, catalogue = b"", False
        if model.settings.random_rate:
            offer = _encode(Offer(model.settings.random_rate, given and given.arms.pack(), request.exclude))
            catalogue = not given and replica.catalogue_bytes < _LARGEST_KEPT_CATALOGUE and decision.edited
        keys = keys_of(decision.arms.ids).tobytes()
        result = await replica.submit(("decide", key, record, decision.version, keys, offer, catalogue))
        if result == NEEDS_CATALOGUE:
            await replica.keep_catalogue()
        elif result == DONE and len(record) < _REMEMBERED_BYTES:
            self._recent[request.model, key] = record
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return result

    async def _report(self, replica: Replica, feedback: Feedback) -> Receipt:
        key = str(feedback.decision_id)
        guess = self._recent.pop((feedback.model, key), None)
        stored = [guess, NO_REPORT] if guess else await replica.submit(("read", key))
        while stored:
            record, before = stored
            known = _decode_report(before)
            try:
                merged = cascade.merge(_decode_decision(record), known, feedback)
            except Error:
                if stored == (stored := await replica.submit(("read", key))):
                    raise
                continue
            is_new = merged != known
            stored = await replica.submit(
                ("report", key, record, before, _encode(merged) if is_new else before)
            )
            if isinstance(stored, int):
                return await self._acknowledge(replica, is_new, stored)
        raise Error(
            "unknown_decision",
            f"Decision {quote(feedback.decision_id)} is unknown, or its feedback window of "
            f"{replica.model.settings.feedback_window_s:g} s has closed",
        )

    async def _observe(self, replica: Replica, request: Observe) -> Receipt:
        try:
            lesson = replica.model.observe(request, await _inline(replica, request))
        except Error:
            await replica.sync()
            lesson = replica.model.observe(request, await _inline(replica, request))
        if lesson is None:
            await replica.sync()  # a failover may have taken it back
            return await self._acknowledge(replica, False, replica.model.version)
        version = await replica.submit(("observe", _encode(lesson)))
        if is_repeat := version in replica.repeats:
            replica.model.observe(request)  # refuses it if another observation took its id meanwhile
        return await self._acknowledge(replica, not is_repeat, version)

    async def _acknowledge(self, replica: Replica, is_new: bool, version: int) -> Receipt:
        if self._database.replicas:
            await replica.confirm()
        return Receipt("learned" if is_new else "duplicate", version)


async def _inline(replica: Replica, request: Recommend) -> Inline | None:
    given = request.items or request.edges
    if isinstance(given, list) and len(given) > _MANY_CANDIDATES:
        return await replica.aside(replica.model.inline, request)
    return replica.model.inline(request)


async def _reach(replica: Replica, version: int) -> None:
    deadline = time.monotonic() + VERSION_TIMEOUT_S
    await replica.sync()
    while replica.model.version < version:
        if time.monotonic() > deadline:
            raise Error(
                "version_timeout",
                f"`min_version` is {version}, but the model stayed at {replica.model.version} for "
                f"{VERSION_TIMEOUT_S:g} s; send a version that a reply gave you",
            )
        await asyncio.sleep(0.02)
        await replica.sync()


async def _earlier(replica: Replica, request: Recommend) -> Decision | None:
    """Catch up, and fetch the decision that this request repeats, if there is one."""
    try:
        stored = await replica.submit(
            () if request.decision_id is None else ("read", str(request.decision_id))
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
