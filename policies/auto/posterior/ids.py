"""Each id's own weights a on the context: an offset, and slopes.

An id's outcomes speak of a + Wψ̄, where ψ̄ is the mean of its features when it was examined. Its row holds
their likelihood exp(gᵀc − cᵀHc/2) in c = a + Wψ̄. So given W, a has covariance P = (Λ + H)⁻¹ and mean
P(g − HWψ̄), and with a integrated out, the row is evidence on W.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys
from ...numeric.kernels import Buckets, dot, inlined, multiply, step
from ...numeric.slots import Slots
from ...state import Saved, Tree
from ..coordinates.basis import Basis
from . import regimes
from .priors import LEAST_VARIANCE, Evidence, fit_variances, shares

MOST_CELLS = 2**23
"""Past this many numbers in all, ids give up slopes, and then the least known are dropped."""

OFFSET_PRIOR, LEAST_PRIOR, SEEN, MEAN = range(regimes.WIDTH, regimes.WIDTH + 4)
"""A row starts with the id's filter of regimes; its offset's prior variance, and a floor on that; and the
decision at which it was last examined. Then come E[a] as last computed, P, H, g and ψ̄."""
_PARTS = ("means", "covariances", "precisions", "pulls", "centres")

_OFFSET_GUESS, _SLOPES_GUESS, _NEWCOMER_PRIOR = 0.1, 0.2, 0.04
_WELCOME_EVERY, _WELCOME_BURST = 200, 20
_DRIFT, _SURPRISE, _MOST_JUMP = 0.01, 3.5, 2.0
_AT_ONCE = 256  # rows


class IdRows(NamedTuple):
    """`Ids` as a kernel takes it."""

    buckets: Buckets
    keys: Keys
    values: Floats
    prior: Floats


@inlined
def layout(m: int) -> tuple[int, int, int, int]:
    """Where P, H, g and ψ̄ start in a row with m weights."""
    return MEAN + m, MEAN + m + m * m, MEAN + m + 2 * m * m, MEAN + 2 * m + 2 * m * m


@step
def invert(row: Floats, prior: Floats) -> None:
    """Compute P from H, by Gauss-Jordan elimination."""
    m = len(prior)
    at_p, at_h, _, _ = layout(m)
    p = row[at_p:at_h]
    for i in range(m * m):
        p[i] = row[at_h + i]
    for j in range(m):
        p[j * m + j] += 1 / (prior[j] if j else row[OFFSET_PRIOR])
    for j in range(m):
        pivots = p[j * m : (j + 1) * m]
        scale, pivots[j] = 1 / max(pivots[j], 1e-3), 1.0
        for k in range(m):
            pivots[k] *= scale
        for i in range(m):
            if i != j:
                line = p[i * m :]
                factor, line[j] = line[j], 0.0
                for k in range(m):
                    line[k] -= factor * pivots[k]


@step
def shared_part(row: Floats, weights: Floats, out: Floats) -> None:
    """Wψ̄, into `out`."""
    multiply(weights, row[layout(len(out))[3] :], out)


@step
def add_product(row: Floats, at: int, factor: float, vector: Floats, out: Floats) -> None:
    """out += factor · (the square matrix that starts `at`) · vector."""
    m = len(out)
    for j in range(m):
        out[j] += factor * dot(vector, row[at + j * m :])


@step
def settle(row: Floats, weights: Floats, shared: Floats, pull: Floats) -> None:
    """Compute E[a] for these weights W. It leaves Wψ̄ in `shared` and g − HWψ̄ in `pull`."""
    m = len(pull)
    at_p, at_h, at_g, _ = layout(m)
    shared_part(row, weights, shared)
    for j in range(m):
        pull[j], row[MEAN + j] = row[at_g + j], 0.0
    add_product(row, at_h, -1.0, shared, pull)
    add_product(row, at_p, 1.0, pull, row[MEAN:at_p])


@step
def start(row: Floats, prior: Floats) -> None:
    """Make a blank row that of an untried id."""
    row[regimes.USUAL], row[OFFSET_PRIOR] = 1, max(prior[0], row[LEAST_PRIOR])
    invert(row, prior)


@step
def loosen(row: Floats, prior: Floats, alpha: float, omega: float) -> None:
    """Before a count with this innovation is learned, let the id's η have drifted, so that it never freezes.

    If the count is a surprise, η has jumped by about as much as it takes, and the old evidence goes.
    """
    _, at_h, _, at_centre = layout(len(prior))
    added = _DRIFT**2
    if alpha * alpha > _SURPRISE**2 * omega > 0:
        added = min(abs(alpha / omega), _MOST_JUMP) ** 2
        row[LEAST_PRIOR] = max(row[LEAST_PRIOR], added)
        row[OFFSET_PRIOR] = max(row[OFFSET_PRIOR], added)
    memory = 1 / (1 + added * row[at_h])
    for at in range(at_h, at_centre):
        row[at] *= memory
    invert(row, prior)


@step
def _invert_all(values: Floats, prior: Floats) -> None:
    for i in range(len(values)):
        invert(values[i], prior)


def _squares(vectors: Floats) -> Floats:
    """Each vector's outer product with itself, flattened."""
    return np.einsum("ni,nj->nij", vectors, vectors).reshape(len(vectors), vectors.shape[1] ** 2)


