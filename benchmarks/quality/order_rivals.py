"""The rivals of orders.py. They hear every interaction, and each is given the best of its settings."""

import warnings
from collections import defaultdict
from itertools import product

import numba
import numpy as np
from scipy.sparse import csr_array, csr_matrix

from c3bandit.replay.counting import Popularity
from c3bandit.replay.players import Player

HALF_LIVES = (20, 100, 500, 5_000)
CAPS = (1, 2, 3, 5, 10, 10**9)  # showings to a user without a click, after which an item is left out
TOP = 60  # candidates that each score keeps
REFIT = 1.15  # a model is fitted again when the baskets have grown by so much


class Counts(Popularity):
    """Every variant of the three counts, as shares. None of them depends on what was shown."""

    def __init__(self):
        super().__init__(Popularity.Options())
        self.kinds = ["popularity"] * 4 + ["co-occurrence"] * 6 + ["own-history"] * 3

    def setup(self, world):
        super().setup(world)
        self.recent = np.zeros((len(HALF_LIVES), len(world.ids)))

    def interact(self, interaction):
        super().interact(interaction)
        self.recent *= 0.5 ** (1 / np.array(HALF_LIVES)[:, None])
        self.recent[:, interaction.items] += 1

    def all_scores(self, request):
        scores, own = [*self.recent], self.by_user[request.user]
        for latest, by_size in ((1_000, 0), (1_000, 0.5), (50, 0.5)):
            found = [self.by_item[item][-latest:] for item in request.history]
            weights = [len(each) ** -by_size / (len(some) + 1) for some in found for each in some]
            plain = self.count([each for some in found for each in some], weights)
            scores += [plain, plain / np.sqrt(self.recent[-1] + 1)]  # the second is a cosine
        scores += [self.count(own, fade ** np.arange(len(own))[::-1]) for fade in (1, 0.95, 0.8)]
        return [each / (each.sum() + 1e-9) for each in scores]


class Refitted:
    """A model of a matrix of baskets or of users, asked with the history and perhaps the user's past."""

    def __init__(self, size, by_user):
        self.size, self.by_user, self.rows, self.heard, self.fitted = size, by_user, defaultdict(set), 0, 0

    def interact(self, interaction):
        self.heard += 1
        self.rows[interaction.user if self.by_user else self.heard].update(interaction.items)
        if self.heard >= max(20, REFIT * self.fitted):
            rows = [sorted(each) for each in self.rows.values()]
            starts = np.cumsum([0, *map(len, rows)])
            self.fit(
                csr_array(
                    (np.ones(starts[-1], np.float32), np.concatenate(rows), starts), (len(rows), self.size)
                )
            )
            self.fitted = self.heard


class Ease(Refitted):
    """Steck (2019), in the dual form where there are fewer rows than items."""

    def __init__(self, size, by_user, penalty):
        super().__init__(size, by_user)
        self.penalty = np.float32(penalty)

    def fit(self, x):
        self.x, self.is_dual = x, x.shape[0] < self.size
        gram = (x @ x.T if self.is_dual else x.T @ x).toarray()
        inverse = np.linalg.inv(gram + self.penalty * np.eye(len(gram), dtype=np.float32))
        if self.is_dual:  # P = (I − XᵀK⁻¹X) / λ
            self.across = x.T.tocsr()
            self.left = self.across @ inverse
            self.diagonal = 1 - self.across.multiply(self.left).sum(1)
        else:
            self.left, self.diagonal = inverse, inverse.diagonal()

    def score(self, items):
        total = self.left[items].sum(0)
        scores = (self.across @ total if self.is_dual else -total) / self.diagonal
        scores[items] += 1 - self.is_dual / self.diagonal[items]
        return scores


