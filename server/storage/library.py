"""The keys of a model, and every script of the storage, put together from its parts."""

import msgspec

from ...policies import snapshot
from ...policies.behaviour.past import SHOWN_BYTES, USES_BYTES
from ...policies.behaviour.users import Note
from ...policies.entries import LEARNER, Held
from ...policies.feedback.reports import SILENCE, Lesson
from ...protocol import limits
from . import operations
from .operations import Exchanged, Operation, Terms
from .records import CATALOGUE_HEAD, COPY, EDIT, ENTRY_HEAD, MORE, Settled
from .scripts import Script, builder, constants, encoder, lua, reader

_USER_KEYS = ("users", "uses", "shown", "interactions")
_BUCKET_KEYS = 160  # in each of 2^16, so that about ten million ids of interactions are kept
KEYS = (
    *("meta", "log", "bulk", "state", "catalogue"),
    *("decisions", "due", "graces", "held", "reports", "offers", "removed", "taught"),
    *("history", "catalogues", "monitor"),
    *("clicked", "clicked_at"),
    *_USER_KEYS,
)

COMMON = (
    f"local {', '.join(KEYS).upper()} = unpack(KEYS)",
    constants(FORMAT=snapshot.FORMAT, LEARNER=LEARNER, ENTRY_HEAD=ENTRY_HEAD),
    lua("common"),
)
"""The first parts of every script on a model."""

_ENTRIES = constants(
    HELD_ENTRY=msgspec.msgpack.encode(Held()), CATALOGUE_HEAD=CATALOGUE_HEAD, EDIT=EDIT, COPY=COPY, MORE=MORE
)
_REPORTS = constants(NIL=operations.NO_REPORT, SILENCE=msgspec.msgpack.encode(SILENCE))
_READERS = (
    f"{kind.__name__} = {reader(kind.__struct_fields__, skip=1)}" for kind in Operation.__subclasses__()
)
_EXCHANGE_PARTS = (
    *COMMON,
    constants(STALE=operations.STALE, DONE=operations.DONE, NEEDS_CATALOGUE=operations.NEEDS_CATALOGUE),
    _REPORTS,
    constants(EVERYTHING=operations.EVERYTHING),
    _ENTRIES,
    f"local read_terms, readers = {reader(Terms.__struct_fields__)}, {{ {', '.join(_READERS)} }}",
    *(encoder(Lesson), encoder(Settled), builder(Exchanged)),
    constants(
        USES_BYTES=USES_BYTES, SHOWN_BYTES=SHOWN_BYTES, MOST_USERS=limits.USERS, BUCKET_KEYS=_BUCKET_KEYS
    ),
    f"local read_note = {reader(Note._fields)}",
    *map(lua, ("log", "silence", "users", "exchange")),
)
EXCHANGE = Script("local IS_FULL = false", *_EXCHANGE_PARTS)
EXCHANGE_WHEN_FULL = Script("local IS_FULL = true", *_EXCHANGE_PARTS, when_full=True)
UPLOAD_LOST = -1
COMMIT = Script(
    *COMMON, constants(UPLOAD_LOST=UPLOAD_LOST, USER_KEYS=len(_USER_KEYS)), lua("commit"), when_full=True
)
WITHDRAW = Script(*COMMON, _ENTRIES, lua("withdraw"), when_full=True)
UPLOAD_BULK = Script(*COMMON, lua("bulk"))
CONFIRM = Script(*COMMON, lua("confirm"))
COUNTS = Script(*COMMON, lua("counts"), when_full=True)
PAGE = Script(*COMMON, lua("page"), when_full=True)
SWEEP = Script(*COMMON, _REPORTS, lua("sweep"), when_full=True)
UPGRADE = Script(*COMMON, lua("upgrade"), when_full=True)
UPLOAD = Script(lua("upload"))
# A snapshot lets the log be trimmed, so a full Redis must take it.
UPLOAD_SNAPSHOT = Script(lua("upload"), when_full=True)
CLAIM = Script("return redis.call('SET', KEYS[1], 1, 'NX', 'PX', ARGV[1])", when_full=True)
RAISE_FORMAT = Script(lua("format"), when_full=True)
TEST_WRITE = Script(lua("format"))
