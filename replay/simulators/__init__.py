"""The simulators, by name."""

from typing import Any

import msgspec

from ...protocol import Error
from ...protocol.errors import quote
from .base import Round, Scenario, World
from .baskets import Baskets
from .isp import Isp
from .movielens import MovieLens
from .overlay import Overlay
from .payments import Payments
from .shop import Shop
from .synthetic import Synthetic
from .telemetry import Telemetry

__all__ = ["SCENARIOS", "Round", "Scenario", "World", "make_scenario"]

SCENARIOS: dict[str, type[Scenario[Any]]] = {
    str(each.__struct_config__.tag): each
    for each in (Baskets, MovieLens, Isp, Synthetic, Shop, Telemetry, Overlay, Payments)
}


def make_scenario(name: str, /, **options: Any) -> Scenario[Any]:
    """The scenario of this name. An option's value may be text, as on the command line."""
    if name not in SCENARIOS:
        raise Error(
            "invalid_request", f"Scenario {quote(name)} is unknown; name one of {', '.join(SCENARIOS)}"
        )
    try:
        return msgspec.convert(options, SCENARIOS[name], strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(SCENARIOS[name].__struct_fields__)
        raise Error("invalid_request", f"Scenario {name}: {error}. Its options: {known}") from None
