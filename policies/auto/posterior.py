"""All that the default policy has learned, and when its coordinates and priors are fitted anew."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri
from threadpoolctl import ThreadpoolController

from ..base import LONG_GONE, Draw, Estimator, Observation, Query, Scores
from ..catalogue.arms import Arms
from ..catalogue.features import Table
from ..numeric.arrays import Keys
from . import ids, learning, scoring, tokens
from .belief import Belief, Box, boxed
from .drift import MEMORY, Drift
from .explaining import parts_of, terms
from .gauges import LEVEL, MATCH
from .head import Head, guessed_prior
from .ids import Ids
from .kernels import Singles, plain
from .match import matches
from .priors import Evidence, towards
from .sides import MOST_WEIGHTS, Side, fit_bases
from .tokens import Tokens

_libraries = cache(ThreadpoolController)
_FIRST_ROUNDS = 3  # of empirical Bayes, in new coordinates


@contextmanager
def _one_thread() -> Generator[None]:
    """LAPACK's rounding depends on its number of threads, and all copies of a model must stay equal."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


class Posterior(Estimator):
    """A Gaussian belief about η = φᵀWψ + the own terms of the id and of rare tokens."""

    def __init__(self) -> None:
        self.context, self.item = Side(), Side()
        self.head, self.ids, self.drift = Head(), Ids(), Drift()
        self.context_tokens, self.item_tokens = Tokens(), Tokens()
        self.now = 0  # decisions learned from
        self.revised = 0  # when the priors were last fitted
        self.upset = 0  # when evidence was last forgotten
        self._box: Box | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_box": None}

    def _boxed(self) -> Box:
        """Whatever replaces one of these arrays, or adds a row, drops the box."""
        context, item, head, drift = self.context.basis, self.item.basis, self.head, self.drift
        rare = self.context_tokens.view(context), self.item_tokens.view(item)
        self._box = boxed(
            Belief(
                context.view,
                item.view,
                head.mean,
                head.covariance,
                self.ids.view,
                *rare,
                drift.gauges,
                drift.traces,
            )
        )
        return self._box

    def _matches(self, context: Table, arms: Table) -> Singles:
        return matches(self.context.basis, context, self.item.basis, arms)

    def score(self, query: Query, radius: float, horizon: float, jitter: float) -> Scores:
        """The bonus is as `lanes.bonus` says, and each arm's is cut at random by up to the share `jitter`."""
        context, arms, basis = query.context.table, query.arms, self.item.basis
        matched = self._matches(context, arms.table)
        return Scores(
            *scoring.score(
                self._box or self._boxed(),
                plain(context.numbers),
                context.tokens,
                self.context.basis.places(context.fields),
                arms.derived(basis.tag, lambda some: basis.encode(some.table)),
                arms.keys,
                arms.table.tokens,
                matched * self.drift.gauges.item(MATCH) if len(matched) else matched,
                query.rows,
                query.top or len(query.rows),
                radius,
                horizon,
                jitter,
                np.uint64(query.draw.salt),
            )
        )

    def explain(self, context: Arms, arms: Arms) -> list[dict[str, float]]:
        """The terms add up to Φ⁻¹(estimate). Those in brackets are not the caller's names."""
        estimates = self.score(Query(context, arms, np.arange(len(arms)), Draw(0, 0)), 0.0, 0.0, 0.0).estimate
        u = parts_of(context, 0, self.context.basis, self.context_tokens, "context.")
        means = self.ids.means(arms.keys)
        matched, gauges, explained = self._matches(context.table, arms.table), self.drift.gauges, []
        for row, estimate in enumerate(estimates):
            v = parts_of(arms, row, self.item.basis, self.item_tokens, "")
            found = terms(u, v._replace(weights=v.weights | {"(id)": means[row]}), self.head.mean)
            found["(base)"] += gauges.item(LEVEL)
            found["(match)"] = matched.item(row) * gauges.item(MATCH) if len(matched) else 0.0
            found["(calibration)"] = float(ndtri(estimate)) - sum(found.values())
            explained.append({name: term for name, term in found.items() if term})
        return explained

    def survey(self, arms: Arms, stored: bool) -> None:
        if stored:
            self.ids.welcome(arms.keys, self.now)
            self._box = None
        self.item.sample.add(arms.table)
        if self.item.is_stale(at_once=stored):
            self._rebase(refit=True)

    def learn(self, observation: Observation) -> None:
        context, arms, drift = observation.context.table, observation.arms.table, self.drift
        if observation.decisions > 0:
            self.now += 1
            drift.note(max(observation.lag, 0), self.now)
            self.context.sample.add(context)
            if self.context.is_stale():
                self._rebase(refit=True)
        lesson = (
            plain(context.numbers),
            context.tokens,
            self.context.basis.places(context.fields),
            plain(arms.numbers),
            arms.tokens,
            self.item.basis.places(arms.fields),
            observation.arms.keys,
            self._matches(context, arms),
            observation.outcomes,
            observation.weights,
            self.now,
        )
        if not learning.learn(self._box or self._boxed(), *lesson):
            self.ids.rows.add(observation.arms.keys)
            self.context_tokens.meet(context.tokens, self.context.basis)
            self.item_tokens.meet(arms.tokens, self.item.basis)
            learning.learn(self._boxed(), *lesson)

        if self.ids.is_overfull:
            self._rebase(refit=False)
        elif (memory := drift.gauges.item(MEMORY)) < 1:
            self.upset = self.now
            self._revise(memory)
            drift.restart(self.head.mean.size, memory)
        elif self._is_due():
            self._revise(1.0)

    def _is_due(self) -> bool:
        """Priors are fitted whenever the evidence has grown by a quarter, as far as that stays cheap."""
        since, age, own = self.now - self.revised, self.now - self.upset, self.ids.rows
        if since <= min(4 + age / 4, 4_096 + 4 * own.count):
            return False
        return since > (self.ids.values.size + self.head.covariance.size) / 4_096

    @_one_thread()
    def _revise(self, memory: float, is_first: bool = False) -> None:
        """Fit the priors, keep the share `memory` of all evidence, and solve for the posterior anew."""
        context, item, head, own = self.context.basis, self.item.basis, self.head, self.ids
        of_ids = own.evidence(head.mean.size)
        rest = head.evidence_beyond(of_ids)
        # Priors outlive a change, and what little is remembered after it should not overturn them.
        pace = 1.0 if is_first else max(memory * self.drift.remembered, 0.05)
        # W goes first: weights that can explain the same thing would all jump at it, and then all let go.
        for _ in range(_FIRST_ROUNDS if is_first else 1):
            prior = towards(head.prior, head.fitted_prior(context, item), pace)
            # What did not matter before a change may matter now.
            head.solve(rest, of_ids, np.maximum(prior, (1 - memory) * guessed_prior(context, item)))
            own.follow(head.mean)
            own.revise(towards(own.prior, own.fitted_prior(context, item, head.covariance), pace), memory)
            rest, of_ids = Evidence(memory * rest.precision, memory * rest.pull), own.evidence(head.mean.size)
            head.solve(rest, of_ids, head.prior)
        own.follow(head.mean)
        self.context_tokens.revise(item, memory)
        self.item_tokens.revise(context, memory)
        self.revised, self._box = self.now, None

    @_one_thread()
    def _rebase(self, refit: bool) -> None:
        """Carry all evidence to new coordinates, or to the same ones with fewer numbers for each id."""
        context, item, head, own = self.context.basis, self.item.basis, self.head, self.ids
        if refit:
            context, item = fit_bases(self.context.sample, self.item.sample)
        rest = head.evidence_beyond(own.evidence(head.mean.size))
        context_map, item_map = self.context.adopt(context), self.item.adopt(item)
        own.rebase(context_map, item_map, context, item)
        self.context_tokens.rebase(item_map, context, item)
        self.item_tokens.rebase(context_map, item, context)
        head.mean, turn = np.zeros((len(context), len(item))), np.kron(context_map, item_map)
        rest = Evidence(turn @ rest.precision @ turn.T, turn @ rest.pull)
        head.solve(rest, own.evidence(len(turn)), guessed_prior(context, item))
        self.drift.restart(len(turn), 1.0)
        own.trim()
        self._revise(1.0, is_first=True)

    def prune(self, stored: Keys) -> None:
        since, rows, self._box = self.now - LONG_GONE, self.ids.rows, None
        if (is_old := self.ids.values[:, ids.SEEN] < since).any():
            rows.keep(~is_old | np.isin(rows.keys[: len(rows)], stored))
        for table in (self.context_tokens, self.item_tokens):
            if (is_old := table.values[:, tokens.SEEN] < since).any():
                table.rows.keep(~is_old)

    def is_sound(self) -> bool:
        m, d = len(self.context.basis), len(self.item.basis)
        return (
            self.context.is_sound()
            and self.item.is_sound()
            and m * d <= MOST_WEIGHTS
            and self.head.is_sound(m, d)
            and self.ids.is_sound(m, d)
            and self.context_tokens.is_sound(d)
            and self.item_tokens.is_sound(m)
            and self.drift.is_sound(m * d)
            and 0 <= min(self.revised, self.upset) <= max(self.revised, self.upset) <= self.now < 2**53
        )
