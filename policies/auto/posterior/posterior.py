"""A Gaussian belief about all weights, and the steps that solve for it anew."""

import numpy as np

from ...numeric.arrays import Floats, Keys
from ...numeric.threads import one_thread
from ...state import Saved, Tree
from ..coordinates.basis import Basis
from . import regimes, scalars
from .ids import Ids
from .priors import Evidence, halfway
from .shared import Shared, guessed_prior
from .tokens import Tokens

_FIRST_ROUNDS = 3  # of empirical Bayes, in new coordinates


class Posterior:
    """η = φᵀWψ + the own terms of the id and of rare tokens + the offsets of the regimes."""

    def __init__(self, context: Basis, item: Basis) -> None:
        self.context, self.item = context, item
        self.shared, self.ids = Shared(), Ids()
        self.context_tokens, self.item_tokens = Tokens(), Tokens()
        self.scalars, self.level = scalars.new_scalars(), regimes.usual()
        self.decisions = 0  # learned from, since the start or since it forgot
        self.revised = 0  # when the priors were last fitted

    def changed(self) -> None:
        """Called when an array has been replaced, or a row added."""

    def welcome(self, keys: Keys, now: int) -> None:
        self.ids.welcome(keys, now)
        self.changed()

    def excuse_ids(self) -> None:
        """End the ids' spells that began after the last success, since a fall of the level explains them."""
        rows, since = self.ids.values, self.scalars["succeeded_at"].item()
        rows[rows[:, regimes.BEGAN_AT] > since, : regimes.WIDTH] = regimes.usual()

    @property
    def is_due(self) -> bool:
        """Priors are fitted whenever the evidence has grown by a quarter, as far as that stays cheap."""
        since = self.decisions - self.revised
        if since <= min(4 + self.decisions / 4, 4_096 + 4 * self.ids.rows.count):
            return False
        return since > (self.ids.values.size + self.shared.covariance.size) / 4_096

    @one_thread()
    def revise(self, rounds: int = 1) -> None:
        """Fit the priors, and solve for the posterior as if they had held from the start."""
        context, item, shared, ids = self.context, self.item, self.shared, self.ids
        of_ids = ids.evidence(shared.mean.size)
        rest = shared.evidence_beyond(of_ids)
        # Update W before the ids: updating both at once oscillates, since either can explain the same effect.
        for _ in range(rounds):
            shared.solve(rest, of_ids, halfway(shared.prior, shared.fitted_prior(context, item)))
            ids.follow(shared.mean)
            ids.revise(halfway(ids.prior, ids.fitted_prior(context, item, shared.covariance)), 1.0)
            of_ids = ids.evidence(shared.mean.size)
            shared.solve(rest, of_ids, shared.prior)
        self.context_tokens.revise(item, 1.0)
        self.item_tokens.revise(context, 1.0)
        self._finish()

    @one_thread()
    def forget(self, memory: float) -> None:
        """Keep the share `memory` of all evidence, and put the level back to usual."""
        shared, ids = self.shared, self.ids
        rest = shared.evidence_beyond(ids.evidence(shared.mean.size))
        ids.revise(ids.prior, memory)
        # What did not matter before a change may matter now.
        prior = np.maximum(shared.prior, (1 - memory) * guessed_prior(self.context, self.item))
        shared.solve(Evidence(memory * rest.precision, memory * rest.pull), ids.evidence(len(prior)), prior)
        self.context_tokens.revise(self.item, memory)
        self.item_tokens.revise(self.context, memory)
        scalars.forget(self.scalars, memory)
        self.level, self.decisions = regimes.usual(), int(memory * self.decisions)
        self._finish()

    def _finish(self) -> None:
        self.ids.follow(self.shared.mean)
        known = self.ids.information
        self.scalars["typical"] = (known * known).sum() / max(known.sum(), 1.0)
        self.revised = self.decisions
        self.changed()

    @one_thread()
    def rebase(self, context: Basis, item: Basis, context_map: Floats, item_map: Floats) -> None:
        """Carry all evidence to new coordinates, or to the same ones with fewer numbers for each id."""
        shared, ids = self.shared, self.ids
        rest = shared.evidence_beyond(ids.evidence(shared.mean.size))
        self.context, self.item = context, item
        ids.rebase(context_map, item_map, context, item)
        self.context_tokens.rebase(item_map, context, item)
        self.item_tokens.rebase(context_map, item, context)
        shared.mean, turn = np.zeros((len(context), len(item))), np.kron(context_map, item_map)
        rest = Evidence(turn @ rest.precision @ turn.T, turn @ rest.pull)
        shared.solve(rest, ids.evidence(len(turn)), guessed_prior(context, item))
        ids.trim()
        self.revise(_FIRST_ROUNDS)

    def prune(self, since: int, stored: Keys) -> None:
        self.ids.prune(since, stored)
        self.context_tokens.prune(since)
        self.item_tokens.prune(since)
        self.changed()

    @one_thread()
    def drop(self, keys: Keys) -> None:
        """Forget these ids, and what they taught W as far as their rows hold that."""
        shared, ids = self.shared, self.ids
        rest = shared.evidence_beyond(ids.evidence(shared.mean.size))
        ids.rows.keep(~np.isin(ids.rows.keys[: len(ids.rows)], keys))
        shared.solve(rest, ids.evidence(shared.mean.size), shared.prior)
        self._finish()

    def save(self) -> Tree:
        parts = ("shared", "ids", "context_tokens", "item_tokens")
        return {name: getattr(self, name).save() for name in parts} | {
            "scalars": dict(zip(scalars.SCALARS.names or (), self.scalars.item(), strict=True)),
            "level": regimes.save(self.level[None]),
            "decisions": self.decisions,
            "revised": self.revised,
        }

    def restore(self, saved: Saved) -> None:
        m, d = len(self.context), len(self.item)
        self.shared.restore(saved.part("shared"), m, d)
        self.context_tokens.restore(saved.part("context_tokens"), d)
        self.item_tokens.restore(saved.part("item_tokens"), m)
        for name in scalars.SCALARS.names or ():
            is_signed = name in ("match", "bend", "pivot", "usual_curve")
            self.scalars[name] = saved.number(f"scalars.{name}", low=-np.inf if is_signed else 0)
        self.ids.restore(saved.part("ids"), m, d, clock := self.scalars["clock"].item())
        self.level = regimes.restored(saved.part("level"), 1, clock)[0]
        self.decisions = saved.count("decisions")
        self.revised = saved.count("revised", high=self.decisions)
