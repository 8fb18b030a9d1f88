"""Prints the default policy's results: `python benchmarks/quality/run.py [part ...]`, or all parts."""

import copy
import sys
from functools import partial

import numpy as np
from ablation import MECHANISMS, regrets
from held_out_worlds import HELD_OUT_CASES
from joblib import Parallel, delayed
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


def each(function, values):
    return Parallel(n_jobs=-1)(delayed(function)(value) for value in values)


def mean_results(case, *policies):
    return np.mean(
        each(lambda seed: Case.results(case, [*map(InProcess, policies)], seed), REPORTED_SEEDS), 0
    )


def row(*cells):
    print(
        "|", " | ".join(cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in cells), "|", flush=True
    )


def peers():
    """Regret, or for movielens reward, beside each tuned peer's."""
    names, ratios = ("vw-ccb", "vw-adf", "mabwiser", "bayesianbandits"), {}
    row("Scenario", "Rounds", AUTO, *names, "Told", "Ratio to the best peer")
    for name, case in CASES.items():
        [ours], theirs = mean_results(case, AUTO), tuned(name)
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
    found = [case.result(InProcess(AUTO), seed) for seed in range(200, 220)]
    print(f"Lock-in: the median regret is {np.median(found):.0f} and the worst {max(found):.0f}")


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


def scales():
    """Regret in every world at each `scale`."""
    policies = [{"name": AUTO, "scale": scale} for scale in (0, 0.5, 1, 2)]
    row("World", "Rounds", "0", "0.5", "1", "2", "1 against the best")
    for name, case in (CASES | OTHER_CASES | HELD_OUT_CASES).items():
        if case.world(0).knows_truth and name != "long":
            ours = mean_results(case, *policies)
            row(name, case.rounds, *ours, f"{ours[2] / min(ours):.2f}")


def ablation():
    """Regret with each mechanism and without it."""
    row("Mechanism", "World", "With", "Without")
    for name, (world, _) in MECHANISMS.items():
        row(name, world, *np.mean(each(partial(regrets, name), REPORTED_SEEDS), 0))


def readers():
    """Lists of 10 in `shop`: regret, and the estimate over the truth by position in the last quarter."""

    class Watched(InProcess):
        def decide(self, round):
            ids = super().decide(round)
            self.pairs.append((self.pending[round.request.decision_id].estimates, round.chances[ids]))
            return ids

    def run(options, seed):
        (player := Watched(AUTO)).pairs = []
        regret = Case("shop", 20_000, {"k": 10} | options).result(player, seed)
        return regret, *np.divide(*np.mean(player.pairs[-5_000:], 0))

    row("Reader", "Regret", "Told `seen`", "Lowest ratio", "Highest", "Worst of any seed")
    for name, options in {
        "abandoning": {"decay": 0.7},
        "position-based": {"decay": 0.7, "reader": "position-based"},
        "dependent-click": {"persistence": 0.6},
        "to the end": {},
    }.items():
        found, told_seen = np.array(each(partial(run, options), REPORTED_SEEDS)), ""
        if "reader" not in options:
            told_seen = np.mean(each(partial(run, options | {"tells_seen": True}), REPORTED_SEEDS), 0)[0]
        ratios, worst = found[:, 1:].mean(0), max(found[:, 1:].ravel(), key=lambda ratio: abs(ratio - 1))
        row(name, found[:, 0].mean(), told_seen, *(f"{x:.2f}" for x in (min(ratios), max(ratios), worst)))


def crawlers():
    """A trained `shop`: the next 1,000 visits' expected clicks after a burst, over those without one."""

    def run(seed):
        world, trained, clicks = CASES["shop"].world(seed), InProcess(AUTO), []
        play(world, [trained], 10_000)
        rounds = [world.deal(10_000 + number) for number in range(1_000)]
        for size in (0, 100, 2_000, 50_000):
            player, total = copy.deepcopy(trained), 0
            for number in range(size):
                decision = player.model.decide(Recommend("m", rounds[0].request.context, decision_id=-number))
                player.model.learn(decision, Feedback("m", 0, clicked=[]))
            for visit in rounds:
                ids = player.decide(visit)
                player.feedback(
                    world.report(visit.request.decision_id, [i for i in ids if visit.outcomes[i]][:1])
                )
                total += world.expected(visit.chances[ids].tolist())
            clicks.append(total)
        return np.array(clicks[1:]) / clicks[0]

    shares = np.array(each(run, REPORTED_SEEDS))
    print(f"After 100, 2,000 and 50,000: mean {shares.mean(0).round(3)}, worst {shares.min(0).round(3)}")


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {
        part.__name__: part
        for part in (peers, unseen, isp, lock_in, million, readers, crawlers, ablation, scales)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
