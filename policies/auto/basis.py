"""The coordinates of one side, context or item: raw features in, a short vector of unit-free numbers out."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ..catalogue.features import Field, Table, column_keys
from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.slots import Slots
from .kernels import Buckets, Singles, find, inlined, kernel, plain
from .sample import Sample, places_in
from .scales import standardise, standardised

CONSTANT, PLAIN, CURVE = range(3)
"""The kinds of coordinate."""

NORM, RARE = -2, -1
"""An encoded row ends with its squared length, and the number of its tokens that have no coordinate."""


class Coordinates(NamedTuple):
    """A `Basis` as a kernel takes it."""

    scales: Floats
    axes: Floats
    flagged: Rows
    curved: Rows
    buckets: Buckets
    frequent: Keys
    blank: Floats


@kernel
def encode(basis: Coordinates, numbers: Singles, tokens: Keys, places: Rows) -> Singles:
    """(rows, coordinates + 2). A row depends on its own features alone."""
    scales, axes, flagged, curved, buckets, frequent, blank = basis
    size, kept = len(blank), len(places) - axes.shape[1]
    first_curve = size - len(curved)
    first_flag = first_curve - len(flagged)
    first_axis = first_flag - len(axes)
    first_number = first_axis - kept
    whole, pooled = np.empty((len(numbers), size + 2), np.float32), np.empty((1, axes.shape[1]), np.float32)
    for start in range(0, len(numbers), 128):  # few enough rows to stay in the cache, column after column
        part, out = numbers[start : start + 128], whole[start : start + 128]
        for at in range(first_number):
            for row in range(len(out)):
                out[row, at] = blank[at]
        standardise(part, places[:kept], scales, out, first_number)
        for row in range(len(out) if len(axes) else 0):
            standardise(part[row : row + 1], places[kept:], scales[kept:], pooled, np.int64(0))  # pyright: ignore[reportArgumentType]
            for axis in range(len(axes)):
                total = 0.0
                for column in range(axes.shape[1]):
                    total += axes[axis, column] * pooled[0, column]
                out[row, first_axis + axis] = total
        for at in range(first_flag, first_curve):
            place = places[flagged[at - first_flag]]
            for row in range(len(out)):
                out[row, at] = blank[at] - (place < 0 or np.isnan(part[row, place]))
        for at in range(first_curve, size):
            source = first_number + curved[at - first_curve]
            for row in range(len(out)):
                out[row, at] = blank[at] + 2.5 * np.sqrt(1 + out[row, source] ** 2)
        _finish(out, tokens[start:], buckets, frequent, blank)
    return whole


@inlined
def _finish(out: Singles, tokens: Keys, buckets: Buckets, frequent: Keys, blank: Floats) -> None:
    """Mark each row's frequent tokens, count its rare ones, and measure it."""
    size = len(blank)
    for row in range(len(out)):
        line, rare, norm = out[row], 0, np.float32(0)
        for token in tokens[row]:
            if token:
                at = find(buckets, frequent, token)
                if at >= 0:
                    line[1 + at] = blank[1 + at] + 1
                rare += at < 0
        for at in range(size):
            norm += line[at] * line[at]
        line[size], line[size + 1] = norm, rare


class Basis:
    """In order: 1, frequent tokens, numbers, principal directions of the other numbers, flags that say
    whether a number is present, and a hyperbola of a number, which lets its effect bend.

    All but the first have mean 0 in the sample. A basis never changes; a new one replaces it.
    """

    def __init__(self) -> None:
        self.tokens = Slots(0)
        self.columns = np.empty(0, np.uint64)  # those with a coordinate, then those that `axes` pool
        self.scales = np.empty((0, 4))
        self.axes = np.empty((0, 0))  # (directions, pooled columns)
        self.flagged = np.empty(0, np.intp)  # places among `columns`
        self.curved = np.empty(0, np.intp)
        self.blank = np.ones(1)  # what is added to each coordinate, to centre it
        self.groups = np.zeros(1, np.intp)  # coordinates of one feature share a number
        self.energy = 1.0  # the sum of the coordinates' variances, at least 1
        self._places: dict[tuple[Field, ...], Rows] = {}

    def __len__(self) -> int:
        return len(self.blank)

    @property
    def kinds(self) -> Rows:
        return np.array(
            [CONSTANT] + [PLAIN] * (len(self) - 1 - len(self.curved)) + [CURVE] * len(self.curved)
        )

    @property
    def tag(self) -> int:
        """Equal for bases that encode alike."""
        return self._tag

    @cached_property
    def _tag(self) -> int:
        parts = (self.columns, self.scales, self.axes, self.flagged, self.curved, self.blank)
        return hash64(b"|".join(part.tobytes() for part in (self.tokens.keys[: len(self.tokens)], *parts)))

    def places(self, fields: tuple[Field, ...]) -> Rows:
        """Where each of `columns` stands in a table of these fields, or -1."""
        if (places := self._places.get(fields)) is None:
            if len(self._places) >= 256:
                self._places.clear()
            order = np.argsort(keys := column_keys(fields))
            places = self._places[fields] = np.append(order, -1)[places_in(keys[order], self.columns)]
        return places

    @property
    def view(self) -> Coordinates:
        tokens = self.tokens
        return Coordinates(
            self.scales, self.axes, self.flagged, self.curved, tokens.buckets, tokens.keys, self.blank
        )

    def encode(self, table: Table) -> Singles:
        return self.encode_at(table.numbers, table.tokens, self.places(table.fields))

    def encode_at(self, numbers: Singles, tokens: Keys, places: Rows) -> Singles:
        return encode(self.view, plain(numbers), tokens, places)

    def standardise(self, sample: Sample) -> Floats:
        """(rows, columns): the sample's numbers without their units."""
        return standardised(sample.numbers, places_in(sample.columns, self.columns), self.scales)

    def map_from(self, old: "Basis", sample: Sample) -> Floats:
        """The T that best gives x ≈ T·x_old. It is exact for a change of centre and spread."""
        if self.tag == old.tag:
            return np.eye(len(self))
        # Rows mixed from the sample's columns settle the directions that a small sample leaves open.
        numbers, size = sample.numbers, len(sample)
        picks = np.random.default_rng(0).integers(size, size=(256, numbers.shape[1] + 1))
        numbers = np.vstack((numbers, np.take_along_axis(numbers, picks[:, 1:], 0)))
        tokens = np.vstack((sample.tokens, sample.tokens[picks[:, 0]]))
        weights = np.repeat([1 / size, 0.01 / 256], [size, 256])[:, None]
        new, was = (
            basis.encode_at(numbers, tokens, places_in(sample.columns, basis.columns))[:, :NORM].astype(float)
            for basis in (self, old)
        )
        ridge = np.diag([0] + [1e-6] * (len(old) - 1))
        return np.linalg.solve(was.T @ (weights * was) + ridge, was.T @ (weights * new)).T

    def is_sound(self) -> bool:
        kept = len(self.columns) - self.axes.shape[1]
        counts = (1, len(self.tokens), kept, len(self.axes), len(self.flagged), len(self.curved))
        return bool(
            kept >= 0
            and self.scales.shape == (len(self.columns), 4)
            and len(self) == len(self.groups) == sum(counts)
            and self.blank[0] == 1 <= self.energy
            and all(
                ((places >= 0) & (places < end)).all()
                for places, end in (
                    (self.flagged, len(self.columns)),
                    (self.curved, kept),
                    (self.groups, len(self)),
                )
            )
        )
