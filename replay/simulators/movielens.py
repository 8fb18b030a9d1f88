"""`movielens`: the draft's recommendation experiment, on real ratings."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.sparse.linalg import svds

from ...protocol import Columns, Error, Id, Interaction, ItemsPut, Recommend, limits
from ...protocol.fields import ListLength
from ..readers.files import Readable
from ..readers.ratings import Ratings, read_ratings
from .base import MODEL, Dimension, Discount, ListWorld, Regularization, Round, Scenario, Size, unit

_MOST_UNSEEN = 2_000


class MovieLens(Scenario[Ratings], tag="movielens", frozen=True):
    """Each rating goes to the future or the history. The history gives features, and the future clicks."""

    default_rounds = 10_000

    discount: Discount = 0.95
    regularization: Regularization = 0.1
    items: Size = 400  # the most-rated movies compete
    k: ListLength = 8
    rank: Dimension = 5
    future: Annotated[float, Meta(gt=0, lt=1)] = 0.2
    unseen: Annotated[float, Meta(ge=0, lt=1)] = 0.2  # the share of users kept out of training
    histories: bool = False  # the history comes as interactions and `history`, in place of vectors

    def read(self, path: Readable | None = None) -> Ratings:
        return read_ratings(path)

    def build(self, data: Ratings, seed: int) -> "MovieWorld":
        return MovieWorld(self, data, seed)


class MovieWorld(ListWorld[MovieLens]):
    """The baseline shows the most-rated movies. Perfect play knows the future, so it always earns 1."""

    knows_truth = False

    def __init__(self, scenario: MovieLens, ratings: Ratings, seed: int) -> None:
        counts = np.bincount(ratings.indices)
        movies = np.sort(np.argsort(-counts, kind="stable")[: scenario.items])
        super().__init__(scenario, seed, len(movies), scenario.k)
        self.appeal = counts[movies]

        history = ratings.copy()
        history.data = self.prior.random(ratings.nnz, np.float32) >= scenario.future
        history.eliminate_zeros()
        self.future = ratings[:, movies].toarray() & ~history[:, movies].toarray()  # (users, items)
        users = self.prior.permutation(np.flatnonzero(self.future.any(1)))
        if min(len(self.future), len(counts)) <= scenario.rank or not history.nnz or not len(users):
            raise Error(
                "invalid_request",
                f"{ratings.nnz:,} ratings by {len(self.future):,} users of {len(counts):,} items are too few "
                f"for a future and a history of rank {scenario.rank}; give more, or lower `rank`",
            )
        self.kept_out, self.users = np.split(users, [int(scenario.unseen * len(users))])

        start = self.prior.random(min(len(self.future), len(counts)))
        left, _, right = svds(history.astype(np.float64), scenario.rank, v0=start)
        assert left is not None and right is not None
        self.tastes = unit(left)  # (users, rank)
        self.catalogue = ItemsPut(Columns.of(self.ids, unit(right.T[movies])))
        self.histories: list[list[Id]] = []
        if scenario.histories:
            self.histories = [row.nonzero()[0].tolist() for row in history[:, movies].toarray()]
            told = (self.histories[user] for user in self.users)
            self.past = [Interaction(MODEL, items) for items in told if items]
            self.catalogue = ItemsPut([*self.ids])

    def change(self) -> None:
        """Turn the users' vectors, so that the same context now stands for another taste."""
        rotation, _ = np.linalg.qr(self.prior.standard_normal((self.scenario.rank,) * 2))
        self.tastes = self.tastes @ rotation

    def _visit(self, user: int, number: int) -> Round:
        clicks = self.future[user].astype(float)
        if self.histories:
            history = self.rng.permutation(self.histories[user]).tolist()[-limits.HISTORY :]
            return Round(Recommend(MODEL, decision_id=number, history=history), clicks, clicks)
        return Round(Recommend(MODEL, self.tastes[user].tolist(), decision_id=number), clicks, clicks)

    def deal(self, number: int) -> Round:
        return self._visit(self.users[self.rng.integers(len(self.users))], number)

    def unseen(self, first: int) -> Iterator[Round]:
        for number, user in enumerate(self.kept_out[:_MOST_UNSEEN], first):
            yield self._visit(user, number)
