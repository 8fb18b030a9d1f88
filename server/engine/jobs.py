"""A request's work on a model, up to the operation that stores it. Each runs in one of the model's turns."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...policies import Decision, Model
from ...policies.catalogue.arms import count_of
from ...policies.catalogue.features import flatten, keys_of
from ...policies.feedback.reports import Report
from ...policies.tasks import Inline
from ...policies.tasks.task import Task
from ...protocol import Error, Features, Feedback, Observe, Recommend, limits
from ..storage.operations import Append, Decide, Merge
from ..storage.records import Offer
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


def choose(copy: ModelCopy, request: Recommend, early: Early | None) -> tuple[Decision, Decide]:
    model, offer, catalogue = copy.model, b"", False
    given = _inline(model, request, early) if request.items or request.edges else None
    decision = _explained(model, request, given) if request.explain else model.decide(request, given)
    if model.settings.random_rate:
        if candidates := given and given.arms.pack():
            _check_size(len(candidates.matrix) + sum(map(len, candidates.named)))  # before a long encoding
        offer = _encode(Offer(model.settings.random_rate, candidates, request.exclude))
        catalogue = not given and copy.catalogue_bytes < _LARGEST_KEPT_CATALOGUE and decision.edited
    keys = keys_of(decision.arms.ids).tobytes()
    _check_size(len(record := _encode(decision)) + len(offer))
    return decision, Decide(str(decision.id), record, decision.version, keys, offer, catalogue)


def _check_size(size: int) -> None:
    """Redis serves nobody else while it takes one value."""
    if size > limits.DECISION_BYTES:
        raise Error(
            "limit_exceeded",
            f"The decision would take over {limits.DECISION_BYTES >> 20} MB with the features of its items, "
            "and under `random_rate` of all inline candidates; ask for fewer, or store the candidates",
        )


def _explained(model: Model, request: Recommend, given: Inline | None) -> Decision:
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

    chosen = model.decide(replace(request, explain=False), given).arms.named
    check(names(request.context) * sum(names(msgspec.msgpack.decode(each)) for each in chosen if each))
    decision = model.decide(request, given)
    check(sum(map(len, decision.explain or ())))
    return decision


def merge(task: Task[Any], feedback: Feedback, record: bytes, before: bytes) -> Merge:
    known = _decode_report(before)
    merged = task.merge(_decode_decision(record), known, feedback)
    is_stop = task.says_stopped(merged) and not task.says_stopped(known)
    return Merge(
        str(feedback.decision_id), record, before, before if merged == known else _encode(merged), is_stop
    )


def lesson(model: Model, request: Observe, early: Early | None) -> Append | None:
    lesson = model.observe(request, _inline(model, request, early))
    if lesson is None:
        return None
    _check_size(len(entry := _encode(lesson)))
    return Append(entry)
