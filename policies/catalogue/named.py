"""Features that a request or a setting names: prices, costs, and what rules look at."""

import numpy as np

from ...protocol import Error, limits
from ...protocol.errors import quote
from ..numeric.arrays import Floats, Rows
from .arms import Arms
from .features import Table, escaped, layout


def column_of(table: Table, name: str) -> int | None:
    """Where the single number of this name stands. A dot may be part of the name, or lead into an object."""
    spans = layout(table.fields)[0]
    span = spans.get((escaped(name), 0)) or spans.get((name, 0))
    return span and span.start


def amounts(arms: Arms, rows: Rows, given: float | str, field: str) -> Floats:
    """For each row the number `given`, or its feature of that name. `field` is what the caller called it."""
    if not isinstance(given, str):
        return np.full(len(rows), float(given))
    column = column_of(arms.table, given)
    found = (
        np.full(len(rows), np.nan) if column is None else arms.table.numbers[:, column][rows].astype(float)
    )
    if len(rows) and not 0 <= found.min() <= found.max() <= limits.AMOUNT:
        at = int(((found >= 0) & (found <= limits.AMOUNT)).argmin())
        fault = "lacks it as a number" if np.isnan(found[at]) else f"has {found[at]:g} there"
        raise Error(
            "invalid_features",
            f"`{field}` names the feature {quote(given)}, but {quote(arms.ids[rows[at]])} {fault}; "
            f"every candidate needs a number from 0 to {limits.AMOUNT:g}",
        )
    return found


def as_given(numbers: Floats) -> list[float]:
    """Features are kept in single precision. These are the shortest numbers that round the same."""
    return [float(str(each)) for each in numbers.astype(np.float32)]
