"""Regret in revenue, in a shop where clicks and revenue disagree.

It is `shop` with readers who stop early. Cheap items are clicked more, and a click becomes a sale with the
log-odds −2.2 − 0.3·(ln price − 3.5) + c[category] + s[item], where c and s are N(0, 0.6²). The amount is the
price times a log-normal of σ = 0.8, and comes after an exponential delay with a mean of 2,000 rounds.

    python benchmarks/quality/revenue.py [ROUNDS [FIRST_SEED [SEEDS]]]
"""

import sys
from collections import defaultdict

import msgspec
import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from c3bandit.policies import Model
from c3bandit.policies.tasks.objective import best_cascade
from c3bandit.protocol import Feedback
from c3bandit.replay.simulators.shop import Shop

DELAY, SPREAD = 2_000, 0.8


class Ours:
    def __init__(self, world, value=None):
        self.model = Model(msgspec.structs.replace(world.settings, value=value))
        self.model.apply(self.model.edit(world.catalogue))

    def decide(self, request):
        decision = self.model.decide(request)
        return decision.arms.ids, decision

    def click(self, decision, clicked):
        return self.model.learn(decision, Feedback("m", 0, clicked))

    def sale(self, decision, report, item, amount):
        if self.model.settings.value == "earned":
            self.model.learn(decision, Feedback("m", 0, earned={item: amount}), report)


class ChanceTimesPrice(Ours):
    """What a service in front would do: ask for every item's score, and sort by that times the price."""

    def __init__(self, world):
        super().__init__(world)
        self.world, self.prices = world, np.array([item.features["price"] for item in world.catalogue.items])

    def decide(self, request):
        every = self.model.decide(msgspec.structs.replace(request, k=len(self.prices)))
        scores = np.empty(len(self.prices))
        scores[every.arms.ids] = every.scores
        ids = self.world.best(request, scores * self.prices)
        return ids, (self.model.decide(msgspec.structs.replace(request, items=ids)), ids)

    def click(self, asked, clicked):
        return self.model.learn(asked[0], Feedback("m", 0, clicked, shown=asked[1]))


class VowpalWabbit:
    """cb_adf with the cascade's labels and revenue as the reward, which it learns after a `wait`."""

    def __init__(self, world, rate, epsilon, wait):
        from vowpalwabbit import Workspace

        self.vw = Workspace(f"--cb_adf --cb_type mtr -q UF -l {rate} --quiet")
        self.world, self.epsilon, self.wait, self.rng = world, epsilon, wait, np.random.default_rng(0)
        self.actions = [
            f"|F {x['category']} price:{np.log(x['price']) - 3.5:.3f} "
            f"rating:{x['rating'] - 3.75:.3f} |I i{item.id}"
            for item in world.catalogue.items
            for x in [item.features]
        ]
        self.waiting = []

    def decide(self, request):
        shared = f"shared |U {request.context['country']} age:{(request.context['age'] - 44) / 15:.3f}"
        ids = self.world.best(request, -np.array(self.vw.predict([shared, *self.actions])))
        for at in np.flatnonzero(self.rng.random(len(ids)) < self.epsilon):
            ids[at] = int(self.rng.choice(np.setdiff1d(range(len(self.actions)), ids)))
        return ids, (shared, ids)

    def click(self, asked, clicked):
        shared, ids = asked
        rewards = dict.fromkeys(ids[: ids.index(*clicked) + 1] if clicked else ids, 0.0)
        self.waiting.append((shared, rewards))
        if len(self.waiting) > self.wait:
            shared, due = self.waiting.pop(0)
            for item, reward in due.items():
                self.vw.learn([shared, f"0:{-reward / 100}:1 {self.actions[item]}"])
        return rewards

    def sale(self, asked, rewards, item, amount):
        rewards[item] = amount


def regret(make, rounds, seed):
    world, rng = Shop(decay=0.7).build(None, seed), np.random.default_rng(seed)
    prices = np.array([item.features["price"] for item in world.catalogue.items])
    sells = expit(
        -2.2 - 0.3 * (np.log(prices) - 3.5) + rng.normal(0, 0.6, 8)[world.category] + rng.normal(0, 0.6, 100)
    )
    values, player, due, total = sells * prices * np.exp(SPREAD**2 / 2), make(world), defaultdict(list), 0.0

    def worth(ids, chances):
        return (
            world.reach * chances[ids] * values[ids] * np.append(1, (1 - chances[ids]).cumprod())[:-1]
        ).sum()

    for number, round in enumerate(world.rounds(rounds)):
        chances, (ids, decision) = round.chances, player.decide(round.request)
        total += worth(best_cascade(chances * values, chances, world.reach), chances) - worth(ids, chances)
        clicked = [
            each for each, is_read in zip(ids, round.reads, strict=True) if is_read and round.outcomes[each]
        ]
        report = player.click(decision, clicked[:1])
        luck, size, delay = rng.random(), rng.lognormal(0, SPREAD), int(rng.exponential(DELAY))
        if clicked and luck < sells[clicked[0]]:
            due[number + delay].append((decision, report, clicked[0], prices[clicked[0]] * size))
        for each in due.pop(number, ()):
            player.sale(*each)
    return total


def main(rounds=50_000, first=101, seeds=3):
    players = {
        "value: earned": lambda world: Ours(world, "earned"),
        "value: price": lambda world: Ours(world, "price"),
        "by clicks": Ours,
        "chance × price": ChanceTimesPrice,
    }
    grid = [(rate, epsilon, 2 * DELAY) for rate in (0.003, 0.03) for epsilon in (0.05, 0.2)]
    tuned = min(grid, key=lambda each: regret(lambda world: VowpalWabbit(world, *each), rounds // 2, first))
    players[f"Vowpal Wabbit {tuned}"] = lambda world: VowpalWabbit(world, *tuned)
    for name, make in players.items():
        found = [regret(make, rounds, seed) for seed in range(first, first + seeds)]
        print(f"{name}: {np.mean(found):,.0f}", np.round(found), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
