"""Screening leaves out no arm of the top, whatever the catalogue holds and the top goes by."""

import numpy as np
import pytest
from scipy.special import expit, ndtr, ndtri

from c3bandit.policies import Query
from c3bandit.policies.base import Draw, Merit
from c3bandit.policies.catalogue.arms import Arms
from c3bandit.protocol import Item, ItemsPatch
from support.models import list_model
from support.visits import AUTO, play

SIZE = 5_000


def product(rng, number):
    """A few have far more tags than the rest, and some none."""
    tags = [f"t{each % 900}" for each in rng.zipf(1.2, 60 if number % 1_000 == 0 else rng.integers(4))]
    price = rng.lognormal(3, 1) if number % 50 else None
    return Item(number, {"price": price, "brand": f"b{rng.zipf(1.3) % 500}", "tags": tags})


def assert_exact(model, context, rows, top, merit):
    def ranked(*limits):
        query = Query(Arms.of_context(context), model.catalogue, rows, Draw(0, 0), *limits)
        found = model.policy.score(model.estimator, query)
        merits = ndtr(merit.slope * ndtri(found.score) + merit.shift)
        if merit.values is not None:
            merits = merits * merit.values[found.rows] - (
                0 if merit.costs is None else merit.costs[found.rows]
            )
        first = np.lexsort((found.rows, -merits))[: 4 * top]
        return [*zip(*(each[first].tolist() for each in (merits, *found)), strict=True)]

    whole, some = ranked(), ranked(top, False, merit)
    assert some[:top] == whole[:top]
    assert len(some) < 2 * top + 20
    above = ranked(top, False, merit._replace(floor=whole[top // 3][0]))
    assert above[: top // 3 + 1] == whole[: top // 3 + 1]
    assert len(above) < top or whole[top][3] > 0.99  # near 1, many are within the margin
    assert not ranked(top, False, merit._replace(floor=whole[0][0] + abs(whole[0][0]) / 20))


@pytest.mark.parametrize("width", [0, 2])
def test_the_top_is_exact_in_a_shop_that_learns_and_changes(width):
    rng = np.random.default_rng(width)
    model = list_model(AUTO, [product(rng, i) for i in range(SIZE)])
    chances, values = expit(rng.normal(-3, 1, 2 * SIZE)), rng.lognormal(0, 1, 2 * SIZE)
    costs = rng.random(2 * SIZE)

    def visit(rng, _):
        return {"user": f"u{rng.zipf(1.5) % 99}"} | {f"x{i}": rng.normal() for i in range(width)}, chances

    for stage, (rounds, added) in enumerate(((0, 0), (20, 5), (250, 2_000))):
        play(model, rounds, visit, first=1_000 * stage)
        model.estimator.lag = 50.0 * stage
        written = [product(rng, i) for i in (*range(100, 200), *range(SIZE, SIZE + added))]
        model.apply(model.edit(ItemsPatch(written, [stage])))
        live = model.catalogue.live
        for share in (1, 0.5, 0.15, 0.02):
            rows = live[rng.random(len(live)) < share]
            for merit in (Merit(), Merit(values), Merit(values, costs, slope=0.4, shift=-0.7)):
                assert_exact(model, visit(rng, 0)[0], rows, 30, merit)
