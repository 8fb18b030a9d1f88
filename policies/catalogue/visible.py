"""Arms as a policy sees them: without the features that the model is set to ignore."""

import numpy as np

from ..numeric.arrays import Rows, grown
from .arms import Arms
from .features import TOKEN_VALUE_BITS, Table, name_bits
from .followers import Followed
from .named import spellings
from .ragged import Ragged


def _without(table: Table, ignored: tuple[str, ...]) -> Table:
    names = {each for name in ignored for each in spellings(name)}
    numbers = table.recast(fields := tuple(each for each in table.fields if each[0] not in names)).numbers
    tokens = table.tokens.flat()
    is_kept = ~np.isin(tokens >> np.uint64(TOKEN_VALUE_BITS), [*map(name_bits, names)])
    owners = np.repeat(np.arange(len(numbers)), table.tokens.counts)
    return Table(
        fields, numbers, Ragged.of(np.bincount(owners[is_kept], None, len(numbers)), tokens[is_kept])
    )


class Visible(Followed):
    """It shares its rows' numbers, ids and keys with the arms that it is made from."""

    __slots__ = ("_ignored", "_room", "end_keys")

    def __init__(self, arms: Arms, ignored: tuple[str, ...]) -> None:
        super().__init__(arms.ids, arms.keys, _without(arms.table, ignored), arms.named)
        self._room, self._ignored, self._followers = self.table.numbers, ignored, {}
        self.end_keys = arms.end_keys

    def update(self, arms: Arms, rows: Rows) -> None:
        written, tokens = _without(arms.table.take(rows), self._ignored), self.table.tokens
        self._room = grown(self._room, len(arms))
        self._room[rows] = written.numbers
        tokens.lengthen(len(arms))
        tokens.write(rows, written.tokens)
        self.keys, self.named, self.end_keys = arms.keys, arms.named, arms.end_keys
        self.table = Table(written.fields, self._room[: len(arms)], tokens)
        self._note_edit(rows)


def visible(arms: Arms, ignored: list[str]) -> Arms:
    return arms.follower(Visible, tuple(ignored)) if ignored else arms
