"""Evaluation of a real server's log of lists with rules and values."""

import numpy as np
import pytest

from c3bandit.policies import make_policy
from c3bandit.protocol import Bounds, Feedback, Interaction, Recommend
from c3bandit.replay.evaluation.run import evaluate
from c3bandit.replay.readers.logs.events import Source
from support.processes import eventually

CHANCES = np.array([0.4, 0.3, 0.1, 0.35, 0.05, 0.6, 0.1])
PRICES = np.array([2.0, 30, 20, 25, 10, 1_000, 5])
RULES = {"filter": {"price": Bounds(max=100)}, "pin": {6: 0}, "max_per": {"brand": 1}, "history": [4]}
ROUNDS = 1_500


def worth(ids):
    return (CHANCES[ids] * PRICES[ids] * np.append(1, (1 - CHANCES[ids]).cumprod())[:-1]).sum()


@pytest.mark.parametrize("value", ["price", "earned"])
def test_each_policy_is_measured_in_the_objective_and_under_the_rules(client, name, tmp_path, value):
    client.put_model(name, kind="list", k=3, value=value, random_rate=0.8, feedback_window_s=4, seed=0)
    features = [{"price": price, "brand": brand} for price, brand in zip(PRICES, "abcbdef", strict=True)]
    client.put_items(name, [{"id": at, "features": each} for at, each in enumerate(features)])
    client.interact_batch([Interaction(name, [at % 7, (at + 3) % 7]) for at in range(14)])
    rng, earned = np.random.default_rng(0), []
    for start in range(0, ROUNDS, 100):
        reports = []
        for reply in client.recommend_batch(
            [Recommend(name, decision_id=start + at, **RULES) for at in range(100)]
        ):
            clicked = [each for each in reply.ids if rng.random() < CHANCES[each]][:1]
            amounts = {each: PRICES[each] for each in clicked} if clicked and value == "earned" else None
            seen = reply.ids.index(*clicked) + 1 if clicked else 3
            reports.append(Feedback(name, reply.decision_id, clicked, seen, earned=amounts))
            earned.append(PRICES[clicked].sum())
        client.feedback_batch(reports)
    eventually(lambda: client.read_log(name, limit=10_000).lines.count(b'"type":"decision"') == ROUNDS)
    (path := tmp_path / "log.jsonl").write_bytes(client.read_log(name, limit=10_000).lines)

    findings = evaluate(Source(path), {"auto": make_policy("c3ucb-auto")})
    assert findings.logged.estimate == pytest.approx(np.mean(earned))
    low, high = findings.results[0].interval
    assert findings.logged.estimate < low < worth([6, 1, 2])
    assert worth([6, 3, 2]) - 1 < high < low + 3
