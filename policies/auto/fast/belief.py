"""The posterior's arrays as the kernels take them."""

from typing import Any, NamedTuple

from numba import types
from numba.experimental import structref
from numpy.typing import NDArray

from ...numeric.arrays import Floats
from ...numeric.kernels import kernel
from ..coordinates.basis import Coordinates
from ..posterior.ids import IdRows
from ..posterior.posterior import Posterior
from ..posterior.tokens import TokenRows


class Belief(NamedTuple):
    context: Coordinates
    item: Coordinates
    weights: Floats  # the mean of W
    covariance: Floats
    ids: IdRows
    context_rows: TokenRows
    item_rows: TokenRows
    scalars: NDArray[Any]  # one record
    level: Floats


@structref.register
class _BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """A `Belief` behind one pointer. Passing its arrays one by one would cost as much as a kernel's work."""

    belief: Belief


structref.define_proxy(Box, _BoxType, ["belief"])


@kernel
def _boxed(belief: Any) -> Box:
    return Box(belief)


def boxed(posterior: Posterior) -> Box:
    """It holds until one of the arrays is replaced, or a row is added."""
    context, item, shared = posterior.context, posterior.item, posterior.shared
    rows = posterior.ids.view, posterior.context_tokens.view(context), posterior.item_tokens.view(item)
    weights = shared.mean, shared.covariance
    return _boxed(Belief(context.view, item.view, *weights, *rows, posterior.scalars, posterior.level))
