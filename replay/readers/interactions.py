"""What people did: a table of orders, views or ratings, and the baskets in it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest as digest

from .files import DataFile, Readable
from .tables.cells import MISSING, fraction
from .tables.grid import Block
from .tables.roles import EVENTS, INTERACTION_ROLES
from .tables.table import Table, read_table
from .tables.times import Times

VISIT_GAP_S = 1_800
UNIQUE_ID_CHARS = 16  # a shorter id may be a counter that starts again in the next file

_TYPE_CHARS = 64
_AMOUNTS = ("click", "rating", "quantity")
_NO_INTEREST = re.compile(
    r"impression|shown|remove|refund|\breturn(ed)?\b|cancel|dislike|skip|view.item.list"
)
_DEED = re.compile(r"view|click|purchas|buy|bought|order|cart|sale|play|watch|like|rat(e|ing)|transaction|pv")


class Labels(NamedTuple):
    """A column of ids. A row's code is its id's place among `names`, or -1 if it has none."""

    codes: NDArray[np.int32]
    names: list[str]  # in the order of their first rows


class Basket(NamedTuple):
    id: str  # the same in every export that holds this basket
    user: str | None
    items: list[str]
    time: float | None  # of its first row
    type: str | None


@dataclass(frozen=True)
class Interactions:
    """A row for each time that someone took up an item, in the file's order."""

    item: Labels
    user: Labels
    basket: Labels
    type: Labels
    time: NDArray[np.float64] | None  # in seconds since 1970, and NaN where a row has none

    def __len__(self) -> int:
        return len(self.item.codes)

    def baskets(self) -> Iterator[Basket]:
        """In time order, else in the file's. Each has one user and one type.

        A basket is the file's own. A row without one joins its user's visit or, with no times, all the user's
        rows. A row with neither a basket nor a user stands alone.
        """
        basket, kind, user = self.basket.codes, self.type.codes, self._owners()
        time = np.zeros(len(self)) if self.time is None else self.time
        order = np.lexsort((time, kind, user, basket))
        basket, kind, user, time = basket[order], kind[order], user[order], time[order]
        is_apart = (np.diff(np.nan_to_num(time, nan=1e12)) >= VISIT_GAP_S) | (user[1:] < 0)
        is_new = (np.diff(basket) | np.diff(kind) | np.diff(user) != 0) | (basket[1:] < 0) & is_apart
        bounds = np.flatnonzero(np.r_[True, is_new, True])
        ranked = np.lexsort((order[bounds[:-1]], time[bounds[:-1]]))

        items = np.array(self.item.names, object)[self.item.codes[order]]
        users, baskets, kinds = ([*each.names, None] for each in (self.user, self.basket, self.type))
        alike = Counter[str]()
        for start, end in zip(bounds[ranked].tolist(), bounds[ranked + 1].tolist(), strict=True):
            when = None if self.time is None or np.isnan(time[start]) else float(time[start])
            found = Basket(
                "", users[user[start]], [*dict.fromkeys(items[start:end])], when, kinds[kind[start]]
            )
            name = _lasting_id(found, own := baskets[basket[start]])
            if own is None and found.user is None:
                alike[name] += 1
                name += f"-{alike[name]}"
            yield found._replace(id=name)

    def _owners(self) -> NDArray[np.int32]:
        """Each row's user. An export may name a basket's user on just one of its rows."""
        basket, user = self.basket.codes, self.user.codes
        owner = np.full(len(self.basket.names) + 1, -1, np.int32)
        named = (basket >= 0) & (user >= 0)
        owner[basket[named]] = user[named]
        return np.where(user < 0, owner[basket], user)