class Als(Refitted):
    def __init__(self, size, by_user, factors, penalty, alpha):
        from implicit.cpu.als import AlternatingLeastSquares

        super().__init__(size, by_user)
        self.make = lambda: AlternatingLeastSquares(
            factors, penalty, alpha, iterations=8, num_threads=1, random_state=0
        )
        self.penalty, self.alpha = penalty, alpha

    def fit(self, x):
        with warnings.catch_warnings(action="ignore"):
            (model := self.make()).fit(
                csr_matrix((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), x.shape),
                show_progress=False,
            )
        self.factors = model.item_factors
        self.gram = self.factors.T @ self.factors + self.penalty * np.eye(model.factors, dtype=np.float32)

    def score(self, items):
        """The user's factors are solved for anew, as `recalculate_user` does."""
        own = self.factors[items]
        return self.factors @ np.linalg.solve(
            self.gram + (self.alpha - 1) * own.T @ own, self.alpha * own.sum(0)
        )


def _table(world, rounds):
    """Each score's kind, their values for each round's best candidates, and what else `_clicks` takes."""
    counts, size = Counts(), len(world.ids)
    counts.setup(world)
    forms = (False, True) if len({user for user, _ in world.baskets}) < len(world.baskets) else (False,)
    models = [("EASE", Ease(size, by_user, penalty)) for by_user in forms for penalty in (30, 200, 1_500)]
    settings = (8, 30.0, 3.0), (32, 30.0, 5.0), (96, 30.0, 15.0)
    models += [("ALS", Als(size, by_user, *each)) for by_user in forms for each in settings]
    kinds = counts.kinds + [kind for kind, _ in models for _ in forms]
    parts, users, number = [], [], {}
    for round in rounds:
        request = round.request
        own = np.unique(np.concatenate([*counts.by_user[request.user], np.empty(0, np.intp)]))
        scores = counts.all_scores(request)
        for (_, model), with_past in product(models, forms):
            asked = np.union1d(own, request.history) if with_past else request.history
            scores.append(model.score(asked) if model.fitted else scores[2])
        scores = np.array(scores, np.float32)
        scores += 1e-7 * scores[2]
        scores[:, request.history] = -np.inf
        fresh = scores.copy()
        fresh[:, own] = -np.inf
        best = [
            np.argpartition(-each, TOP, axis=1)[:, :TOP]
            for each in ((scores, fresh) if len(own) else (scores,))
        ]
        ids = np.setdiff1d(best, request.history)
        parts.append((scores[:, ids], ids, round.outcomes[ids] > 0, np.isin(ids, own)))
        users.append(number.setdefault(request.user, len(number)))
        for each in (counts, *(model for _, model in models)):
            each.interact(round.interaction)
    bounds = np.cumsum([0, *(len(each[1]) for each in parts)])
    columns = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
    return kinds, *columns, bounds, np.array(users), world.reach, size


@numba.njit
def _clicks(scores, allows_repeats, cap, ids, wanted, is_own, bounds, users, reach, size):
    """The mean chance of a click, of the top of these scores under a cap."""
    shown, total = np.zeros((users.max() + 1, size), np.int16), 0.0
    top = np.empty(len(reach) + 1, np.int64)
    for t, user in enumerate(users):
        count = 0
        for i in range(bounds[t], bounds[t + 1]):
            if count == len(reach) and scores[i] <= scores[top[count - 1]]:
                continue
            if (allows_repeats or not is_own[i]) and shown[user, ids[i]] < cap:
                at = count
                while at and scores[i] > scores[top[at - 1]]:
                    top[at], at = top[at - 1], at - 1
                top[at], count = i, min(count + 1, len(reach))
        is_found = False
        for at in range(count):
            shown[user, ids[top[at]]] += 1
            total += reach[at] * (wanted[top[at]] and not is_found)
            is_found |= wanted[top[at]]
        for i in range(bounds[t], bounds[t + 1]):
            if wanted[i]:
                shown[user, ids[i]] = 0
    return total / len(users)


