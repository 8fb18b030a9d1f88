"""The coordinates of one side, context or item: raw features in, a short vector of unit-free numbers out."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ...catalogue.features import Field, Table, column_keys
from ...catalogue.ragged import Ragged
from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Buckets, Singles, find, inlined, kernel, plain, row_of
from ...numeric.slots import Slots
from ...state import Saved, Tree
from .sample import Sample, places_in
from .scales import PARTS, standardise, standardised

CONSTANT, PLAIN, CURVE, DEPTH = KINDS = range(4)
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
    has_depth: bool


@kernel
def encode(basis: Coordinates, numbers: Singles, spans: Rows, tokens: Keys, places: Rows) -> Singles:
    """(rows, coordinates + 2). A row depends on its own features alone."""
    scales, axes, flagged, curved, buckets, frequent, blank, has_depth = basis
    size, kept = len(blank), len(places) - axes.shape[1]
    first_curve = size - has_depth - len(curved)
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
        for row in range(len(out) if has_depth else 0):
            out[row, size - 1] = 0
        for at in range(first_curve, size - has_depth):
            source = first_number + curved[at - first_curve]
            for row in range(len(out)):
                out[row, at] = blank[at] + 2.5 * np.sqrt(1 + out[row, source] ** 2)
        _finish(out, spans[start:], tokens, buckets, frequent, blank)
    return whole


@inlined
def _finish(out: Singles, spans: Rows, tokens: Keys, buckets: Buckets, frequent: Keys, blank: Floats) -> None:
    """Mark each row's frequent tokens, count its rare ones, and measure it."""
    size = len(blank)
    for row in range(len(out)):
        line, rare, norm = out[row], 0, np.float32(0)
        for token in row_of(spans, tokens, row):
            at = find(buckets, frequent, token)
            if at >= 0:
                line[1 + at] = blank[1 + at] + 1
            rare += at < 0
        for at in range(size):
            norm += line[at] * line[at]
        line[size], line[size + 1] = norm, rare


class Basis:
    """In order: 1, frequent tokens, numbers, principal directions of the other numbers, flags that say
    whether a number is present, and a hyperbola of a number, which lets its effect bend. An item's
    end with its depth in the list, which is 0 except while an outcome is learned.

    All but the first have mean 0 in the sample. A basis never changes; a new one replaces it.
    """

    def __init__(self, has_depth: bool) -> None:
        self.has_depth, self.tokens = has_depth, Slots(0)
        self.columns = np.empty(0, np.uint64)  # those with a coordinate, then those that `axes` pool
        self.scales = np.empty((0, 4))
        self.axes = np.empty((0, 0))  # (directions, pooled columns)
        self.flagged = np.empty(0, np.intp)  # places among `columns`
        self.curved = np.empty(0, np.intp)
        self.blank = np.eye(1 + has_depth)[0]  # what is added to each coordinate, to centre it
        self.groups = np.arange(1 + has_depth)  # coordinates of one feature share a number
        self.energy = 1.0  # the sum of the coordinates' variances, at least 1
        self._places: dict[tuple[Field, ...], Rows] = {}

    def __len__(self) -> int:
        return len(self.blank)

    @cached_property
    def kinds(self) -> Rows:
        counts = 1, len(self) - 1 - len(self.curved) - self.has_depth, len(self.curved), self.has_depth
        return np.repeat(KINDS, counts)

    @cached_property
    def tag(self) -> int:
        """Equal for bases that encode alike."""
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
            self.scales,
            self.axes,
            self.flagged,
            self.curved,
            tokens.buckets,
            tokens.keys,
            self.blank,
            self.has_depth,
        )

    def encode(self, table: Table) -> Singles:
        return self.encode_at(table.numbers, table.tokens, self.places(table.fields))

    def encode_at(self, numbers: Singles, tokens: Ragged, places: Rows) -> Singles:
        return encode(self.view, plain(numbers), tokens.spans, tokens.pool, places)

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
        tokens = Ragged.of_padded(np.vstack((sample.tokens, sample.tokens[picks[:, 0]])))
        weights = np.repeat([1 / size, 0.01 / 256], [size, 256])[:, None]
        new, was = (
            basis.encode_at(numbers, tokens, places_in(sample.columns, basis.columns))[:, :NORM].astype(float)
            for basis in (self, old)
        )
        ridge = np.diag([0] + [1e-6] * (len(old) - 1))
        turn = np.linalg.solve(was.T @ (weights * was) + ridge, was.T @ (weights * new)).T
        turn[-1, -1] += self.has_depth
        return turn

    def save(self) -> Tree:
        names = ("columns", "axes", "flagged", "curved", "blank", "groups", "energy")
        scales = dict(zip(PARTS, self.scales.T, strict=True))
        frequent = self.tokens.keys[: len(self.tokens)]
        return {name: getattr(self, name) for name in names} | {"scales": scales, "tokens": frequent}

    @staticmethod
    def restored(saved: Saved, has_depth: bool) -> "Basis":
        basis = Basis(has_depth)
        basis.tokens.add(saved.keys("tokens"))
        basis.columns, basis.axes = saved.keys("columns"), saved.array("axes", None, None)
        count = len(basis.columns)
        if (kept := count - basis.axes.shape[1]) < 0:
            raise ValueError("it pools more columns than it has")
        basis.scales = np.column_stack([saved.array(f"scales.{name}", count) for name in PARTS])
        basis.flagged = saved.array("flagged", None, dtype=np.intp, low=0, high=count - 1)
        basis.curved = saved.array("curved", None, dtype=np.intp, low=0, high=kept - 1)
        size = (
            1
            + has_depth
            + len(basis.tokens)
            + kept
            + len(basis.axes)
            + len(basis.flagged)
            + len(basis.curved)
        )
        basis.blank, basis.energy = saved.array("blank", size), saved.number("energy", low=1)
        basis.groups = saved.array("groups", size, dtype=np.intp, low=0, high=size - 1)
        return basis
