"""What the signals are worth, learned from the interactions themselves.

Some items of a basket are taken as the history, and a small network learns to pick the others out of the
candidates. That needs no clicks, so a model is good from its first list, and it sees every item of a basket
where a list reveals one.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..numeric.arrays import Floats
from ..numeric.kernels import Singles, kernel
from ..state import Saved, Tree
from .signals import INPUTS

HIDDEN = 16
_RATE, _RATE_HALVED_AT, _LEAST_RATE = 0.008, 1_000, 0.001
_LIKELIEST, _SAMPLED, _MOST_WANTED = 24, 24, 24  # rows of an example
_LEVEL_SHARE = 0.2
_WEIGHTS, _MEAN, _MOMENTUM, _SQUARES = range(4)
_GUESS, _STANDS_FOR, _IS_WANTED = range(INPUTS, INPUTS + 3)
_STORED = np.dtype("<f2")


class Example(msgspec.Struct, frozen=True, array_like=True, gc=False):
    rows: bytes  # some candidates: the inputs, the guess, how many each stands for, and whether it was wanted
    wanted: int  # items, whether or not they were among the candidates


class Forecast:
    """z = guess + u·x + vᵀ·relu(Wx), where exp(z) is an item's chance to be the next one used.

    It is trained by Adam, and serves with a running mean of the weights.
    """

    def __init__(self) -> None:
        # In each of the four, the rows are W with v as the last column, and then u.
        self.state = np.zeros((4, HIDDEN + 1, INPUTS + 1))
        first = np.random.Generator(np.random.PCG64(0)).random((HIDDEN, INPUTS)) - 0.5
        self.state[:_MOMENTUM, :HIDDEN, :INPUTS] = first * (12 / INPUTS) ** 0.5
        self.examples = 0

    def predict(self, inputs: Singles, guess: Singles) -> Singles:
        return _predict(self.state[_MEAN], inputs, guess)

    def example(
        self,
        inputs: Singles,
        guess: Singles,
        is_wanted: NDArray[np.bool_],
        wanted: int,
        rng: np.random.Generator,
    ) -> Example:
        """The likeliest candidates, some of the other wanted ones, and a sample of the rest."""
        order = np.argsort(-self.predict(inputs, guess), kind="stable")
        rest = rng.permutation(order[_LIKELIEST:])
        hits, misses = rest[is_wanted[rest]], rest[~is_wanted[rest]]
        parts = (order[:_LIKELIEST], _LIKELIEST), (hits, _MOST_WANTED), (misses, _SAMPLED)
        picks = np.concatenate([part[:most] for part, most in parts])
        stands_for = [x for part, most in parts for x in [max(len(part) / most, 1)] * min(len(part), most)]
        rows = np.column_stack((inputs[picks], guess[picks], stands_for, is_wanted[picks]))
        return Example(rows.astype(_STORED).tobytes(), wanted)

    def learn(self, example: Example) -> None:
        rows = np.frombuffer(example.rows, _STORED).reshape(-1, _IS_WANTED + 1).astype(np.float32)
        self.examples += 1
        _learn(self.state, rows, example.wanted, self.examples)

    def save(self) -> Tree:
        return {"state": self.state, "examples": self.examples}

    def restore(self, saved: Saved) -> None:
        self.state, self.examples = saved.array("state", *self.state.shape), saved.count("examples")
        if self.state[_SQUARES].min() < 0:
            raise ValueError("the forecast has a negative square")


@kernel
def _forward(weights: Floats, inputs: Singles, hidden: Singles) -> Singles:
    """Each row's u·x + vᵀ·relu(Wx). Fills `hidden`, which is (HIDDEN + 1, rows), with relu(Wx)."""
    columns, out = np.empty((INPUTS, len(inputs)), np.float32), np.zeros(len(inputs), np.float32)
    for i in range(len(inputs)):
        for k in range(INPUTS):
            columns[k, i] = inputs[i, k]
    for j, line in enumerate(hidden):
        for k in range(INPUTS):
            weight = np.float32(weights[j, k])
            for i in range(len(line)):
                line[i] += weight * columns[k, i]
        least, weight = np.float32(0 if j < HIDDEN else -np.inf), np.float32(weights[j, -1] + (j == HIDDEN))
        for i in range(len(line)):
            line[i] = max(line[i], least)
            out[i] += weight * line[i]
    return out


@kernel
def _predict(weights: Floats, inputs: Singles, guess: Singles) -> Singles:
    return guess + _forward(weights, inputs, np.zeros((HIDDEN + 1, len(inputs)), np.float32))


@kernel
def _learn(state: Floats, rows: Singles, wanted: int, count: int) -> None:
    """One step on the softmax loss, and a little on the Poisson loss, which fixes the level."""
    weights, hidden = state[_WEIGHTS], np.zeros((HIDDEN + 1, len(rows)), np.float32)
    residuals = _forward(weights, rows, hidden)
    chances, total, found = np.empty(len(rows)), 1e-30, 0.0
    for i, row in enumerate(rows):
        chances[i] = row[_STANDS_FOR] * np.exp(min(row[_GUESS] + residuals[i], 30.0))
        total, found = total + chances[i], found + row[_STANDS_FOR] * row[_IS_WANTED]
    expected = found + _LEVEL_SHARE * (wanted * min(total, 2.0) - found)
    slopes = np.zeros_like(weights)
    for i, row in enumerate(rows):
        error = (expected * chances[i] / total - row[_STANDS_FOR] * row[_IS_WANTED]) / np.sqrt(wanted)
        for j in range(HIDDEN + 1):
            if j == HIDDEN or hidden[j, i] > 0:
                through = error * (weights[j, -1] if j < HIDDEN else 1.0)
                for k in range(INPUTS):
                    slopes[j, k] += through * row[k]
                slopes[j, -1] += error * hidden[j, i] * (j < HIDDEN)

    rate = max(_RATE / np.sqrt(1 + 3 * count / _RATE_HALVED_AT), _LEAST_RATE)
    for j in range(HIDDEN + 1):
        for k in range(INPUTS + 1):
            each = state[:, j, k]
            each[_MOMENTUM] += 0.2 * (slopes[j, k] - each[_MOMENTUM])
            each[_SQUARES] += max(1 / count, 0.002) * (slopes[j, k] ** 2 - each[_SQUARES])
            each[_WEIGHTS] -= rate * each[_MOMENTUM] / (np.sqrt(each[_SQUARES]) + 1e-4)
            each[_MEAN] += max(10 / (count + 9), 0.005) * (each[_WEIGHTS] - each[_MEAN])
