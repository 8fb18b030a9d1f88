"""Prints the default policy's results: `python benchmarks/quality/run.py [part ...]`, or all parts."""

import sys

import numpy as np
from other_worlds import OTHER_CASES
from peer_results import told, tuned
from scenarios import CASES, REPORTED_SEEDS, Case
from scipy.special import expit
from threadpoolctl import threadpool_limits

from c3bandit.policies import Model
from c3bandit.protocol import Columns, Feedback, ItemsPut, Recommend, Settings
from c3bandit.replay.game import Game, play
from c3bandit.replay.players import Baseline, InProcess

AUTO = "c3ucb-auto"


def mean_result(case, player):
    return np.mean([case.result(player(), seed) for seed in REPORTED_SEEDS])


def row(*cells):
    print(
        "|", " | ".join(cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in cells), "|", flush=True
    )


def peers():
    """Regret, or for movielens reward, beside each tuned peer's."""
    names, ratios = ("vw-ccb", "vw-adf", "mabwiser", "bayesianbandits"), {}
    row("Scenario", "Rounds", AUTO, *names, "Told", "Ratio to the best peer")
    for name, case in CASES.items():
        ours, theirs = mean_result(case, lambda: InProcess(AUTO)), tuned(name)
        last = "", ""
        if case.world(0).knows_truth:
            best, vowpal = min(theirs.values()), min(theirs[peer] for peer in names[:2] if peer in theirs)
            ratios[name] = ours / best, ours / vowpal, told(name) / best
            last = told(name), f"{ours / best:.2f}"
        row(name, case.rounds, ours, *(theirs.get(peer, "") for peer in names), *last)
    best, vowpal, yardstick = np.exp(np.log(list(ratios.values())).mean(0))
    print(f"Geometric mean: {best:.2f} of the best peer's regret, {vowpal:.2f} of Vowpal Wabbit's")
    print(f"The learner that is told its world has {yardstick:.2f} of the best peer's")


def unseen():
    """movielens: the reward a round on users who were kept out of training."""
    case, rewards = CASES["movielens"], []
    for seed in REPORTED_SEEDS:
        game = Game(case.world(seed), players := [InProcess(AUTO), Baseline()], case.rounds)
        for _ in game:
            pass
        rewards.append([game.unseen_reward(player) for player in players])
    print("Unseen users: {:.3f} a round, and {:.3f} for the most-rated list".format(*np.mean(rewards, 0)))


def isp():
    """The draft's routing experiment in full, beside C³-UCB as published."""
    case = Case("isp", 30_000, data="rocketfuel/1221.cch")
    players = [InProcess(AUTO), InProcess({"name": "c3ucb", "regularization": 0.1})]
    ours, published = (
        trace.regret.sum() for trace in play(case.world(REPORTED_SEEDS[0]), players, case.rounds)
    )
    print(f"isp on 1221.cch: a regret of {ours:.0f} against {published:.0f}, or {ours / published:.3f} of it")


def lock_in():
    """20 seeds in one world."""
    case = Case("shop", 20_000, {"world": REPORTED_SEEDS[0]})
    regrets = [case.result(InProcess(AUTO), seed) for seed in range(200, 220)]
    print(f"Lock-in: the median regret is {np.median(regrets):.0f} and the worst {max(regrets):.0f}")


def million():
    """A million updates, where half the features on each side are copies or sums of the others."""
    rng, model = np.random.default_rng(0), Model(Settings("list", AUTO, k=10, seed=0))

    def collinear(x):
        return np.concatenate((x, 1e6 * x[..., :1], x[..., :1] + x[..., 1:]), -1)

    items, appeal, weights = rng.normal(size=(100, 2)), rng.normal(-3.5, 0.5, 100), rng.normal(0, 0.4, (2, 2))
    model.apply(model.edit(ItemsPut(Columns.of(range(100), collinear(items)))))
    pairs = []
    while model.observations < 1_000_000:
        u = rng.normal(size=2)
        decision = model.decide(Recommend("m", collinear(u).tolist(), decision_id=model.version))
        ids = np.array(decision.arms.ids)
        chances = expit(appeal[ids] + items[ids] @ weights @ u)
        model.learn(decision, Feedback("m", 0, clicked=ids[rng.random(10) < chances].tolist(), seen=10))
        pairs.append((decision.estimates, chances, decision.scores))
    estimates, chances, scores = np.swapaxes(pairs[-10_000:], 0, 1)
    print(
        f"After a million updates: finite {np.isfinite(scores).all()}, mean estimate {estimates.mean():.4f}, "
        f"mean chance {chances.mean():.4f}, mean error {abs(estimates - chances).mean():.4f}"
    )


def others():
    """Regret in the other worlds, beside two policies that use no features."""
    policies = (AUTO, "thompson", "random")
    row("World", "Rounds", *policies)
    for name, case in OTHER_CASES.items():
        row(name, case.rounds, *(mean_result(case, lambda: InProcess(policy)) for policy in policies))  # noqa: B023


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {part.__name__: part for part in (peers, unseen, isp, lock_in, million, others)}
    for name in sys.argv[1:] or parts:
        parts[name]()
