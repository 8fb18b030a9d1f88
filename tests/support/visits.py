"""Visitors with known chances, for a list model of the default policy."""

import numpy as np

from c3bandit.protocol import Feedback, Recommend

AUTO = "c3ucb-auto"


def play(model, rounds, visit, first=0):
    """`visit(rng, number)` gives a context and each item's chance. Gives the decisions and their regrets."""
    rng, decisions, regrets = np.random.default_rng(first), [], []
    for number in range(first, first + rounds):
        context, chances = visit(rng, number)
        decisions.append(decision := model.decide(Recommend("m", context, decision_id=number)))
        clicked = [each for each in decision.arms.ids if rng.random() < chances[each]]
        model.learn(decision, Feedback("m", number, clicked=clicked))
        regrets.append(max(chances) - chances[decision.arms.ids[0]])
    return decisions, np.array(regrets)


def estimates(model, context=None):
    decision = model.decide(Recommend("m", context, k=1_000))
    return dict(zip(decision.arms.ids, decision.estimates, strict=True))
