"""Policies and settings as they are typed on a command line."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ..protocol import Error
from ..protocol.errors import quote


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """Each NAME=VALUE, with the value still as text."""
    found = {}
    for text in texts:
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value):
            raise Error("invalid_request", f"{quote(text)} must have the form NAME=VALUE")
        found[name] = value
    return found


def parse_policy(text: str, **defaults: Any) -> dict[str, Any]:
    """The `policy` setting for text such as `c3ucb:scale=0.1,regularization=2`.

    `defaults` fill in the options that this policy has and the text leaves out.
    """
    from ..policies import POLICIES, make_policy  # slow to import, and other settings do without it

    name, _, options = text.partition(":")
    known = POLICIES[name].__struct_fields__ if name in POLICIES else ()
    policy = {option: value for option, value in defaults.items() if option in known}
    for option, value in assignments(options.split(",") if options else ()).items():
        policy[option] = _typed(value)
    make_policy(policy := policy | {"name": name})
    return policy


def _typed(text: str) -> int | float | bool | str:
    for kind in (int, float, bool):
        try:
            return msgspec.convert(text, kind, strict=False)
        except msgspec.ValidationError:
            continue
    return text


def _amount(text: str) -> Any:
    """A number or a feature's name. Empty text takes the setting away."""
    return _typed(text) if text else None


SETTING_PARSERS: dict[str, Callable[[str], Any]] = {
    "policy": parse_policy,
    "value": _amount,
    "cost": _amount,
    "ignore_features": lambda text: [name.strip() for name in text.split(",") if name.strip()],
}
"""For the settings whose options are text, but whose values need not be."""