def best_rivals(deals, _):
    tables = [_table(*deal()) for deal in deals]
    kinds, rng, found = np.array(tables[0][0]), np.random.default_rng(0), {}

    def clicks(weights, allows_repeats, cap):
        mixes = (sum(np.float32(w) * table[1][at] for at, w in weights.items()) for table in tables)
        return np.mean(
            [_clicks(mix, allows_repeats, cap, *table[2:]) for mix, table in zip(mixes, tables, strict=True)]
        )

    def best(settings):
        return max(((clicks(*each), *each) for each in settings), key=lambda each: each[0])

    for kind in dict.fromkeys(kinds.tolist()):
        _, weights, repeats, _ = best(
            ({int(at): 1}, x, CAPS[-1]) for at in np.flatnonzero(kinds == kind) for x in (True, False)
        )
        found[kind] = best((weights, repeats, cap) for cap in CAPS)

    # A blend of any of the counts, by a hill climb from each of the three alone.
    places, counted = (
        np.flatnonzero(~np.isin(kinds, ["EASE", "ALS"])),
        ("popularity", "co-occurrence", "own-history"),
    )
    start = {at: 1.0 for kind in counted for at in found[kind][1]}
    blend = best(
        [(start, x, cap) for x in (True, False) for cap in CAPS] + [found[kind][1:] for kind in counted]
    )
    for step in range(150):
        _, weights, repeats, cap = blend
        at = int(rng.choice(places if step % 2 else [*weights]))
        weights = weights | {at: round(weights.get(at, 0.2) * float(np.exp(rng.normal(0, 0.8))), 3)}
        cap = int(rng.choice(CAPS)) if step % 10 == 9 else cap
        blend = max(blend, best([(weights, repeats, cap)]), key=lambda each: each[0])
    found["blend"] = blend
    return {
        kind: {"clicks": round(float(each[0]), 4), "setting": repr(each[1:])} for kind, each in found.items()
    }


class VowpalWabbit(Player):
    """cb_adf with user × item and history × item, and the cascade's labels.

    If it `hears`, each interaction's items are labelled as clicks, and as many others as misses.
    """

    def __init__(self, rate, hears):
        self.rate, self.hears = rate, hears

    def setup(self, world):
        from vowpalwabbit import Workspace

        self.world, self.rng = world, np.random.default_rng(0)
        self.vw = Workspace(f"--cb_adf --cb_type mtr -q UA -q HA -b 22 -l {self.rate} --quiet")
        self.actions = [f"|A i{item.id}" for item in world.catalogue.items]

    def decide(self, round):
        request = round.request
        self.shared = f"shared |U u{request.user} |H " + " ".join(f"h{each}" for each in request.history)
        scores = np.empty(len(self.actions))
        scores[:] = self.vw.predict([self.shared, *self.actions])
        self.shown, self.history = self.world.best(request, -scores), request.history
        return self.shown

    def _learn(self, item, is_click):
        self.vw.learn([self.shared, f"0:{-int(is_click)}:1 {self.actions[item]}"])

    def feedback(self, feedback):
        for item in self.shown:
            self._learn(item, item in feedback.clicked)
            if item in feedback.clicked:
                break

    def interact(self, interaction):
        items = [each for each in interaction.items if self.hears and each not in self.history]
        others = self.rng.integers(len(self.actions), size=self.hears * len(items)).tolist()
        for item in self.rng.permutation(items + others).tolist():
            self._learn(int(item), item in interaction.items)


def vowpal_wabbit(deals, play):
    found = {}
    for name, ratios in (("Vowpal Wabbit, clicks alone", (0,)), ("Vowpal Wabbit", (1, 4))):
        settings = product((0.01, 0.05, 0.25), ratios)
        clicks, setting = max(
            (np.mean([play(VowpalWabbit(*each), *deal()).mean() for deal in deals]), each)
            for each in settings
        )
        found[name] = {"clicks": round(clicks, 4), "setting": repr(setting)}
    return found