def _guess(context: Basis, item: Basis) -> Floats:
    """The id counts as one more feature of the item: the more there are, the less is left to it."""
    share = 1 / (1 + item.energy) if len(item) > 2 else 1.0
    return shares(context, _OFFSET_GUESS * share, _SLOPES_GUESS * share**2)


def _width(m: int, d: int) -> int:
    return MEAN + 2 * m + 2 * m * m + d


class Ids:
    def __init__(self) -> None:
        self.rows = Slots(_width(1, 2))
        self.prior = np.array([_OFFSET_GUESS])  # Λ⁻¹: a variance for each of the m weights
        self.welcomed = 0  # the decision up to which the allowance for newcomers is spent

    @property
    def view(self) -> IdRows:
        rows = self.rows
        return IdRows(rows.buckets, rows.keys[: rows.count], rows.values, self.prior)

    @property
    def values(self) -> Floats:
        return self.rows.values[: len(self.rows)]

    @property
    def is_overfull(self) -> bool:
        return self.rows.count * self.rows.values.shape[1] > 2 * MOST_CELLS

    def welcome(self, keys: Keys, now: int) -> None:
        """Give ids that join a running model the benefit of the doubt, however alike the others proved.

        There is an allowance, so that a stream of edits cannot take over the traffic.
        """
        spent = max(self.welcomed, now - _WELCOME_EVERY * _WELCOME_BURST)
        room = (now - spent) // _WELCOME_EVERY
        if room > 0 and len(rows := self.rows.add(keys[self.rows.find(keys) < 0][-room:])):
            self.welcomed = spent + _WELCOME_EVERY * len(rows)
            for row in map(self.rows.values.__getitem__, rows):
                row[SEEN], row[LEAST_PRIOR] = now, _NEWCOMER_PRIOR
                start(row, self.prior)

    def means(self, keys: Keys) -> Floats:
        """E[a] of each id, with its regime's offset."""
        rows = self.rows.values[self.rows.find(keys)]
        rows[:, MEAN] += rows[:, regimes.SHIFT]
        return rows[:, MEAN : MEAN + len(self.prior)]

    @property
    def information(self) -> Floats:
        """About each id's offset."""
        return self._parts()[2][:, 0, 0]

    def _parts(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Views of E[a] (n, m), P (n, m, m), H (n, m, m), g (n, m) and ψ̄ (n, d)."""
        m, values = len(self.prior), self.values
        mean, p, h, g, centre = (values[:, slice(*span)] for span in pairwise((MEAN, *layout(m), None)))
        return mean, p.reshape(-1, m, m), h.reshape(-1, m, m), g, centre

    def _precisions(self) -> Floats:
        """(n, m): each row's Λ."""
        precisions = np.tile(1 / self.prior, (len(self.rows), 1))
        precisions[:, 0] = 1 / self.values[:, OFFSET_PRIOR]
        return precisions

    def evidence(self, size: int) -> Evidence:
        """What the rows say of W, as a precision Σ (Λ − ΛPΛ) ⊗ ψ̄ψ̄ᵀ and a pull Σ ΛPg ⊗ ψ̄, `size` wide."""
        (_, p, _, g, centre), precisions = self._parts(), self._precisions()
        m, d = len(self.prior), centre.shape[1]
        precision, pull = np.zeros((size, size)), np.zeros(size)
        pull[: m * d] = ((precisions * np.einsum("nij,nj->ni", p, g)).T @ centre).ravel()
        blocks = np.zeros((m * m, d * d))
        for part in (slice(first, first + _AT_ONCE) for first in range(0, len(p), _AT_ONCE)):
            left = -(p[part] * precisions[part, None] * precisions[part, :, None]).reshape(-1, m * m)
            left[:, :: m + 1] += precisions[part]
            blocks += (
                left.T @ _squares(centre[part]) if m > 1 else ((left * centre[part]).T @ centre[part]).ravel()
            )
        precision[: m * d, : m * d] = blocks.reshape(m, m, d, d).swapaxes(1, 2).reshape(m * d, m * d)
        return Evidence(precision, pull)

    def fitted_prior(self, context: Basis, item: Basis, covariance: Floats) -> Floats:
        """Λ⁻¹ by empirical Bayes. W, of this `covariance`, is integrated out, or it would hide the ids."""
        mean, p, _, _, centre = self._parts()
        m, d = len(self.prior), centre.shape[1]
        some = slice(0, None, 1 + len(p) // max(_AT_ONCE, 2**17 // (m * m + d * d)))
        p, centre, precisions = p[some], centre[some], self._precisions()[some]
        blocks = covariance[: m * d, : m * d].reshape(m, d, m, d).transpose(1, 3, 0, 2).reshape(d * d, m * m)
        shared = _squares(centre) @ blocks if m > 1 else (centre @ covariance[:d, :d] * centre).sum(1)
        shared = shared.reshape(-1, m, m)  # the covariance of Wψ̄
        gain = np.eye(m) - p * precisions[:, None]
        certainty = 1 / (np.einsum("nii->ni", p) + np.einsum("nij,nij->ni", gain @ shared, gain)).clip(1e-12)
        return fit_variances(
            (certainty - precisions).ravel(),
            (certainty * mean[some]).ravel(),
            np.tile(np.arange(m), len(p)),
            _guess(context, item)[:m],
            (context.kinds[:m], context.groups[:m]),
        )

    def revise(self, prior: Floats, memory: float) -> None:
        """Take a new prior, and keep the share `memory` of the evidence."""
        self.prior, values = prior, self.values
        if memory < 1:
            values[:, slice(*layout(len(prior))[1::2])] *= memory
        values[:, OFFSET_PRIOR] = np.maximum(values[:, LEAST_PRIOR], prior[0])
        _invert_all(values, prior)

    def follow(self, weights: Floats) -> None:
        """Compute every E[a] for new weights W."""
        mean, p, h, g, centre = self._parts()
        pull = g - np.einsum("nij,nj->ni", h, centre @ weights[: len(self.prior)].T)
        mean[:] = np.einsum("nij,nj->ni", p, pull)

    def rebase(self, context_map: Floats, item_map: Floats, context: Basis, item: Basis) -> None:
        """Carry the likelihoods to new coordinates, with as many slopes as there is room for."""
        count, d = len(self.rows), len(item_map)
        m = max([1] + [m for m in range(1, len(context) + 1) if count * _width(m, d) <= MOST_CELLS])
        (_, _, h, g, centre), turn = self._parts(), context_map[:m, : len(self.prior)]
        parts = np.zeros((count, m + m * m)), (turn @ h @ turn.T).reshape(count, m * m), g @ turn.T
        values = np.hstack((self.values[:, :MEAN], *parts, centre @ item_map.T))
        self.rows.reset(self.rows.keys[:count], values)
        self.revise(_guess(context, item)[:m], 1.0)

    def trim(self) -> None:
        """Drop the least known rows past the limit. What they taught W stays."""
        room = max(MOST_CELLS // self.rows.values.shape[1], 1)
        if len(self.rows) > room:
            self.rows.keep(np.argsort(np.argsort(-self.information, kind="stable")) < room)

    def prune(self, since: int, stored: Keys) -> None:
        if (is_old := self.values[:, SEEN] < since).any():
            self.rows.keep(~is_old | np.isin(self.rows.keys[: len(self.rows)], stored))

    def save(self) -> Tree:
        """E[a] and P are stored too: computed anew, they would round otherwise than in a running copy."""
        columns = {"least_prior": self.values[:, LEAST_PRIOR], "seen": self.values[:, SEEN]}
        parts = dict(zip(_PARTS, self._parts(), strict=True))
        whole = {"keys": self.rows.keys[: len(self.rows)], "prior": self.prior, "welcomed": self.welcomed}
        return columns | parts | whole | {"regimes": regimes.save(self.values)}

    def restore(self, saved: Saved, context_size: int, d: int, clock: float) -> None:
        keys, self.prior = saved.keys("keys"), saved.array("prior", None, low=LEAST_VARIANCE)
        if not 1 <= len(self.prior) <= context_size:
            raise ValueError("its ids have more weights than there are coordinates")
        # The shapes are checked before any room is made, so that a small file cannot ask for much.
        n, m = len(keys), len(self.prior)
        shapes = (m,), (m, m), (m, m), (m,), (d,)
        parts = [saved.array(name, n, *shape) for name, shape in zip(_PARTS, shapes, strict=True)]
        filters = regimes.restored(saved.part("regimes"), n, clock)
        least, seen = (saved.array(name, n, low=0) for name in ("least_prior", "seen"))
        flat = [part.reshape(n, math.prod(part.shape[1:])) for part in parts]
        self.rows.reset(
            keys, np.column_stack((filters, np.maximum(least, self.prior[0]), least, seen, *flat))
        )
        self.welcomed = saved.count("welcomed", low=-(2**53))
