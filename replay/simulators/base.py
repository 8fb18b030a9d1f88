"""What a simulator is: a scenario holds the parameters, and each of its worlds deals the rounds."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import msgspec
import numpy as np
from msgspec import Meta

from ...policies.numeric.arrays import Floats, Rows
from ...policies.tasks import TASKS, Task
from ...protocol import Error, Feedback, GraphPut, Id, Interaction, ItemsPatch, ItemsPut, Recommend, Settings
from ...protocol.fields import ListLength
from ..readers.files import Readable

MODEL = "replay"
"""The model that requests name. A player on a server puts its own in."""

Size = Annotated[int, Meta(ge=1, le=100_000)]
Dimension = Annotated[int, Meta(ge=1, le=1_000)]
Spread = Annotated[float, Meta(ge=0, le=100)]
Discount = Annotated[float, Meta(gt=0, le=1)]
Regularization = Annotated[float, Meta(ge=1e-9, le=1e9)]
Natural = Annotated[int, Meta(ge=0, le=2**53)]

Data = TypeVar("Data")


class Round(NamedTuple):
    """One request and the truth behind it. A player that learns may read only `request` and `edit`."""

    request: Recommend
    chances: Floats  # each arm's expected outcome
    outcomes: Floats  # what each arm would show now, from 0 (bad) to 1 (good)
    edit: ItemsPatch | None = None  # a change to the catalogue, made before the request
    patience: int = 1  # the user leaves after this many clicks
    reads: Floats | None = None  # 1 for each position that the user would look at, if not all
    interaction: Interaction | None = None  # what every player hears of afterwards
    is_private: bool = False  # the request is one player's own


class Scenario(msgspec.Struct, Generic[Data], frozen=True, forbid_unknown_fields=True, tag_field="name"):
    """A simulator's parameters. A subclass names itself with `tag=`, and its fields are its options."""

    default_rounds: ClassVar[int] = 20_000
    policies: ClassVar[tuple[str, ...]] = ()  # that play unless others are named, if it has its own

    discount: Discount = 1.0
    regularization: Regularization = 1.0  # λ of the ridge policies that do not set their own
    delay: Natural = 0  # rounds between a decision and its feedback
    clicks_only: bool = False  # a cascade that never stopped is not reported
    window: Natural = 1_000  # rounds until its silence is certain
    drift: bool = False  # the truth is drawn anew halfway
    world: Natural | None = None  # if set, all seeds share this one world and differ only in their rounds

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def read(self, path: Readable | None = None) -> Data:
        """The real data at `path`, or the scenario's default data."""
        if path is not None:
            raise Error("invalid_request", f"Scenario {self.name} reads no data; leave out --data")
        return cast(Data, None)

    def most_rounds(self, data: Data) -> int:
        return 2**53

    def build(self, data: Data, seed: int) -> "World[Any]":
        """The world of one seed, ready to deal its rounds once."""
        raise NotImplementedError


S = TypeVar("S", bound=Scenario[Any])


class World(Generic[S]):
    """One draw from a scenario's prior. Nothing that a player does changes what it deals."""

    knows_truth = True  # whether `chances` are true probabilities, so that regret means something
    tells_seen = False  # whether feedback says how many positions were examined
    cascades = True  # if not, every chosen arm shows its outcome and the reward is their sum

    settings: Settings
    catalogue: ItemsPut | GraphPut
    ids: list[Id]  # of the arms now, in the order of a round's arrays
    theta: Floats | None = None  # the true weights of the features, where chances are linear in them
    past: Sequence[Interaction] = ()  # what every player hears of beforehand

    def __init__(self, scenario: S, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.prior = _generator(seed if scenario.world is None else scenario.world, 0)  # draws the world
        self.rng = _generator(seed, 1)  # draws the rounds

    @property
    def task(self) -> Task[Any]:
        return TASKS[self.settings.kind]

    def expected(self, chances: list[float]) -> float:
        """What regret is measured in: a route's chance of delivery, or a list's expected reward."""
        if not self.cascades:
            return sum(chances)
        return self.task.objective(self.task.stops(enumerate(chances)), self.settings.discount)

    def change(self) -> None:
        """Draw the truth anew."""
        raise NotImplementedError

    def deal(self, number: int) -> Round:
        """The next round; `number` is its decision's id."""
        raise NotImplementedError

    def best(self, request: Recommend, scores: Floats) -> list[Id]:
        """The exact oracle on a score for each arm."""
        raise NotImplementedError

    def baseline(self, request: Recommend) -> list[Id]:
        """What one would choose without learning."""
        raise NotImplementedError

    def report(self, number: int, stops: list[Id]) -> Feedback:
        """The feedback on a decision whose cascade stopped at these arms."""
        raise NotImplementedError

    def unseen(self, first: int) -> Iterator[Round]:
        """Rounds, numbered from `first`, for the users who were kept out of training."""
        return iter(())

    def floor(self) -> float | None:
        """The Lai-Robbins constant c, where it applies: regret is asymptotically at least c·ln t."""
        return None

    def rounds(self, count: int) -> Iterator[Round]:
        for number in range(count):
            if self.scenario.drift and number == count // 2:
                self.change()
            yield self.deal(number)

    def rows(self, ids: list[Id]) -> Rows:
        """Where these arms stand in a round's arrays. An id is its row, plus a multiple of their number."""
        return np.array(ids, np.intp) % len(self.ids)

    def flip(self, chances: Floats) -> Floats:
        """An outcome of 0 or 1 for each chance."""
        return (self.rng.random(len(chances)) < chances).astype(float)


class ListWorld(World[S]):
    """A world that asks for the k best of its items."""

    def __init__(self, scenario: S, seed: int, size: int, k: ListLength) -> None:
        super().__init__(scenario, seed)
        self.settings = Settings("list", k=k, discount=scenario.discount, seed=seed)
        self.ids = list(range(size))
        self.catalogue = ItemsPut(list(self.ids))
        self.appeal = np.zeros(size)  # what the baseline ranks by

    def best(self, request: Recommend, scores: Floats) -> list[Id]:
        return [self.ids[row] for row in np.argsort(-scores, kind="stable")[: self.settings.k].tolist()]

    def baseline(self, request: Recommend) -> list[Id]:
        return self.best(request, self.appeal)

    def report(self, number: int, stops: list[Id]) -> Feedback:
        return Feedback(MODEL, number, clicked=stops)


def _generator(seed: int, stream: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, stream]))


def unit(vectors: Any) -> Any:
    """Each vector of the last axis at length 1. A zero vector stays."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]
