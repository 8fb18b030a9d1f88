"""Which reader a log needs."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from . import dsjson, impressions, own_log
from .events import Event, Source

_HEAD_LINES = 100
_MARKS = {
    own_log.read: re.compile(r'\A\s*(?=\{.*"type": ?"(decision|catalogue|earned|gap)")(?=.*"format": ?\d)'),
    dsjson.read: re.compile(r'^\s*(\{.*)?"(_multi|_label_cost|_outcomes)" ?:', re.M),
}


def read_log(source: Source) -> Iterator[Event]:
    """The log's decisions, one at a time.

    A list that ends early with no click shows that the application reports `seen`. Until one does, a list of
    plain clicks is taken to say nothing of how far it was read.
    """
    tells_depth = False
    for event in _read(source):
        if event.cascades and not (event.is_route or event.hides_depth or tells_depth):
            outcomes = set(event.outcomes)
            tells_depth = outcomes == {0, None}
            if outcomes <= {0, 1, None} and outcomes != {None} and not tells_depth:
                event = msgspec.structs.replace(event, hides_depth=True)
        yield event


def _read(source: Source) -> Iterator[Event]:
    """The first lines tell the format."""
    if source.path.is_fifo():
        raise source.refusal(0, "a log is read more than once, so it must be a file and not a pipe")
    head = "".join(line for _, line in islice(source.lines("replace"), _HEAD_LINES))
    if not head:
        raise source.refusal(0, "the file is empty; a decision is logged once its feedback window closes")
    if not (reader := next((reader for reader, mark in _MARKS.items() if mark.search(head)), None)):
        return impressions.read(source)
    if given := ["--items"] * bool(source.items) + source.layout.words():
        raise source.refusal(0, f"this log is no table, and names its own candidates; leave out {given[0]}")
    return reader(source)
