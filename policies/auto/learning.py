"""One step of assumed-density filtering for each examined arm."""

import numpy as np

from ..numeric.arrays import Floats, Keys, Rows
from . import drift, tokens
from .basis import RARE, encode
from .belief import Box
from .gauges import BEND, INFORMATION, LEVEL, MATCH, advance, bent
from .ids import AGED, CHANGED, MEAN, OFFSET_PRIOR, SEEN, add_product, invert, layout, settle, shared_part
from .kernels import Singles, dot, exact_step, find, kernel, multiply, scalar_step, step
from .probit import innovation


@step
def _bilinear(weights: Floats, u: Singles, v: Singles) -> float:
    total = 0.0
    for j in range(weights.shape[0]):
        for k in range(weights.shape[1]):
            total += u[j] * (weights[j, k] * v[k])
    return total


@step
def _add_outer(matrix: Floats, factor: float, vector: Floats) -> None:
    """Add factor · vector vectorᵀ to a flattened square matrix."""
    size = len(vector)
    for j in range(size):
        line, scaled = matrix[j * size : (j + 1) * size], factor * vector[j]
        for k in range(size):
            line[k] += scaled * vector[k]


@exact_step
def _take_off(covariance: Floats, losses: Floats) -> None:
    """Subtract the outer squares of the four `losses` in one pass over the matrix, and clear them."""
    a, b, c, d = losses[0], losses[1], losses[2], losses[3]
    for j in range(len(covariance)):
        line, p, q, r, s = covariance[j], a[j], b[j], c[j], d[j]
        for k in range(len(line)):
            line[k] -= p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for k in range(len(a)):
        a[k] = b[k] = c[k] = d[k] = 0


@scalar_step
def _update(weight: Floats, factor: float, alpha: float, omega: float) -> None:
    """`weight` starts with the mean and variance of a weight that η has `factor` times."""
    weight[0] += alpha * factor * weight[1]
    weight[1] -= omega * (factor * weight[1]) ** 2


