"""Requests for decisions, feedback on them, and the replies."""

from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta

from . import limits
from .choice import Choice
from .fields import (
    Amount,
    Count,
    Earned,
    FeatureName,
    Features,
    Id,
    ListLength,
    Message,
    ModelName,
    Share,
    Version,
    Word,
    about,
)
from .items import Columns, Item
from .routes import Backup, Destination
from .settings import Settings

T = TypeVar("T")

_RULES = Meta(max_length=limits.RULES)
Ids = Annotated[list[Id], Meta(max_length=limits.CANDIDATES)]
Candidates = Annotated[list[Id | Item], Meta(max_length=limits.CANDIDATES)] | Columns
PathCount = Annotated[int, Meta(ge=1, le=limits.PATHS)]
Scalar = bool | int | float | str
Scalars = Annotated[list[Scalar], Meta(max_length=limits.K)]


class Bounds(Message, frozen=True, rename={"not_": "not"}):
    """A condition on a feature."""

    min: Annotated[int | float | None, about("The least that it may be")] = None
    max: Annotated[int | float | None, about("The most that it may be")] = None
    not_: Annotated[Scalar | Scalars | None, about("Values that it must not have")] = None


Condition = Scalar | Scalars | Bounds
Filter = Annotated[dict[FeatureName, Condition], _RULES]
Pins = Annotated[dict[Id, Annotated[int, Meta(ge=0, lt=limits.K)]], Meta(max_length=limits.K)]
Caps = Annotated[dict[FeatureName, ListLength], _RULES]


class Recommend(Message, frozen=True):
    """Asks for a list, or for a route from `source` to `destination`."""

    model: ModelName
    context: Annotated[Features | None, about("Features of this user or moment")] = None
    items: Annotated[Candidates | None, about("A list's candidates; by default the whole catalogue")] = None
    k: Annotated[ListLength | None, about("The list's length; by default the model's")] = None
    source: Annotated[Id | None, about("The node where the route starts")] = None
    destination: Annotated[Id | None, about("Where it ends; with `record: false`, none asks for a table")] = (
        None
    )
    edges: Annotated[Candidates | None, about("This moment's features of some or all links")] = None
    exclude: Annotated[Ids, about("Items or links that must not be chosen")] = []
    exclude_nodes: Annotated[Ids, about("Nodes that the route must avoid")] = []
    baseline: Annotated[Ids | None, about("The items or links that a held-out decision gets")] = None
    unit: Annotated[Id | None, about("Always falls on one side of the holdout; by default `user`")] = None
    explain: Annotated[bool, about("Adds what each feature and signal contributes")] = False
    decision_id: Annotated[Id | None, about("Makes a retry get the same decision; new for each one")] = None
    min_version: Annotated[Count, about("Waits up to 2 s for the model to reach this version")] = 0
    record: Annotated[bool, about("If false: the best known answer, and nothing is stored or learned")] = True
    value: Annotated[Amount | FeatureName | None, about("Overrides the model's `value`")] = None
    cost: Annotated[Amount | FeatureName | None, about("Overrides the model's `cost`")] = None

    user: Annotated[Id | None, about("Who asks; their interactions and clicks shape the list")] = None
    history: Annotated[
        list[Id], Meta(max_length=limits.HISTORY), about("The items that this visit is about, latest last")
    ] = []
    exclude_interacted: Annotated[bool, about("Leaves out what `user` has clicked or interacted with")] = (
        False
    )
    placement: Annotated[Word | None, about("Where the list is shown, such as `home` or `basket`")] = None
    filter: Annotated[
        Filter | None, about("By feature: a value, any of a list, or bounds; all must hold")
    ] = None
    pin: Annotated[Pins | None, about("By id: the position that the item takes, counted from 0")] = None
    max_per: Annotated[Caps | None, about("By feature: the most items that may share one value")] = None

    limits: Annotated[
        Annotated[dict[FeatureName, Amount], _RULES] | None, about("Caps on `hops`, and on sums of features")
    ] = None
    current: Annotated[Ids | None, about("The links in use, kept unless a route is clearly better")] = None
    paths: Annotated[PathCount | None, about("How many disjoint paths to give")] = None
    disjoint: Annotated[Literal["links", "nodes"] | None, about("What those must not share")] = None