def _lasting_id(basket: Basket, own: str | None) -> str:
    """Spreadsheets drop seconds, and a later export may add items, so neither counts if it need not."""
    facts: list[Any] = [own, basket.user, basket.type]
    if len(own or "") < UNIQUE_ID_CHARS:
        facts.append(None if basket.time is None else basket.time // 60)
        if basket.user is None and (own is None or basket.time is None):
            facts.append(sorted(basket.items))
    return digest(msgspec.json.encode(facts))


class _Coder:
    """Holds 4 bytes a row while a column is read, and each id once."""

    def __init__(self) -> None:
        self._cells = defaultdict[Any, int](count().__next__)
        self._parts: list[NDArray[np.int32]] = []

    def add(self, cells: Sequence[Any]) -> None:
        self._parts.append(np.fromiter(map(self._cells.__getitem__, cells), np.int32, len(cells)))

    def labels(self, role: str) -> Labels:
        codes, missing = (
            defaultdict[str, int](count().__next__),
            MISSING - {"na", "none"} if role == "item" else MISSING,
        )
        texts = map(_word if role == "type" else str, self._cells)
        places = np.array([-1 if text.lower() in missing else codes[text] for text in texts], np.int32)
        return Labels(places[np.concatenate(self._parts)], list(codes))


def _word(cell: Any) -> str:
    return unicodedata.normalize("NFKC", str(cell)).lower().rstrip(".")[:_TYPE_CHARS]


def _kept(labels: Labels, keep: NDArray[np.bool_]) -> Labels:
    codes = labels.codes[keep]
    is_used = np.zeros(len(labels.names) + 1, bool)
    is_used[codes] = True
    places = np.append(np.cumsum(is_used[:-1]) - 1, -1).astype(np.int32)
    return Labels(places[codes], [name for name, used in zip(labels.names, is_used, strict=False) if used])


def _no_header(rows: list[list[str]]) -> list[str] | None:
    """Whole numbers are a user and an item, as in MovieLens; a rating and a time may follow."""
    if not all(map(str.isdecimal, rows[0][:2])) or len(set(map(len, rows))) > 1:
        return None
    names = ["timestamp" if re.fullmatch(r"\d{9,}|\d{4}-\d\d-.*", cell) else "" for cell in rows[0][2:]]
    if names[:1] == [""]:
        names[0] = "rating"
    return ["user", "item", *(names if names.count("timestamp") < 2 else ())]


def check_items(table: Table, items: Iterable[str]) -> None:
    """An `action` is the item in a bandit's log, but in most others it is what the user did."""
    is_guessed = table.roles["item"].lower() == "action" and "item" not in table.file.layout.column
    if is_guessed and all(_DEED.match(each.lower()) or _NO_INTEREST.match(each.lower()) for each in items):
        cause = "'action' seems to hold what was done, and not to which item"
        raise table.file.refusal(0, f"{cause}; say which column holds the item with --column item=NAME")


def read_interactions(
    path: Readable, roles: Sequence[str] = INTERACTION_ROLES, may_stand_alone: bool = False
) -> Interactions:
    """From a table with an item, and a user or a basket. With `may_stand_alone`, clicks need neither.

    Rows that show no interest are left out: those with no click, with no quantity, or of such a type.
    """
    table = read_table(DataFile.of(path), EVENTS, ["item"], roles[1:], _no_header)
    table.check_options()
    if not (table.roles.keys() & {"user", "basket"} or (may_stand_alone and "click" in table.roles)):
        raise table.lacks("user", EVENTS)
    return _interactions(table)


def _interactions(table: Table) -> Interactions:
    file, roles = table.file, table.roles
    coders = {role: _Coder() for role in ("item", "user", "basket", "type") if role in roles}
    amounts: dict[str, list[NDArray[np.float32]]] = {role: [] for role in _AMOUNTS if role in roles}
    times, rows = Times(table) if roles.keys() & {"time", "date"} else None, 0
    for block in table.blocks():
        rows += len(block.lines)
        for role, coder in coders.items():
            coder.add(table.ids(block, role, may_lack=True))
        for role, parts in amounts.items():
            parts.append(_amounts(table, block, role))
        if times:
            times.see(block)
    if not rows:
        raise file.refusal(0, "the table has no rows")

    nothing = Labels(np.broadcast_to(np.int32(-1), rows), [])
    item, user, basket, kind = (
        coders.pop(role).labels(role) if role in roles else nothing
        for role in ("item", "user", "basket", "type")
    )
    check_items(table, item.names)
    is_guessed = roles.get("type", "").lower() == "type" and "type" not in file.layout.column
    if is_guessed and not any(_DEED.search(name) or _NO_INTEREST.search(name) for name in kind.names):
        table.release("type")  # it is the item's type
        kind = nothing
    reasons = {"have no item": item.codes < 0}
    for role, parts in amounts.items():
        values = np.concatenate(parts)
        if role != "rating" or not (values > 1).any():  # any rating on a scale counts, but not a thumb down
            reasons[f"have a {roles[role]!r} of 0 or less"] = values <= 0
    if idle := [at for at, name in enumerate(kind.names) if _NO_INTEREST.search(name)]:
        reasons[f"are of the type {' or '.join(repr(kind.names[at]) for at in idle)}"] = np.isin(
            kind.codes, idle
        )
    why = "; ".join(f"{each.sum():,} {reason}" for reason, each in reasons.items() if each.any())
    time = times.seconds() if times else None
    if not why:
        return Interactions(item, user, basket, kind, time)
    keep = ~np.logical_or.reduce(list(reasons.values()))
    if not keep.any():
        raise file.refusal(0, f"no row is positive: {why}. If that column means something else, --ignore it")
    file.note(f"Rows left out: {why}")
    kept = (_kept(each, keep) for each in (item, user, basket, kind))
    return Interactions(*kept, time=None if time is None else time[keep])


def _amounts(table: Table, block: Block, role: str) -> NDArray[np.float32]:
    cells = block.cells(table.roles[role])
    try:
        values = np.array(cells, float)
    except (ValueError, TypeError, OverflowError):
        values = np.array(list(map(fraction, cells)))
    if role == "click" and np.isnan(values).any():
        at = int(np.isnan(values).argmax())
        raise table.misfit(block.lines[at], role, cells[at], "a number, or true or false")
    return values.clip(-2, 2).astype(np.float32)
