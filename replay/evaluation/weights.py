"""The weight of each shown item, such that every candidate's weight has a mean of 1.

An item can turn up at any position, so each position pays a share of that 1, divided by the item's
propensity there. The shares must be fixed before the position is filled. They follow how often positions
are examined, except that an item which is likely to be shown takes all that is left at once.

That needs an item's chance at the positions above its own, which no log records. The logged propensities
give it exactly for the two common kinds of logger: ε-greedy, as ours and Personalizer's are, and softmax.
"""

from collections.abc import Iterator

import numpy as np

from ...policies.numeric.arrays import Floats


def item_weights(propensities: Floats, left: Floats, exposure: Floats) -> Floats:
    """(lists, k) weights, from those lists' propensities and candidates `left`, and each position's exposure.

    A position with none left is pinned: its item has the weight 1, and no other could be there.
    """
    weights, unpaid, is_free = np.empty_like(propensities), np.ones_like(propensities), left > 0
    exposures = exposure * is_free
    for at, chances in enumerate(_chances(propensities, left)):
        chances = chances * is_free[:, [at]]
        shares = np.where(
            chances > 0.501, 1, (exposures[:, at] / exposures[:, at:].sum(1).clip(1e-12))[:, None]
        )
        weights[:, at] = unpaid[:, at] * shares[:, 0] / propensities[:, at]
        unpaid[:, at:] *= (1 - shares) / np.maximum(1 - chances, 0.499)  # it is paid only if not shown here
    return np.where(is_free, weights, 1.0)


def _chances(propensities: Floats, left: Floats) -> Iterator[Floats]:
    """For each position, the chance that it had of taking each of the items from there down."""
    k, first = propensities.shape[1], (left > 0).argmax(1)[:, None]

    # ε-greedy: the favourite has the `peak` chance until it is shown, and every other item the `floor`.
    favoured = (propensities * left > 1.001) | (left == 1)
    floor = np.where(favoured, (1 - propensities) / np.maximum(left - 1, 1), propensities)
    peak, turn = 1 - (left - 1) * floor, favoured.cumsum(1) - favoured
    rates = floor * left
    is_greedy = (np.isclose(rates, np.take_along_axis(rates, first, 1), rtol=0.05, atol=0) | (left <= 1)).all(
        1, keepdims=True
    )

    # Softmax: an item's chance grows as those above it leave.
    gone = np.log(np.maximum(1 - propensities, 1e-12))
    gone = gone.cumsum(1) - gone

    for at in range(k):
        was_favourite = favoured[:, at:] & (turn[:, at:] == turn[:, [at]])
        greedy = np.minimum(np.where(was_favourite, peak[:, [at]], floor[:, [at]]), propensities[:, at:])
        yield np.where(is_greedy, greedy, propensities[:, at:] * np.exp(gone[:, at:] - gone[:, [at]]))
