"""Where to draw a network's nodes."""

from functools import lru_cache

import numpy as np

from ...policies.numeric.arrays import Floats

_PIVOTS, _PASSES = 60, 100


@lru_cache(16)
def layout(ends: tuple[tuple[int, int], ...]) -> Floats:
    """(nodes, 2): places whose distances follow the hops between them.

    It is sparse stress majorisation: a node keeps its distance only from its neighbours and a few pivots,
    so the time grows with the links. The first places come from the pivots' distances, by classical scaling.
    """
    from scipy.sparse import csr_array  # slow to import, and most servers never draw a network
    from scipy.sparse.csgraph import shortest_path

    sources, targets = np.array(ends).T
    size, rng = max(sources.max(), targets.max()) + 1, np.random.default_rng(0)
    pivots = rng.permutation(size)[:_PIVOTS]
    joined = csr_array((np.ones(len(ends)), (sources, targets)), shape=(size, size))
    hops = shortest_path(joined, directed=False, unweighted=True, indices=pivots).T  # (nodes, pivots)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() / 2 + 2  # to other parts

    squares = hops**2 - (hops**2).mean(0)
    first = np.linalg.svd(squares - squares.mean(1)[:, None], full_matrices=False)[0][:, :2]
    places = first @ np.array([1, 1j])[: first.shape[1]] * hops.mean() * size**0.5 / 2
    places += rng.standard_normal((size, 2)) @ [0.1, 0.1j]  # which parts nodes that have the same distances

    # A far pivot stands for the many nodes around it.
    weights = np.minimum(size / len(pivots), hops) / np.maximum(hops, 1) ** 2
    near, far = np.r_[sources, targets], np.r_[targets, sources]
    total = weights.sum(1) + np.bincount(near, minlength=size)
    for _ in range(_PASSES):
        wanted = (weights * _at_distance(places[:, None], places[pivots], hops)).sum(1)
        np.add.at(wanted, near, _at_distance(places[near], places[far], 1))
        places += 0.8 * (wanted / total - places)
    flat = np.c_[places.real, places.imag]
    flat -= flat.mean(0)
    return flat @ np.linalg.eigh(flat.T @ flat)[1][:, ::-1]  # the long way lies across


def _at_distance(places: np.ndarray, others: np.ndarray, distance: Floats | int) -> np.ndarray:
    """The nearest points that lie so far from the others. A point is a complex number."""
    apart = places - others
    return others + apart * (distance / np.maximum(abs(apart), 1e-9))