Clicked = Annotated[Ids | None, about("The items that were clicked; empty if none was")]
Seen = Annotated[Count | None, about("How many positions were really examined")]
Shown = Annotated[
    Annotated[list[Id], Meta(max_length=limits.K)] | None, about("The ids in the order that was really used")
]
Outcomes = Annotated[
    Annotated[dict[Id, Share], Meta(max_length=limits.CANDIDATES)] | None,
    about("By id: from 0 (bad) to 1 (good)"),
]
FailedAt = Annotated[Id | None, about("This link failed, and those before it held")]
FailedAtNode = Annotated[Id | None, about("The packet died at this node")]
Delivered = Annotated[bool | None, about("Whether the packet arrived")]
Sent = Annotated[Count | None, about("Packets sent so far on this decision")]
Lost = Annotated[
    Count | Annotated[dict[Id, Count], Meta(max_length=limits.CANDIDATES)] | None,
    about("How many of them were lost, in all or by link"),
]
Amounts = Annotated[Earned | None, about("By id: what the click has earned in all; less after a refund")]


class Feedback(Message, frozen=True):
    """Says where a decision's cascade stopped. Later reports on the same decision merge."""

    model: ModelName
    decision_id: Annotated[Id, about("From the reply of `/recommend`")]
    clicked: Clicked = None
    seen: Seen = None
    shown: Shown = None
    outcomes: Outcomes = None
    failed_at: FailedAt = None
    delivered: Delivered = None
    earned: Amounts = None
    failed_at_node: FailedAtNode = None
    sent: Sent = None
    lost: Lost = None
    path: Annotated[
        Annotated[int, Meta(ge=0, lt=limits.PATHS)] | None, about("The backup that this is about, from 1")
    ] = None


class TokenFeedback(Message, frozen=True):
    """Feedback from a browser, which needs no key."""

    token: Annotated[str, Meta(max_length=4_096), about("From the reply of `/recommend`")]
    clicked: Clicked = None
    seen: Seen = None
    shown: Shown = None


class Observe(Recommend, frozen=True):
    """A list or route that someone else chose: the request, what was `shown`, and the feedback."""

    shown: Shown = None
    clicked: Clicked = None
    seen: Seen = None
    outcomes: Outcomes = None
    failed_at: FailedAt = None
    delivered: Delivered = None
    failed_at_node: FailedAtNode = None
    sent: Sent = None
    lost: Lost = None


class Batch(Message, Generic[T], frozen=True):
    """Requests that succeed or fail each on its own."""

    requests: Annotated[list[T], Meta(max_length=limits.BATCH_ENTRIES), about("Results come in this order")]


class Recommendation(msgspec.Struct, frozen=True, omit_defaults=True):
    """A list (`items`) or a route (`nodes` and `edges`)."""

    decision_id: Annotated[Id, about("Send it with the feedback")]
    model: Annotated[str, about("The model's name")]
    version: Version
    recorded: Annotated[bool, about("Whether the decision was stored, and so accepts feedback")]
    items: Annotated[list[Choice] | None, about("The list, from the top")] = None
    estimate: Annotated[float | None, about("The route's chance of delivery")] = None
    nodes: Annotated[list[Id] | None, about("The route, from source to destination")] = None
    edges: Annotated[list[Choice] | None, about("The links between those nodes")] = None
    holdout: Annotated[bool, about("Whether this is the baseline's answer")] = False
    token: Annotated[str | None, about("Lets a browser give feedback on this decision")] = None
    cost: Annotated[float | None, about("The sum of the links' costs")] = None
    changed: Annotated[bool | None, about("Whether the route differs from `current`")] = None
    changed_by: Annotated[Id | None, about("The link that caused the change")] = None
    backups: Annotated[list[Backup] | None, about("The other paths of a disjoint set")] = None
    unproven: Annotated[list[Id] | None, about("The route's links that have had fewer than 5 trials")] = None
    routes: Annotated[list[Destination] | None, about("With no `destination`: the routing table")] = None

    @property
    def ids(self) -> list[Id]:
        """The chosen items or links, in order."""
        return [choice.id for choice in self.items or self.edges or ()]


class Receipt(msgspec.Struct, frozen=True):
    """The report is part of the model from `version` on."""

    status: Annotated[Literal["learned", "duplicate"], about("`duplicate` if it said nothing new")]
    version: Version


class Stats(msgspec.Struct, frozen=True, omit_defaults=True):
    """A model's counts."""

    decisions: Annotated[int, about("Decisions recorded")]
    feedback: Annotated[int, about("Decisions and observations that have some")]
    observations: Annotated[int, about("Examined positions learned")]
    pending: Annotated[int, about("Decisions that are open and have no feedback")]
    interactions: Annotated[int, about("Interactions learned")] = 0
    users: Annotated[int, about("Users remembered")] = 0


class ModelInfo(Settings, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """A model's settings and state."""

    name: Annotated[str, about("The model's name")]
    version: Version
    size: Annotated[int, about("How many items or links it holds")]
    stats: Annotated[Stats, about("Its counts")]


class ModelList(msgspec.Struct, frozen=True, omit_defaults=True):
    """Every model."""

    models: Annotated[list[ModelInfo], about("By name")]
    broken: Annotated[dict[str, str], about("What is wrong with each that cannot be loaded")] = {}
