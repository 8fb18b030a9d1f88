"""Has numba compile or load its kernels now, so that no request waits for that."""

from functools import cache

from msgspec.structs import replace

from ..protocol import (
    Bounds,
    Edge,
    Features,
    Feedback,
    GraphPut,
    Interaction,
    Item,
    ItemsPut,
    Recommend,
    Settings,
)
from ..protocol.settings import DEFAULT_POLICY
from .model import Model
from .registry import POLICIES


def _features(number: int) -> Features:
    return {"category": str(number), "embedding": [float(number * i % 7 + number) for i in range(64)]}


def _warm_up_shop() -> None:
    """Behaviour, rules and values, on enough items that some are nominated."""
    shop = Model(Settings("list", value=1))
    shop.apply(shop.edit(ItemsPut([Item(i, {"brand": str(i % 9)}) for i in range(300)])))
    for number in range(3):
        shop.interact(Interaction("m", [number, 7, 8], "u"))
        shop.decide(Recommend("m", user="u", history=[7], filter={"brand": Bounds(not_="0")}))


@cache
def warm_up() -> None:
    _warm_up_shop()
    lists = ItemsPut([Item(i, _features(i)) for i in range(3)])
    routes = GraphPut(
        False, [Edge(ends, {"ms": 1 + 8 * (ends == "ab")}, *ends) for ends in ("ab", "ac", "cb")]
    )
    cheapest = Recommend("m", source="a", destination="b", value=0, cost="ms", record=False)
    for policy in POLICIES:
        shop, network = Model(Settings("list", policy)), Model(Settings("route", policy))
        shop.apply(shop.edit(lists))
        network.apply(network.edit(routes))
        for number in range(8):  # long enough to reach a policy's periodic work
            context = _features(number) if policy == DEFAULT_POLICY else None
            shop.learn(shop.decide(Recommend("m", context)), Feedback("m", 0, [1]))
            route = network.decide(Recommend("m", context and [1.0], source="a", destination="b"))
            network.learn(
                route, Feedback("m", 0, delivered=True) if number % 2 else Feedback("m", 0, sent=9, lost=1)
            )
        network.learn(network.decide(cheapest), Feedback("m", 0, sent=10**6, lost=10**6))  # an outage
        for fields in ({"limits": {"hops": 1}}, {"paths": 2}, {"destination": None}):
            network.decide(replace(cheapest, **fields))
        network.learn(network.decide(cheapest), Feedback("m", 0, delivered=False))
