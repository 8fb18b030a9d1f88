"""What we are compared with: an empty FastAPI endpoint, and other libraries on the standard load."""

import itertools
import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from standard import K, Load


class VowpalCcb:
    """The items' lines are written once, as a stored catalogue's would be."""

    def __init__(self, load):
        from vowpalwabbit import Workspace

        self.vw = Workspace("--ccb_explore_adf -q UI --quiet")
        self.actions = [f"ccb action |I {_text(row)}" for row in load.items.tolist()]

    def decide(self, context):
        lines = [f"ccb shared |U {_text(context)}", *self.actions]
        picks = [slot[0] for slot in self.vw.predict(lines + ["ccb slot |"] * K)]
        return [row for row, _ in picks], (lines, picks)

    def learn(self, decision, labels):
        lines, picks = decision
        self.vw.learn(
            lines + [f"ccb slot {row}:{-y}:{p} |" for (row, p), y in zip(picks, labels, strict=False)]
        )


class VowpalAdf(VowpalCcb):
    """One ranking pass, and one small example for each examined item."""

    def __init__(self, load):
        from vowpalwabbit import Workspace

        self.vw = Workspace("--cb_adf -q UI --quiet")
        self.actions = [f"|I {_text(row)}" for row in load.items.tolist()]

    def decide(self, context):
        shared = f"shared |U {_text(context)}"
        examples = self.vw.parse([shared, *self.actions])
        self.vw.predict(examples)
        ids = _best(-np.array(examples[0].get_action_scores()))
        self.vw.finish_example(examples)
        return ids, (shared, ids)

    def learn(self, decision, labels):
        for row, y in zip(decision[1], labels, strict=False):
            self.vw.learn([decision[0], f"0:{-y}:1 {self.actions[row]}"])


class BayesianBandits:
    """Thompson sampling on its normal model of context ⊗ item, its cheapest policy."""

    def __init__(self, load):
        from bayesianbandits import NormalRegressor

        self.items, self.model = load.items, NormalRegressor(1, 1)

    def decide(self, context):
        x = (np.array(context)[:, None] * self.items[:, None]).reshape(len(self.items), -1)
        ids = _best(self.scores(x))
        return ids, x[ids]

    def scores(self, x):
        return self.model.sample(x)[0]

    def learn(self, x, labels):
        self.model.partial_fit(x[: len(labels)], np.array(labels, float))


class MabWiser:
    """Its own LinUCB, with a model of the context for each item."""

    def __init__(self, load):
        from mabwiser.mab import MAB, LearningPolicy

        self.bandit = MAB(list(range(len(load.items))), LearningPolicy.LinUCB())
        self.bandit.fit([0], [0], load.contexts[:1])

    def decide(self, context):
        ids = _best(np.array(list(self.bandit.predict_expectations([context]).values())))
        return ids, (ids, context)

    def learn(self, decision, labels):
        self.bandit.partial_fit(decision[0][: len(labels)], labels, [decision[1]] * len(labels))


class MabWiserShared(BayesianBandits):
    """Its LinUCB with one model of context ⊗ item for all items."""

    def __init__(self, load):
        from mabwiser.mab import MAB, LearningPolicy

        self.items, self.bandit = load.items, MAB([0], LearningPolicy.LinUCB())
        self.bandit.fit([0], [0], np.zeros((1, load.items.shape[1] * len(load.contexts[0]))))

    def scores(self, x):
        return np.array([each[0] for each in self.bandit.predict_expectations(x)])

    def learn(self, x, labels):
        self.bandit.partial_fit([0] * len(labels), labels, x[: len(labels)])


def als_ways(shop):
    """`implicit`'s ALS with 64 factors, under the shop's filter, which it is given worked out.

    Its time does not depend on the factors' values, so they are random. It has no caps and no values.
    """
    from implicit.cpu.als import AlternatingLeastSquares

    als, rng = AlternatingLeastSquares(64, num_threads=1), np.random.default_rng(0)
    als.user_factors, als.item_factors = (rng.standard_normal((n, 64), np.float32) for n in (1, shop.size))
    passes, (_, history) = shop.ratings >= shop.half["rating"].min, shop.visits[0]
    seen = csr_matrix((np.ones(len(history)), ([0] * len(history), history)), (1, shop.size))
    kept, dropped = np.flatnonzero(passes), np.flatnonzero(~passes).astype(np.int32)
    return lambda: als.recommend(0, seen, items=kept), lambda: als.recommend(0, seen, filter_items=dropped)


def _text(values):
    return " ".join(f"{i}:{value:.3f}" for i, value in enumerate(values))


def _best(scores):
    top = np.argpartition(-scores, K)[:K]
    return top[np.argsort(-scores[top])].tolist()


def labels_of(click):
    return [0] * K if click is None else [0] * click + [1]


class Request(BaseModel):
    model: str
    context: list[float]


class Report(BaseModel):
    model: str
    decision_id: str
    clicked: list[int]


def make_app(items):
    """Vowpal Wabbit in its faster mode, storing nothing; or with no items, an endpoint that does nothing."""
    app, pending, numbers = FastAPI(), {}, itertools.count()
    if not items:

        @app.post("/recommend")
        async def nothing(request: Request):
            return {}

        return app
    vw = VowpalAdf(Load(items))

    @app.post("/recommend")
    async def recommend(request: Request):
        pending[key := str(next(numbers))] = vw.decide(request.context)
        return {"decision_id": key, "items": [{"id": row} for row in pending[key][0]]}

    @app.post("/feedback")
    async def feedback(report: Report):
        ids, decision = pending.pop(report.decision_id)
        vw.learn(decision, labels_of(ids.index(report.clicked[0]) if report.clicked else None))
        return {}

    return app


if __name__ == "__main__":
    port, items = map(int, sys.argv[1:])
    uvicorn.run(
        make_app(items), port=port, loop="uvloop", http="httptools", access_log=False, log_level="error"
    )
