"""The second standard load: a catalogue as shops have them, and requests that use most of the API."""

import itertools

import numpy as np
from scipy.special import expit

from c3bandit.policies import Model
from c3bandit.protocol import Bounds, Feedback, Interaction, Item, ItemsPatch, ItemsPut, Recommend, Settings

K, USERS, HISTORY = 10, 20_000, 5
BRANDS, CATEGORIES, TAGS = 3_000, 200, 2_000
EDIT_EVERY = 20  # decisions


class Shop:
    """Products with a price, a rating, a brand, a category and three tags. All are skewed, as are the users.

    Clicks follow a logistic model of all these, of the id, and of the user's favourite category.
    """

    def __init__(self, size, seed=0):
        self.size, self.rng = size, np.random.default_rng([size, seed])
        rng = self.rng
        self.prices, self.ratings = rng.lognormal(3, 1, size).round(2), (5 * rng.beta(5, 1.5, size)).round(1)
        self.brands, self.categories = self.skewed(BRANDS, size), self.skewed(CATEGORIES, size)
        self.tags, self.favourites = self.skewed(TAGS, (size, 3)), self.skewed(CATEGORIES, USERS)
        self.logits = (
            0.4 * (self.ratings - 4)
            - 0.3 * (np.log(self.prices) - 3)
            + rng.normal(0, 0.4, BRANDS)[self.brands]
            + rng.normal(0, 0.3, CATEGORIES)[self.categories]
            + rng.normal(0, 0.2, TAGS)[self.tags].sum(1)
            + rng.normal(-4.5, 0.3, size)
        )
        self.by_category = [np.flatnonzero(self.categories == each) for each in range(CATEGORIES)]
        self.visits = [(user, self.basket(user, HISTORY)) for user in self.skewed(USERS, 8_192).tolist()]
        self.half = {"rating": Bounds(min=float(np.median(self.ratings)))}
        self.hundredth = {"price": Bounds(max=float(np.quantile(self.prices, 0.01)))}

    def skewed(self, count, shape):
        """By Zipf's law."""
        shares = 1 / np.arange(1, count + 1)
        return self.rng.choice(count, shape, p=shares / shares.sum())

    def basket(self, user, count):
        """Mostly of the user's favourite category, and mostly its best sellers."""
        own = self.by_category[self.favourites[user]]
        places = [(own if len(own) and self.rng.random() < 0.7 else range(self.size)) for _ in range(count)]
        return [int(each[int(len(each) ** self.rng.random()) - 1]) for each in places]

    def items(self):
        columns = (self.prices, self.ratings, self.brands, self.categories, self.tags)
        return [
            Item(
                i,
                {
                    "price": p,
                    "rating": r,
                    "brand": f"b{b}",
                    "category": f"c{c}",
                    "tags": [f"t{t}" for t in ts],
                },
            )
            for i, (p, r, b, c, ts) in enumerate(zip(*(each.tolist() for each in columns), strict=True))
        ]

    def plain(self, user, _history=None, **fields):
        return Recommend("m", {"user": f"u{user}"}, **fields)

    def full(self, user, history):
        return Recommend(
            "m", user=user, history=history, filter=self.half, max_per={"brand": 2}, value="price"
        )

    def click(self, user, ids):
        chances = expit(self.logits[ids] + (self.categories[ids] == self.favourites[user]))
        return [ids[at] for at in np.flatnonzero(self.rng.random(len(ids)) < chances)[:1]]

    def interaction(self, user):
        return Interaction("m", self.basket(user, 3), user=user)

    def edit(self):
        item = int(self.rng.integers(self.size))
        return ItemsPatch(
            [Item(item, {"price": round(self.prices.item(item) * self.rng.uniform(0.8, 1.2), 2)})]
        )


class Shopping:
    """A model of a shop in process."""

    def __init__(self, shop, is_full, catalogue=None):
        """It takes over the `catalogue` of another, since storing a large one takes long."""
        self.shop, self.is_full, self.visits = shop, is_full, itertools.cycle(shop.visits)
        self.request = shop.full if is_full else shop.plain
        self.model = model = Model(Settings("list", k=K, seed=0))
        model.apply(model.edit(ItemsPut([] if catalogue else shop.items())), catalogue)

    def decide(self, **fields):
        return self.model.decide(self.request(*next(self.visits), **fields))

    def train(self, rounds):
        """Under the full load, each decision also brings an interaction, and some a new price."""
        shop, model = self.shop, self.model
        for number, (user, history) in zip(range(rounds), self.visits, strict=False):
            decision = model.decide(self.request(user, history))
            model.learn(decision, Feedback("m", decision.id, shop.click(user, decision.arms.ids)))
            if self.is_full:
                model.interact(shop.interaction(user))
                if number % EDIT_EVERY == 0:
                    model.apply(model.edit(shop.edit()))
