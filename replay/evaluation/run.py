"""An evaluation: the log's decisions pass once through the policies and the estimators."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from ...policies import Policy
from ...policies.published.uniform import Random
from ...protocol import Error
from ...protocol.settings import EARNED
from ..readers.logs.events import Event, Source
from ..readers.logs.formats import read_log
from .estimators import DEFAULT, Attention, Chosen, Logged, Stakes, Tally
from .leads import LOGGED, Lead, Pairing
from .shadow import Shadows
from .sums import Estimate, Sums

_BATCH_ITEMS = 1_024

_Shape = tuple[
    int, float, bool, bool
]  # of a list: its length and discount, whether it cascades and has values


class Result(Estimate, frozen=True, kw_only=True):
    """A policy's figures by the default estimator, and by every one."""

    policy: str
    estimator: str
    estimators: dict[str, Estimate]
    leads: dict[str, Lead]  # over each other policy, and over what was logged


class Findings(msgspec.Struct, frozen=True):
    decisions: int  # that were scored
    logged: Estimate  # what they really earned
    results: list[Result]
    notes: list[str]


class Evaluation:
    def __init__(self, policies: Mapping[str, Policy[Any]], seed: int = 0) -> None:
        self._policies, self.shadows = policies, Shadows(policies, seed)
        self.tallies = {name: Tally() for name in policies}
        self.decisions, self.left_out = 0, Counter[str]()
        self._earned, self._most = Sums(normalised=False), 0.0
        self._pairing = Pairing([*policies, LOGGED])
        self._waiting: defaultdict[_Shape, list[tuple[Any, ...]]] = defaultdict(list)
        self._attention: defaultdict[_Shape, Attention] = defaultdict(Attention)

    def add(self, event: Event) -> None:
        self.shadows.follow(event)
        is_silent = all(outcome is None for outcome in event.outcomes)
        if flaw := _flaw(event, is_silent):
            self.left_out[flaw] += 1
            if not (is_silent or event.is_route):
                self.shadows.watch(event)
            return
        self.decisions += 1
        shape = len(event.shown), event.discount, event.cascades, _is_valued(event)
        waiting = self._waiting[shape]
        reach = self.shadows.reach(event)
        answers = self.shadows.answer(event)
        is_earned = event.asked and event.asked.value == EARNED
        amounts = (
            [event.earned.get(str(each.id), 0) for each in event.shown] if is_earned else answers.values[0]
        )
        waiting.append((event.outcomes, event.propensities, event.weight, reach, amounts, *answers))
        if len(waiting) * shape[0] >= _BATCH_ITEMS:
            self._score(shape)

    def _score(self, shape: _Shape) -> None:
        columns = (np.array(each, float) for each in zip(*self._waiting.pop(shape), strict=True))
        outcomes, propensities, counts, reading, amounts, left, lists, predicted, values, costs = columns
        predicted = predicted.clip(0, 1) * reading[:, None]  # (decisions, 1 + policies, k), as `lists` is
        stakes = Stakes(values[:, 0], costs[:, 0], amounts) if shape[3] else None
        logged = Logged(outcomes, propensities, predicted[:, 0], reading, left, counts, *shape[1:3], stakes)
        weights, patience = self._attention[shape].weigh(logged)
        terms = []
        for at, (name, policy) in enumerate(self._policies.items(), 1):
            same = lists[:, 0, :, None] == lists[:, at, None, :]
            is_uniform = type(policy) is Random and not stakes and bool((np.diff(left) == -1).all())
            places = np.where(same.any(2), same.argmax(2), -1)
            chosen = Chosen(predicted[:, at], places, is_uniform, values[:, at], costs[:, at])
            terms.append(self.tallies[name].add(logged, chosen, weights, patience))
        self._pairing.add(counts, [*terms, logged.rewards.sum(1)])
        self._earned.add(counts, np.ones_like(counts), logged.rewards.sum(1))
        self._most = max(self._most, logged.most)

    def finish(self) -> Findings:
        for shape in list(self._waiting):
            self._score(shape)
        reasons = [f"{count:,} {flaw}" for flaw, count in self.left_out.most_common()]
        if not self.decisions:
            why = f"Of its decisions, {'. '.join(reasons)}" if reasons else "It holds no decisions"
            raise Error("invalid_request", f"The log cannot support an estimate. {why}")
        logged = self._earned.estimate(self._most)
        estimates = {name: tally.estimates() for name, tally in self.tallies.items()}
        main = {name: each[DEFAULT] for name, each in estimates.items()} | {LOGGED: logged}
        results = [_result(name, each, self._pairing.leads(name, main)) for name, each in estimates.items()]
        notes = [f"Not scored: {reason}" for reason in reasons]
        return Findings(self.decisions, logged, results, notes)


def _is_valued(event: Event) -> bool:
    return event.asked is not None and not (event.asked.value is event.asked.cost is None)


def _flaw(event: Event, is_silent: bool) -> str | None:
    if event.flaw:
        return event.flaw
    if is_silent:
        return "have no outcome: they were never shown, or got no feedback"
    if min(event.propensities) > 1 - 1e-9:
        return "have a propensity of 1, so say nothing of other items; log with some random exploration"
    return None


def _result(name: str, estimates: dict[str, Estimate], leads: dict[str, Lead]) -> Result:
    figures = msgspec.structs.astuple(estimates[DEFAULT])
    return Result(*figures, policy=name, estimator=DEFAULT, estimators=estimates, leads=leads)


def evaluate(source: Source, policies: Mapping[str, Policy[Any]], seed: int = 0) -> Findings:
    """What each policy would have earned. Raises `Error` if the log can say that of none."""
    evaluation = Evaluation(policies, seed)
    with threadpool_limits(1):
        for event in read_log(source):
            try:
                evaluation.add(event)
            except Error as error:
                raise source.refusal(event.line, error) from None
    findings = evaluation.finish()
    notes = source.notes + findings.notes
    refusals = [
        f"No estimate for {each.policy}: {each.refusal} (an effective sample of "
        f"{each.effective_sample_size:.1f} in {findings.decisions:,})"
        for each in findings.results
        if each.refusal
    ]
    if refusals:
        notes.insert(0, "Log more decisions, or explore more with a higher `random_rate`")
    if len(refusals) == len(policies):
        raise Error("invalid_request", ". ".join(refusals + notes))
    return msgspec.structs.replace(findings, notes=refusals + notes)
