"""Splits the mean of η among the caller's feature names."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..base import Draw, Query
from ..catalogue.arms import Arms
from ..catalogue.features import PLACEMENT, TOKEN_VALUE_BITS, name_bits, names_by_key
from ..numeric.arrays import Floats
from .coordinates.basis import NORM, Basis
from .coordinates.scales import standardised
from .fast.compiled_posterior import CompiledPosterior
from .posterior.regimes import SHIFT
from .posterior.tokens import Tokens, add_weights


class Parts(NamedTuple):
    """One row by feature name. The name "" stands for the constant, and for what the row does not have."""

    coordinates: dict[str, Floats]  # they add up to the encoded row
    weights: dict[str, Floats]  # its own weights on the other side's first coordinates


def explain(posterior: CompiledPosterior, context: Arms, arms: Arms) -> list[dict[str, float]]:
    """The terms add up to Φ⁻¹(estimate). Those in brackets are not the caller's names."""
    estimates = posterior.score(Query(context, arms, np.arange(len(arms)), Draw(0, 0)), 0.0, 0.0).estimate
    u = _parts_of(context, 0, posterior.context, posterior.context_tokens, "context.")
    means, explained = posterior.ids.means(arms.keys), []
    matched = posterior.matches(context.table, arms.table) * posterior.scalars["match"].item()
    offsets = posterior.offsets(arms.table)
    for row, estimate in enumerate(estimates):
        v = _parts_of(arms, row, posterior.item, posterior.item_tokens, "")
        found = _terms(u, v._replace(weights=v.weights | {"(id)": means[row]}), posterior.shared.mean)
        found["(base)"] += posterior.level.item(SHIFT)
        found["(match)"] = matched.item(row) if len(matched) else 0.0
        found["(forecast)"] += offsets.item(row) if len(offsets) else 0.0
        found["(calibration)"] = float(ndtri(estimate)) - sum(found.values())
        explained.append({name: term for name, term in found.items() if term})
    return explained


def _parts_of(arms: Arms, row: int, basis: Basis, rare: Tokens, prefix: str) -> Parts:
    table = arms.table.take(slice(row, row + 1))
    names = {key: prefix + name for key, name in names_by_key(arms.features(row)).items()}
    held = table.tokens.row(0).tolist()
    names |= {token: "(placement)" for token in held if token >> TOKEN_VALUE_BITS == name_bits(PLACEMENT)}
    # That a row lacks one value of a category is put down to the value that it has.
    by_feature = {token >> TOKEN_VALUE_BITS: names.get(token, "") for token in held}
    columns = [names.get(key, "") for key in basis.columns.tolist()]
    kept = len(columns) - basis.axes.shape[1]
    frequent = basis.tokens.keys[: len(basis.tokens)].tolist()
    first_axis = 1 + len(frequent) + kept
    labels = [
        "",
        *(names.get(token) or by_feature.get(token >> TOKEN_VALUE_BITS, "") for token in frequent),
        *columns[:kept],
        *[None] * len(basis.axes),
        *(columns[place] for place in (*basis.flagged, *basis.curved)),
        *[None] * basis.has_depth,
    ]

    coordinates: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(basis)))
    for at, (label, value) in enumerate(zip(labels, basis.encode(table)[0, :NORM], strict=True)):
        if label is not None:
            coordinates[label][at] = value
    pooled = standardised(table.numbers, basis.places(table.fields)[kept:], basis.scales[kept:])[0]
    for label, share in zip(columns[kept:], (basis.axes * pooled).T, strict=True):
        array = label.rpartition("[")[0].removesuffix(".") if label.endswith("]") else label
        coordinates[array or (label and "features")][first_axis : first_axis + len(share)] += share

    weights = {}
    for at, token in enumerate(held):
        if token not in frequent:
            means, variances = np.zeros((2, rare.prior.shape[1]))
            add_weights(rare.view(basis), table.tokens.row(0)[at : at + 1], means, variances)
            weights[names.get(token, "")] = means
    return Parts(dict(coordinates), weights)


def _terms(context: Parts, item: Parts, shared: Floats) -> dict[str, float]:
    """Each product of a context feature and an item feature, where W is `shared`."""
    found: defaultdict[str, float] = defaultdict(float)

    def add(context_name: str, item_name: str, term: Floats) -> None:
        found[" × ".join(filter(None, (context_name, item_name))) or "(base)"] += float(term)

    for context_name, u in context.coordinates.items():
        slopes = u @ shared
        for item_name, v in item.coordinates.items():
            add(context_name, item_name, slopes @ v)
        for item_name, weights in item.weights.items():
            add(context_name, item_name, weights @ u[: len(weights)])
    for context_name, weights in context.weights.items():
        for item_name, v in item.coordinates.items():
            add(context_name, item_name, weights @ v[: len(weights)])
    return found
