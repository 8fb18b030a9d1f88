"""Chooses the bases of context and item from their samples, within a budget, and sees when they are stale."""

from typing import NamedTuple

import numpy as np

from ...catalogue.features import TOKEN_VALUE_BITS
from ...catalogue.ragged import Ragged
from ...numeric.arrays import Floats, Keys, Rows
from ...state import Saved, Tree
from .basis import NORM, PLAIN, Basis
from .sample import SIZE, Sample, places_in
from .scales import GAIN, fit_scales, standardised

MOST_COORDINATES = 128  # of one side
MOST_WEIGHTS = 640
"""Context coordinates × item coordinates. Learning costs the square of it."""
_WEIGHTS_WITH_TOKENS = 256  # a token can do without a coordinate, so it gets one only while that is cheap
_WEIGHTS_WITH_CURVES = 160
_MOST_CURVES = 8
_MOST_FLAGS = 8


class Side:
    """A sample, the basis that was fitted to it, and what the sample looked like then."""

    def __init__(self, has_depth: bool) -> None:
        self.sample, self.basis = Sample(), Basis(has_depth)
        self.fitted = 0  # the sample's size
        self.known = np.empty(0, np.uint64)  # the columns and tokens that were considered
        self.moments = np.empty((2, 0))  # mean and spread of each standardised column

    def is_stale(self, at_once: bool = False) -> bool:
        """Fitting is slow and a few rows say little, so unless asked `at_once` it waits for more."""
        sample = self.sample
        if not sample.is_due(0 if at_once else 32 if self.fitted > 8 else 3 + 3 * self.fitted):
            return False
        if len(sample) > self.fitted and len(sample) >= min(4 * self.fitted, SIZE):
            return True
        # The bar for a newcomer is above the one for a coordinate, so that borderline ones cause no churn.
        notable = _varying(sample, 1 + len(sample) // 128), _frequent(sample, 2 + len(sample) // 32)
        if not np.isin(np.concatenate((sample.columns[notable[0]], notable[1])), self.known).all():
            return True
        (mean, spread), (old_mean, old_spread) = _moments(self.basis.standardise(sample)), self.moments
        moved = (
            (abs(mean - old_mean) > 0.6) | (spread > 2 * old_spread + 0.3) | (old_spread > 2 * spread + 0.3)
        )
        return bool(moved.any())

    def adopt(self, basis: Basis) -> Floats:
        """Change to `basis`, and give the map from the old coordinates."""
        sample, old = self.sample, self.basis
        self.basis, self.fitted, self.moments = basis, len(sample), _moments(basis.standardise(sample))
        self.known = np.append(sample.columns[_varying(sample, 1)], _frequent(sample, 2))
        return basis.map_from(old, sample)

    def save(self) -> Tree:
        parts = {"sample": self.sample.save(), "basis": self.basis.save()}
        return parts | {"fitted": self.fitted, "known": self.known, "moments": self.moments}

    def restore(self, saved: Saved) -> None:
        self.sample.restore(saved.part("sample"))
        blank = self.basis
        self.basis, self.fitted = Basis.restored(saved.part("basis"), blank.has_depth), saved.count("fitted")
        self.known = saved.array("known", None, dtype=np.uint64)
        self.moments = saved.array("moments", 2, len(self.basis.columns))
        if len(self.basis) > MOST_COORDINATES + 1 or not (len(self.sample) or self.basis.tag == blank.tag):
            raise ValueError("its coordinates do not fit its sample")


class _Wishes(NamedTuple):
    """All that one side would give a coordinate. Columns are places in the sample."""

    tokens: Keys  # the most frequent first
    numbers: Rows
    flagged: Rows
    curved: Rows
    scales: Floats  # (the sample's columns, 4)


def fit_bases(context: Sample, item: Sample) -> tuple[Basis, Basis]:
    wishes = _wishes(context), _wishes(item)
    numeric = np.array([1 + len(each.numbers) + len(each.flagged) for each in wishes])
    tokens, curves = np.array([(len(each.tokens), len(each.curved)) for each in wishes]).T
    sizes = _within(numeric + np.minimum(tokens, 4), np.ones(2, np.intp), MOST_WEIGHTS)
    sizes = _within(numeric + tokens, sizes, _WEIGHTS_WITH_TOKENS)
    curves *= sizes + curves <= MOST_COORDINATES
    for side in (0, 1):
        curves[side] *= (sizes + curves).prod() <= _WEIGHTS_WITH_CURVES
    return (
        _fit(Basis(has_depth=False), context, wishes[0], int(sizes[0]), bool(curves[0])),
        _fit(Basis(has_depth=True), item, wishes[1], int(sizes[1]), bool(curves[1])),
    )


def _within(wanted: Rows, least: Rows, budget: int) -> Rows:
    """Two sizes whose product fits the budget, if `least` does. The larger gives way first."""
    sizes = np.minimum(wanted, MOST_COORDINATES)
    while sizes.prod() > budget and (sizes > least).any():
        sizes[np.argmax(sizes * (sizes > least))] -= 1
    return sizes


def _moments(z: Floats) -> Floats:
    return np.array([z.mean(0), z.std(0)]) if len(z) else np.zeros((2, z.shape[1]))


def _frequent(sample: Sample, least: int) -> Keys:
    tokens, counts = np.unique(sample.tokens[sample.tokens > 0], return_counts=True)
    return tokens[np.argsort(-counts, kind="stable")[: (counts >= least).sum()]]


def _varying(sample: Sample, least: int) -> Rows:
    """The columns where at least so many rows differ from the usual value, or from being absent."""
    if not len(sample):
        return np.empty(0, np.intp)
    cells = np.where(sample.present, sample.values, np.inf)
    return np.flatnonzero((cells != np.sort(cells, 0)[len(cells) // 2]).sum(0) >= least)


def _wishes(sample: Sample) -> _Wishes:
    columns, numbers = _varying(sample, 1), sample.numbers
    scales = np.zeros((len(sample.columns), 4))
    scales[columns] = fit_scales(numbers[:, columns])
    graded = np.flatnonzero(scales[:, GAIN])
    # Columns that are absent together share a flag.
    patchy = columns[~sample.present[:, columns].all(0)]
    flagged = np.array(list({sample.present[:, each].tobytes(): each for each in patchy}.values()), np.intp)
    flagged = flagged[np.argsort(scales[flagged, GAIN] > 0, kind="stable")]
    flagged = flagged[: _MOST_FLAGS + int((scales[flagged, GAIN] == 0).sum())]
    few = graded if len(graded) <= _MOST_CURVES else graded[:0]
    curved = few[[len(np.unique(numbers[:, column])) >= 8 for column in few]]
    return _Wishes(_frequent(sample, max(2, len(sample) // 100)), graded, flagged, curved, scales)


def _fit(basis: Basis, sample: Sample, wishes: _Wishes, size: int, with_curves: bool) -> Basis:
    if not (room := size - 1):
        return basis
    tokens = wishes.tokens[: max(room - len(wishes.numbers) - len(wishes.flagged), min(4, room // 4))]
    room -= len(tokens)
    flagged = wishes.flagged[: max(room - len(wishes.numbers), room // 4)]
    room -= len(flagged)
    kept, pooled = _split(wishes.numbers, sample.fields[wishes.numbers], room)
    columns = np.concatenate((kept, pooled, np.setdiff1d(flagged, wishes.numbers)))
    curved = np.flatnonzero(np.isin(kept, wishes.curved) & with_curves)

    basis.tokens.add(tokens)
    basis.columns, basis.scales = sample.columns[columns], wishes.scales[columns]
    rest = columns[len(kept) :]
    basis.axes = _principal_axes(standardised(sample.numbers, rest, wishes.scales[rest]), room - len(kept))
    basis.flagged, basis.curved = np.flatnonzero(np.isin(columns, flagged)), curved
    features = (
        [0],
        (tokens >> np.uint64(TOKEN_VALUE_BITS)).tolist(),
        sample.fields[kept].tolist(),
        [-1] * len(basis.axes),
        [-2] * len(flagged),
        [-3] * len(curved),
        [-4] * basis.has_depth,
    )
    number: dict[int, int] = {}
    basis.groups = np.array([number.setdefault(key, len(number)) for part in features for key in part])

    basis.blank = np.zeros(len(basis.groups))
    encoded = basis.encode_at(
        sample.numbers, Ragged.of_padded(sample.tokens), places_in(sample.columns, basis.columns)
    )
    mean, spread = _moments(encoded[:, :NORM].astype(float))
    basis.blank = np.append(1, -mean[1:])
    basis.energy = max(float((spread[basis.kinds == PLAIN] ** 2).sum()), 1.0)
    return basis


def _split(columns: Rows, fields: Keys, room: int) -> tuple[Rows, Rows]:
    """The columns that keep a coordinate, and those that are pooled: the widest features' go first."""
    if len(columns) <= room:
        return columns, columns[:0]
    _, field_of, widths = np.unique(fields, return_inverse=True, return_counts=True)
    width = widths[field_of]
    is_kept = np.sort(width).searchsorted(width, "right") <= room * 3 // 4
    return columns[is_kept], columns[~is_kept]


def _principal_axes(z: Floats, count: int) -> Floats:
    """(directions, columns): at most `count` of them, scaled so that their mean variance is 1."""
    if not (count and z.any()):
        return np.empty((0, z.shape[1]))
    is_wide = z.shape[1] > len(z)
    variances, vectors = np.linalg.eigh(z @ z.T if is_wide else z.T @ z)
    best = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:count]
    axes = vectors[:, best].T @ z / np.sqrt(variances[best, None]) if is_wide else vectors[:, best].T
    return np.ascontiguousarray(axes / np.sqrt(variances[best].mean() / len(z)))
