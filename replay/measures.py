"""What is measured in one game, and its mean over seeds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..policies import Model
from ..policies.catalogue.arms import Arms
from ..policies.numeric.arrays import Floats, Rows
from ..policies.ridge import Ridge
from .game import Game, Trace
from .players import Player
from .simulators import Round

_CURVE_POINTS = 200


class Links(NamedTuple):
    """Each link's chance of holding, as a mean over the last rounds."""

    learned: Floats
    true: Floats


class Run(NamedTuple):
    """One policy on one seed. What does not apply is NaN."""

    reward: Floats  # cumulative, at each of the `checkpoints`
    regret: Floats
    success_rate: float
    theta_error: float
    unseen_reward: float
    floor: float | None
    links: Links | None
    cost: float = np.nan  # the mean over the routes that succeeded
    changes: float = np.nan  # of route


class Mean(NamedTuple):
    """A mean over seeds and its 95% interval, which is NaN for one seed."""

    value: Any
    low: Any
    high: Any

    @staticmethod
    def of(values: Sequence[Any]) -> "Mean":
        """Student's t interval, of numbers or of each point of curves."""
        count, mean = len(values), np.mean(values, 0)
        half = stdtrit(count - 1, 0.975) * np.std(values, 0, ddof=1) / np.sqrt(count) if count > 1 else np.nan
        return Mean(mean, mean - half, mean + half)


def checkpoints(rounds: int) -> Rows:
    """The numbers of rounds after which the curves have a point."""
    return np.unique(np.linspace(1, rounds, _CURVE_POINTS).round().astype(np.intp))


def measure(game: Game, player: Player, trace: Trace, last: Sequence[Round]) -> Run:
    """The run of a player of a finished game, whose `last` rounds these were."""
    world, at = game.world, checkpoints(game.rounds) - 1
    is_route = world.settings.kind == "route"
    model = player.learned() if is_route or world.theta is not None else None
    theta_error = np.nan
    if model and world.theta is not None and isinstance(model.estimator, Ridge):
        theta_error = float(np.linalg.norm(model.estimator.theta.ravel() - world.theta))
    return Run(
        trace.reward.cumsum()[at],
        trace.regret.cumsum()[at],
        float(trace.success.mean()),
        theta_error,
        game.unseen_reward(player),
        world.floor(),
        _links(model, last) if model and is_route else None,
        float(costs.mean()) if len(costs := trace.cost[~np.isnan(trace.cost)]) else np.nan,
        float(trace.changed.sum()),
    )


def _links(model: Model, rounds: Sequence[Round]) -> Links:
    estimates = []
    for round in rounds:
        given = model.inline(round.request)
        arms = given.arms if given else model.catalogue
        estimates.append(model.estimates(Arms.of_context(round.request.context), arms))
    return Links(np.mean(estimates, 0), np.mean([round.chances for round in rounds], 0))
