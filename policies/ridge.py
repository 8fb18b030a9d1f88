"""Ridge regression on x = context ⊗ item, with the features as they were given."""

import math
from collections.abc import Callable
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from ..protocol import Error, limits
from .base import Estimator, Observation, Policy, Query
from .catalogue.arms import Arms
from .catalogue.features import Table, column_keys, names_by_key
from .numeric.arrays import Floats, Keys, Rows
from .numeric.compilation import compiled
from .numeric.slots import Slots
from .state import Arrays, Saved, Tree

_NO_CONTEXT = np.ones(1, np.uint64)  # the key of a constant 1, so that x is the item's features alone
_LARGEST_VALUE = 1e14  # of x / √λ; beyond it, double precision loses the prior altogether
_CHUNK_CELLS = 2**18


def _keys(table: Table) -> Keys:
    """The columns that have a value somewhere, then the tokens."""
    present, keys = ~np.isnan(table.numbers[:1]).all(0), column_keys(table.fields)
    if not present.all():
        keys = keys[~np.isnan(table.numbers).all(0)]
    if len(tokens := table.tokens.flat()):
        return np.concatenate((keys, np.unique(tokens)))
    return keys


def _design(table: Table, keys: Keys) -> Floats:
    """(rows, keys): absent numbers are 0, and a token is 1 where a row has it."""
    columns, numbers = column_keys(table.fields), table.numbers.astype(np.float64)
    numbers[np.isnan(numbers)] = 0
    if keys is columns:
        return numbers
    used = np.isin(columns, keys)
    count = int(used.sum())
    design = np.zeros((len(numbers), len(keys)))
    design[:, :count] = numbers[:, used]
    rows = np.repeat(np.arange(len(numbers)), table.tokens.counts)
    design[rows, count + np.searchsorted(keys[count:], table.tokens.flat())] = 1
    return design


def _context(context: Arms) -> tuple[Keys, Floats]:
    keys = _keys(context.table)
    return (keys, _design(context.table, keys)[0]) if len(keys) else (_NO_CONTEXT, np.ones(1))


@compiled(fastmath=True)
def _contract(
    root: Floats, b: Floats, u: Floats, u_at: Rows, v_at: Rows, width: int, prior: float
) -> tuple[Floats, Floats]:
    """With C = u ⊗ I: Cᵀθ and CᵀV⁻¹C. A place of -1 is a feature that has only its prior."""
    half = np.zeros((len(v_at), len(b)))  # CᵀS
    covariance, mean = np.zeros((len(v_at), len(v_at))), np.zeros(len(v_at))
    for j in range(len(v_at)):
        for i in range(len(u_at)):
            if u_at[i] < 0 or v_at[j] < 0:
                covariance[j, j] += u[i] * u[i] * prior
            else:
                for c in range(len(b)):
                    half[j, c] += u[i] * root[u_at[i] * width + v_at[j], c]
        for c in range(len(b)):
            mean[j] += half[j, c] * b[c]
    return mean, covariance + half @ half.T


@compiled(fastmath=True)
def _update(root: Floats, b: Floats, x: Floats, weight: float, outcome: float) -> float:
    """V += weight·x xᵀ (Potter's square-root update), b += weight·outcome·x. Gives the rise in ln det V."""
    f = x @ root
    growth = 1 + weight * float(f @ f)
    if growth < 1e-10:  # taking x back out of V would leave only rounding error, so there it stays
        growth, step = 1.0, 0.0
    else:
        step = weight / (growth + np.sqrt(growth))
    for row in range(len(b)):
        pull = step * (root[row] @ f)
        for c in range(len(b)):
            root[row, c] -= pull * f[c]
        b[row] += weight * outcome * x[row]
    return math.log(growth)


class Posterior(NamedTuple):
    """The candidates' features, and the mean and covariance of their weights in one context."""

    table: Table
    keys: Keys
    mean: Floats
    covariance: Floats

    def apply(self, *functions: Callable[[Floats], Floats]) -> list[Floats]:
        """Each function of the design matrix, built a part at a time so that memory stays small."""
        step = _CHUNK_CELLS // max(len(self.keys), 1)
        parts = []
        for start in range(0, max(len(self.table.numbers), 1), step):
            design = _design(self.table.take(slice(start, start + step)), self.keys)
            parts.append([function(design) for function in functions])
        return parts[0] if len(parts) == 1 else [np.concatenate(each) for each in zip(*parts, strict=True)]


def _drop_empty_tables(old: Arrays) -> Tree:
    return {path.removesuffix(".keys"): array for path, array in old.items() if not path.endswith(".values")}


