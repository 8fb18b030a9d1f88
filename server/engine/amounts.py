"""Amounts that feedback gives for the clicks of a decision, perhaps days after its window has closed."""

import msgspec

from ...policies.earnings.earnings import Earning
from ...policies.feedback.reports import check_among
from ...protocol import Error, Feedback
from ...protocol.errors import quote
from ..storage.database import Unreachable
from ..storage.operations import STALE, Credit, ReadClicked
from ..storage.records import Clicked, Credited
from .copies import ATTEMPTS
from .model_copy import ModelCopy

_encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.Decoder(Clicked).decode


async def credit(copy: ModelCopy, feedback: Feedback) -> int | None:
    """The version that holds the amounts, or None if they are nothing new."""
    key, given = (
        str(feedback.decision_id),
        {str(item): amount for item, amount in (feedback.earned or {}).items()},
    )
    for _ in range(ATTEMPTS):
        if not (before := await copy.submit(ReadClicked(key))):
            raise Error(
                "unknown_decision",
                f"Decision {quote(feedback.decision_id)} is unknown, had no click in time, "
                f"or is past its earnings window of {copy.model.settings.earnings_window_s:g} s",
            )
        clicked = _decode(before)
        check_among([*given], clicked.items, "earned")
        if not (news := dict(given.items() - clicked.amounts.items())):
            return None
        earning = Earning(clicked.id, clicked.version, dict(sorted(news.items())))
        after = _encode(msgspec.structs.replace(clicked, amounts=clicked.amounts | news))
        operation = Credit(key, before, after, _encode(earning), _encode(Credited(earning, clicked.mark)))
        if (version := await copy.append(operation)) != STALE:
            return version
    raise Unreachable("other amounts for this decision keep coming first")
