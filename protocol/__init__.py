"""The wire types, limits and error codes that the server, the client and the policies share."""

from .choice import Choice
from .errors import Code, Error, Problem
from .fields import Features, Id
from .items import Columns, Edge, EdgeColumns, GraphPatch, GraphPut, Item, ItemsPatch, ItemsPut
from .messages import Bounds, Feedback, ModelInfo, Observe, Receipt, Recommend, Recommendation, Stats
from .settings import Settings
from .users import Interaction, User

__all__ = [
    "Bounds",
    "Choice",
    "Code",
    "Columns",
    "Edge",
    "EdgeColumns",
    "Error",
    "Features",
    "Feedback",
    "GraphPatch",
    "GraphPut",
    "Id",
    "Interaction",
    "Item",
    "ItemsPatch",
    "ItemsPut",
    "ModelInfo",
    "Observe",
    "Problem",
    "Receipt",
    "Recommend",
    "Recommendation",
    "Settings",
    "Stats",
    "User",
]
