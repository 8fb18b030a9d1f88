"""One request for a list, as the model's audience sees it."""

from collections.abc import Callable
from operator import attrgetter

import msgspec
import numpy as np

from ..protocol import Error, Observe, Recommend, Settings
from ..protocol.settings import EARNED
from .audience import Audience
from .base import Draw, Query, Scores
from .behaviour import explanation
from .behaviour.behaviour import SHORTLIST, Shortlist
from .behaviour.blend import blend_terms
from .behaviour.newcomers import pick_companion
from .behaviour.past import Past
from .behaviour.signals import Pool
from .behaviour.visit import Visit, key_of, mark_of
from .catalogue.arms import Arms, Packed
from .catalogue.features import keys_of
from .catalogue.items import Catalogue
from .numeric.arrays import Floats, Rows

_asked = attrgetter(
    "user", "history", "exclude_interacted", "placement", "filter", "pin", "max_per", "value", "cost"
)
_set = attrgetter("value", "cost", "ignore_features")
_PLAIN = _asked(Recommend("")), _set(Settings("list"))


def is_plain(request: Recommend, settings: Settings) -> bool:
    """Whether the request uses nothing but features."""
    return (_asked(request), _set(settings)) == _PLAIN


class Guest:
    """Works out the request's signals, and keeps what its decision must store of them."""

    def __init__(
        self, audience: Audience, request: Recommend, settings: Settings, own: Past | Packed, draw: Draw
    ) -> None:
        """`own` is the user's past or, to repeat a logged decision, the signals that came of it."""
        if request.exclude_interacted and request.user is None:
            raise Error("invalid_request", "`exclude_interacted` needs a `user`")
        if request.placement is not None:
            audience.placements.check(request.placement)
        self._audience, self._request, self._settings, self._draw = audience, request, settings, draw
        self.past, self._logged = (own, None) if isinstance(own, Past) else (Past(), own)
        self._mark, self.curve = mark_of(request.user), audience.placements.curve(request.placement)
        self._shortlist: Shortlist | None = None
        self._blend: tuple[float, float] | None = None
        self._pool: Pool | None = None
        self._chosen = np.empty(0, np.intp)
        self.trial: int | None = None  # the row of a new item that the list should hold
        self.sample: Packed | None = None  # candidates with and without signals, to learn scales from

    def blended(self, score: Callable[[Query], Scores], query: Query) -> Scores:
        """The scores of a policy that adds to the forecast, with the say that it has earned."""
        examples = self._audience.behaviour.forecast.examples if self._logged is None else 1_000
        if self._shortlist is None or not examples:
            return score(query)
        blend, behaviour = self._audience.blend, self._audience.behaviour
        guess = -behaviour.offsets(np.zeros(1, np.float32), self._pool.size).item() if self._pool else 0.0
        say, usual = self._blend = self._blend or (blend.say(examples), blend.level(guess))
        if query.top:  # then the arms have no signals
            query = msgspec.structs.replace(
                query, merit=query.merit._replace(slope=say, shift=(1 - say) * usual)
            )
        return blend.of(score(query), query.arms, say, usual)

    def earnings(self, arms: Arms) -> tuple[Floats, Floats]:
        """What a click on each is expected to earn, and what it is ranked by."""
        both = self._audience.earnings.values(arms)
        return both[:, 0], both[:, int(self._request.record)]

    def look_at(
        self, catalogue: Catalogue, arms: Arms, rows: Rows, k: int, worth: Floats | None
    ) -> Shortlist | None:
        """The candidates' signals, unless behaviour has nothing to say."""
        request, behaviour, ignored = self._request, self._audience.behaviour, self._settings.ignore_features
        if self._logged is not None:
            self._shortlist = Shortlist.unpack(self._logged, Pool.of(arms, rows, []))
            return self._shortlist
        if not (len(rows) and (behaviour.baskets.count or request.history or any(self.past))):
            return None
        pool = self._pool = Pool.of(arms, rows, ignored)
        stored = Pool.of(catalogue, rows, ignored) if catalogue.row_of and arms is not catalogue else pool
        history, size = keys_of(request.history), max(SHORTLIST, 2 * k)
        self._shortlist = behaviour.shortlist(
            pool, stored, history, key_of(self._mark), self.past, size, worth
        )
        if request.record and behaviour.forecast.examples:
            self.trial = self._audience.newcomers.pick(
                pool, behaviour.baskets.items, arms is not catalogue, self._draw
            )
        elif request.record and request.history:
            self.trial = pick_companion(self._shortlist, self._draw)
        return self._shortlist

    def keep(self, chosen: Rows, take: Callable[[Rows], Arms]) -> None:
        self._chosen, salt = chosen, self._draw.salt >> 8
        if self._pool and self._shortlist and len(self._shortlist.rows):
            picks = {rows.item(salt % len(rows)) for rows in (self._shortlist.rows, self._pool.rows)}
            self.sample = take(np.array(sorted(picks))).pack()

    def visit(self) -> Visit:
        request, settings, pool, shortlist = self._request, self._settings, self._pool, self._shortlist
        value = settings.value if request.value is None else request.value
        return Visit(
            request.placement,
            request.user,
            self._mark,
            request.history,
            None if value == EARNED and isinstance(request, Observe) else value,  # no amounts can follow
            settings.cost if request.cost is None else request.cost,
            request.filter and msgspec.to_builtins(request.filter),
            {str(each): position for each, position in request.pin.items()} if request.pin else None,
            request.max_per,
            settings.ignore_features,
            self._blend,
            shortlist.pack(pool.arms) if pool and shortlist and settings.random_rate else None,
        )

    def explain(self, terms: list[dict[str, float]]) -> None:
        """Name the signals in the chosen items' terms."""
        pool, shortlist, behaviour = self._pool, self._shortlist, self._audience.behaviour
        if pool and shortlist and (found := shortlist.source) and any("(forecast)" in each for each in terms):
            if self._blend:
                offsets = dict(zip(shortlist.rows.tolist(), shortlist.signals[:, -1].tolist(), strict=True))
                for row, each in zip(self._chosen.tolist(), terms, strict=True):
                    blend_terms(each, offsets.get(row, 0.0), *self._blend)
            (places,) = np.isin(self._chosen, shortlist.rows).nonzero()
            rows, terms = self._chosen[places], [terms[each] for each in places]
            explanation.split_forecast(behaviour, found, found.rows.searchsorted(rows), terms, pool.size)
            ids = [*self.past.used(), *self._request.history]
            by_key = dict(zip(keys_of(ids).tolist(), ids, strict=True))
            explanation.name_seeds(behaviour, found, pool.arms.keys[rows], terms, by_key, key_of(self._mark))
