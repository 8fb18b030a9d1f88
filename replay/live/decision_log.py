"""A live model's decision log, and whether a logged decision is one of its own."""

from collections.abc import Iterator

import msgspec

from ...client import Client
from ...client.calls import LogPage
from ...protocol.log import DecisionLine, LogLine
from ..readers.interactions import UNIQUE_ID_CHARS
from ..readers.logs.events import Event

decode = msgspec.json.Decoder(LogLine).decode


def pages(client: Client, model: str, after: str = "") -> Iterator[LogPage]:
    """A busy model always has more, so they end at what had settled when this began."""
    stats = client.get_model(model).stats
    while True:
        yield (page := client.read_log(model, after))
        lines, after = page
        last = decode(lines.rstrip().rpartition(b"\n")[2]) if lines else None
        if not isinstance(last, DecisionLine) or last.sequence + 1 >= stats.decisions - stats.pending:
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
