"""Lua scripts, each with the definitions that it shares with Python written out above it.

So no script repeats a constant, or the order of a struct's fields.
"""

import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path

import msgspec

_FOLDER = Path(__file__).parent / "lua"


class Script:
    """Parts are Lua source, or files of it. Unless it may run `when_full`, a full Redis refuses it whole."""

    def __init__(self, *parts: str | Path, when_full: bool = False) -> None:
        sources = [part.read_text("utf-8") if isinstance(part, Path) else part for part in parts]
        self.source = "\n".join(["#!lua flags=allow-oom" if when_full else "#!lua", *sources])
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


def lua(name: str) -> Path:
    return _FOLDER / f"{name}.lua"


def _literal(value: int | bytes | struct.Struct) -> str:
    if isinstance(value, struct.Struct):
        value = value.format.replace("16s", "c16").encode()  # as Lua's `struct` spells it
    return str(value) if isinstance(value, int) else "'" + "".join(f"\\{byte:03}" for byte in value) + "'"


def constants(**values: int | bytes | struct.Struct) -> str:
    return f"local {', '.join(values)} = {', '.join(map(_literal, values.values()))}"


def reader(fields: Sequence[str], skip: int = 0) -> str:
    """A Lua function from an array of these fields, after `skip` other values, to a table by name."""
    names = ", ".join(f"{name} = array[{at}]" for at, name in enumerate(fields, skip + 1))
    return f"function(array) return {{ {names} }} end"


def builder(kind: type[msgspec.Struct]) -> str:
    """Defines a Lua function of the struct's name, from a table of its fields by name to an array."""
    values = ", ".join(f"fields.{name}" for name in kind.__struct_fields__)
    return f"local function {kind.__name__}(fields) return {{ {values} }} end"


def encoder(kind: type[msgspec.Struct]) -> str:
    """Defines a Lua function of the struct's name, from its fields as MessagePack to the whole as that."""
    fields = kind.__struct_fields__
    head = msgspec.msgpack.encode(kind(*[None] * len(fields)))[: -len(fields)]
    values = " .. ".join([_literal(head), *(f"fields.{name}" for name in fields)])
    return f"local function {kind.__name__}(fields) return {values} end"
