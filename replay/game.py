"""The game: a world deals each round once, every player answers it, and each answer is scored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..policies.numeric.arrays import Floats
from ..protocol import Feedback
from .players import Player
from .simulators import Round, World
from .simulators.base import MODEL
from .simulators.traffic import TrafficWorld, Turn


class Trace(NamedTuple):
    """A player's values, one a round."""

    reward: Floats
    regret: Floats  # expected, against perfect play; NaN where the truth is not known
    success: Floats  # 1 for a click or a delivery; NaN where nothing cascades
    cost: Floats  # of a route that succeeded, in a world with prices; else NaN
    changed: Floats  # 1 where a flow left its route, in a world with flows; else NaN


def settle(world: World[Any], outcomes: list[float]) -> tuple[list[int], float, float]:
    """The positions that would stop the cascade, the reward, and whether it was a success."""
    if not world.cascades:
        return [], sum(outcomes), np.nan
    task = world.task
    stops = task.stops(enumerate(outcomes))
    return [at for at, _ in stops], task.reward(stops, world.settings.discount), task.reward(stops, 1.0)


class Game:
    """One world and its players, who all meet the same draws."""

    def __init__(self, world: World[Any], players: Sequence[Player], rounds: int) -> None:
        self.world, self.players, self.rounds = world, players, rounds
        self.traces = [Trace(*np.full((len(Trace._fields), rounds), np.nan)) for _ in players]
        self._due: defaultdict[int, list[tuple[Player, Feedback]]] = defaultdict(list)
        self._routes = [{} for _ in players]

    def __iter__(self) -> Iterator[Round]:
        """Play, and yield each round once it is over. Feedback still under way comes at the end."""
        for player in self.players:
            player.setup(self.world)
            for interaction in self.world.past:
                player.interact(interaction)
        for number, round in enumerate(self.world.rounds(self.rounds)):
            if isinstance(self.world, TrafficWorld):
                self._play_traffic(self.world, number, round)
            else:
                self._play(number, round)
            self._deliver(number)
            if round.interaction:
                for player in self.players:
                    player.interact(round.interaction)
            yield round
        for number in sorted(self._due):
            self._deliver(number)

    def _deliver(self, number: int) -> None:
        for player, feedback in self._due.pop(number, ()):
            player.feedback(feedback)

    def _play_traffic(self, world: TrafficWorld[Any], number: int, round: Round) -> None:
        for player, trace, routes in zip(self.players, self.traces, self._routes, strict=True):
            turn = Turn(player.decide, partial(self._post, number, player), routes)
            for values, value in zip(trace, world.play(round, turn), strict=True):
                values[number] = value

    def _post(self, number: int, player: Player, feedback: Feedback) -> None:
        if delay := self.world.scenario.delay:
            self._due[number + delay].append((player, feedback))
        else:  # in time for a retry
            player.feedback(feedback)

    def _play(self, number: int, round: Round) -> None:
        world, scenario, ideal = self.world, self.world.scenario, np.nan
        if world.knows_truth:
            best = world.rows(world.best(round.request, round.chances))
            ideal = world.expected(round.chances[best].tolist())
        if round.edit:
            for player in self.players:
                player.edit(round.edit)
        for player, trace in zip(self.players, self.traces, strict=True):
            ids = player.decide(round)
            rows = world.rows(ids)
            outcomes = (round.outcomes[rows] * (1 if round.reads is None else round.reads)).tolist()
            stops, trace.reward[number], trace.success[number] = settle(world, outcomes)
            trace.regret[number] = ideal - world.expected(round.chances[rows].tolist())

            if player.sees_all or not world.cascades:
                feedback = Feedback(MODEL, number, outcomes=dict(zip(map(str, ids), outcomes, strict=True)))
            else:
                feedback = world.report(number, [ids[at] for at in stops[: round.patience]])
            if world.tells_seen:
                read = len(ids) if round.reads is None else int(round.reads.sum())
                seen = stops[round.patience - 1] + 1 if len(stops) >= round.patience else read
                feedback = msgspec.structs.replace(feedback, seen=seen)
            wait = 0
            if scenario.clicks_only and player.has_grace:
                wait = min(2 * scenario.delay, scenario.window)
            elif scenario.clicks_only and not stops:
                wait = scenario.window
            self._due[number + max(scenario.delay, wait)].append((player, feedback))

    def unseen_reward(self, player: Player) -> float:
        """After the game: the mean reward on users kept out of it, who teach nothing. NaN if none were."""
        rewards = [
            settle(self.world, round.outcomes[self.world.rows(player.decide(round))].tolist())[1]
            for round in self.world.unseen(self.rounds)
        ]
        return float(np.mean(rewards)) if rewards else np.nan


def play(world: World[Any], players: Sequence[Player], rounds: int) -> list[Trace]:
    """Play a whole game, and give each player's trace."""
    game = Game(world, players, rounds)
    for _ in game:
        pass
    return game.traces
