"""The benchmark's worlds. The peers' cached results hold for exactly these."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from c3bandit.replay.game import play
from c3bandit.replay.simulators import make_scenario

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
BACKBONE = "rocketfuel/1221/weights.intra"

TUNING_SEED = 0
REPORTED_SEEDS = range(301, 309)


class Case(NamedTuple):
    simulator: str
    rounds: int
    options: dict = {}
    data: str | None = None

    def world(self, seed):
        scenario = make_scenario(self.simulator, **self.options)
        return scenario.build(_read(self.simulator, self.data), seed)

    def results(self, players, seed):
        """Each one's cumulative regret or, where the truth is not known, cumulative reward."""
        world = self.world(seed)
        traces = play(world, players, self.rounds)
        return [float((trace.regret if world.knows_truth else trace.reward).sum()) for trace in traces]

    def result(self, player, seed):
        return Case.results(self, [player], seed)[0]


@cache
def _read(simulator, data):
    return make_scenario(simulator).read(data and str(DATA / data))


CASES = {
    "linear": Case("synthetic", 10_000),
    "logistic-1%": Case("synthetic", 20_000, {"items": 50, "d": 10, "form": "logistic", "intercept": -6.5}),
    "shop": Case("shop", 20_000),
    "shop-drift": Case("shop", 20_000, {"drift": True}),
    "shop-churn": Case("shop", 20_000, {"churn": 100}),
    "isp": Case("isp", 10_000, data=BACKBONE),
    "telemetry": Case("telemetry", 10_000, data=BACKBONE),
    "movielens": Case("movielens", 10_000, data="ml-latest-small"),
}
