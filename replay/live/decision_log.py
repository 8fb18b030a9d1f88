"""A live model's decision log, and whether a logged decision is one of its own."""

from collections.abc import Iterator

import msgspec

from ...client import Client
from ...client.calls import LogPage
from ...protocol.log import DecisionLine, LogLine
from ..readers.interactions import UNIQUE_ID_CHARS
from ..readers.logs.events import Event

_PAGE_ENTRIES = 1_000
_FEW_BYTES = 2**20  # the server ends a page early only at several times this

decode = msgspec.json.Decoder(LogLine).decode


def pages(client: Client, model: str, after: str = "") -> Iterator[LogPage]:
    """A busy model always has more, so they end with the first that is far from full."""
    while True:
        yield (page := client.read_log(model, after, _PAGE_ENTRIES))
        # A cursor starts with the chain and the number of entries read. An erased entry has no line.
        (chain, end, _), before, after = page.cursor.split("-"), after.split("-"), page.cursor
        entries = int(end) - (int(before[1]) if before[0] == chain else 0)
        if entries < _PAGE_ENTRIES and len(page.lines) < _FEW_BYTES:
            return


class OwnDecisions:
    """Those that the model made itself, and so has learned already."""

    def __init__(self, client: Client, model: str) -> None:
        self._chain = ""
        self._facts: set[tuple[str, float | str]] = set()  # an id with its time, and with each of its items
        for lines, cursor in pages(client, model):
            self._chain = cursor.partition("-")[0]
            for line in map(decode, lines.splitlines()):
                if isinstance(line, DecisionLine) and line.settled_by != "nothing":
                    facts = line.time, *(str(each.id) for each in line.chosen)
                    self._facts.update((str(line.decision_id), fact) for fact in facts)

    def __contains__(self, event: Event) -> bool:
        """A line of our log names its chain. Any other is looked for in the log that the model keeps."""
        if event.chain:
            return event.chain == self._chain
        if isinstance(event.time, float):
            return (str(event.id), event.time) in self._facts
        is_unique = len(str(event.id)) >= UNIQUE_ID_CHARS
        return is_unique and all((str(event.id), str(item.id)) in self._facts for item in event.shown)
