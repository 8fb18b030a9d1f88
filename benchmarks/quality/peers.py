"""Other libraries as players, and the settings that each may choose from in every scenario."""

from itertools import product

import numpy as np
from bayesianbandits import BayesianGLM, LaplaceApproximator, NormalRegressor, StabilizedForgetting
from design import Peer
from mabwiser.mab import MAB, LearningPolicy
from scipy.special import expit
from vowpalwabbit import Workspace

BATCH = 10  # decisions between two updates of a peer that factorises a matrix at each
MOST_IDS = 256  # past this, a column for each id makes those peers too slow to run


class Linear(Peer):
    """One model for all arms on (1, context) ⊗ (1, item), and with `ids` a column for each id."""

    axes = {}

    def setup(self, world):
        super().setup(world)
        self.batch, self.is_fitted = [], False
        self.id_columns = (
            np.eye(self.id_count) if self.settings["ids"] and self.id_count <= MOST_IDS else None
        )

    def decide(self, round):
        u, v = self.features(round.request)
        v = np.column_stack((np.ones(len(v)), v))
        x = (np.append(1, u)[:, None] * v[:, None]).reshape(len(v), -1)
        x[:, 0] = 10  # so that the prior barely holds the intercept
        if self.id_columns is not None:
            x = np.hstack((x, self.id_columns[self.serials]))
        ids = self.world.best(round.request, self.scores(x) if self.is_fitted else self.rng.random(len(x)))
        self.pending[round.request.decision_id] = ids, x[self.world.rows(ids)]
        return ids

    def feedback(self, feedback):
        ids, x = self.pending.pop(feedback.decision_id)
        y = self.labels(ids, feedback)
        self.batch.append((x[: len(y)], y))
        if len(self.batch) == BATCH:
            self.fit(*map(np.concatenate, zip(*self.batch, strict=True)))
            self.batch, self.is_fitted = [], True


class MabWiser(Linear):
    """LinUCB. A single arm stands for the shared model, and each candidate is a context."""

    grid = [
        {"alpha": alpha, "l2_lambda": l2, "ids": ids}
        for alpha, (l2, ids) in product((0.15, 0.4, 1.0), ((10, True), (30, False)))
    ]

    def fit(self, x, y):
        if not self.is_fitted:
            self.bandit = MAB([0], LearningPolicy.LinUCB(self.settings["alpha"], self.settings["l2_lambda"]))
        self.bandit.partial_fit(np.zeros(len(y), int), y, x)

    def scores(self, x):
        return np.array([each[0] for each in self.bandit.predict_expectations(x)])


class BayesianBandits(Linear):
    """Its logistic or normal model. The upper quantile that its UCB samples is taken in closed form."""

    grid = [
        {"model": "logistic", "alpha": 2, "z": 1, "ids": True},
        {"model": "logistic", "alpha": 2, "z": 2, "ids": True},
        {"model": "logistic", "alpha": 8, "z": 2, "ids": True},
        {"model": "logistic", "alpha": 8, "z": 1, "ids": False},
        {"model": "logistic", "alpha": 2, "z": 1, "ids": True, "memory": 0.9999},
        {"model": "normal", "alpha": 200, "z": 1, "ids": False},
    ]

    def fit(self, x, y):
        if not self.is_fitted:
            alpha, memory = self.settings["alpha"], self.settings.get("memory")
            self.is_logistic = self.settings["model"] == "logistic"
            forgetting = memory and StabilizedForgetting(memory)
            self.model = (
                BayesianGLM(alpha, forgetting=forgetting, approximator=LaplaceApproximator(25))
                if self.is_logistic
                else NormalRegressor(alpha, 6)
            )
        self.model.partial_fit(x, y)
        precision = np.triu(self.model.cov_inv_)
        self.covariance = np.linalg.inv(precision + np.triu(precision, 1).T)

    def scores(self, x):
        spread = np.sqrt(np.einsum("ij,ij->i", x @ self.covariance, x))
        bound = x @ self.model.coef_ + self.settings["z"] * spread
        return expit(bound) if self.is_logistic else bound


