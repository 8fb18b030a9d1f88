"""A simulated log whose truth is known, for the tests and for benchmarks/evaluation.py."""

import msgspec
import numpy as np
from scipy.special import expit

from c3bandit.policies import Estimator, Policy, Scores, make_policy, snapshot
from c3bandit.protocol import Item
from c3bandit.protocol.log import CatalogueLine, DecisionLine, Shown
from c3bandit.replay.evaluation.run import Evaluation
from c3bandit.replay.game import play
from c3bandit.replay.live.warm_start import warm_start
from c3bandit.replay.players import InProcess
from c3bandit.replay.readers.logs.events import Event, Source
from c3bandit.replay.simulators.shop import Shop

SEGMENTS = 8


def epsilon_greedy(rng, ranking, k, rate):
    """The logger, written apart from the product's own: a list and its propensities."""
    left, shown, propensities = list(ranking), [], []
    for coin, pick in rng.random((k, 2)).tolist():
        at = int(pick * len(left)) if coin < rate else 0
        propensities.append(rate / len(left) + (1 - rate) * (at == 0))
        shown.append(left.pop(at))
    return shown, propensities


def cascade(clicks):
    """What is known of a list whose user leaves at the first click."""
    depth = clicks.index(True) + 1 if True in clicks else len(clicks)
    return [float(click) if at < depth else None for at, click in enumerate(clicks)]


class Market:
    """Each segment of users has its own taste for each item, which no feature shows.

    The context gives the segment as a number, so the click model is misspecified. The logger ranks by a
    rating, the same for everyone.
    """

    def __init__(self, seed, items=100, k=5, rate=0.1, discount=1.0, leaving=0.0):
        self.rng, self.k, self.rate = np.random.default_rng(seed), k, rate
        self.discount, self.leaving = discount, leaving
        rating, appeal = self.rng.normal(size=(2, items))
        self.chances = expit(-4 + 0.4 * rating + 0.4 * appeal + self.rng.normal(size=(SEGMENTS, items)))
        self.ranking = np.argsort(-rating).tolist()
        catalogue = [Item(at, {"rating": each}) for at, each in enumerate(rating.tolist())]
        self.catalogue = CatalogueLine(format=1, version=1, replace=True, items=catalogue)

    def value(self, segments, lists):
        """The mean expected reward of these lists."""
        chances = self.chances[np.asarray(segments)[:, None], lists]
        reach = np.cumprod(np.c_[np.ones(len(chances)), 1 - chances[:, :-1]], 1)
        worth = (self.discount * (1 - self.leaving)) ** np.arange(self.k)
        return (chances * reach * worth).sum(1).mean()

    def events(self, count):
        for number in range(count):
            segment = int(self.rng.integers(SEGMENTS))
            shown, propensities = epsilon_greedy(self.rng, self.ranking, self.k, self.rate)
            seen = int(self.rng.geometric(self.leaving)) if self.leaving else self.k
            outcomes = cascade((self.rng.random(self.k) < self.chances[segment, shown]).tolist()[:seen])
            yield Event(
                line=number,
                id=number,
                time=1.7e9 + number,
                context={"segment": segment},
                shown=[self.catalogue.items[at] for at in shown],
                outcomes=outcomes + [None] * (self.k - len(outcomes)),
                propensities=propensities,
                changes=() if number else [self.catalogue],
                discount=self.discount,
            )

    def write(self, path, count):
        return write_log(path, self.events(count), self.rate)


def write_log(path, events, rate):
    encode = msgspec.json.Encoder().encode_lines
    with path.open("wb") as file:
        for event in events:
            chosen = [
                Shown(
                    item.id, item.features, 0, 0, propensity, *(() if outcome is None else (at, outcome, 1))
                )
                for at, (item, propensity, outcome) in enumerate(
                    zip(event.shown, event.propensities, event.outcomes, strict=True)
                )
            ]
            line = DecisionLine(
                format=1,
                sequence=event.line,
                decision_id=event.id,
                time=event.time,
                kind="list",
                version=1,
                discount=event.discount,
                holdout=False,
                context=event.context,
                chosen=chosen,
                settled_by="feedback",
                random_rate=rate,
                catalogue=1,
            )
            file.write(encode([*event.changes, line]))
    return path


class Ranker(Policy[Estimator], tag="ranker", frozen=True):
    """Learns nothing, and ranks by a score for each segment and item."""

    scores: bytes

    def estimator(self):
        return Estimator()

    def score(self, estimator, query):
        segment = int(query.context.table.numbers[0, 0])
        scores = np.frombuffer(self.scores).reshape(SEGMENTS, -1)[segment, query.rows]
        return Scores(query.rows, scores, scores)


def study(market, count, policies=None):
    """For each policy: its tally, and the true value of the lists that it chose."""
    policies = policies or {
        "best lists": Ranker(market.chances.tobytes()),
        "c3ucb-auto": make_policy("c3ucb-auto"),
    }
    evaluation, segments, lists = Evaluation(policies), [], []
    answer = evaluation.shadows.answer

    def overheard(event):
        answered = answer(event)
        segments.append(event.context["segment"])
        lists.append(answered[1])  # an item's row is its id
        return answered

    evaluation.shadows.answer = overheard
    for event in market.events(count):
        evaluation.add(event)
    evaluation.finish()
    lists = np.array(lists)
    return {
        name: (tally, market.value(segments, lists[:, at]))
        for at, (name, tally) in enumerate(evaluation.tallies.items(), 1)
    }


class Restored(InProcess):
    def setup(self, world):
        self.model = snapshot.load(self.policy)


def early_regret(client, name, folder, seed, history, rounds):
    """The regret on `shop` of a cold model, and of one warmed by the log of an ε-greedy baseline."""
    scenario = Shop(world=seed)
    past, rng = scenario.build(None, 1_000 + seed), np.random.default_rng(seed)
    items, ranking = past.catalogue.items, np.argsort(-past.appeal).tolist()

    def events():
        for number, round in enumerate(past.rounds(history)):
            shown, propensities = epsilon_greedy(rng, ranking, scenario.k, 0.1)
            yield Event(
                line=number,
                id=number,
                time=1.7e9 + number,
                context=round.request.context,
                shown=[items[at] for at in shown],
                outcomes=cascade((round.outcomes[shown] == 1).tolist()),
                propensities=propensities,
            )

    client.put_model(name, past.settings)
    client.put_items(name, items)
    cold = client.export_model(name)
    source = Source(write_log(folder / f"{name}.jsonl", events(), 0.1))
    warm_start(client, name, source)
    players = [Restored(cold), Restored(client.export_model(name))]
    return [trace.regret.sum() for trace in play(scenario.build(None, seed), players, rounds)]
