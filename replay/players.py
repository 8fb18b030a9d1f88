"""Players: whatever answers a world's requests. A policy of ours is one, and so can any other library be."""

from typing import Any

import msgspec

from ..policies import Decision, Model
from ..protocol import Feedback, Id, Interaction, ItemsPatch
from .simulators import Round, World


class Player:
    """Only `decide` is required."""

    sees_all = False
    """Whether feedback holds the outcome of every chosen arm, and not only of the examined ones."""

    has_grace = False
    """Whether, under `clicks_only`, it learns each decision as the server does: after twice the `delay`."""

    def setup(self, world: World[Any]) -> None:
        """Meet the world's `settings` and `catalogue`. Its `best` is the oracle for scores of one's own."""
        self.world = world

    def edit(self, patch: ItemsPatch) -> None:
        """The catalogue changed."""

    def decide(self, round: Round) -> list[Id]:
        """The items or links for `round.request`, in order."""
        raise NotImplementedError

    def feedback(self, feedback: Feedback) -> None:
        """Comes once for a decision, perhaps many rounds later."""

    def interact(self, interaction: Interaction) -> None:
        """Hear what a user did outside the lists."""

    def learned(self) -> Model | None:
        """The model as it now is, if the player has one."""
        return None


class Perfect(Player):
    """The oracle on the true chances."""

    def decide(self, round: Round) -> list[Id]:
        return self.world.best(round.request, round.chances)


class Baseline(Player):
    """What one would do without learning."""

    def decide(self, round: Round) -> list[Id]:
        return self.world.baseline(round.request)


class InProcess(Player):
    """A policy in a model of this process."""

    has_grace = True

    def __init__(self, policy: str | dict[str, Any]) -> None:
        self.policy = policy
        self.pending: dict[Id, Decision] = {}

    def setup(self, world: World[Any]) -> None:
        self.model = Model(msgspec.structs.replace(world.settings, policy=self.policy))
        self.model.apply(self.model.edit(world.catalogue))

    def edit(self, patch: ItemsPatch) -> None:
        self.model.apply(self.model.edit(patch))

    def decide(self, round: Round) -> list[Id]:
        decision = self.model.decide(round.request)
        self.pending[decision.id] = decision
        return decision.arms.ids

    def feedback(self, feedback: Feedback) -> None:
        self.model.learn(self.pending.pop(feedback.decision_id), feedback)

    def interact(self, interaction: Interaction) -> None:
        self.model.interact(interaction)

    def learned(self) -> Model:
        return self.model
