"""The default policy without each of its mechanisms, on the held-out worlds."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from held_out_worlds import HELD_OUT_CASES

from c3bandit.replay.players import InProcess


def _plain_scales(numbers):
    centre, spread = np.nanmean(numbers, 0, float), np.nanstd(numbers, 0, float)
    return np.column_stack((0 * centre, 0 * centre, centre, (spread > 0) / (spread + 1e-30)))


MECHANISMS = {
    "Empirical Bayes": ("counts", {"posterior.posterior.halfway": lambda old, _: old}),
    "Warping heavy tails": ("counts", {"coordinates.sides.fit_scales": _plain_scales}),
    "Hyperbolas of numbers": ("counts", {"coordinates.sides._MOST_CURVES": 0}),
    "The bend": ("mesh", {"posterior.scalars.BEND_PRIOR": 0}),
    "The match": ("vectors", {"posterior.scalars.MATCH_PRIOR": 0}),
    "The reading curve": (
        "shallow",
        {"learner.Learner.decay": None, "posterior.shared._DECAY_VARIANCE": 1e-4},
    ),
    "Outages": ("flaky", {"learner.Learner._can_fail": lambda *_: False}),
    "Regimes of ids": ("flaky", {"posterior.regimes.ID_HAZARD": 0.0}),
    "The level": ("crawled", {"change.LEVEL_HAZARD": 0.0}),
    "The rival": ("shifting", {"change.Contest._fall": lambda contest: contest.incumbent.excuse_ids()}),
    "A wider prior for newcomers": ("hit", {"posterior.posterior.Posterior.welcome": lambda *_: None}),
    "Jitter": ("delayed", {"exploration.HALF_JITTER_LAG": np.inf}),
    "A radius that grows with η̄": ("flaky", {"exploration.SKEW": 0}),
    "Half the radius for links": ("mesh", {"exploration.LINK_SHARE": 1}),
    "A horizon that grows": ("long", {"exploration.PAYBACK": 0}),
}
"""The world that calls for each, and the patches that take it out."""


def regrets(mechanism, seed):
    """With the mechanism, and without."""
    world, patches = MECHANISMS[mechanism]
    whole = HELD_OUT_CASES[world].result(InProcess("c3ucb-auto"), seed)
    with ExitStack() as stack:
        for name, value in patches.items():
            stack.enter_context(patch(f"c3bandit.policies.auto.{name}", value))
        return whole, HELD_OUT_CASES[world].result(InProcess("c3ucb-auto"), seed)
