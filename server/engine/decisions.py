"""Deciding and learning: /recommend, /feedback, /observe and /interactions, apart from their transport."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from ...policies import Decision
from ...policies.feedback.observed import fingerprint
from ...protocol import Error, Feedback, Interaction, Observe, Receipt, Recommend, Recommendation
from ...protocol.errors import quote
from ...protocol.messages import TokenFeedback
from ...protocol.tokens import Token, bad_token
from ..storage.database import Unreachable
from ..storage.operations import DONE, NEEDS_CATALOGUE, NO_REPORT, Append, Decide, Read
from . import amounts, jobs, users
from .copies import ATTEMPTS, Copies
from .model_copy import ModelCopy
from .model_state import LARGE_BYTES

VERSION_TIMEOUT_S = 2.0
_LONG_LIST = 100
_REMEMBERED, _REMEMBERED_BYTES = 20_000, 2_048

_decode_decision = msgspec.msgpack.Decoder(Decision).decode


class Listener(Protocol):
    """Is told of each answer."""

    def decided(self, model: str, decision: Decision, recorded: bool) -> None: ...

    def received(self, feedback: Feedback | Observe, receipt: Receipt) -> None: ...


class Decisions:
    """A request that `is_large` is worked on in a thread."""

    def __init__(self, copies: Copies, listener: Listener, gives_tokens: bool) -> None:
        self._copies, self._listener, self._gives_tokens = copies, listener, gives_tokens
        # This worker's latest decisions, so that feedback need not read them back. Redis still checks them.
        self._recent: OrderedDict[tuple[str, str], bytes] = OrderedDict()

    async def recommend(self, request: Recommend, is_large: bool) -> Recommendation:
        decision, recorded = await self._copies.use(request.model, self._decide, request, is_large)
        if request.record:
            self._listener.decided(request.model, decision, recorded)
        reply = decision.reply(request.model, recorded)
        if decision.secret and recorded:
            return msgspec.structs.replace(
                reply, token=str(Token(request.model, decision.id, decision.secret))
            )
        return reply

    async def feedback(self, feedback: Feedback, is_large: bool) -> Receipt:
        receipt = await self._copies.use(feedback.model, self._report, feedback, is_large)
        self._listener.received(feedback, receipt)
        return receipt

    async def feedback_by_token(self, given: TokenFeedback) -> Receipt:
        token = Token.parse(given.token)
        feedback = Feedback(token.model, token.decision_id, given.clicked, given.seen, given.shown)
        try:
            receipt = await self._copies.use(token.model, self._merge, feedback, False, token.secret)
        except Error as error:
            raise bad_token() if error.code in ("unknown_model", "broken_model") else error from None
        if receipt is None:
            raise bad_token()
        self._listener.received(feedback, receipt)
        return receipt

    async def interact(self, request: Interaction, is_large: bool) -> Receipt:
        (result,) = await self.interact_many([request], is_large)
        if isinstance(result, Error):
            raise result
        return result

    async def interact_many(self, requests: Sequence[Interaction], is_large: bool) -> list[Receipt | Error]:
        """They are all for one model."""
        return await self._copies.use(requests[0].model, users.interact, requests, is_large)

    async def observe(self, request: Observe, is_large: bool) -> Receipt:
        receipt = await self._copies.use(request.model, self._observe, request, is_large)
        self._listener.received(request, receipt)
        return receipt

    async def _decide(self, copy: ModelCopy, request: Recommend, is_large: bool) -> tuple[Decision, bool]:
        model = copy.model
        if request.min_version > model.version:
            await _reach(copy, request.min_version)
        is_large = (
            is_large or copy.is_large or request.explain or (request.k or model.settings.k) > _LONG_LIST
        )
        past = None if request.user is None else await users.past_for(copy, request)
        for _ in range(ATTEMPTS):
            checked = model.edited, model.settings
            try:
                early = await jobs.encode_early(copy, request) if is_large else None
                decision, operation = await copy.turns.run(
                    jobs.choose, copy, request, early, past, self._gives_tokens, is_large=is_large
                )
            except Error:
                if earlier := await _earlier(copy, request):
                    return earlier, True
                if (model.edited, model.settings) != checked:
                    continue  # what was refused may have just been stored through another worker
                raise
            if not request.record:
                return decision, False
            try:
                result = await self._record(copy, operation)
            except Unreachable:
                return decision, False
            if result == DONE:
                return decision, True
            if isinstance(result, bytes):
                return await _repeated(copy, result, request), True
        raise Unreachable("the model's settings or items keep changing")

    async def _record(self, copy: ModelCopy, operation: Decide) -> Any:
        if len(operation.record) + len(operation.offer) > LARGE_BYTES:
            async with copy.writing_much:
                result = await copy.submit(operation)
        else:
            result = await copy.submit(operation)
        if result == NEEDS_CATALOGUE:
            await copy.keep_catalogue()
        elif result == DONE and len(operation.record) < _REMEMBERED_BYTES:
            self._recent[copy.name, operation.id] = operation.record
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return result

    async def _report(self, copy: ModelCopy, feedback: Feedback, is_large: bool) -> Receipt:
        receipt = await self._merge(copy, feedback, is_large, None)
        if feedback.earned and (receipt or (feedback.seen is feedback.shown is feedback.outcomes is None)):
            if version := await amounts.credit(copy, feedback):
                return await copy.acknowledge(True, version)
            return receipt or await copy.acknowledge(False, copy.at.version)
        if receipt is None:
            raise Error(
                "unknown_decision",
                f"Decision {quote(feedback.decision_id)} is unknown, or its feedback window of "
                f"{copy.model.settings.feedback_window_s:g} s has closed",
            )
        return receipt

    async def _merge(
        self, copy: ModelCopy, feedback: Feedback, is_large: bool, secret: bytes | None
    ) -> Receipt | None:
        """None if the decision is not open."""
        key = str(feedback.decision_id)
        guess = self._recent.pop((feedback.model, key), None)
        stored = [guess, NO_REPORT] if guess else await copy.submit(Read(key))
        while stored:
            try:
                if guess and not is_large:  # a remembered decision is small, and merging needs no turn
                    merge = jobs.merge(copy.model.task, feedback, secret, *stored)
                else:
                    is_large = is_large or len(stored[0]) > LARGE_BYTES
                    merge = await copy.turns.run(
                        jobs.merge, copy.model.task, feedback, secret, *stored, is_large=is_large
                    )
            except Error:
                if stored == (stored := await copy.submit(Read(key))):
                    raise
                continue
            if merge is None:  # the remembered decision may have given way to another of the same id
                stored, guess = guess and await copy.submit(Read(key)), None
                continue
            stored = await copy.submit(merge)
            if isinstance(stored, int):
                return await copy.acknowledge(merge.after != merge.before, stored)
        return None

    async def _observe(self, copy: ModelCopy, request: Observe, is_large: bool) -> Receipt:
        past = None if request.user is None else await users.read_past(copy, request.user)

        async def prepare() -> Append | None:
            early = await jobs.encode_early(copy, request)
            is_slow = is_large or copy.is_large or request.explain
            return await copy.turns.run(jobs.lesson, copy.model, request, early, past, is_large=is_slow)

        try:
            operation = await prepare()
        except Error:
            await copy.sync()
            operation = await prepare()
        if operation is None:
            await copy.sync()  # a failover may have taken it back
            return await copy.acknowledge(False, copy.at.version)
        version = await copy.append(operation)
        if is_repeat := version in copy.repeats:
            await prepare()  # refuses it if another observation took its id meanwhile
        return await copy.acknowledge(not is_repeat, version)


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
    return await _repeated(copy, stored[0], request) if stored else None


async def _repeated(copy: ModelCopy, record: bytes, request: Recommend) -> Decision:
    def check_repeat() -> Decision:
        decision = _decode_decision(record)
        if decision.fingerprint != fingerprint(request):
            raise Error(
                "decision_conflict", f"`decision_id` {quote(decision.id)} names another request; use a new id"
            )
        return decision

    return await copy.turns.run(check_repeat, is_large=len(record) > LARGE_BYTES)
