"""A yardstick for how much regret is left to save: UCB for a learner that is told how its world was made.

It knows the simulator's formula, its constants, the mean and variance of each random weight, and the moment
at which they are drawn anew. Only their values are left to learn.
"""

import numpy as np
from design import Peer, rows_of
from scipy.special import expit, logit

from c3bandit.replay.simulators.shop import CATEGORIES, COUNTRIES
from c3bandit.replay.simulators.telemetry import MEDIA, WEATHERS

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def synthetic(world):
    scenario, d = world.scenario, world.scenario.d

    def link(eta):
        return expit(4 * eta + scenario.intercept) if scenario.form == "logistic" else (eta + 1) / 2

    return np.zeros(d), np.full(d, 1 / d), link, lambda r: (0, 2**0.5 * rows_of(r.request.items)[1][:, :-1])


def isp(world):
    d = world.scenario.d

    def link(eta):
        return 1 - np.exp(-world.scenario.tolerance / np.maximum(1 - eta, 1e-9))

    mean, variance = np.full(d, (2 / np.pi / d) ** 0.5), np.full(d, (1 - 2 / np.pi) / d)
    return mean, variance, link, lambda r: (0, rows_of(r.request.edges)[1])


def shop(world):
    size, kinds = len(world.ids), len(CATEGORIES)
    variance = np.repeat([0.6**2, 0.8**2, 0.3**2], [size, len(COUNTRIES) * kinds, kinds])

    def design(round):
        context = round.request.context
        u = np.append(np.equal(COUNTRIES, context["country"]), (context["age"] - 44) / 15)
        return world.merit.copy(), np.hstack((np.eye(size), np.kron(u, np.eye(kinds)[world.category])))

    return 0 * variance, variance, expit, design


def telemetry(world):
    size, bad, kinds = len(world.ids), world.scenario.bad, len(WEATHERS) * len(MEDIA)

    def design(round):
        weather = WEATHERS.index(round.request.context["weather"])
        known = logit(round.chances) + world.hidden + world.exposure[weather, world.medium]
        return known, np.hstack((np.eye(size), np.eye(kinds)[weather * len(MEDIA) + world.medium]))

    variance = np.repeat([0.3**2 + 9 * bad * (1 - bad), 0.6**2], [size, kinds])
    return np.repeat([-3.0 * bad, 0], [size, kinds]), variance, expit, design


FORMULAS = {each.__name__: each for each in (synthetic, isp, shop, telemetry)}
"""Each gives the weights' prior means and variances, the link, and a round's offsets and design matrix."""


class Told(Peer):
    grid = [{"z": z} for z in (0.5, 1, 2)]

    def __init__(self, preview, rounds, z):
        self.z, self.rounds, self.pending = z, rounds, {}

    def setup(self, world):
        self.world, self.is_list = world, world.settings.kind == "list"
        self.prior_mean, self.prior, self.link, self.design = FORMULAS[world.scenario.name](world)
        self.mean, self.covariance = self.prior_mean.copy(), np.diag(self.prior)

    def reset(self, weights):
        self.covariance[weights] = self.covariance[:, weights] = 0
        self.mean[weights], self.covariance[weights, weights] = self.prior_mean[weights], self.prior[weights]

    def edit(self, patch):
        self.reset(self.world.rows([item.id for item in patch.items]))

    def decide(self, round):
        if self.world.scenario.drift and round.request.decision_id == self.rounds // 2:
            self.reset(np.arange(len(self.mean)))
        offsets, x = self.design(round)
        offsets, spread = offsets + np.zeros(len(x)), np.sqrt(np.einsum("ij,ij->i", x @ self.covariance, x))
        ids = self.world.best(round.request, self.link(offsets + x @ self.mean + self.z * spread))
        rows = self.world.rows(ids)
        self.pending[round.request.decision_id] = ids, offsets[rows], x[rows]
        return ids

    def feedback(self, feedback):
        """Assumed-density filtering, by quadrature. An item that has since been replaced teaches nothing."""
        ids, offsets, design = self.pending.pop(feedback.decision_id)
        for arm, offset, x, y in zip(ids, offsets, design, self.labels(ids, feedback), strict=False):
            if self.world.ids[arm % len(self.world.ids)] == arm:
                spread = (x @ (move := self.covariance @ x)) ** 0.5
                chances = self.link(offset + x @ self.mean + spread * NODES).clip(1e-6, 1 - 1e-6)
                density = WEIGHTS * (chances if y else 1 - chances)
                first, second = density @ NODES / density.sum(), density @ NODES**2 / density.sum()
                self.mean += move * (first / spread)
                self.covariance -= np.outer(move, move * ((1 - second + first**2) / spread**2))
