"""Trains a live model on a log, through /observe."""

from collections import Counter
from collections.abc import Iterator

from ...client import Client
from ...protocol import Error, Observe, Problem, limits
from ..readers.logs.events import Event, Source
from ..readers.logs.formats import read_log
from .decision_log import OwnDecisions
from .loading import partly_learned, parts
from .observation_ids import Names

_BATCH_BYTES = 2**22
_FEW_CANDIDATES = 100  # these go along, since the shown items alone are a biased sample of the features


def warm_start(client: Client, model: str, source: Source) -> Counter[str]:
    """Counts the decisions that were `learned`, a `duplicate` of one learned before, or `silent`.

    Raises `NoNegatives`, with nothing sent, for a table of interactions.
    """
    counts, is_route = Counter[str](), client.get_model(model).kind == "route"
    own = OwnDecisions(client, model)

    def observations() -> Iterator[tuple[int, Observe]]:
        names = Names()
        for event in read_log(source):
            if event.is_route != is_route:
                kinds = ("list", "route")
                cause = f"this is a {kinds[event.is_route]}, but {model} is a {kinds[is_route]} model"
                raise source.refusal(event.line, cause)
            name = names.next(event)
            if all(outcome is None for outcome in event.outcomes):
                counts["silent"] += 1
            elif event in own:
                counts["duplicate"] += 1
            else:
                yield event.line, observation(model, name, event)

    try:
        for batch in parts(observations(), _BATCH_BYTES, limits.BATCH_ENTRIES):
            lines, requests = zip(*batch, strict=True)
            for line, result in zip(lines, client.observe_batch(requests), strict=True):
                if not isinstance(result, Problem):
                    counts[result.status] += 1
                elif result.code == "decision_conflict":  # it was learned with other features or feedback
                    counts["duplicate"] += 1
                else:
                    raise source.refusal(line, result.detail)
    except Error as error:
        if not counts["learned"]:
            raise
        raise partly_learned(error) from None
    if not counts:
        raise Error("invalid_request", f"{source.path} holds no decisions")
    return counts


def observation(model: str, name: str, event: Event) -> Observe:
    pairs = zip(event.shown, event.outcomes, strict=True)
    outcomes = {item.id: outcome for item, outcome in pairs if outcome is not None}
    given = event.candidates if event.candidates and len(event.candidates) <= _FEW_CANDIDATES else event.shown
    return Observe(
        model,
        event.context,
        items=None if event.is_route else [*given],
        edges=[*given] if event.is_route else None,
        decision_id=name,
        shown=event.order or [item.id for item in event.shown],
        clicked=event.clicked if event.hides_depth else None,
        outcomes=None if event.failed_somewhere or event.hides_depth else outcomes,
        delivered=False if event.failed_somewhere else None,
        **(
            {name: getattr(event.asked, name) for name in ("user", "history", "placement")}
            if event.asked
            else {}
        ),
    )
