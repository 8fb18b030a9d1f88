"""Every policy by name."""

from typing import Any

import msgspec

from ..protocol import Error
from ..protocol.errors import quote
from .auto import C3UcbAuto
from .base import Policy
from .published.c2ucb import C2Ucb
from .published.c3ucb import C3Ucb
from .published.combcascade import CombCascade
from .published.greedy import EpsilonGreedy, Greedy
from .published.kl_ucb import KlUcb
from .published.lin_ts import LinTs
from .published.thompson import Thompson
from .published.ucb1 import Ucb1
from .published.uniform import Random

POLICIES: dict[str, type[Policy[Any]]] = {}


def register(policy: type[Policy[Any]]) -> type[Policy[Any]]:
    """Make a policy available under its tag. Works as a class decorator."""
    POLICIES[str(policy.__struct_config__.tag)] = policy
    return policy


register(C3UcbAuto)
register(C3Ucb)
register(C2Ucb)
register(LinTs)
register(CombCascade)
register(Ucb1)
register(KlUcb)
register(Thompson)
register(Greedy)
register(EpsilonGreedy)
register(Random)


def make_policy(spec: str | dict[str, Any]) -> Policy[Any]:
    """The policy for a name, or for {"name": ..., options}."""
    options = {"name": spec} if isinstance(spec, str) else spec
    name = options.get("name")
    if not isinstance(name, str) or name not in POLICIES:
        raise Error(
            "invalid_request", f"`policy` {quote(name)} is unknown; name one of {', '.join(POLICIES)}"
        )
    try:
        return msgspec.convert(options, POLICIES[name])
    except msgspec.ValidationError as error:
        known = ", ".join(POLICIES[name].__struct_fields__) or "none"
        raise Error("invalid_request", f"`policy` {name}: {error}. Its options: {known}") from None
