"""A click is worth its rate of sales times their mean amount, and both are regressions on the item.

A click counts towards the rate only by the share of its sales that would have come by now, so a new item does
not look worthless. Delays are a mixture of exponentials, in log entries, fitted by EM.
"""

import msgspec
import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from ...protocol import Id
from ..catalogue.arms import Arms
from ..catalogue.features import Table, column_keys, keys_of
from ..numeric.arrays import Floats, Keys, Rows, grown
from ..numeric.slots import Slots
from ..numeric.threads import one_thread
from ..state import Saved, Tree
from . import effects

_DELAYS = 4.0 ** np.arange(1, 14)  # the means of the exponentials
_MOST_NUMBERS, _MOST_TOKENS, _MOST_ITEMS = 16, 8, 50_000
_MEMORY = 4_000  # sales
_OUTLIER = 2.0  # deviations of ln amount, past which one counts no more
_OPTIMISM = 1.0  # deviations of the effects of its id and tokens

_FRESH, _HAS = 0, 1
_PENDING, _RIPE = (slice(2 + j * len(_DELAYS), 2 + (j + 1) * len(_DELAYS)) for j in range(2))
_NUMBERS = slice(_RIPE.stop, _RIPE.stop + _MOST_NUMBERS)
"""An item's clicks since the last fit; a bit for each number that it has; for each delay, the clicks whose
sale would be still to come, and would have come; and its latest numbers."""
_ITEM, _TOLD, _ADDED, _DELAY, _WEIGHT = range(5)
"""A sale: its item's row, the total that feedback told, what interactions added, and how late it came."""


class Earning(msgspec.Struct, frozen=True, array_like=True, tag=6, gc=False):
    """A log entry: amounts for the clicks of a decision. They replace the earlier ones unless it `adds`."""

    decision_id: Id
    version: int  # of the model that decided
    amounts: dict[str, float]
    adds: bool = False