class Vowpal(Peer):
    """Context and item features in two namespaces that interact, and the id in a third.

    Its settings are searched along `axes`, from the best of `grid`.
    """

    axes = {
        "loss": ("squared", "logistic"),
        "id_by_context": (False, True),
        "rate": (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
    }

    def start(self, arguments):
        settings, self.is_logistic = self.settings, self.settings["loss"] == "logistic"
        arguments += f" -l {settings['rate']} --loss_function {settings['loss']} -q UI"
        arguments += " -q UD" * settings["id_by_context"]
        self.vw = Workspace(f"{arguments} --quiet --random_seed {self.world.seed}")
        self.stored_lines = None

    def cost(self, outcome):
        """Under squared loss an untaught arm has the cost of the usual outcome: no click, or a delivery."""
        return 1 - 2 * outcome if self.is_logistic else (not self.is_list) - outcome

    def edit(self, patch):
        super().edit(patch)
        self.stored_lines = None

    def lines(self, request):
        u, v = self.features(request)
        if self.is_inline or self.stored_lines is None:
            dense = " ".join(f"{i}:%.3f" for i in range(v.shape[1]))
            self.stored_lines = [
                f"|I {dense % tuple(row) if self.is_inline else _sparse(row)} |D id{serial}"
                for row, serial in zip(v.tolist(), self.serials.tolist(), strict=True)
            ]
        return f"shared |U {_sparse(u.tolist())}", self.stored_lines


def _sparse(values):
    return " ".join(f"{i}:{value:.3f}" for i, value in enumerate(values) if value)


class VowpalAdf(Vowpal):
    """`cb_adf`, taught each examined arm. With chance ε an arm's score is lifted above all the others."""

    axes = Vowpal.axes | {"epsilon": (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)}
    grid = [
        {"loss": loss, "id_by_context": False, "rate": rate, "epsilon": 0.03}
        for loss, rate in (("squared", 0.03), ("logistic", 0.3))
    ]

    def setup(self, world):
        super().setup(world)
        self.start("--cb_adf --cb_type mtr")

    def decide(self, round):
        shared, arms = self.lines(round.request)
        examples = self.vw.parse([shared, *arms])
        self.vw.predict(examples)
        costs = np.array(examples[0].get_action_scores())
        self.vw.finish_example(examples)
        share = self.world.settings.k / len(arms) if self.is_list else 1
        is_lifted = self.rng.random(len(arms)) < self.settings["epsilon"] * share
        chances = expit(-costs) if self.is_logistic else (not self.is_list) - costs
        ids = self.world.best(round.request, np.where(is_lifted, 9, chances))
        self.pending[round.request.decision_id] = ids, shared, [arms[row] for row in self.world.rows(ids)]
        return ids

    def feedback(self, feedback):
        ids, shared, arms = self.pending.pop(feedback.decision_id)
        for arm, outcome in zip(arms, self.labels(ids, feedback), strict=False):
            self.vw.learn([shared, f"0:{self.cost(outcome)}:1 {arm}"])


class VowpalCcb(Vowpal):
    """Conditional contextual bandits with SquareCB, for lists. Positions past the click get no label."""

    axes = Vowpal.axes | {"gamma": (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000)}
    grid = [
        {"loss": "squared", "id_by_context": False, "rate": 0.03, "gamma": 300},
        {"loss": "logistic", "id_by_context": False, "rate": 0.3, "gamma": 30},
    ]

    def setup(self, world):
        super().setup(world)
        self.start(f"--ccb_explore_adf --squarecb --gamma_scale {self.settings['gamma']}")

    def decide(self, round):
        shared, arms = self.lines(round.request)
        lines = [f"ccb {shared}", *(f"ccb action {arm}" for arm in arms)]
        picks = [slot[0] for slot in self.vw.predict(lines + ["ccb slot |"] * self.world.settings.k)]
        ids = [self.world.ids[row] for row, _ in picks]
        self.pending[round.request.decision_id] = ids, lines, picks
        return ids

    def feedback(self, feedback):
        ids, lines, picks = self.pending.pop(feedback.decision_id)
        labelled = zip(picks, self.labels(ids, feedback), strict=False)
        self.vw.learn(lines + [f"ccb slot {row}:{self.cost(y)}:{chance} |" for (row, chance), y in labelled])


PEERS = {"vw-ccb": VowpalCcb, "vw-adf": VowpalAdf, "mabwiser": MabWiser, "bayesianbandits": BayesianBandits}
