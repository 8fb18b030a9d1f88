import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from playwright.sync_api import expect

from c3bandit.policies import POLICIES
from c3bandit.protocol import Feedback, Recommend, Recommendation
from c3bandit.server.http.examples import EXAMPLES, FROM_THE_REPLY
from support.browser import browser, page  # noqa: F401
from support.processes import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("openapi")) as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture(scope="module")
def document(server):
    return server.http.get("/openapi.json").json()


def calls(document):
    return [
        (path, method, each)
        for path, methods in document["paths"].items()
        for method, each in methods.items()
    ]


def examples(part):
    content = part.get("content", {})
    return {
        name: each["value"] for body in content.values() for name, each in body.get("examples", {}).items()
    }


def send_the_examples(http):
    """From the top of the page down, pasting an id where an example asks for one."""

    def pasted(body):
        if "requests" in body:
            return {"requests": list(map(pasted, body["requests"]))}
        if body.get("decision_id") != FROM_THE_REPLY:
            return body
        decision = http.post("/recommend", json=EXAMPLES[Recommend][body["model"]][1]).json()
        return body | {"decision_id": decision["decision_id"]}

    return [
        http.request(method, path.format(name=name), json=pasted(body))
        for path, method, call in calls(http.get("/openapi.json").json())
        for name, body in examples(call.get("requestBody", {})).items()
    ]


def test_every_example_works_in_the_order_of_the_page(http):
    replies = send_the_examples(http)
    assert len(replies) >= 15
    assert [each.text for each in replies if not each.is_success or '"code"' in each.text] == []


def test_repeating_the_examples_shows_the_model_learn(http):
    send_the_examples(http)
    ask, click = (EXAMPLES[kind]["shop"][1] for kind in (Recommend, Feedback))
    estimates = []
    for _ in range(8):
        reply = http.post("/recommend", json=ask).json()
        estimates += [each["estimate"] for each in reply["items"] if each["id"] in click["clicked"]]
        http.post("/feedback", json=click | {"decision_id": reply["decision_id"]}).raise_for_status()
    assert estimates[-1] > estimates[0]
    assert reply["items"][0]["id"] in click["clicked"]


def test_every_field_and_parameter_is_described(document):
    schemas = document["components"]["schemas"]
    fields = {
        f"{name}.{key}": each
        for name, schema in schemas.items()
        for key, each in schema["properties"].items()
    }
    fields |= {
        f"{path} {each['name']}": each
        for path, _, call in calls(document)
        for each in call.get("parameters", ())
    }
    assert len(fields) > 121
    assert [name for name, each in fields.items() if not each.get("description", "")[:1].strip(".")] == []
    assert schemas["Settings"]["properties"]["k"]["description"].endswith("Default: `10`")
    assert {tag for *_, call in calls(document) for tag in call["tags"]} <= {
        each["name"] for each in document["tags"]
    }


def test_the_sample_replies_are_a_list_and_a_route(document):
    shown = examples(document["paths"]["/recommend"]["post"]["responses"]["200"])
    replies = [msgspec.convert(each, Recommendation) for each in shown.values()]
    assert msgspec.to_builtins(replies) == list(shown.values())
    assert [(bool(each.items), bool(each.nodes)) for each in replies] == [(True, False), (False, True)]


def test_patterns_keep_to_what_go_understands(server):
    patterns = set(re.findall(r'"pattern":("(?:\\.|[^"])*")', server.http.get("/openapi.json").text))
    assert patterns
    assert [each for each in map(json.loads, patterns) if re.search(r"\(\?|\\[Z1-9]", each)] == []


def test_the_page_runs_in_the_order_of_use_and_lists_the_policies(server, page):  # noqa: F811
    page.goto(f"{server.url}/docs")
    first = page.locator(".opblock").first
    expect(first.locator(".opblock-summary")).to_contain_text("PUT")
    sections = page.locator(".opblock-tag > a").all_inner_texts()
    assert sections[:4] == ["models", "items", "graph", "decisions"]
    first.locator(".opblock-summary-control").click()
    expect(first.locator(".opblock-description td:first-child")).to_have_text(list(POLICIES))


def test_a_generated_typescript_client_compiles_and_runs(server, tmp_path):
    if not shutil.which("npm"):
        pytest.skip("needs node and npm on PATH")
    folder = shutil.copytree(Path(__file__).with_name("typescript"), tmp_path / "client")
    (folder / "openapi.json").write_text(server.http.get("/openapi.json").text)
    tools = folder / "node_modules" / ".bin"
    for command in (
        ("npm", "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"),
        (tools / "openapi-typescript", "openapi.json", "--output", "api.ts"),
        (
            tools / "tsc",
            "--strict",
            "--skipLibCheck",
            "--module",
            "nodenext",
            "--target",
            "es2022",
            "client.ts",
        ),
        ("node", "client.js", server.url),
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "Record<string, never>;"
        not in (folder / "api.ts")
        .read_text()
        .partition("interface components")[2]
        .partition("export type")[0]
    )
    assert json.loads(done.stdout) == {
        "items": ["mug", "tea"],
        "status": "learned",
        "batch": [True, "unknown_model"],
        "nodes": ["B", "A"],
        "k": 2,
        "feedback": 1,
        "hasCursor": True,
    }


def test_schemathesis_finds_nothing(server, tmp_path):
    """The generated requests mostly name the example models, so that they get past the first check."""
    send_the_examples(server.http)
    (tmp_path / "hooks.py").write_text(
        "import schemathesis\n"
        "@schemathesis.hook\n"
        "def before_call(context, case, **_):\n"
        "    name = ['shop', 'backbone'][len(repr(case.body)) % 2]\n"
        "    if isinstance(case.body, dict) and isinstance(case.body.get('model'), str):\n"
        "        case.body['model'] = name\n"
        "        case.body.pop('min_version', None)\n"
        "    if case.method == 'PATCH' and case.path_parameters:\n"
        "        case.path_parameters['name'] = 'shop' if case.path.endswith('items') else 'backbone'\n"
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = "--checks", checks, "--seed", "1", "--max-examples", "25", "--phases", "examples,fuzzing"
    command = Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *options
    env = {"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [*command, "--suppress-health-check", "all"], capture_output=True, text=True, cwd=tmp_path, env=env
    )
    assert result.returncode == 0, result.stdout[-6_000:]
