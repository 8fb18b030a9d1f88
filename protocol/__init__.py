"""The wire types, limits and error codes that the server, the client and the policies share."""

from .errors import Code, Error, Problem
from .items import Columns, Edge, EdgeColumns, Features, GraphPatch, GraphPut, Id, Item, ItemsPatch, ItemsPut
from .messages import Choice, Feedback, ModelInfo, Observe, Receipt, Recommend, Recommendation, Stats
from .settings import Settings

__all__ = [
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
]
