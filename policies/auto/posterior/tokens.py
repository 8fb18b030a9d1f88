"""The own weights of each rare token, such as a user id: an offset, and slopes on the other side.

They are taken as independent of all else, so a weight needs two numbers: the precision h and the pull g of
its likelihood. With prior variance s, its posterior has variance v = 1 / (1/s + h) and mean g·v.
"""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys
from ...numeric.kernels import Buckets, Singles, find, inlined, step
from ...numeric.slots import Slots
from ...state import Saved, Tree
from ..coordinates.basis import Basis
from .priors import LEAST_VARIANCE, fit_variances, shares

_GUESS = 0.05  # the variance that an offset, and all slopes together, explain before any data
MOST_CELLS = 2**23
MOST_WEIGHTS = 32
_NAME_BITS = 8  # tokens share a prior if their keys start alike, as those of one feature do

SEEN, EVIDENCE = 0, 1
"""A row holds the decision at which it was last examined, then each h, then each g."""


class TokenRows(NamedTuple):
    """`Tokens` as a kernel takes it, with the frequent tokens, which need no row."""

    buckets: Buckets
    keys: Keys
    values: Floats
    prior: Floats
    frequent_buckets: Buckets
    frequent: Keys


@step
def lacks(table: TokenRows, tokens: Keys) -> bool:
    """Whether a rare one among `tokens` has no row."""
    buckets, keys, _, _, frequent_buckets, frequent = table
    for token in tokens:
        if find(frequent_buckets, frequent, token) < 0 and find(buckets, keys, token) < 0:
            return True
    return False


@step
def add_weights(table: TokenRows, tokens: Keys, means: Floats, variances: Floats) -> None:
    """Add the means and variances of the weights of the rare ones among `tokens`."""
    buckets, keys, values, prior, frequent_buckets, frequent = table
    size = prior.shape[1]
    for token in tokens:
        if find(frequent_buckets, frequent, token) < 0:
            row, name = find(buckets, keys, token), _name(token)
            for j in range(size):
                variance = 1 / (1 / prior[name, j] + values[row, EVIDENCE + j])
                means[j] += values[row, EVIDENCE + size + j] * variance
                variances[j] += variance


@step
def predict(table: TokenRows, tokens: Keys, other: Singles, scratch: Floats) -> tuple[float, float]:
    """The mean and variance that `tokens` add to η, where the other side's coordinates are `other`."""
    size, mean, variance = table.prior.shape[1], 0.0, 0.0
    for j in range(size):
        scratch[0, j] = scratch[1, j] = 0.0
    add_weights(table, tokens, scratch[0], scratch[1])
    for j in range(size):
        mean += scratch[0, j] * other[j]
        variance += scratch[1, j] * other[j] ** 2
    return mean, variance


@step
def update(table: TokenRows, tokens: Keys, other: Singles, alpha: float, omega: float, now: int) -> None:
    buckets, keys, values, prior, _, _ = table
    size = prior.shape[1]
    for token in tokens:
        row = find(buckets, keys, token)
        if row >= 0:
            values[row, SEEN] = now
            for j in range(size):
                variance, x = 1 / (1 / prior[_name(token), j] + values[row, EVIDENCE + j]), other[j]
                mean = (values[row, EVIDENCE + size + j] + alpha * x) * variance
                gain = omega * x * x / max(1 - omega * x * x * variance, 1e-3)
                values[row, EVIDENCE + j] += gain
                values[row, EVIDENCE + size + j] = mean * (1 / variance + gain)


@inlined
def _name(token: np.uint64) -> int:
    return np.int64(token >> np.uint64(64 - _NAME_BITS))  # pyright: ignore[reportReturnType]


class Tokens:
    def __init__(self) -> None:
        self.rows = Slots(EVIDENCE + 2)
        self.prior = np.full((2**_NAME_BITS, 1), _GUESS)  # (names, weights)

    def view(self, own: Basis) -> TokenRows:
        rows = self.rows
        return TokenRows(
            rows.buckets, rows.keys, rows.values, self.prior, own.tokens.buckets, own.tokens.keys
        )

    @property
    def values(self) -> Floats:
        return self.rows.values[: len(self.rows)]

    def meet(self, tokens: Keys, own: Basis) -> None:
        """Make a row for each rare token. If that fills the table, the half that was seen last stays."""
        if not tokens.size:
            return
        if len(self.rows) * self.rows.values.shape[1] > MOST_CELLS:
            self.rows.keep(np.argsort(np.argsort(self.values[:, SEEN], kind="stable")) >= len(self.rows) // 2)
        self.rows.add(tokens[own.tokens.find(tokens) < 0])

    def revise(self, other: Basis, memory: float) -> None:
        """Keep the share `memory` of the evidence, and fit the priors to it."""
        if not len(self.rows):
            return
        if memory < 1:
            self.values[:, EVIDENCE:] *= memory
        size = self.prior.shape[1]
        some = slice(0, len(self.rows), 1 + len(self.rows) * size // 32_768)
        names, name_of = np.unique(self.rows.keys[some] >> np.uint64(64 - _NAME_BITS), return_inverse=True)
        precisions, pulls = np.split(self.values[some, EVIDENCE:], 2, 1)
        first_cells = np.arange(len(names))[:, None] * len(other)
        self.prior[names] = fit_variances(
            precisions.ravel(),
            pulls.ravel(),
            (name_of[:, None] * size + np.arange(size)).ravel(),
            np.tile(shares(other, _GUESS, _GUESS)[:size], len(names)),
            [(first_cells + level[:size]).ravel() for level in (other.kinds, other.groups)],
        ).reshape(-1, size)

    def rebase(self, other_map: Floats, own: Basis, other: Basis) -> None:
        """Carry the likelihoods to the other side's new coordinates, and drop the now frequent tokens."""
        size = min(len(other), MOST_WEIGHTS)
        keys, turn = self.rows.keys[: len(self.rows)], other_map[:size, : self.prior.shape[1]]
        seen, precisions, pulls = np.split(self.values, [EVIDENCE, EVIDENCE + self.prior.shape[1]], 1)
        is_rare = own.tokens.find(keys) < 0
        self.rows.reset(keys[is_rare], np.hstack((seen, precisions @ (turn**2).T, pulls @ turn.T))[is_rare])
        self.prior = np.tile(shares(other, _GUESS, _GUESS)[:size], (2**_NAME_BITS, 1))

    def prune(self, since: int) -> None:
        if (is_old := self.values[:, SEEN] < since).any():
            self.rows.keep(~is_old)

    def save(self) -> Tree:
        precisions, pulls = np.split(self.values[:, EVIDENCE:], 2, 1)
        columns = {"seen": self.values[:, SEEN], "precisions": precisions, "pulls": pulls}
        return columns | {"keys": self.rows.keys[: len(self.rows)], "prior": self.prior}

    def restore(self, saved: Saved, other_size: int) -> None:
        keys, self.prior = saved.keys("keys"), saved.array("prior", 2**_NAME_BITS, None, low=LEAST_VARIANCE)
        if not 1 <= (size := self.prior.shape[1]) <= other_size:
            raise ValueError("its tokens have more weights than there are coordinates")
        evidence = saved.array("precisions", len(keys), size, low=0), saved.array("pulls", len(keys), size)
        self.rows.reset(keys, np.column_stack((saved.array("seen", len(keys)), *evidence)))
