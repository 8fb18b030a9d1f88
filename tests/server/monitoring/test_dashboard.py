"""The dashboard in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from c3bandit.client import Client
from support.processes import RedisServer, Server

MARKUP = '<a href="//localhost/x">b</a><img src=x onerror="document.title=1">'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """No script may fail, break the page's security policy, or ask another host for anything."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert not faults


def test_a_list_model_on_a_dark_phone(page, server, client, name, visit):
    visit(client, name, 30, holdout=0.5, seed=1)
    for _ in range(10):
        reply = client.recommend(name, items=[{"id": MARKUP * 3, "features": {"tag": MARKUP}}])
        client.feedback(name, reply.decision_id, clicked=reply.ids)
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/#{name}")

    expect(page.locator("#tiles .figure").first).to_have_text("40")
    expect(page.locator("#lift")).to_contain_text("Clicks at the first position")
    expect(page.locator("#favourites")).to_contain_text(MARKUP)
    expect(page.locator("#model img, #results a")).to_have_count(0)
    for chart in ("reward", "calibration", "stops", "reading", "traffic", "latency"):
        expect(page.locator(f"#{chart} .trace").first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 24)")

    visit(client, name, 1)
    expect(page.locator("#tiles .figure").first).to_have_text("41")


def test_a_network_with_markup_and_feedback_that_stopped(page, server, client, name):
    client.put_model(name, kind="route", policy="ucb1", feedback_window_s=1)
    client.put_graph(name, [{"id": MARKUP, "source": MARKUP, "target": "B"}], directed=False)
    client.observe(name, decision_id=1, shown=[MARKUP], delivered=True)
    server.http.get(f"/dashboard/models/{name}")
    for _ in range(25):
        client.recommend(name, source=MARKUP, destination="B")
    page.goto(f"{server.url}/dashboard#{name}")

    expect(page.locator("#network .textpoint").first).to_have_text(MARKUP)
    expect(page.locator("#network a, #network img")).to_have_count(0)
    expect(page.locator("#lift")).to_contain_text("give the model a holdout")
    expect(page.locator("#model-notices")).to_contain_text("Feedback has stopped")


def test_the_key_the_empty_states_and_outages(page, tmp_path):
    keys = {"C3BANDIT_ADMIN_KEY": "admin", "C3BANDIT_READ_KEY": "read"}
    with (
        RedisServer(tmp_path / "redis") as redis,
        Server(tmp_path, "--redis-url", redis.url, **keys) as server,
    ):
        assert page.goto(f"{server.url}/dashboard").status == 401
        assert server.http.get("/dashboard/models").status_code == 401
        for key, words in (("wrong", "That key does not open"), ("read", "No models yet")):
            page.get_by_label("Key").fill(key)
            page.get_by_role("button").click()
            expect(page.get_by_text(words)).to_be_visible()

        with Client(server.url, "admin") as client:
            client.put_model("shop", kind="list")
        page.reload()
        expect(page.get_by_text("Redis keeps no append-only file")).to_be_visible()
        page.get_by_role("link", name="shop").click()
        expect(page.locator("#first-decision")).to_contain_text('"model":"shop"')

        redis.kill()
        expect(page.get_by_text("Redis is not answering")).to_be_visible()
    expect(page.get_by_text("The server is not answering")).to_be_visible()
