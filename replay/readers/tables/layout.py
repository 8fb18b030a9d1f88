"""What a user may say about a table. Every command that reads one takes these as its options."""

from typing import Literal

import msgspec


class Layout(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    column: dict[str, str] = {}  # the column that plays each role
    names: list[str] = []  # of the columns, in a file with no header
    context: list[str] = []
    feature: list[str] = []  # of the item, in a log
    ignore: list[str] = []
    text: list[str] = []
    tags: list[str] = []
    number: list[str] = []
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    quotes: Literal["csv", "text"] | None = None
    repeats: Literal["first", "last", "merge"] | None = None

    def words(self) -> list[str]:
        """As they are typed on a command line."""
        given = msgspec.to_builtins(self)
        given["column"] = [f"{role}={name}" for role, name in self.column.items()]
        given["names"] = [",".join(self.names)] if self.names else []
        return [
            word
            for option, values in given.items()
            for value in (values if isinstance(values, list) else [values])
            for word in (f"--{option}", value)
        ]
