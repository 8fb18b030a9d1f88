"""From a request to the chosen arms, for lists; routing.py does the same for routes."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from ..protocol import Error, Id, Recommend, limits
from ..protocol.errors import quote
from .arms import Arms, count_of
from .base import Draw, Scores
from .catalogue import Catalogue
from .features import Floats, Rows, check_joined, keys_of
from .graph import Graph
from .oracles import best_list

Scorer = Callable[[Arms, Rows, int | None], Scores]
"""The policy in one request's context: scores of (arms, rows), of which only the best `top` matter."""


class Inline(NamedTuple):
    """A request's own items or edges over the stored ones, and their rows there or -1."""

    arms: Arms
    rows: Rows


class Chosen(msgspec.Struct, frozen=True, gc=False):
    arms: Arms
    estimates: Floats
    scores: Floats
    propensities: list[float] | None = None
    nodes: list[Id] | None = None


def inline(catalogue: Catalogue, request: Recommend) -> Inline | None:
    if isinstance(catalogue, Graph):
        field, given, kind, foreign = "edges", request.edges, "route", ("items", "k")
    else:
        field, given, kind = "items", request.items, "list"
        foreign = ("exclude_nodes",) if request.exclude_nodes else ("source", "destination", "edges")
    for name in foreign:
        if getattr(request, name) is not None:
            raise Error("wrong_kind", f"`{name}` does not apply to a {kind} model")
    if given is None:
        return None
    if count_of(given) > limits.CANDIDATES:
        raise Error("limit_exceeded", f"`{field}` has more than {limits.CANDIDATES:,} entries; store them")
    return Inline(*catalogue.overlay(given, field))


def competing(catalogue: Catalogue, given: Inline | None, exclude: list[Id]) -> tuple[Arms, Rows]:
    """The candidates of a list, and those of their rows that are not excluded."""
    if given is not None:
        rows = np.arange(len(given.arms))
        return given.arms, rows[~np.isin(given.arms.keys, keys_of(exclude))] if exclude else rows
    if not catalogue.row_of:
        raise Error("no_items", "The model's catalogue is empty; send `items`, or store some first")
    rows = catalogue.live
    if exclude:
        excluded = catalogue.find(exclude)
        rows = np.delete(rows, rows.searchsorted(excluded[excluded >= 0]))
    return catalogue, rows


def choose_list(score: Scorer, arms: Arms, rows: Rows, k: int, draw: Draw, random_rate: float) -> Chosen:
    """The k best, but each position goes with chance `random_rate` to any arm that is left."""
    scores = score(arms, rows, k)
    best = best_list(scores.score, arms.keys, scores.rows, draw.salt, k)
    if not random_rate:
        return Chosen(arms.take(scores.rows[best]), scores.estimate[best], scores.score[best])

    # The first unused arm of a random order is uniform among those that are left.
    ranked = iter(scores.rows[best].tolist())
    shuffled = iter(rows[draw.rng.choice(len(rows), len(best), replace=False)].tolist())
    picks: dict[int, float] = {}
    favourite = -1
    for is_random in (draw.rng.random(len(best)) < random_rate).tolist():
        if favourite < 0 or favourite in picks:
            favourite = next(row for row in ranked if row not in picks)
        pick = next(row for row in shuffled if row not in picks) if is_random else favourite
        picks[pick] = random_rate / (len(rows) - len(picks)) + (1 - random_rate) * (pick == favourite)
    picked = np.array(list(picks), np.intp)
    if len(scores.rows) < len(rows):
        scores = score(arms, np.sort(picked), None)
    at = scores.rows.searchsorted(picked)
    return Chosen(arms.take(picked), scores.estimate[at], scores.score[at], list(picks.values()))


def baseline_list(score: Scorer, arms: Arms, rows: Rows, k: int, baseline: list[Id] | None) -> Chosen:
    """The first k of the `baseline` ids that compete, or of the candidates."""
    if baseline is not None:
        wanted = keys_of(baseline)
        rows = rows[np.isin(arms.keys[rows], wanted)]
        row_of = dict(zip(arms.keys[rows].tolist(), rows.tolist(), strict=True))
        rows = np.array([row_of[key] for key in dict.fromkeys(wanted.tolist()) if key in row_of], np.intp)
    return scored(score, arms.take(rows[:k]))


def scored(score: Scorer, arms: Arms) -> Chosen:
    _, estimates, scores = score(arms, np.arange(len(arms)), None)
    return Chosen(arms, estimates, scores)


def check_stored(arms: Arms, rows: Rows, field: str) -> None:
    if rows.min(initial=0) < 0:
        stranger = quote(arms.ids[rows.argmin()])
        raise Error("unknown_edge", f"`{field}` names {stranger}, which is not a link of the model's graph")


def with_given(catalogue: Catalogue, ids: list[Id], given: Inline | None) -> tuple[Arms, Rows]:
    """The arms of these ids, with the features that the request gave or else the stored ones."""
    arms, rows = catalogue.overlay(list(ids), "shown")
    lay_over(arms, given)
    return arms, rows


def lay_over(arms: Arms, given: Inline | None) -> None:
    """Put the features that the request gave in place of the stored ones."""
    if given is not None:
        _, mine, theirs = np.intersect1d(arms.keys, given.arms.keys, assume_unique=True, return_indices=True)
        check_joined(len(arms), arms.table, given.arms.table)
        arms.write(mine, given.arms.take(theirs))
