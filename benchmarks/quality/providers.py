"""A fallback chain with prices and sudden outages: `python benchmarks/quality/providers.py`."""

import itertools

import numpy as np
from scenarios import REPORTED_SEEDS

from c3bandit.policies import Model
from c3bandit.protocol import Feedback, Item, ItemsPut, Recommend, Settings

PRICES, CURRENCIES, SHARES = [1.0, 1.2, 1.5, 2.0], ["USD", "EUR", "GBP", "BRL"], [0.4, 0.3, 0.2, 0.1]
K, VALUE, ROUNDS, EVERY, LENGTH = 3, 20.0, 20_000, 2_000, 500
TUNING_SEEDS = range(3)


def deal(seed):
    """Each request's currency, each provider's outcome, and its outage: 1 if whole, 2 if in a currency.

    Every 2,000 requests one of the two cheapest providers goes down, by turns wholly and in one currency.
    """
    rng = np.random.default_rng(seed)
    currencies, usual = rng.choice(4, ROUNDS, p=SHARES), rng.uniform(0.92, 0.995, (4, len(PRICES)))
    outages = np.zeros((ROUNDS, len(PRICES)), int)
    for turn, start in enumerate(range(EVERY, ROUNDS, EVERY)):
        times = np.arange(start, start + min(int(rng.lognormal(np.log(LENGTH), 0.7)), EVERY - 100))
        times = times[currencies[times] == rng.choice(4, p=SHARES)] if turn % 2 else times
        outages[times, int(rng.random() < 0.25)] = 1 + turn % 2
    works = (rng.random(outages.shape) < usual[currencies]) & (outages == 0)
    return currencies.tolist(), works.tolist(), outages.tolist()


class Ours:
    """A failure's further cost is added to each provider's cost, and given back in a success's value."""

    def __init__(self, timeout):
        self.model = Model(
            Settings("list", k=K, on_silence="ignore", seed=0, value=VALUE + timeout, cost="cost")
        )
        items = [Item(at, {"cost": price + timeout}) for at, price in enumerate(PRICES)]
        self.model.apply(self.model.edit(ItemsPut(items)))

    def chain(self, now, currency):
        self.decision = self.model.decide(Recommend("m", {"currency": CURRENCIES[currency]}, decision_id=now))
        return self.decision.arms.ids

    def learn(self, now, _, outcomes):
        self.model.learn(self.decision, Feedback("m", now, outcomes=outcomes))


class Breaker:
    """For each provider and currency: a moving average, and a circuit breaker whose pause grows.

    An open circuit goes last. After its pause it gets one trial, which closes it or opens it again.
    """

    def __init__(self, timeout, gain, strikes, pause, growth):
        self.timeout, self.gain, self.strikes, self.pause, self.growth = timeout, gain, strikes, pause, growth
        self.means, self.failures, self.until = (
            [[x] * len(PRICES) for _ in CURRENCIES] for x in (0.97, 0, 0)
        )

    def chain(self, now, currency):
        means, until = self.means[currency], self.until[currency]
        order = [(until[at] > now, (price + self.timeout) / means[at], at) for at, price in enumerate(PRICES)]
        return [at for *_, at in sorted(order)[:K]]

    def learn(self, now, currency, outcomes):
        means, failures, until = self.means[currency], self.failures[currency], self.until[currency]
        for at, outcome in outcomes.items():
            failures[at] = 0 if outcome else failures[at] + 1
            if failures[at] >= self.strikes:
                until[at] = now + self.pause * self.growth ** min(failures[at] - self.strikes, 10)
            else:
                means[at], until[at] = means[at] + self.gain * (outcome - means[at]), 0


def play(player, world, timeout):
    """The mean cost of a request, and the calls into each whole outage and each one in a currency."""
    total, calls = 0.0, [0, 0, 0]
    for now, (currency, works, outages) in enumerate(zip(*world, strict=True)):
        outcomes = {}
        for at in player.chain(now, currency):
            outcomes[at], calls[outages[at]] = float(works[at]), calls[outages[at]] + 1
            total += PRICES[at] + timeout * (not works[at])
            if works[at]:
                break
        else:
            total += VALUE
        player.learn(now, currency, outcomes)
    return total / ROUNDS, calls[1] / 5, calls[2] / 4


def main():
    print("| A failure also costs | Player | Cost a request | Calls into an outage | In one currency |")
    for timeout in (0.0, 5.0):

        def results(make, worlds, timeout=timeout):
            return np.mean([play(make(), world, timeout) for world in worlds], 0)

        worlds = [*map(deal, TUNING_SEEDS)]
        grid = itertools.product((0.0002, 0.001, 0.005, 0.02), (2, 3, 4, 5), (40, 100, 250, 600), (1, 1.5))
        best = min(grid, key=lambda options: results(lambda t=timeout: Breaker(t, *options), worlds)[0])
        worlds = [*map(deal, REPORTED_SEEDS)]
        for name, make in (
            ("c3ucb-auto", lambda t=timeout: Ours(t)),
            (f"Breaker{best}", lambda t=timeout, o=best: Breaker(t, *o)),
        ):
            print(
                "| {} | {} | {:.4f} | {:.1f} | {:.1f} |".format(timeout, name, *results(make, worlds)),
                flush=True,
            )


if __name__ == "__main__":
    main()
