"""One step of assumed-density filtering for each examined arm."""

import math

import numpy as np

from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Singles, dot, exact_step, find, kernel, multiply, row_of, step
from ..coordinates.basis import RARE, encode
from ..posterior import regimes, tokens
from ..posterior.ids import (
    MEAN,
    OFFSET_PRIOR,
    SEEN,
    add_product,
    layout,
    settle,
    shared_part,
    start,
)
from ..posterior.probit import chance, count_innovation, innovation
from ..posterior.regimes import SHIFT
from ..posterior.scalars import advance, bend_factor, bent
from .belief import Box

LACKS_ROWS = -1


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


@kernel
def learn(
    box: Box,
    context_numbers: Singles,
    context_spans: Rows,
    context_pool: Keys,
    context_places: Rows,
    numbers: Singles,
    spans: Rows,
    pool: Keys,
    places: Rows,
    keys: Keys,
    matches: Singles,
    offsets: Singles,
    outcomes: Floats,
    counts: Floats,
    depths: Floats,
    decay: float,
    now: int,
    level_hazard: float,
    id_hazard: float,
) -> tuple[int, bool, float]:
    """Learn each arm's outcome, `counts` times. Gives the fields of a `Learned`.

    It gives `LACKS_ROWS` for the regime, and learns nothing, if an id or a rare token has no row yet.
    """
    context, item, weights, covariance, ids, context_rows, item_rows, records, level = box.belief
    scalars, context_tokens = records[0], row_of(context_spans, context_pool, 0)
    u = encode(context, context_numbers, context_spans, context_pool, context_places)[0]
    arms, rows = encode(item, numbers, spans, pool, places), np.empty(len(keys), np.intp)
    lacks_rows, has_success = tokens.lacks(context_rows, context_tokens), False
    for i in range(len(keys)):
        rows[i] = find(ids.buckets, ids.keys, keys[i])
        lacks_rows |= rows[i] < 0 or tokens.lacks(item_rows, row_of(spans, pool, i))
        has_success |= outcomes[i] * counts[i] > 0

    prior, flat = ids.prior, weights.reshape(weights.size)
    m, d = len(prior), weights.shape[1]
    is_blackout = regimes.is_blackout(level, scalars)
    if lacks_rows and not is_blackout:
        return LACKS_ROWS, False, 0.0
    scalars.clock += 1
    scalars.succeeded_at = scalars.clock if has_success else scalars.succeeded_at
    regimes.age(level, scalars.clock)
    level_hazard *= scalars.succeeded_at > 0  # until then there is nothing to fall from
    if is_blackout:  # only the level learns, so a crawler's ids take no room either
        for i in range(len(keys)):
            row = ids.values[rows[i]]
            eta = _bilinear(weights, u, arms[i]) + dot(row[MEAN : MEAN + m], u) + row[SHIFT]
            eta += offsets[i] if len(offsets) else 0.0
            regimes.update(level, 0.0, scalars, eta, 0.0, outcomes[i], min(max(counts[i], -1.0), 1.0))
        return regimes.median(level), regimes.is_blackout(level, scalars), 0.0

    at_p, at_h, at_g, at_centre = layout(m)
    x, move, scratch = np.empty(weights.size), np.empty(weights.size), np.empty((2, max(weights.shape)))
    losses = np.zeros((4, weights.size))  # whose outer squares the covariance has yet to lose
    phi, shared, pull, reach = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    log_likelihood = 0.0
    for i in range(len(arms)):
        v, row, arm_tokens = arms[i], ids.values[rows[i]], row_of(spans, pool, i)
        centre = row[at_centre:]
        if not row[OFFSET_PRIOR]:
            start(row, prior)
        row[SEEN] = now

        # The id's own weights, given W.
        settle(row, weights, shared, pull)
        for j in range(m):
            phi[j], reach[j] = u[j], 0.0
        add_product(row, at_p, 1.0, phi, reach)
        own_mean, own_variance = dot(phi, row[MEAN:]), dot(phi, reach)

        # For rare clicks, a factor f on the chance is like a step of ln(f) / 2 in η. The outcome's weight
        # allows for the `decay` that its decision knew, so only what was learned since moves the mean.
        v[d - 1] = depths[i] / 2 if len(depths) else 0.0

        # The id's weights make up for any error of W along κ ⊗ ψ̄, so η depends on W only through
        # x = φ ⊗ ψ − κ ⊗ ψ̄.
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
        match = np.float64(matches[i]) if len(matches) else 0.0
        mean = shared_mean + own_mean + decay * v[d - 1] + scalars.match * match
        mean += offsets[i] if len(offsets) else 0.0
        variance = joint_variance + scalars.match_variance * match**2
        for table, held, other, is_rare in (
            (context_rows, context_tokens, v, u[RARE]),
            (item_rows, arm_tokens, u, v[RARE]),
        ):
            if is_rare:
                more = tokens.predict(table, held, other, scratch)
                mean, variance = mean + more[0], variance + more[1]

        if abs(counts[i]) > 1:  # a count is far finer than the regimes, and the ids leave no bend to learn
            linked, slope, _ = bent(scalars, mean + row[SHIFT] + level[SHIFT])
            alpha, omega = count_innovation(linked, slope**2 * variance, outcomes[i], counts[i])
            advance(scalars, mean, 0.0, 0.0, min(omega, 1.0))
        else:
            # The id's regime has the first chance to explain the outcome, then the level, then the weights.
            eta = mean + level[SHIFT]
            regimes.update(row, id_hazard, scalars, eta, variance, outcomes[i], counts[i])
            hazard = level_hazard * chance(eta) * chance(-eta)
            log_likelihood += math.log(
                regimes.update(level, hazard, scalars, mean + row[SHIFT], variance, outcomes[i], counts[i])
            )
            linked, slope, curve = bent(scalars, mean + row[SHIFT] + level[SHIFT])
            spread = slope**2 * variance + scalars.bend_variance * bend_factor(scalars, curve) ** 2
            alpha, omega = innovation(linked, spread, outcomes[i], counts[i])
            advance(scalars, mean, curve, alpha, omega)
        alpha, omega = alpha * slope, omega * slope**2

        for j in range(len(x)):
            flat[j] += alpha * move[j]
            losses[i % 4, j] = np.sqrt(omega) * move[j]
        if i % 4 == 3 or i == len(arms) - 1:
            _take_off(covariance, losses)
        if u[RARE]:
            tokens.update(context_rows, context_tokens, v, alpha, omega, now)
        if v[RARE]:
            tokens.update(item_rows, arm_tokens, u, alpha, omega, now)
        scalars.match += alpha * match * scalars.match_variance
        scalars.match_variance -= omega * (match * scalars.match_variance) ** 2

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
    for row in rows:
        settle(ids.values[row], weights, shared, pull)
    turns = min(2 + 16 // m, len(ids.keys))  # a few ids age at each decision, and catch up with W
    for turn in range(now * turns, (now + 1) * turns):
        regimes.age(ids.values[turn % len(ids.keys)], scalars.clock)
        settle(ids.values[turn % len(ids.keys)], weights, shared, pull)
    return regimes.median(level), regimes.is_blackout(level, scalars), log_likelihood
