"""The entries of a model's log. Only these change a model."""

import msgspec

from ..protocol import Settings
from .audience import Erase, Interacted
from .catalogue.items import Edit
from .earnings.earnings import Earning
from .feedback.reports import Lesson

LEARNER = 2
"""Raised by any change to what a log entry teaches. Workers share a model only if theirs are equal."""


class Configure(msgspec.Struct, frozen=True, array_like=True, tag=3):
    """A log entry: new settings."""

    settings: Settings


class Held(msgspec.Struct, frozen=True, array_like=True, tag=4):
    """A log entry that teaches nothing. It puts on the chain that a report was stored for a later lesson."""


Entry = Lesson | Edit | Configure | Held | Interacted | Earning | Erase
