"""Takes the unit out of a number: z = (warp(x) − centre) / spread, clipped, all fitted to a sample."""

import math

import numpy as np
from scipy.special import ndtri

from ...numeric.arrays import Floats, Rows
from ...numeric.kernels import Singles, inlined, plain, step

CLIP = 5.0
PARTS = ("origin", "bend", "centre", "gain")
ORIGIN, BEND, CENTRE, GAIN = range(len(PARTS))
"""The parts of a scale. Where the bend is not 0, warp(x) = asinh((x − origin) · bend); elsewhere it is x."""


@step
def standardise(numbers: Singles, places: Rows, scales: Floats, out: Singles, first: int) -> None:
    """Write the columns `places` of `numbers` to `out`, from column `first` on. An absent one is 0."""
    for column in range(len(places)):
        source, target = np.uint64(places[column]), np.uint64(first + column)
        origin, bend = scales[column, ORIGIN], scales[column, BEND]
        centre, gain = scales[column, CENTRE], scales[column, GAIN]
        if places[column] < 0:
            for row in range(len(numbers)):
                out[row, target] = 0
        elif bend:
            for row in range(len(numbers)):
                out[row, target] = _clipped(
                    (math.asinh((numbers[row, source] - origin) * bend) - centre) * gain
                )
        else:
            for row in range(len(numbers)):
                out[row, target] = _clipped((numbers[row, source] - centre) * gain)


@inlined
def _clipped(z: float) -> float:
    z = z if z == z else 0.0
    z = z if z < CLIP else CLIP
    return z if z > -CLIP else -CLIP


def standardised(numbers: Singles, places: Rows, scales: Floats) -> Floats:
    out = np.empty((len(numbers), len(places)), np.float32)
    standardise(plain(numbers), places, scales, out, 0)
    return out.astype(float)


def fit_scales(numbers: Singles) -> Floats:
    """(columns, 4) for columns that each have a value. A warp is used only if it tames a heavy tail."""
    if not numbers.size:
        return np.zeros((numbers.shape[1], 4))
    x = np.sort(numbers.astype(np.float64), 0)  # NaN goes last
    has = ~np.isnan(x)
    count = has.sum(0)

    def ranked(rank: Rows) -> Floats:
        return np.take_along_axis(x, rank[None], 0)[0]

    # The extremes are pulled in, so that an absurd value moves nothing, unless they are all that varies.
    trim = (count >= 5) + count // 100
    trim *= ranked(trim) < ranked(count - 1 - trim)
    low, median, high = (
        ranked(trim),
        (ranked(count // 2) + ranked((count - 1) // 2)) / 2,
        ranked(count - 1 - trim),
    )
    x = np.where(has, x.clip(low, high), median)
    typical = np.abs(x - median).sum(0) / count
    quartiles = ranked(count - 1 - count // 4) - ranked(count // 4)
    normal = ndtri(np.where(has, (np.arange(len(x))[:, None] + 0.5) / count, 0.5))

    def moments(warped: Floats) -> tuple[Floats, Floats, Floats]:
        """Centre, gain, and the share of the variance that a normal distribution leaves unexplained."""
        centre = (warped * has).sum(0) / count
        deviation = (warped - centre) * has
        gain = _reciprocal(np.sqrt((deviation**2).sum(0) / count)) * (high > low)
        fit = (deviation * normal).sum(0) * gain
        return centre, gain, 1 - fit**2 * _reciprocal(count * (normal**2).sum(0))

    centre, gain, misfit = moments(x)
    scales, bar = np.array([0 * low, 0 * low, centre, gain]), misfit - 0.08 - 1 / count
    if (bar > 0).any():
        for origin, width in (
            (low, median - low),
            (low, (median - low) / 8),
            (high, (high - median) / 4),
            (median, quartiles / 2),
        ):
            bend = _reciprocal(np.where(width > 0, width, typical / 4))
            centre, gain, misfit = moments(np.arcsinh((x - origin) * bend))
            scales = np.where(misfit < bar, [origin, bend, centre, gain], scales)
            bar = np.minimum(bar, misfit)
    return scales.T


def _reciprocal(values: Floats) -> Floats:
    return (values > 0) / np.where(values > 0, values, 1)