class Ridge(Estimator):
    """V = λI + Σ g² x xᵀ and b = Σ g² w x, where g is a position's discount or, if not `discounted`, 1.

    V⁻¹ is kept as S Sᵀ, which stays positive definite however collinear the features are.
    """

    upgrades = (_drop_empty_tables,)

    def __init__(self, regularization: float, discounted: bool) -> None:
        self._prior, self._discounted = 1 / regularization, discounted
        self.context_features, self.item_features = Slots(0), Slots(0)
        self.root = np.zeros((0, 0))  # S: (d, d), where d runs over context features, then item features
        self.b = np.zeros(0)
        self.log_det_ratio = 0.0  # ln(det V / λ^d)

    @property
    def theta(self) -> Floats:
        """θ = V⁻¹b, as (context features, item features) in order of first appearance."""
        return (self.root @ (self.b @ self.root)).reshape(len(self.context_features), len(self.item_features))

    def _dimension_with(self, u_keys: Keys, v_keys: Keys) -> int:
        u, v = self.context_features, self.item_features
        return (len(u) + int((u.find(u_keys) < 0).sum())) * (len(v) + int((v.find(v_keys) < 0).sum()))

    def _check(self, u_keys: Keys, v_keys: Keys) -> None:
        u, v = self.context_features, self.item_features
        if (len(u) + len(u_keys)) * (len(v) + len(v_keys)) <= limits.FULL_MATRIX_DIMENSION:
            return
        if (dimension := self._dimension_with(u_keys, v_keys)) > limits.FULL_MATRIX_DIMENSION:
            raise Error(
                "limit_exceeded",
                f"Context features × item features would be {dimension:,}, and this policy takes at most "
                f"{limits.FULL_MATRIX_DIMENSION:,}; send fewer features or categories, or use c3ucb-auto",
            )

    def admit(self, context: Arms, arms: Arms) -> None:
        self._check(_context(context)[0], _keys(arms.table))
        u, v = (float(np.fmax.reduce(abs(side.table.numbers), None, initial=1)) for side in (context, arms))
        if u * v * math.sqrt(self._prior) > _LARGEST_VALUE:
            raise Error(
                "invalid_features",
                f"Context × item features reach {u * v:.0e}, too much for a policy that uses them as given; "
                "scale them, or use c3ucb-auto",
            )

    def _places(self, u_keys: Keys, v_keys: Keys) -> Rows:
        """Where each of u ⊗ v stands in x, after making room for new features."""
        before = len(self.context_features), len(self.item_features)
        u_at, v_at = self.context_features.add(u_keys), self.item_features.add(v_keys)
        width = len(self.item_features)
        if (size := len(self.context_features) * width) > len(self.b):
            old = np.add.outer(np.arange(before[0]) * width, np.arange(before[1])).ravel()
            root, b = np.eye(size) * np.sqrt(self._prior), np.zeros(size)
            root[np.ix_(old, old)], b[old] = self.root, self.b
            self.root, self.b = root, b
        return (u_at[:, None] * width + v_at).ravel()

    def learn(self, observation: Observation) -> None:
        (u_keys, u), v_keys = _context(observation.context), _keys(observation.arms.table)
        # Decisions that were each admitted may still pass the limit together.
        if not len(v_keys) or self._dimension_with(u_keys, v_keys) > limits.FULL_MATRIX_DIMENSION:
            return
        places, design = self._places(u_keys, v_keys), _design(observation.arms.table, v_keys)
        x = np.zeros((len(design), len(self.b)))
        x[:, places] = (u[:, None] * design[:, None, :]).reshape(len(design), -1)
        weights = observation.weights * observation.discounts**2 if self._discounted else observation.weights
        for row, weight, outcome in zip(x, weights.tolist(), observation.outcomes.tolist(), strict=True):
            self.log_det_ratio += _update(self.root, self.b, row, weight, outcome)

    def posterior(self, query: Query) -> Posterior:
        """Contracts with the context once, so that no candidate needs its own u ⊗ v."""
        table = query.arms.table if len(query.rows) == len(query.arms) else query.arms.table.take(query.rows)
        (u_keys, u), v_keys = _context(query.context), _keys(table)
        self._check(u_keys, v_keys)
        u_at, v_at = self.context_features.find(u_keys), self.item_features.find(v_keys)
        width = len(self.item_features)
        return Posterior(
            table, v_keys, *_contract(self.root, self.b @ self.root, u, u_at, v_at, width, self._prior)
        )

    def explain(self, context: Arms, arms: Arms) -> list[dict[str, float]]:
        (u_keys, u), v_keys = _context(context), _keys(arms.table)
        theta = np.pad(self.theta, ((0, 1), (0, 1)))  # an unknown feature's -1 reads 0
        weights = u[:, None] * theta[self.context_features.find(u_keys)][:, self.item_features.find(v_keys)]
        u_names = names_by_key(context.features(0))
        prefixes = [f"context.{u_names[key]} × " if key in u_names else "" for key in u_keys.tolist()]
        explained = []
        for row, v in enumerate(_design(arms.table, v_keys)):
            names = names_by_key(arms.features(row))
            explained.append(
                {
                    prefix + names[key]: term
                    for prefix, terms in zip(prefixes, (weights * v).tolist(), strict=True)
                    for key, term in zip(v_keys.tolist(), terms, strict=True)
                    if key in names
                }
            )
        return explained

    def save(self) -> Tree:
        u, v = self.context_features, self.item_features
        features = {"context_features": u.keys[: len(u)], "item_features": v.keys[: len(v)]}
        return features | {"root": self.root, "b": self.b, "log_det_ratio": self.log_det_ratio}

    def restore(self, saved: Saved) -> None:
        self.context_features.add(saved.keys("context_features"))
        self.item_features.add(saved.keys("item_features"))
        size = len(self.context_features) * len(self.item_features)
        self.root, self.b = saved.array("root", size, size), saved.array("b", size)
        self.log_det_ratio = saved.number("log_det_ratio")


class RidgePolicy(Policy[Ridge], frozen=True):
    """A policy on the ridge estimator. `scale` multiplies its exploration, and `regularization` is λ."""

    fixed_options = ("regularization", "discounted")
    discounted: ClassVar[bool] = True

    scale: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    regularization: Annotated[float, Meta(ge=1e-9, le=1e9)] = 1.0

    def estimator(self) -> Ridge:
        return Ridge(self.regularization, self.discounted)
