"""What a model knows of its single links or items."""

from ..protocol.routes import Estimates, Order
from .model import Model


def list_estimates(model: Model, order: Order, limit: int) -> Estimates:
    raise NotImplementedError
