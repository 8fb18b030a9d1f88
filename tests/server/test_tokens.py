import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from c3bandit.client import Client
from c3bandit.protocol.tokens import Token
from support import browser as browsers
from support.processes import Server, eventually, run

KEY = "admin-Kx1"
browser, page = browsers.browser, browsers.page


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(b'<a href="/next">a product</a>')

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def sites():
    """The origins of the shop, and of a stranger."""
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Page) for _ in range(2)]
    for each in servers:
        threading.Thread(target=each.serve_forever, daemon=True).start()
    yield [f"http://127.0.0.1:{each.server_port}" for each in servers]
    for each in servers:
        each.shutdown()
        each.server_close()


@pytest.fixture(scope="module")
def workers(tmp_path_factory, redis_server, sites):
    """One with a key and one without, on the same Redis."""
    options = "--redis-url", redis_server.url, "--allow-origin", sites[0].upper() + "/"
    with (
        Server(tmp_path_factory.mktemp("keyed"), *options, C3BANDIT_ADMIN_KEY=KEY) as keyed,
        Server(tmp_path_factory.mktemp("open"), *options) as keyless,
    ):
        yield keyed, keyless
    assert "Traceback" not in keyed.log + keyless.log


@pytest.fixture
def backend(workers, name):
    with Client(workers[1].url) as connected:
        connected.put_model(name, kind="list", k=3)
        connected.put_items(name, ["a", "b", "c"])
        yield connected


@pytest.mark.parametrize("body", ["text", "new Blob([text], {type: 'application/json'})"])
def test_a_beacon_as_the_page_unloads_teaches_only_from_the_allowed_site(
    page, workers, sites, backend, name, body
):
    for site, clicked in ((sites[1], "a"), (sites[0], "b")):
        page.goto(site)
        page.evaluate(
            f"""([url, feedback]) => addEventListener("pagehide", () => {{
                const text = JSON.stringify(feedback);
                navigator.sendBeacon(url, {body});
            }})""",
            [
                f"{workers[0].url}/feedback",
                {"token": backend.recommend(name, user="ada").token, "clicked": [clicked], "seen": 3},
            ],
        )
        page.click("a")
    assert [each.items for each in eventually(lambda: backend.get_user(name, "ada").clicks)] == [["b"]]
    assert backend.get_model(name).stats.feedback == 1


def test_the_guides_script_reports_the_click_and_what_was_seen(page, workers, sites, backend, name):
    guide = (Path(__file__).parents[2] / "docs/guides/shop.md").read_text()
    script = guide[guide.index("<script>") : guide.index("</script>")] + "</script>"
    backend.put_model(name, kind="list", k=3, feedback_window_s=6)
    page.goto(sites[0])
    reply = backend.recommend(name)
    items = "".join(f'<li data-id="{each}" style="height: 60vh">{each}</li>' for each in reply.ids)
    page.set_content(
        f'<ul data-token="{reply.token}">{items}</ul>'
        + script.replace("https://ranker.shop.example", workers[0].url)
    )
    page.click("li")
    page.goto(sites[1])
    chosen = json.loads(eventually(lambda: backend.read_log(name).lines))["chosen"]
    assert [each["outcome"] for each in chosen] == [1, 0, None]


def test_only_the_allowed_site_can_read_a_reply(page, workers, sites, backend, name):
    script = (
        "([url, body]) => fetch(url, {method: 'POST', body}).then(reply => reply.status, () => 'blocked')"
    )
    body = f'{{"token": "{backend.recommend(name).token}", "seen": 2}}'
    for site, path, expected in (
        (1, "feedback", "blocked"),
        (0, "feedback", 200),
        (0, "recommend", "blocked"),
    ):
        page.goto(sites[site])
        assert page.evaluate(script, [f"{workers[0].url}/{path}", body]) == expected


@pytest.mark.parametrize("worker", [0, 1])
def test_a_token_opens_its_own_decision_and_nothing_else(workers, sites, backend, name, worker):
    def status(path="/feedback", origin=sites[0], **body):
        return httpx.post(workers[worker].url + path, json=body, headers={"origin": origin}).status_code

    reply, other = backend.recommend(name), backend.recommend(name)
    token = Token.parse(reply.token)
    forged = [
        token._replace(decision_id=other.decision_id),
        token._replace(secret=bytes(16)),
        token._replace(secret=b""),
        token._replace(model="nowhere"),
    ]
    for each in (*map(str, forged), reply.token[:-1], reply.token + "A", "", "é"):
        assert status(token=each, clicked=["a"]) == 404
    assert status(origin=sites[1], token=reply.token, clicked=["a"]) == 403
    assert status(model=name, decision_id=reply.decision_id, clicked=["a"]) == 403
    assert status("/feedback/batch", requests=[{"token": reply.token, "clicked": ["a"]}]) == 403
    assert status(token=reply.token, earned={"a": 1e9}) == 422
    assert status(token=reply.token, clicked=["a"] * 20_000) == 413
    assert backend.get_model(name).stats.feedback == 0
    assert status(token=reply.token, clicked=["a"]) == 200


def test_a_token_expires_with_its_decision_and_does_not_pass_to_a_later_one(workers, backend, name):
    backend.put_model(name, kind="list", feedback_window_s=0.5)
    old = backend.recommend(name, decision_id="reused").token
    eventually(lambda: backend.read_log(name).lines)
    backend.put_model(name, kind="list")
    new = backend.recommend(name, decision_id="reused").token
    assert backend.recommend(name, decision_id="reused").token == new
    url = f"{workers[0].url}/feedback"
    assert [httpx.post(url, json={"token": each, "seen": 1}).status_code for each in (old, new)] == [404, 200]
    assert httpx.post(url, json={"model": name, "decision_id": "reused", "seen": 2}).status_code == 401


def test_there_is_no_token_unless_an_origin_is_allowed(client, name):
    client.put_model(name, kind="list")
    assert client.recommend(name, items=["a"]).token is None
    assert "not an origin" in run("serve", "--allow-origin", "*").stderr
