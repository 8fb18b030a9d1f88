"""How much say the policy has beside the forecast.

The policy adds its own part d to the forecast's offset f. It learns d from clicks, which are far fewer than
the interactions and depend on who happened to come, so d may be mostly noise. So lists go by f + αd, where
α comes from a conditional logit of which item of a list was clicked, on the f and d that it had beforehand.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ..base import Scores
from ..catalogue.arms import Arms
from ..catalogue.features import FORECAST
from ..decision import Decision
from ..numeric.arrays import Floats
from ..state import Saved, Tree
from .behaviour import PROBIT_SLOPE

_LEAST_SAY = 0.05
_PRIOR_MEAN, _PRIOR_PRECISION = np.array([1.0, 0.0, -0.7]), np.diag(np.array([0.3, 0.15, 0.7]) ** -2)
_MEMORY = 5_000  # clicks
_USUAL_MEMORY, _GUESS_WORTH = 200, 10  # lists


def _eta(chances: Floats) -> Floats:
    return ndtri(np.minimum(np.maximum(chances, 1e-12), 1 - 1e-12))


def _offsets(signals: NDArray[np.floating]) -> Floats:
    return np.where(signals == signals, signals, 0.0)


def blend_terms(terms: dict[str, float], offset: float, say: float, usual: float) -> None:
    """Change an explanation of the policy's estimate to one of the blend's."""
    for name in terms:
        terms[name] *= say
    for name, more in (("(forecast)", offset), ("(base)", usual)):
        terms[name] = terms.get(name, 0.0) + (1 - say) * more


class Blend:
    def __init__(self) -> None:
        self.mean, self.precision = _PRIOR_MEAN.copy(), _PRIOR_PRECISION.copy()  # for f, d and ln position
        self.usual, self.lists = 0.0, 0  # the mean d of shown items

    @property
    def doubt(self) -> float:
        """About one standard error of the weight of d."""
        return self.precision.item(1, 1) ** -0.5

    def say(self, examples: int) -> float:
        """α. It is 1 while the forecast has not been trained."""
        on_forecast, on_policy, _ = self.mean.tolist()
        on_policy -= self.doubt
        found = min(max(on_policy / max(on_forecast, 1e-3), _LEAST_SAY), 1.0)
        return 1 - (1 - found) * examples / (examples + 5)

    def level(self, guess: float) -> float:
        """The usual d. Until the policy has learned the rate of clicks, the forecast's `guess` stands in."""
        return (self.lists * self.usual + _GUESS_WORTH * guess) / (self.lists + _GUESS_WORTH)

    def of(self, scores: Scores, arms: Arms, say: float, usual: float) -> Scores:
        """What d loses is made up by its usual size, so that the estimates stay calibrated."""
        has_offsets = arms.table.fields[-1:] == (FORECAST,)
        rest = (1 - say) * (usual + (_offsets(arms.table.numbers[scores.rows, -1]) if has_offsets else 0))
        return Scores(scores.rows, *ndtr(say * _eta(np.array(scores[1:])) + rest))

    def learn(self, decision: Decision, say: float, usual: float, first_click: int | None) -> None:
        """`say` and `usual` are as the decision had them."""
        offsets = _offsets(decision.arms.signal_matrix[:, -1].astype(float))
        own = (_eta(np.array(decision.estimates)) - offsets - (1 - say) * usual) / say
        self.lists += 1
        self.usual += (float(own[:3].mean()) - self.usual) / min(self.lists, _USUAL_MEMORY)
        if first_click is None:
            return
        inputs = np.column_stack((offsets / PROBIT_SLOPE, own / PROBIT_SLOPE, np.log1p(np.arange(len(own)))))
        shares = np.exp((logits := inputs @ self.mean) - logits.max())
        inputs -= (shares := shares / shares.sum()) @ inputs
        self.precision += (
            inputs.T @ (shares[:, None] * inputs) - (self.precision - _PRIOR_PRECISION) / _MEMORY
        )
        self.mean += np.linalg.solve(self.precision, inputs[first_click])

    def save(self) -> Tree:
        return vars(self)

    def restore(self, saved: Saved) -> None:
        self.mean, self.precision = saved.array("mean", 3), saved.array("precision", 3, 3)
        self.usual, self.lists = saved.number("usual"), saved.count("lists")
        np.linalg.cholesky(self.precision)  # raises a ValueError unless it is one
