"""A request's work on a model, up to the operation that stores it. Each runs in one of the model's turns."""

import os
import time
from hmac import compare_digest
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...policies import Decision, Model
from ...policies.behaviour.past import Past
from ...policies.behaviour.users import note_of
from ...policies.catalogue.arms import count_of
from ...policies.catalogue.features import flatten, keys_of
from ...policies.feedback.clicks import clicked_in
from ...policies.feedback.reports import Report
from ...policies.tasks import Inline
from ...policies.tasks.task import Task
from ...protocol import Error, Features, Feedback, Observe, Recommend, limits
from ...protocol.settings import EARNED
from ...protocol.tokens import SECRET_BYTES
from ..storage.operations import Append, Decide, Merge
from ..storage.records import Clicked, Offer
from .model_copy import ModelCopy

_LARGEST_KEPT_CATALOGUE = 2**28
_MANY_CANDIDATES = 2_000

_encode = msgspec.msgpack.Encoder().encode
_decode_decision = msgspec.msgpack.Decoder(Decision).decode
_decode_report = msgspec.msgpack.Decoder(Report | None).decode


class Early(NamedTuple):
    """A request's candidates, encoded before its turn. They hold while the catalogue is at `edited`."""

    given: Inline | None
    edited: int


async def encode_early(copy: ModelCopy, request: Recommend) -> Early | None:
    """Many candidates take far longer to encode than to score, and the model can go on meanwhile."""
    if count_of(request.items or request.edges or ()) <= _MANY_CANDIDATES:
        return None
    return await copy.read_catalogue(lambda: Early(copy.model.inline(request), copy.model.edited))


def _inline(model: Model, request: Recommend, early: Early | None) -> Inline | None:
    return early.given if early and early.edited == model.edited else model.inline(request)


def choose(
    copy: ModelCopy, request: Recommend, early: Early | None, past: Past | None, has_token: bool
) -> tuple[Decision, Decide]:
    model, offer, catalogue = copy.model, b"", False
    given = _inline(model, request, early) if request.items or request.edges else None
    decision = (
        _explained(model, request, given, past) if request.explain else model.decide(request, given, past)
    )
    if has_token and decision.nodes is None:
        decision = replace(decision, secret=os.urandom(SECRET_BYTES))
    if model.settings.random_rate:
        if candidates := given and given.arms.pack():
            _check_size(len(candidates.matrix) + sum(map(len, candidates.named)))  # before a long encoding
        used = past.used() if past and request.exclude_interacted else []
        offer = _encode(Offer(model.settings.random_rate, candidates, request.exclude + used))
        catalogue = not given and copy.catalogue_bytes < _LARGEST_KEPT_CATALOGUE and decision.edited
    keys = keys_of(decision.arms.ids).tobytes()
    _check_size(len(record := _encode(decision)) + len(offer))
    note = decision.visit and note_of(decision, time.time(), True, ())
    return decision, Decide(str(decision.id), record, decision.version, keys, offer, catalogue, note)


def _check_size(size: int) -> None:
    """Redis serves nobody else while it takes one value."""
    if size > limits.DECISION_BYTES:
        raise Error(
            "limit_exceeded",
            f"The decision would take over {limits.DECISION_BYTES >> 20} MB with the features of its items, "
            "and under `random_rate` of all inline candidates; ask for fewer, or store the candidates",
        )


def _explained(model: Model, request: Recommend, given: Inline | None, past: Past | None) -> Decision:
    """Each pair of names gives a term, so those are counted before any is made. Arrays may add more."""

    def names(features: Features | None) -> int:
        fields, _, labels = flatten(features)
        return 1 + len(fields) + len(labels)

    def check(terms: int) -> None:
        if terms > limits.EXPLAINED_TERMS:
            raise Error(
                "limit_exceeded",
                f"`explain` would give over {limits.EXPLAINED_TERMS:,} terms; ask for a smaller `k`",
            )

    chosen = model.decide(replace(request, explain=False), given, past).arms.named
    check(names(request.context) * sum(names(msgspec.msgpack.decode(each)) for each in chosen if each))
    decision = model.decide(request, given, past)
    check(sum(map(len, decision.explain or ())))
    return decision


def merge(
    task: Task[Any], feedback: Feedback, secret: bytes | None, record: bytes, before: bytes
) -> Merge | None:
    """None if a token's `secret` is not this decision's."""
    decision, known = _decode_decision(record), _decode_report(before)
    if secret is not None and not compare_digest(secret, decision.secret):
        return None
    merged, note, kept = task.merge(decision, known, feedback), None, b""
    is_stop = task.says_stopped(merged) and not task.says_stopped(known)
    if visit := decision.visit:
        note = note_of(decision, time.time(), False, sorted(clicked_in(merged) - clicked_in(known)))
        if is_stop and visit.value == EARNED:
            kept = _encode(Clicked(decision.id, decision.version, visit.mark, [*map(str, decision.arms.ids)]))
    after = before if merged == known else _encode(merged)
    return Merge(str(feedback.decision_id), record, before, after, is_stop, note, kept)


def lesson(model: Model, request: Observe, early: Early | None, past: Past | None) -> Append | None:
    lesson = model.observe(request, _inline(model, request, early), past)
    if lesson is None:
        return None
    _check_size(len(entry := _encode(lesson)))
    return Append(entry, note_of(lesson.decision, time.time(), True, sorted(clicked_in(lesson.after))))
