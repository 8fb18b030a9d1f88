"""What a model has learned, as its latest decisions show it: the features that matter and the best items."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from heapq import nlargest
from statistics import fmean

import msgspec
import numpy as np

from ...policies import Decision, Model
from ...policies.audience import context_of
from ...policies.catalogue.arms import Arms
from ...policies.catalogue.visible import visible
from ...protocol import Error

_SHOWN = 10
_NOT_FEATURES = ("(base)", "(calibration)")
_ARMS_EXPLAINED = 8
_EXPLAINING_S = 0.03  # the model's requests wait meanwhile


class Feature(msgspec.Struct, frozen=True):
    name: str
    spread: float  # the standard deviation of its term of the estimate


class Favourite(msgspec.Struct, frozen=True):
    id: str
    share: float  # of the decisions that chose it
    estimate: float  # its mean there


def policys(decisions: Iterable[Decision]) -> list[Decision]:
    """Those that the policy made."""
    return [each for each in decisions if not (each.holdout or each.observed)]


def features(model: Model, recent: list[Decision]) -> list[Feature]:
    """The terms that vary most over recent contexts and arms. A constant one decides nothing."""
    terms: defaultdict[str, list[float]] = defaultdict(list)
    count, deadline = 0, time.monotonic() + _EXPLAINING_S
    for turn, decision in enumerate(reversed(recent)):
        for explained in _explained(model, decision, turn):
            count += 1
            for name, term in explained.items():
                if name not in _NOT_FEATURES:
                    terms[name].append(term)
        if turn >= _ARMS_EXPLAINED and time.monotonic() > deadline:
            break
    # A feature that an arm lacks adds 0 to its estimate.
    variances = {name: sum(x * x for x in xs) / count - (sum(xs) / count) ** 2 for name, xs in terms.items()}
    best = nlargest(_SHOWN, variances, key=variances.__getitem__)
    return [Feature(name, variances[name] ** 0.5) for name in best if variances[name] > 1e-12]


def _explained(model: Model, decision: Decision, turn: int) -> list[dict[str, float]]:
    """For candidates drawn blind, where there are any: the chosen ones are alike in just what matters."""
    live = model.catalogue.live
    if decision.sample or not len(live):
        arms = Arms.unpack(decision.sample or decision.arms)
        arms = arms.take(np.arange(min(len(arms), _ARMS_EXPLAINED)))
    else:
        rows = np.random.default_rng(turn).choice(len(live), min(len(live), _ARMS_EXPLAINED), replace=False)
        arms = model.catalogue.take(live[rows])
    with suppress(Error):  # the features may no longer suit the policy
        context = context_of(decision, Arms.unpack(decision.context))
        return model.estimator.explain(context, visible(arms, model.settings.ignore_features))
    return []


def favourites(recent: list[Decision], most: int = _SHOWN) -> list[Favourite]:
    """The arms that these decisions expected the most successes from."""
    estimates: defaultdict[str, list[float]] = defaultdict(list)
    for decision in recent:
        for each, estimate in zip(decision.arms.ids, decision.estimates, strict=True):
            estimates[str(each)].append(estimate)
    best = nlargest(most, estimates.items(), key=lambda each: sum(each[1]))
    return [Favourite(name, len(values) / len(recent), fmean(values)) for name, values in best]


def reading(model: Model, recent: list[Decision]) -> list[tuple[str | None, list[float]]]:
    """For each placement where the model learns it: the chance that each position is read."""
    if not model.task.has_readers or model.estimator.decay is None:
        return []
    curves, found = model.audience.placements.curves, []
    for name, curve in curves.items():
        lengths = [len(each.arms.ids) for each in recent if (each.visit and each.visit.placement) == name]
        length = max(lengths, default=model.settings.k if name or len(curves) == 1 else 0)
        if curve.is_needed and length > 1:
            found.append((name, [curve.reading.at(at) if curve.reading else 1.0 for at in range(length)]))
    return found
