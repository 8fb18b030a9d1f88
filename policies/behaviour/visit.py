"""What a decision keeps of who asked for it, and where."""

import msgspec

from ...protocol import Id


class Visit(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    placement: str | None = None
    user: Id | None = None
    history: list[Id] = []
