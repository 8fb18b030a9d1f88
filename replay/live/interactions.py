"""Tells a live model what people did, through /interactions."""

from collections import Counter
from collections.abc import Callable, Iterator

from ...client import Client
from ...protocol import Error, Interaction, Problem, limits
from ..readers.interactions import Interactions
from .loading import partly_learned, parts

_BATCH_BYTES = 2**19


def load_interactions(
    client: Client, model: str, rows: Interactions, progress: Callable[[float], object] = lambda share: None
) -> Counter[str]:
    """Counts the baskets that were `learned`, and those that were a `duplicate` of one learned before."""
    counts, sent = Counter[str](), 0
    client.get_model(model)
    try:
        for batch in parts(_requests(model, rows), _BATCH_BYTES, limits.BATCH_ENTRIES):
            for result in client.interact_batch(batch):
                if isinstance(result, Problem):
                    raise Error(result.code, result.detail)
                counts[result.status] += 1
            progress((sent := sent + sum(len(each.items) for each in batch)) / len(rows))
    except Error as error:
        raise (partly_learned(error) if counts["learned"] else error) from None
    return counts


def _requests(model: str, rows: Interactions) -> Iterator[Interaction]:
    for basket in rows.baskets():
        for start in range(0, len(basket.items), limits.INTERACTION_ITEMS):
            items = basket.items[start : start + limits.INTERACTION_ITEMS]
            name = basket.id + f"+{start}" * (start > 0)
            yield Interaction(model, [*items], basket.user, basket.type, basket.time, interaction_id=name)
