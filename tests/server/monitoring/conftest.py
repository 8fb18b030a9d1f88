import random

import pytest

from c3bandit.client import Feedback, Recommend

ITEMS = [{"id": i, "features": {"price": i / 4, "colour": "red" if i % 2 else "blue"}} for i in range(6)]


@pytest.fixture
def visit():
    """Makes a list model if asked to, then decisions, of which every second gets a click at the top."""

    def visit(client, name, count, feedback=True, **settings):
        if settings:
            client.put_model(name, kind="list", **{"k": 2} | settings)
            client.put_items(name, ITEMS)
        replies = [client.recommend(name, {"age": 1 + number % 3}) for number in range(count)]
        for number, reply in enumerate(replies if feedback else ()):
            client.feedback(name, reply.decision_id, clicked=reply.ids[: number % 2])
        return replies

    return visit


@pytest.fixture
def crowd():
    """Makes decisions in a burst, and reports only clicks: 40% of the policy's, and 4% of the baseline's."""

    def crowd(client, name, count, **settings):
        if settings:
            client.put_model(name, kind="list", k=1, policy="thompson", holdout=0.2, seed=1, **settings)
            client.put_items(name, ["a", "b"])
        rng = random.Random(0)
        replies = [r for _ in range(count // 500) for r in client.recommend_batch([Recommend(name)] * 500)]
        clicked = [each for each in replies if rng.random() < (0.04 if each.holdout else 0.4)]
        client.feedback_batch([Feedback(name, each.decision_id, each.ids) for each in clicked])
        return replies, clicked

    return crowd
