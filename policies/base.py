"""What a policy is: an estimator that holds what was learned, and a rule that turns it into scores."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ..protocol import Id
from . import state
from .catalogue.arms import Arms
from .numeric.arrays import Floats, Keys, Rows

LONG_GONE = 1_000_000
"""An id outside the catalogue may be forgotten after this many learned decisions without it."""


class Draw:
    """The randomness of one decision, fixed by the model's seed and the decision's id."""

    def __init__(self, seed: int, decision_id: Id) -> None:
        self.salt = hash64(str(decision_id).encode(), seed)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(self.salt))


class Merit(NamedTuple):
    """What arms are ranked by: their score or, with `values`, score × value − cost."""

    values: Floats | None = None  # one for each arm, and none negative
    costs: Floats | None = None
    floor: float = -np.inf  # an arm with less merit is of no use
    # The caller will first turn each score into Φ(slope · Φ⁻¹(score) + shift).
    slope: float = 1.0
    shift: float = 0.0


BY_SCORE = Merit()


class Query(msgspec.Struct, frozen=True, gc=False):
    """What a policy is asked to score."""

    context: Arms  # one row
    arms: Arms
    rows: Rows  # the arms that compete, ascending
    draw: Draw
    top: int | None = None  # if set, arms that cannot be among the `top` best may be left out
    is_conjunctive: bool = False  # every chosen arm must succeed, as on a route
    merit: Merit = BY_SCORE  # what `top` goes by


class Scores(NamedTuple):
    """A value for each of `rows`. Scores may pass 1: they are ranked as they are, and reported capped."""

    rows: Rows
    estimate: Floats
    score: Floats


class Observation(msgspec.Struct, frozen=True, gc=False):
    """The examined arms of one decision. A correction takes a row back by its negative weight.

    Observations may share their arrays, so an estimator must not change them.
    """

    context: Arms  # one row
    arms: Arms  # a row for each of the following
    discounts: Floats  # γ^position
    outcomes: Floats  # from 0 (bad) to 1 (good)
    weights: Floats  # 1, the chance that the arm was examined, or past 1 the packets that it was offered
    decisions: int  # 1 when a decision first teaches something, -1 when it is all taken back, else 0
    lag: int  # log entries between the decision and this report
    # While reports leave open how far users read: ln(1 + position), and the decay that `weights` assume.
    depths: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    decay: float = 0.0
    failed_node: int = 0  # the key of the node where the packet died, if that is known
    is_blame: bool = False  # the outcomes share out one packet that was lost at an unknown place


class Estimator:
    """Learned state. It must follow from the calls below alone, in their order: no clock, no randomness.

    Unless a class has a `save` of its own, a snapshot stores its public attributes: numbers, arrays, `Slots`,
    and objects that hold such. Attributes that start with an underscore are caches, and are not stored.
    """

    upgrades: ClassVar[Sequence[state.Upgrade]] = ()
    """Each turns saved state of one version into the next, starting from version 1."""

    takes_offsets: ClassVar[bool] = False
    """Whether its chances are Φ(η), and it adds an item's `FORECAST` to η."""

    def __init_subclass__(cls) -> None:
        # An inherited `save` would miss the attributes that the subclass adds.
        if "save" not in vars(cls):
            cls.save, cls.restore, cls.upgrades = (
                Estimator.save,
                Estimator.restore,
                vars(cls).get("upgrades", ()),
            )

    @property
    def decay(self) -> float | None:
        """Position i is read with a chance of about (1 + i)^−decay, or None if that is not learned.

        If it does, an unclicked position is weighted by the chance that it was read.
        """
        return None

    def decay_in(self, context: Arms) -> float | None:
        """The `decay` at this context's placement."""
        return self.decay

    def save(self) -> state.Tree:
        """What a snapshot stores."""
        return state.attributes(self)

    def restore(self, saved: state.Saved) -> None:
        """Fill a new estimator from what `save` gave. Anything else raises ValueError."""
        state.set_attributes(self, saved)
        if not self.is_sound():
            raise ValueError("its parts do not fit together")

    def learn(self, observation: Observation) -> None:
        """Never raises, since every worker must apply every entry of the log."""

    def survey(self, arms: Arms, stored: bool) -> None:
        """Meet arms that were not chosen on merit: a catalogue edit, or a sample of inline candidates."""

    def prune(self, stored: Keys) -> None:
        """Called now and then: forget long-gone ids, but none of the `stored` ones."""

    def forget(self, keys: Keys) -> None:
        """Drop what was learned about these ids."""

    def admit(self, context: Arms, arms: Arms) -> None:
        """Raise `Error` for features that this estimator cannot learn from."""

    def explain(self, context: Arms, arms: Arms) -> list[dict[str, float]]:
        """For each arm, the terms of its estimate by feature name."""
        return [{} for _ in arms.ids]

    def assess(self, context: Arms, arms: Arms) -> Floats | None:
        """(3, arms): each one's chance of success, and the ends of a 90% interval for it.

        With None, these are the policy's estimate, and what the arm's own trials allow.
        """
        return None

    def is_sound(self) -> bool:
        """Whether the shapes of restored attributes agree with each other."""
        return True


E = TypeVar("E", bound=Estimator)


class Policy(msgspec.Struct, Generic[E], frozen=True, forbid_unknown_fields=True, tag_field="name"):
    """A rule and its options. A subclass names itself with `tag=`, and its fields are its options."""

    fixed_options: ClassVar[tuple[str, ...]] = ()
    """Options that the learned state depends on, so that they cannot change once there is some."""

    def estimator(self) -> E:
        """A new estimator that knows nothing."""
        raise NotImplementedError

    def score(self, estimator: E, query: Query) -> Scores:
        """Must leave the estimator as it is, and take all randomness from `query.draw`."""
        raise NotImplementedError

    def exploit(self, estimator: E, query: Query) -> Scores:
        """Scores with no exploration: the estimates."""
        rows, estimate, _ = self.score(estimator, msgspec.structs.replace(query, top=None))
        return Scores(rows, estimate, estimate.copy())

    @property
    def random_rate(self) -> float:
        """The chance that the rule itself fills a list position, or picks a route, at random."""
        return 0.0

    def inherits(self, other: "Policy[Any]") -> bool:
        """Whether this policy can go on from what `other` has learned."""
        return type(self.estimator()) is type(other.estimator()) and all(
            getattr(self, option) == getattr(other, option) for option in self.fixed_options
        )
