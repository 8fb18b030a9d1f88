"""The OpenAPI document, with schemas from the very types that check the requests."""

import inspect
import json
from typing import Any

import msgspec
from fastapi import FastAPI, Response

from ...policies import POLICIES
from ...protocol import Feedback, Problem
from ...protocol.log import CURSOR_HEADER
from ...protocol.messages import TokenFeedback
from .examples import EXAMPLES, UNAVAILABLE

BINARY = "application/octet-stream"

_REFERENCE = "#/components/schemas/{name}"
_PROBLEM = "application/problem+json"
_MODEL = "/models/{name}"

# In the order of use: each section's description, and its paths. A batch follows its call.
_SECTIONS = {
    "models": ("First, create a model: one for each kind of decision.", [_MODEL, "/models"]),
    "items": ("Then store the candidates of a list model,", [f"{_MODEL}/items"]),
    "graph": ("or the links of a route model.", [f"{_MODEL}/graph"]),
    "decisions": ("Ask, report what happened, and ask again.", ["/recommend", "/feedback", "/observe"]),
    "users": ("What people do outside the model's lists.", ["/interactions", f"{_MODEL}/users/{{id}}"]),
    "inspection": (
        "What a model has learned and decided, and its backup.",
        [f"{_MODEL}/estimates", f"{_MODEL}/log", f"{_MODEL}/snapshot"],
    ),
    "health": (
        "For people, Prometheus and load balancers.",
        ["/dashboard", "/metrics", "/healthz", "/readyz"],
    ),
}
_METHODS = ("put", "post", "patch", "get", "delete")
_PARAMETERS = {
    "name": "The model's name",
    "id": "The user's id",
    "offset": "How many to skip",
    "limit": "The most to give",
    "order": "Which come first: those least likely to succeed, or most",
    "after": f"The `{CURSOR_HEADER}` of the page before; by default the log starts at its oldest entry",
    "learning_only": "Restores only what was learned",
}
_OPTIONS = {
    "name": "The policy",
    "scale": "Multiplies its exploration",
    "regularization": "λ, the weight of the ridge prior",
    "epsilon": "The chance of a random choice",
}

_components: dict[str, Any] = {}


def _schemas(*kinds: Any) -> list[Any]:
    schemas, components = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    _components.update(components)
    return list(schemas)


def _content(kind: Any, media_type: str = "application/json") -> dict[str, Any]:
    if isinstance(kind, str):
        return {kind: {}}
    if isinstance(kind, tuple):
        results = {
            "type": "array",
            "items": {"anyOf": _schemas(*kind)},
            "description": "One for each request",
        }
        schema = {"type": "object", "properties": {"results": results}, "required": ["results"]}
    else:
        schema = {"anyOf": _schemas(Feedback, TokenFeedback)} if kind is Feedback else _schemas(kind)[0]
    examples = {
        name: {"summary": about, "value": body} for name, (about, body) in EXAMPLES.get(kind, {}).items()
    }
    return {media_type: {"schema": schema, **({"examples": examples} if examples else {})}}


def described(
    tag: str, reply: Any, request: Any = None, statuses: tuple[int, ...] = (200,)
) -> dict[str, Any]:
    """The arguments that document a route. A body is a type, a batch's types, a media type, or None."""
    refused = {"description": "Refused", "content": _content(Problem, _PROBLEM)}
    outage = {_PROBLEM: refused["content"][_PROBLEM] | {"examples": {"unavailable": {"value": UNAVAILABLE}}}}
    failed = {"description": "Failed; after a 503, a retry is safe", "content": outage}
    success = {"description": "Done", **({"content": _content(reply)} if reply else {})}
    body = {"requestBody": {"required": True, "content": _content(request)}} if request else {}
    return {
        "tags": [tag],
        "status_code": statuses[0],
        "response_class": Response,
        "responses": {**dict.fromkeys(statuses, success), "4XX": refused, "5XX": failed},
        "openapi_extra": body,
    }


def _policies() -> tuple[list[Any], str]:
    """The schemas of the `policy` setting, and a table of the policies."""
    with_options, rows = (
        _schemas(*POLICIES.values()),
        ["| `policy` | What it is | Options |", "| --- | --- | --- |"],
    )
    for name, policy in POLICIES.items():
        for option, schema in _components[policy.__name__]["properties"].items():
            schema.setdefault("description", _OPTIONS.get(option, ""))
        docs = (inspect.getmodule(policy).__doc__, policy.__doc__)
        about = " ".join(each.partition("\n")[0] for each in docs if each).removeprefix(f"`{name}`: ")
        rows.append(f"| `{name}` | {about} | {', '.join(f'`{each}`' for each in policy.__struct_fields__)} |")
    return [{"type": "string", "enum": list(POLICIES)}, *with_options], "\n".join(rows)


def _for_generators(schema: Any) -> Any:
    """Client generators take a field with a default as required, and an object with no fields as empty."""
    if isinstance(schema, list):
        return list(map(_for_generators, schema))
    if not isinstance(schema, dict):
        return schema
    if "properties" in schema:
        return schema | {
            "properties": {name: _for_generators(each) for name, each in schema["properties"].items()}
        }
    schema = {key: _for_generators(value) for key, value in schema.items()}
    if (default := schema.pop("default", None)) not in (None, [], {}):
        schema["description"] = f"{schema.get('description', '')}. Default: `{json.dumps(default)}`"
    if "pattern" in schema:  # only Python spells the end of the text so
        schema["pattern"] = schema["pattern"].replace(r"\Z", "$")
    if schema.get("type") == "object":
        schema.setdefault("additionalProperties", True)
    return schema


def _in_order_of_use(paths: dict[str, Any]) -> dict[str, Any]:
    section_of = {
        path + end: name for name, (_, some) in _SECTIONS.items() for path in some for end in ("", "/batch")
    }
    ordered = {}
    for path in dict.fromkeys([*(each for each in section_of if each in paths), *paths]):
        ordered[path] = {method: paths[path][method] for method in _METHODS if method in paths[path]}
        for call in ordered[path].values():
            call["tags"] = [section_of.get(path, *call["tags"])]
            for parameter in call.get("parameters", ()):
                parameter.setdefault("description", _PARAMETERS.get(parameter["name"], ""))
                if parameter["name"] == "name":  # which fills in the form
                    parameter["example"] = "backbone" if path.endswith("graph") else "shop"
    return ordered


def complete(app: FastAPI) -> None:
    """Add the schemas that the routes refer to, the policies and the bearer key, and put it all in order."""
    document, (policies, table) = app.openapi(), _policies()
    schemas = {name: _for_generators(each) for name, each in _components.items()}
    for name in ("Settings", "ModelInfo"):
        schemas[name]["properties"]["policy"]["anyOf"] = policies
    schemas["ModelInfo"]["required"] = list(schemas["ModelInfo"]["properties"])  # it has every setting
    document["components"] = {
        "schemas": schemas,
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    document["security"] = [{}, {"key": []}]

    paths = document["paths"] = _in_order_of_use(document["paths"])
    document["tags"] = [{"name": name, "description": about} for name, (about, _) in _SECTIONS.items()]
    paths[_MODEL]["put"]["description"] += f"\n\nThe default policy needs no tuning.\n\n{table}"
    cursor = {
        "description": "Pass it as `after` for the next page",
        "required": True,
        "schema": {"type": "string"},
    }
    paths[f"{_MODEL}/log"]["get"]["responses"]["200"]["headers"] = {CURSOR_HEADER: cursor}
