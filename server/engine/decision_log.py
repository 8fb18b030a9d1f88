"""The decision log: settled decisions and the catalogues that they chose from, a page at a time."""

import asyncio
import math
from collections import deque
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from ...policies import Decision
from ...policies.catalogue.arms import Packed
from ...policies.catalogue.features import SIGNALS
from ...policies.catalogue.items import Edit
from ...policies.catalogue.named import as_given
from ...policies.earnings.earnings import Earning
from ...policies.feedback.reports import Report
from ...policies.tasks import TASKS
from ...protocol import Error, Item
from ...protocol.log import (
    LOG_FORMAT,
    Asked,
    CatalogueLine,
    Counted,
    DecisionLine,
    EarnedLine,
    GapLine,
    LogLine,
    Shown,
)
from ..storage.records import CATALOGUE_HEAD, MORE, Credited, Settled, decode_logged
from ..storage.store import ModelStore


class Cursor(NamedTuple):
    """How far a reader has come in the decisions and in the catalogues of one chain."""

    chain: str = ""
    decisions: int = 0
    catalogues: int = 0

    def __str__(self) -> str:
        return "{}-{}-{}".format(*self)

    @staticmethod
    def parse(text: str | None) -> "Cursor":
        if not text:
            return Cursor()
        chain, *numbers = text.split("-")
        if len(numbers) != 2 or not all(n.isascii() and n.isdigit() and len(n) < 16 for n in numbers):
            raise Error("invalid_request", "`after` must be the cursor that an earlier page gave")
        return Cursor(chain, *map(int, numbers))


async def read_page(store: ModelStore, after: Cursor, limit: int) -> tuple[bytes, Cursor]:
    """Up to `limit` decisions as JSON Lines, each after the catalogue lines that it needs."""
    chain, start, stored = await store.page("history", after.decisions, limit)
    lines: list[LogLine] = []
    if after.chain not in ("", chain):
        lines.append(GapLine(format=LOG_FORMAT, missed=None))
        after = Cursor()
        chain, start, stored = await store.page("history", 0, limit)
    if start > after.decisions:
        lines.append(GapLine(format=LOG_FORMAT, missed=start - after.decisions))

    settled = list(map(decode_logged, stored))
    needed = max(
        (
            each.decision.edited
            for each in settled
            if isinstance(each, Settled) and each.offer and not each.offer.candidates
        ),
        default=-1,
    )
    catalogues, catalogues_at = await _catalogues(store, after.catalogues, needed)

    def encode() -> bytes:
        for sequence, each in enumerate(settled, start):
            if isinstance(each, Credited):
                lines.append(_earned_line(each.earning))
            if not isinstance(each, Settled):
                continue
            while catalogues and catalogues[0][0] <= each.decision.edited:
                lines.append(_catalogue_line(*catalogues.popleft()))
            lines.append(_decision_line(chain, sequence, each))
        return msgspec.json.Encoder().encode_lines(lines)

    return await asyncio.to_thread(encode), Cursor(chain, start + len(settled), catalogues_at)


async def _catalogues(
    store: ModelStore, start: int, needed: int
) -> tuple[deque[tuple[int, list[bytes]]], int]:
    """Each kept entry's version and parts, from `start` up to the version `needed`, and the next index."""
    found: deque[tuple[int, list[bytes]]] = deque()
    while needed >= 0:
        _, start, stored = await store.page("catalogues", start, 256)
        for each in stored:
            version, kind = CATALOGUE_HEAD.unpack_from(each)
            if version > needed:
                return found, start
            if kind != MORE:
                found.append((int(version), []))
            if found:  # unless the first parts were dropped meanwhile
                found[-1][1].append(each[CATALOGUE_HEAD.size :])
            start += 1
        if not stored:
            break
    return found, start


def _items(packed: Packed) -> list[Item]:
    return list(map(Item, packed.ids, packed.features()))


def _catalogue_line(version: int, parts: list[bytes]) -> CatalogueLine:
    edit = msgspec.msgpack.decode(b"".join(parts), type=Edit)
    return CatalogueLine(
        format=LOG_FORMAT, version=version, replace=edit.replace, items=_items(edit.arms), remove=edit.remove
    )


def _earned_line(earning: Earning) -> EarnedLine:
    return EarnedLine(
        format=LOG_FORMAT,
        decision_id=earning.decision_id,
        version=earning.version,
        earned=earning.amounts,
        adds=earning.adds,
    )


def _signals(packed: Packed) -> list[list[float]]:
    return [*map(as_given, packed.signal_matrix)]


def _named(signals: list[float]) -> dict[str, float] | UnsetType:
    return (
        UNSET
        if math.isnan(signals[0])
        else {name[1:]: x for (name, _), x in zip(SIGNALS, signals, strict=True)}
    )


def _asked(decision: Decision) -> Asked | UnsetType:
    if not (visit := decision.visit):
        return (
            Asked(value=decision.route.value)
            if decision.route and decision.route.value is not None
            else UNSET
        )
    signals = visit.shortlist and dict(
        zip(map(str, visit.shortlist.ids), _signals(visit.shortlist), strict=True)
    )
    rules = visit.filter, visit.pin, visit.max_per, visit.ignored
    return Asked(visit.user, visit.history, visit.placement, visit.value, visit.cost, *rules, signals)


def _counted(settled: Settled) -> Counted | UnsetType:
    route, report = settled.decision.route, settled.report or Report()
    found = Counted(route and route.changed, report.sent, report.lost, report.failed_at_node)
    return UNSET if found == Counted() else found


def _decision_line(chain: str, sequence: int, settled: Settled) -> DecisionLine:
    decision, offer = settled.decision, settled.offer
    settled_by = "feedback" if settled.report else "silence" if settled.taught_by_silence else "nothing"
    examined = [] if settled_by == "nothing" else TASKS[decision.kind].examined(decision, settled.report)
    results: dict[int, Any] = {each[0]: each[1:] for each in examined}
    reply = decision.reply("")
    chosen = [
        Shown(choice.id, features, choice.score, choice.estimate, choice.propensity, *results.get(index, ()))
        for index, (choice, features) in enumerate(
            zip(reply.items or reply.edges or (), decision.arms.features(), strict=True)
        )
    ]
    for field, column in (
        ("value", decision.values),
        ("cost", decision.costs),
        ("signals", decision.arms.signals and [*map(_named, _signals(decision.arms))]),
    ):
        if column:
            chosen = [replace(each, **{field: x}) for each, x in zip(chosen, column, strict=True)]
    return DecisionLine(
        format=LOG_FORMAT,
        chain=chain,
        sequence=sequence,
        decision_id=decision.id,
        time=settled.time_ms / 1000,
        kind=decision.kind,
        version=decision.version,
        discount=decision.discount,
        holdout=decision.holdout,
        context=decision.context.features()[0],
        chosen=chosen,
        settled_by=settled_by,
        nodes=decision.nodes,
        random_rate=offer.random_rate if offer else 0.0,
        candidates=_items(offer.candidates) if offer and offer.candidates else None,
        catalogue=decision.edited if offer and not offer.candidates else None,
        exclude=offer.exclude if offer else [],
        asked=_asked(decision),
        route=_counted(settled),
    )
