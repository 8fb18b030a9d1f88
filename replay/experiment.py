"""An experiment: policies × seeds on one scenario, run in parallel."""

import runpy
import shlex
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import msgspec
from threadpoolctl import threadpool_limits

from ..protocol import Error
from ..protocol.settings import DEFAULT_POLICY
from .game import Game
from .live.remote import Remote, Server, Session
from .measures import Run, measure
from .options import assignments, parse_policy
from .players import Baseline, InProcess, Perfect, Player
from .readers.files import DataFile, Readable
from .rivals import RIVALS, make_rival
from .simulators import Round, Scenario

DEFAULT_POLICIES = (DEFAULT_POLICY, "c3ucb", "random")
_HARNESS: dict[str, type[Player]] = {"perfect": Perfect, "baseline": Baseline}
_LAST_ROUNDS = 50

Advance = Callable[[int], None]
"""Told of each further number of decisions made."""


class Experiment(NamedTuple):
    """All that fixes a result. `plugins` are Python files that register policies."""

    scenario: Scenario[Any]
    policies: Sequence[str] = DEFAULT_POLICIES
    rounds: int = 0  # 0 is the scenario's default
    seeds: range = range(1)
    data: Readable | None = None
    plugins: Sequence[str] = ()

    def checked(self) -> "Experiment":
        """With its number of rounds and with `baseline`. Raises `Error` for a policy that is not valid."""
        _load(self.plugins)
        policies = list(dict.fromkeys([*self.policies, "baseline"]))
        for policy in policies:
            self.player(policy)
        return self._replace(policies=policies, rounds=self.rounds or self.scenario.default_rounds)

    @property
    def decisions(self) -> int:
        return len(self.policies) * len(self.seeds) * self.rounds

    @property
    def command(self) -> str:
        """The command line that repeats it."""
        defaults = msgspec.to_builtins(type(self.scenario)())
        words = ["c3bandit", "replay", self.scenario.name]
        for name, value in msgspec.to_builtins(self.scenario).items():
            if value != defaults[name]:
                words += ["--set", f"{name}={str(value).lower()}"]
        for option, values in (
            ("--data", [self.data]),
            ("--plugin", self.plugins),
            ("--policy", self.policies),
        ):
            words += [word for value in values if value for word in (option, value)]
        words += self.data.layout.words() if isinstance(self.data, DataFile) else []
        words += [
            "--rounds",
            self.rounds,
            "--seeds",
            len(self.seeds),
            "--seed",
            self.seeds[0],
            "--in-process",
        ]
        return shlex.join(map(str, words))

    def player(self, policy: str, session: Session | None = None, model: str = "") -> Player:
        if policy in _HARNESS:
            return _HARNESS[policy]()
        name, _, options = policy.partition(":")
        if name in RIVALS:
            return make_rival(name, assignments(options.split(",") if options else ()))
        setting = parse_policy(policy, regularization=self.scenario.regularization)
        player = Remote(setting, session, model) if session else InProcess(setting)
        player.sees_all = setting["name"] == "c2ucb"  # a semi-bandit policy, as in the authors' program
        return player


class Result(NamedTuple):
    experiment: Experiment
    data: Any  # as the scenario read it
    runs: dict[str, list[Run]]  # by policy, a run a seed


def run(
    experiment: Experiment,
    server: Server | None = None,
    jobs: int | None = None,
    advance: Advance | None = None,
) -> Result:
    """Play on the `server`, or else in process, with joblib's current backend.

    A seed's policies share one game, which deals each round once. Only more `jobs` than seeds split them up.
    """
    experiment = experiment.checked()
    policies, seeds, data = experiment.policies, experiment.seeds, experiment.scenario.read(experiment.data)
    experiment = experiment._replace(rounds=min(experiment.rounds, experiment.scenario.most_rounds(data)))
    jobs = jobs or min(joblib.effective_n_jobs(-1), len(seeds))
    parts = min(max(jobs // len(seeds), 1), len(policies))
    tasks = (
        joblib.delayed(_play)(
            experiment, data, seed, policies[part::parts], server, advance if jobs == 1 else None
        )
        for seed in seeds
        for part in range(parts)
    )
    runs: dict[str, list[Run]] = {policy: [] for policy in policies}
    finished: Any = joblib.Parallel(jobs, return_as="generator")(tasks)
    for part in finished:
        for policy, each in part.items():
            runs[policy].append(each)
        if advance and jobs > 1:
            advance(len(part) * experiment.rounds)
    return Result(experiment, data, runs)


def _load(plugins: Sequence[str]) -> None:
    for path in plugins:
        if not Path(path).is_file():
            raise Error("not_found", f"{path}: there is no such Python file")
        runpy.run_path(path)


def _play(
    experiment: Experiment,
    data: Any,
    seed: int,
    policies: Sequence[str],
    server: Server | None,
    advance: Advance | None,
) -> dict[str, Run]:
    _load(experiment.plugins)  # this may be another process
    prefix = f"{server.prefix if server else ''}{seed}-"
    with threadpool_limits(1), server.connect() if server else nullcontext() as client:
        session = client and Session(client)
        players = [
            experiment.player(each, session, f"{prefix}{experiment.policies.index(each)}")
            for each in policies
        ]
        game = Game(experiment.scenario.build(data, seed), players, experiment.rounds)
        last: deque[Round] = deque(maxlen=_LAST_ROUNDS)
        for round in game:
            last.append(round)
            if advance:
                advance(len(players))
        if session:
            session.flush()
        return {
            policy: measure(game, player, trace, last)
            for policy, player, trace in zip(policies, players, game.traces, strict=True)
        }
