"""Each id's own weights a on the context: an offset, and slopes.

An id's outcomes speak of a + Wψ̄, where ψ̄ is the mean of its features when it was examined. Its row holds
their likelihood exp(gᵀc − cᵀHc/2) in c = a + Wψ̄. So given W, a has covariance P = (Λ + H)⁻¹ and mean
P(g − HWψ̄), and with a integrated out, the row is evidence on W.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Keys
from ..numeric.slots import Slots
from .basis import Basis
from .kernels import Buckets, dot, inlined, multiply, step
from .priors import Evidence, fit_variances, shares

MOST_CELLS = 2**23
"""Past this many numbers in all, ids give up slopes, and then the least known are dropped."""

SEEN, AGED, CHANGED, RISE, FALL, TOUCHED, TRACES, OFFSET_PRIOR, MEAN = 0, 1, 2, 3, 4, 5, 6, 9, 10
"""A row starts with the decisions at which it was last examined, aged and found changed; what `drift` keeps;
and its offset's prior variance. Then come E[a] as last computed, P, H, g and ψ̄."""

_NEVER, _NEWCOMER = 0, -1  # in place of a change
_OFFSET_GUESS, _SLOPES_GUESS, _NEWCOMER_PRIOR = 0.1, 0.2, 0.04
_WELCOME_EVERY, _WELCOME_BURST = 200, 20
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
def _invert_all(values: Floats, prior: Floats) -> None:
    for i in range(len(values)):
        invert(values[i], prior)


def _squares(vectors: Floats) -> Floats:
    """Each vector's outer product with itself, flattened."""
    return np.einsum("ni,nj->nij", vectors, vectors).reshape(len(vectors), vectors.shape[1] ** 2)


def _guess(context: Basis, item: Basis) -> Floats:
    """The id counts as one more feature of the item: the more there are, the less is left to it."""
    share = 1 / (1 + item.energy) if len(item) > 1 else 1.0
    return shares(context, _OFFSET_GUESS * share, _SLOPES_GUESS * share**2)


def _width(m: int, d: int) -> int:
    return MEAN + 2 * m + 2 * m * m + d


class Ids:
    def __init__(self) -> None:
        self.rows = Slots(_width(1, 1))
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
                row[[SEEN, AGED, CHANGED, OFFSET_PRIOR]] = (
                    now,
                    now,
                    _NEWCOMER,
                    max(self.prior[0], _NEWCOMER_PRIOR),
                )
                invert(row, self.prior)

    def means(self, keys: Keys) -> Floats:
        """E[a] of each id."""
        return self.rows.values[self.rows.find(keys), MEAN : MEAN + len(self.prior)]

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
        for part in (slice(start, start + _AT_ONCE) for start in range(0, len(p), _AT_ONCE)):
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
        (m, d), usual = (len(self.prior), centre.shape[1]), np.flatnonzero(self.values[:, CHANGED] <= _NEVER)
        usual = usual[:: 1 + len(usual) // max(_AT_ONCE, 2**17 // (m * m + d * d))]
        p, centre, precisions = p[usual], centre[usual], self._precisions()[usual]
        blocks = covariance[: m * d, : m * d].reshape(m, d, m, d).transpose(1, 3, 0, 2).reshape(d * d, m * m)
        shared = (_squares(centre) @ blocks).reshape(-1, m, m)  # the covariance of Wψ̄
        gain = np.eye(m) - p * precisions[:, None]
        certainty = 1 / (np.einsum("nii->ni", p) + np.einsum("nij,nij->ni", gain @ shared, gain)).clip(1e-12)
        return fit_variances(
            (certainty - precisions).ravel(),
            (certainty * mean[usual]).ravel(),
            np.tile(np.arange(m), len(usual)),
            _guess(context, item)[:m],
            (context.kinds[:m], context.groups[:m]),
        )

    def revise(self, prior: Floats, memory: float) -> None:
        """Take a new prior, and keep the share `memory` of the evidence."""
        self.prior, values = prior, self.values
        if memory < 1:
            values[:, slice(*layout(len(prior))[1::2])] *= memory
        values[values[:, CHANGED] == _NEVER, OFFSET_PRIOR] = prior[0]
        values[values[:, CHANGED] == _NEWCOMER, OFFSET_PRIOR] = max(prior[0], _NEWCOMER_PRIOR)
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
            self.rows.keep(np.argsort(np.argsort(-self._parts()[2][:, 0, 0], kind="stable")) < room)

    def is_sound(self, context_size: int, item_size: int) -> bool:
        m = len(self.prior)
        return bool(
            1 <= m <= context_size
            and self.rows.values.shape[1] == _width(m, item_size)
            and (self.prior > 0).all()
            and (self.values[:, OFFSET_PRIOR] > 0).all()
        )
