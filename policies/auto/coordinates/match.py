"""How well a context's embedding matches an item's: the part of their product that W has no room for."""

import numpy as np

from ...catalogue.features import Field, Table, layout
from ...numeric.arrays import Floats
from ...numeric.kernels import Singles, kernel, plain
from .basis import Basis
from .scales import BEND, CENTRE, CLIP, GAIN

_SHORTEST = 64
_NONE = np.empty(0, np.float32)


@kernel
def _add_products(numbers: Singles, first: int, centres: Floats, factors: Floats, out: Singles) -> None:
    for row in range(len(numbers)):
        line, total = numbers[row, first:], 0.0
        for column in range(len(centres)):
            total += (line[column] - centres[column]) * factors[column]
        if not np.isnan(total):
            out[row] += min(max(total, -2 * CLIP), 2 * CLIP)


def _scales(basis: Basis, table: Table, field: Field) -> tuple[slice, Floats, Floats]:
    """The field's columns in the table, and their centres and gains. A warped column is left out."""
    span, places = layout(table.fields)[0][field], basis.places(table.fields)
    inside = (places >= span.start) & (places < span.stop) & (basis.scales[:, BEND] == 0)
    scales = np.zeros((2, field[1]))
    scales[:, places[inside] - span.start] = basis.scales[inside][:, [CENTRE, GAIN]].T
    return span, scales[0], scales[1]


def matches(context_basis: Basis, context: Table, item_basis: Basis, arms: Table) -> Singles:
    """For each arm, the dot product of its standardised embeddings with the context's of the same length.

    Empty if there is no such pair.
    """
    if len(context_basis.columns) < _SHORTEST:
        return _NONE
    pairs = [(u, v) for u in context.fields if u[1] >= _SHORTEST for v in arms.fields if v[1] == u[1]]
    out = np.zeros(len(arms.numbers) if pairs else 0, np.float32)
    for u, v in pairs:
        span, centres, gains = _scales(context_basis, context, u)
        z = ((context.numbers[0, span] - centres) * gains).clip(-CLIP, CLIP)
        span, centres, gains = _scales(item_basis, arms, v)
        _add_products(plain(arms.numbers), span.start, centres, z * gains / (2 * u[1] ** 0.5), out)
    return out