@kernel
def learn(
    box: Box,
    context_numbers: Singles,
    context_tokens: Keys,
    context_places: Rows,
    numbers: Singles,
    arm_tokens: Keys,
    places: Rows,
    keys: Keys,
    matches: Singles,
    outcomes: Floats,
    counts: Floats,
    now: int,
) -> bool:
    """Learn each arm's outcome, `counts` times. Refuses if an id or a rare token has no row, even a blank."""
    context, item, weights, covariance, ids, context_rows, item_rows, gauges, traces = box.belief
    if tokens.lacks(context_rows, context_tokens) or tokens.lacks(item_rows, arm_tokens):
        return False
    rows = np.empty(len(keys), np.intp)
    for i in range(len(keys)):
        rows[i] = find(ids.buckets, ids.keys, keys[i])
        if rows[i] < 0:
            return False
    u = encode(context, context_numbers, context_tokens, context_places)[0]
    arms = encode(item, numbers, arm_tokens, places)
    prior, flat = ids.prior, weights.reshape(weights.size)
    m, d = len(prior), weights.shape[1]
    at_p, at_h, at_g, at_centre = layout(m)
    x, move, scratch = np.empty(weights.size), np.empty(weights.size), np.empty((2, max(weights.shape)))
    losses = np.zeros((4, weights.size))  # whose outer squares the covariance has yet to lose
    phi, shared, pull, reach = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    for i in range(len(arms)):
        v, row = arms[i], ids.values[rows[i]]
        centre = row[at_centre:]
        if not row[OFFSET_PRIOR]:
            row[OFFSET_PRIOR], row[AGED] = prior[0], now
            invert(row, prior)
        row[SEEN] = now

        # The id's own weights, given W.
        settle(row, weights, shared, pull)
        for j in range(m):
            phi[j], reach[j] = u[j], 0.0
        add_product(row, at_p, 1.0, phi, reach)
        own_mean, own_variance = dot(phi, row[MEAN:]), dot(phi, reach)

        # They make up for any error of W along κ ⊗ ψ̄, so η depends on W only through x = φ ⊗ ψ − κ ⊗ ψ̄.
        for j in range(len(weights)):
            kappa = phi[j] - reach[j] / (prior[j] if j else row[OFFSET_PRIOR]) if j < m else 0.0
            for k in range(d):
                x[np.uint64(j * d + k)] = np.float64(u[j]) * v[k] - kappa * centre[k]
        multiply(covariance, x, move)
        for waiting in range(i % 4):
            loss = losses[waiting]
            overlap = dot(x, loss)
            for j in range(len(x)):
                move[j] -= overlap * loss[j]
        joint_variance = max(own_variance + dot(x, move), 0.0)

        shared_mean = _bilinear(weights, u, v)
        mean, variance = shared_mean + own_mean, joint_variance
        scalars = (LEVEL, 1.0), (MATCH, np.float64(matches[i]) if len(matches) else 0.0)
        for at, factor in scalars:
            mean, variance = mean + gauges[at] * factor, variance + gauges[at + 1] * factor**2
        for table, held, other, is_rare in (
            (context_rows, context_tokens[0], v, u[RARE]),
            (item_rows, arm_tokens[i], u, v[RARE]),
        ):
            if is_rare:
                more = tokens.predict(table, held, other, scratch)
                mean, variance = mean + more[0], variance + more[1]

        # The bend is learned only where η means something: not at the start, nor for an id that has changed.
        linked, slope, curve = bent(gauges, mean)
        factor = curve * gauges[INFORMATION] / (gauges[INFORMATION] + 100)
        factor *= drift.trust_in(gauges) ** 2 * (row[CHANGED] <= 0)
        spread = slope**2 * variance + gauges[BEND + 1] * factor**2
        alpha, omega = innovation(linked, spread, outcomes[i], counts[i])
        _update(gauges[BEND:], factor, alpha, omega)
        advance(gauges, mean, curve, joint_variance - own_variance, omega)
        alpha, omega = alpha * slope, omega * slope**2

        for j in range(len(x)):
            flat[j] += alpha * move[j]
            losses[i % 4, j] = np.sqrt(omega) * move[j]
        if i % 4 == 3 or i == len(arms) - 1:
            _take_off(covariance, losses)
        if u[RARE]:
            tokens.update(context_rows, context_tokens[0], v, alpha, omega, now)
        if v[RARE]:
            tokens.update(item_rows, arm_tokens[i], u, alpha, omega, now)
        for at, factor in scalars:
            _update(gauges[at:], factor, alpha, omega)

        # To the id, the outcome is a measurement of this precision. Its pull is taken at the new W.
        precision = omega / max(1 - omega * joint_variance, 1e-9)
        force = alpha + precision * (
            alpha * joint_variance + own_mean + shared_mean - _bilinear(weights, u, v)
        )
        shared_part(row, weights, shared)
        add_product(row, at_h, -1.0, shared, row[at_g:at_centre])
        _add_outer(row[at_h:at_g], precision, phi)
        _add_outer(row[at_p:at_h], -precision / (1 + precision * own_variance), reach)
        for k in range(d):
            centre[k] += (v[k] - centre[k]) * (precision / row[at_h] if row[at_h] > 0 else 1.0)
        for j in range(m):
            row[at_g + j] += force * phi[j]
        shared_part(row, weights, shared)
        add_product(row, at_h, 1.0, shared, row[at_g:at_centre])

        if drift.is_watching(gauges, now):
            z = linked / np.sqrt(1 + spread)
            drift.watch_swings(gauges, z, outcomes[i], counts[i], alpha, omega)
            drift.watch_level(gauges, z, outcomes[i], counts[i])
            drift.watch_id(gauges, row, prior, shared[0], z, outcomes[i], counts[i], now)
            drift.watch_weights(gauges, traces, row, x, move, own_variance, alpha, omega)
    for row in rows:
        settle(ids.values[row], weights, shared, pull)
    drift.watch_chasing(gauges)
    turns = min(2 + 16 // m, len(ids.keys))  # a few ids age at each decision, and catch up with W
    for turn in range(now * turns, (now + 1) * turns):
        drift.age(ids.values[turn % len(ids.keys)], prior, now)
        settle(ids.values[turn % len(ids.keys)], weights, shared, pull)
    return True
