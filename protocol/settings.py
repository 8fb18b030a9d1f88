"""A model's name and settings."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from . import limits
from .fields import Amount, FeatureName, ListLength, Message, Share, about

DEFAULT_POLICY = "c3ucb-auto"
EARNED = "earned"
"""The `value` that is learned from amounts."""

_DAY_S = 86_400


class Settings(Message, frozen=True, omit_defaults=False):
    """How a model decides and learns. Only `kind` is required."""

    kind: Annotated[Literal["list", "route"], about("Whether it ranks items or finds paths")]
    policy: Annotated[str | dict[str, Any], about("A name, or `name` with options")] = DEFAULT_POLICY
    k: Annotated[ListLength, about("The length of a list, unless a request gives one")] = 10
    discount: Annotated[float, Meta(gt=0, le=1), about("A click at position i earns discount^i")] = 1.0
    feedback_window_s: Annotated[
        float, Meta(gt=0, le=30 * _DAY_S), about("How long a decision accepts feedback")
    ] = 600.0
    on_silence: Annotated[
        Literal["no_click", "delivered", "ignore"] | None,
        about("What no feedback teaches; by default `no_click` for lists and `ignore` for routes"),
    ] = None
    random_rate: Annotated[Share, about("The chance that a list's position is filled at random")] = 0.0
    holdout: Annotated[Share, about("The share of decisions left to a baseline, to measure lift")] = 0.0
    log_retention_mb: Annotated[
        float, Meta(ge=0, le=1_000_000), about("How much of the decision log is kept")
    ] = 64.0
    seed: Annotated[Annotated[int, Meta(ge=0, le=2**63 - 1)] | None, about("Fixes every random draw")] = None
    value: Annotated[
        Amount | FeatureName | None, about("What a success is worth: a number, a feature's name, or `earned`")
    ] = None
    cost: Annotated[
        Amount | FeatureName | None, about("What trying an item or link costs: a number or a feature's name")
    ] = None
    earnings_window_s: Annotated[
        float, Meta(gt=0, le=90 * _DAY_S), about("How long a clicked decision accepts amounts")
    ] = 7.0 * _DAY_S
    ignore_features: Annotated[
        list[FeatureName],
        Meta(max_length=limits.RULES),
        about("Features of items or links that rules may use, but that are not learned from"),
    ] = []
    user_retention_days: Annotated[
        float, Meta(gt=0, le=36_500), about("How long a user is remembered after their last activity")
    ] = 180.0

    def __post_init__(self) -> None:
        unstopped, default = ("no_click", "no_click") if self.kind == "list" else ("delivered", "ignore")
        if self.on_silence is None:
            msgspec.structs.force_setattr(self, "on_silence", default)
        if self.on_silence not in (unstopped, "ignore"):
            raise ValueError(f"`on_silence` of a {self.kind} model is '{unstopped}' or 'ignore'")
        if self.kind == "route" and self.random_rate:
            raise ValueError("`random_rate` is for list models; leave it out")
        if self.kind == "route" and isinstance(self.value, str):
            raise ValueError("`value` of a route model is a number: what a delivery is worth")