class Earnings:
    def __init__(self) -> None:
        self.items, self.sales = Slots(_NUMBERS.stop), Slots(_WEIGHT + 1)
        self.tokens = np.zeros((0, _MOST_TOKENS), np.uint64)  # of each item, padded with 0
        self.columns = np.empty(0, np.uint64)  # the keys of the numbers
        self.fitted_at = self.news = 0  # a version, and the clicks and sales since
        # The fit of ln value: a constant, each number's bend, centre, gain and slope, and the other effects.
        self.constant, self.curves = 0.0, np.empty((4, 0))
        self.effects = Slots(2)  # by token or id: the mean, and the variance less its prior
        self.priors = np.zeros(2)  # the variance of a token's effect, and of an id's

    def count_clicks(self, arms: Arms, clicks: Floats, version: int) -> None:
        """`clicks` is negative for one that is taken back."""
        table, rows = arms.table, self._rows(arms.keys)
        singles = [field for field in table.fields if not field[1] and not field[0].startswith(".")]
        keys = column_keys(tuple(singles))
        self.columns = np.append(self.columns, keys[~np.isin(keys, self.columns)])[:_MOST_NUMBERS]
        numbers, values = self._numbers(table), self.items.values
        values[rows, _NUMBERS.start : _NUMBERS.start + len(self.columns)] = np.nan_to_num(numbers)
        values[rows, _HAS] = ~np.isnan(numbers) @ 2.0 ** np.arange(len(self.columns))
        np.add.at(values[:, _FRESH], rows, clicks)
        for at, row in enumerate(rows.tolist()):
            held = table.tokens.row(at)[:_MOST_TOKENS]
            self.tokens[row, : len(held)], self.tokens[row, len(held) :] = held, 0
        self._note(len(rows), version)

    def credit(self, earning: Earning, version: int) -> None:
        items = self._rows(keys_of([*earning.amounts]))
        names = [(str(earning.decision_id), earning.version, item) for item in earning.amounts]
        rows = self.sales.add(keys_of(names))
        sales = self.sales.values
        for row, item, amount in zip(rows, items, earning.amounts.values(), strict=True):
            if not sales[row, _WEIGHT]:
                sales[row, [_ITEM, _DELAY, _WEIGHT]] = item, max(version - earning.version, 0), 1
            sales[row, _ADDED if earning.adds else _TOLD] = amount + earning.adds * sales[row, _ADDED]
        self._note(8 * len(rows), version)

    def _rows(self, keys: Keys) -> Rows:
        rows = self.items.add(keys)
        self.tokens = grown(self.tokens, len(self.items))
        return rows

    def _note(self, news: int, version: int) -> None:
        self.news += news
        if self.news > len(self.sales) / 2 + len(self.items) / 16 + 8 * (len(self.sales) < 1):
            self._ripen(version)
            self._fit()

    def _numbers(self, table: Table) -> Floats:
        """(rows, columns), NaN where absent."""
        found = np.full((len(table.numbers), len(self.columns)), np.nan)
        for place, column in zip(
            *(self.columns[:, None] == column_keys(table.fields)).nonzero(), strict=True
        ):
            found[:, place] = table.numbers[:, column]
        return found

    def _ripen(self, version: int) -> None:
        """Move the clicks on to now, and let the oldest evidence go."""
        items, sales = self.items.values[: len(self.items)], self.sales.values[: len(self.sales)]
        elapsed = max(version - self.fitted_at, 1) / _DELAYS
        fresh, before = items[:, _FRESH, None], items[:, _PENDING] + items[:, _FRESH, None]
        pending = items[:, _PENDING] * np.exp(-elapsed) - fresh * np.expm1(-elapsed) / elapsed
        keep = min(_MEMORY / max(sales[:, _WEIGHT].sum(), 1), 1)
        items[:, _RIPE] = (keep * items[:, _RIPE] + before - pending).clip(0)
        items[:, _PENDING], items[:, _FRESH], self.fitted_at, self.news = pending.clip(0), 0, version, 0
        sales[:, _WEIGHT] *= keep

        is_kept = np.ones(len(items), np.bool_)
        if len(items) > _MOST_ITEMS:
            clicks = items[:, _PENDING.start] + items[:, _RIPE.start]
            is_kept[np.argsort(clicks, kind="stable")[: _MOST_ITEMS // 4]] = False
            self.items.keep(is_kept)
            self.tokens = self.tokens[: len(is_kept)][is_kept]
        rows = sales[:, _ITEM].astype(np.intp)
        sales[:, _ITEM] = (is_kept.cumsum() - 1)[rows]
        self.sales.keep(is_kept[rows] & (sales[:, _WEIGHT] > 0.02))

    @one_thread()
    def _fit(self) -> None:
        items, sales = self.items.values[: len(self.items)], self.sales.values[: len(self.sales)]
        sales = sales[sales[:, _TOLD] + sales[:, _ADDED] > 1e-9 * sales[:, _TOLD:_DELAY].max(1, initial=0)]
        if not len(sales):
            return
        rows, weights, size = sales[:, _ITEM].astype(np.intp), sales[:, _WEIGHT], len(items)
        counts = _by_item(rows, weights, size)
        exposures = items[:, _RIPE] @ _delay_shares(sales[:, _DELAY], weights, items[:, _RIPE].sum(0))
        exposures = np.maximum(exposures, counts / 100)  # a sale may be learned before its click
        logs = np.log(sales[:, _TOLD] + sales[:, _ADDED])
        design, kinds, keys, curves = self._design(items)
        spread = 1.0

        def of_rate(rates: Floats) -> tuple[Floats, Floats]:
            return counts - (expected := exposures * np.exp(rates)), expected

        def of_amount(means: Floats) -> tuple[Floats, Floats]:
            nonlocal spread
            misses = abs(errors := logs - means[rows])
            spread = (1.5 * len(logs) * float(np.median(misses)) + 3) / (len(logs) + 5) + 0.05
            trust = weights / np.maximum(misses / (_OUTLIER * spread), 1) ** 2 / spread**2
            return _by_item(rows, trust * errors, size), _by_item(rows, trust, size)

        rate = effects.fit(design, kinds, np.log(counts.sum() / exposures.sum()), of_rate)
        amount = effects.fit(design, kinds, float(np.median(logs)), of_amount)
        means, variances, priors = np.add(rate, amount)
        errors = (logs - (design @ amount.means)[rows]).clip(
            -1.5 * _OUTLIER * spread, 1.5 * _OUTLIER * spread
        )
        self.constant = float(means[0] + np.log(np.average(np.exp(errors), weights=weights)))
        self.curves = np.vstack((curves, means[kinds == effects.NUMBER]))
        self.priors = np.array([priors[kinds == kind].max(initial=0) for kind in (effects.TOKEN, effects.ID)])
        self.effects.reset(keys, np.column_stack((means, variances - priors))[kinds >= effects.TOKEN])

    def _design(self, items: Floats) -> tuple[csr_array, Rows, Keys, Floats]:
        """The matrix, each column's kind, the keys of the tokens and ids, and how the numbers are scaled."""
        size, width = len(items), len(self.columns)
        has = (items[:, _HAS, None].astype(np.int64) >> np.arange(width) & 1).astype(np.bool_)
        numbers, count = items[:, _NUMBERS][:, :width], np.maximum(has.sum(0), 1)
        # All but the smallest numbers go on a log scale, where an amount that follows a price is linear.
        logs = np.log(abs(numbers), where=numbers != 0, out=np.zeros_like(numbers))
        bends = 20 / np.exp(logs.sum(0) / np.maximum((numbers != 0).sum(0), 1))
        centres = (warped := np.arcsinh(numbers * bends)).sum(0) / count
        gains = 1 / (np.sqrt((((warped - centres) * has) ** 2).sum(0) / count) + 0.1)
        dense = np.column_stack((np.ones(size), (warped - centres) * gains * has))

        owners, places = self.tokens[:size].nonzero()
        tokens, columns = np.unique(self.tokens[owners, places], return_inverse=True)
        sparse = csr_array((np.ones(len(owners)), (owners, columns)), shape=(size, len(tokens)))
        design = csr_array(hstack((csr_array(dense), sparse, eye_array(size))))
        kinds = np.repeat(np.arange(4), (1, width, len(tokens), size))
        return design, kinds, np.append(tokens, self.items.keys[:size]), np.array([bends, centres, gains])

    def values(self, arms: Arms) -> Floats:
        """(arms, 2): what a click on each is expected to earn, and that with the benefit of the doubt."""
        return arms.derived(self.fitted_at, self._predict, "earned")

    def _predict(self, arms: Arms) -> Floats:
        (bends, centres, gains, slopes), table, known = self.curves, arms.table, self.effects
        numbers = self._numbers(table)[:, : len(slopes)]
        logs = np.nan_to_num((np.arcsinh(numbers * bends) - centres) * gains).clip(-4, 4) @ slopes
        owners = np.repeat(np.arange(len(arms)), table.tokens.counts)
        of_tokens, own = (known.values[known.find(keys)] for keys in (table.tokens.flat(), arms.keys))
        logs += self.constant + own[:, 0] + _by_item(owners, of_tokens[:, 0], len(arms))
        variances = _by_item(owners, of_tokens[:, 1] + self.priors[0], len(arms))
        variances = np.minimum(variances, _MOST_TOKENS * self.priors[0]) + own[:, 1] + self.priors[1]
        return np.exp(np.column_stack((logs, logs + _OPTIMISM * np.sqrt(variances.clip(0)))).clip(-60, 34))

    def save(self) -> Tree:
        tables = {
            name: {"keys": table.keys[: len(table)], "values": table.values[: len(table)]}
            for name, table in (("items", self.items), ("sales", self.sales), ("effects", self.effects))
        }
        plain = {
            name: getattr(self, name)
            for name in ("columns", "fitted_at", "news", "constant", "curves", "priors")
        }
        return tables | plain | {"tokens": self.tokens[: len(self.items)]}

    def restore(self, saved: Saved) -> None:
        for name, table in (("items", self.items), ("sales", self.sales), ("effects", self.effects)):
            keys = saved.keys(f"{name}.keys")
            table.reset(keys, saved.array(f"{name}.values", len(keys), table.values.shape[1]))
        self.tokens = saved.array("tokens", len(self.items), _MOST_TOKENS, dtype=np.uint64)
        self.columns, self.curves = saved.keys("columns"), saved.array("curves", 4, None)
        self.fitted_at, self.news = saved.count("fitted_at"), saved.count("news")
        self.constant, self.priors = saved.number("constant"), saved.array("priors", 2, low=0)
        rows = self.sales.values[: len(self.sales), _ITEM]
        is_within = not len(rows) or 0 <= rows.min() <= rows.max() < len(self.items)
        if not (is_within and self.curves.shape[1] <= len(self.columns) <= _MOST_NUMBERS):
            raise ValueError("its earnings do not fit together")


def _by_item(rows: Rows, values: Floats, size: int) -> Floats:
    return np.bincount(rows, values, size).astype(float)


def _delay_shares(delays: Floats, weights: Floats, ripe: Floats) -> Floats:
    """The share of sales with each mean delay, given how many clicks are `ripe` for each."""
    densities = np.exp(-delays[:, None] / _DELAYS) / _DELAYS + 1e-300
    # A delay that has hardly had time to show cannot be told from any longer one.
    rates = (ripe >= 0.2 * ripe[0]) * 1.0
    for _ in range(30):
        rates *= (weights / (densities @ rates)) @ densities / np.maximum(ripe, 1e-9)
    return rates / rates.sum()
