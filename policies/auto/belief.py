"""The posterior's arrays as the kernels take them."""

from typing import Any, NamedTuple

from numba import types
from numba.experimental import structref

from ..numeric.arrays import Floats
from .basis import Coordinates
from .ids import IdRows
from .kernels import kernel
from .tokens import TokenRows


class Belief(NamedTuple):
    context: Coordinates
    item: Coordinates
    weights: Floats  # the mean of W
    covariance: Floats
    ids: IdRows
    context_rows: TokenRows
    item_rows: TokenRows
    gauges: Floats
    traces: Floats


@structref.register
class _BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """A `Belief` behind one pointer. Passing its arrays one by one would cost as much as a kernel's work."""

    belief: Belief


structref.define_proxy(Box, _BoxType, ["belief"])


@kernel
def boxed(belief: Any) -> Box:
    return Box(belief)
