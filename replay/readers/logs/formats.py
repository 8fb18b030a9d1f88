"""Which reader a log needs."""

from collections.abc import Iterator
from contextlib import closing

import msgspec

from ..files import decode_line, is_json, unreadable
from . import dsjson, impressions, own_log
from .events import Event, Source

_objects = msgspec.json.Decoder(dict[str, msgspec.Raw])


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
    """The first line tells the format."""
    if source.path.is_fifo():
        raise unreadable(source.path, "a log is read more than once, so it must be a file and not a pipe")
    if source.path.suffix.lower() == ".parquet":
        return impressions.read(source)
    with closing(source.lines()) as lines:
        number, first = next(lines, (0, ""))
    if not number:
        raise unreadable(
            source.path, "the file is empty; a decision is logged once its feedback window closes"
        )
    if not (is_json(source.path) or first.lstrip().startswith("{")):
        return impressions.read(source)
    if source.items:
        raise unreadable(source.path, "this log names its own candidates; leave out --items")
    keys = decode_line(_objects, first, source.path, number)
    return own_log.read(source) if "type" in keys and "format" in keys else dsjson.read(source)
