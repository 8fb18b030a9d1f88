"""Small shops in a process."""

import numpy as np

from c3bandit.policies import Model
from c3bandit.protocol import Interaction, Item, ItemsPut, Recommend, Settings

AISLE = 10


def shop(items=400, features=lambda i: None, **settings):
    model = Model(Settings("list", **{"seed": 1, "k": 5} | settings))
    model.apply(model.edit(ItemsPut([Item(i, features(i)) for i in range(items)])))
    return model


def ask(model, **fields):
    return model.decide(Recommend("m", **fields))


def best(model, **fields):
    return ask(model, record=False, **fields).arms.ids


def tell(model, items, user=None, **fields):
    return model.interact(Interaction("m", [int(each) for each in items], user, **fields))


def orders(count, aisles=30, size=4, seed=0):
    """Each is from one aisle of ten items, by a user of its own."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        items = AISLE * rng.integers(aisles) + rng.choice(AISLE, size, replace=False)
        yield items.tolist(), f"buyer-{seed}-{number}"


def trained(count=900, **options):
    model = shop(**options)
    for items, user in orders(count):
        tell(model, items, user)
    return model


def aisles(ids):
    return {each // AISLE for each in ids}
