"""The dashboard in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from c3bandit.client import Client, Error, Feedback, Recommend
from support.browser import PHONE, browser, cut_off, page  # noqa: F401
from support.processes import RedisServer, Server

# ruff: noqa: F811

MARKUP = '<a href="//localhost/x">b</a><img src=x onerror="document.title=1">'


def tile(page, label):
    return page.locator("#tiles .panel > div").filter(has=page.get_by_text(label, exact=True))


def refresh(page):
    """Without waiting for the page's own timer."""
    with page.expect_response(re.compile("dashboard/models")) as reply:
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    reply.value.finished()
    page.evaluate("new Promise(done => setTimeout(done, 50))")


def test_a_list_model_on_a_dark_phone(page, server, client, name, visit):
    visit(client, name, 30, holdout=0.5, seed=1)
    for _ in range(10):
        reply = client.recommend(name, items=[{"id": MARKUP * 3, "features": {"tag": MARKUP}}])
        client.feedback(name, reply.decision_id, clicked=reply.ids)
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/#{name}")

    expect(page.locator("#tiles .figure").first).to_have_text("40")
    expect(page.locator("#lift")).to_contain_text("Clicks at the first position")
    expect(page.locator("#favourites")).to_contain_text(MARKUP)
    expect(page.locator("#model img, #results a")).to_have_count(0)
    for chart in ("reward", "calibration", "stops", "reading", "traffic", "latency"):
        expect(page.locator(f"#{chart} .trace").first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert cut_off(page, ".bar > *, .figure, td") == []
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 24)")

    visit(client, name, 1)
    expect(page.locator("#tiles .figure").first).to_have_text("41")


def test_clicks_alone_give_the_true_rate_and_an_old_lift_fades_when_they_stop(
    page, server, client, name, crowd
):
    replies, clicked = crowd(client, name, 2_000, feedback_window_s=600)
    page.goto(f"{server.url}/dashboard#{name}")
    expect(tile(page, "Waiting").locator(".figure")).to_have_text("0")
    expect(tile(page, "Reported")).to_contain_text(f"{len(clicked):,}")
    expect(tile(page, "Silent")).to_contain_text(f"{len(replies) - len(clicked):,}")
    expect(tile(page, "Click rate").locator(".figure")).to_have_text(re.compile(r"^(3[6-9]|4[0-3])"))
    expect(page.locator("#lift .good").first).to_contain_text("Better than the baseline")
    expect(page.locator("#latency")).to_contain_text("batch p50")
    charted = page.evaluate("document.getElementById('reward').data[0].y")
    assert all(0.25 < each < 0.55 for each in charted if each is not None)

    client.put_model(name, kind="list", k=1, policy="thompson", holdout=0.2, feedback_window_s=3)
    unheard = client.recommend_batch([Recommend(name)] * 1_000)
    client.feedback_batch([Feedback(name, each.decision_id, each.ids) for each in unheard[:4]])
    expect(page.locator("#model-notices")).to_contain_text(re.compile("(Feedback has|Clicks have) dropped"))
    expect(page.locator("#lift")).to_contain_text("Out of date")
    expect(page.locator("#lift .good")).to_have_count(0)


def test_clicks_alone_under_ignore_are_an_alarm_and_no_rate(page, server, client, name, crowd):
    crowd(client, name, 500, on_silence="ignore", feedback_window_s=2)
    page.goto(f"{server.url}/dashboard#{name}")
    expect(page.locator("#model-notices .problem")).to_contain_text("Only clicks are reported")
    expect(tile(page, "Click rate")).to_contain_text("cannot be known")
    expect(page.locator("#results")).not_to_contain_text("100%", use_inner_text=True)


def test_a_rate_over_few_decisions_covers_them_all_and_gives_its_counts(page, server):
    page.goto(f"{server.url}/dashboard")
    clicks = [1] * 10 + [0] * 80  # a decision a slot, and no click in the latest ones
    history = {"policy_outcomes": [1] * 90, "policy_reward": clicks, "policy_successes": clicks}
    card = {"settings": {"kind": "list", "discount": 1}, "notices": [], "history": history}
    shown = page.evaluate("async card => (await import('./dashboard/static/figures.js')).latest(card)", card)
    assert shown == [["Click rate", "11.1%", "10 clicks in 90 decisions"]]


def test_value_placements_and_why_a_basket_gets_its_list(page, server, client, name):
    """Everyone clicks the top item. The baseline's is the cheapest, and the policy's the dearest."""
    client.put_model(name, kind="list", k=2, value="price", holdout=0.5, seed=1)
    prices = {"spoon": 2, "cup": 4, "sencha": 5, "teapot": 6, "samovar": 200}
    client.put_items(name, [{"id": item, "features": {"price": price}} for item, price in prices.items()])
    for placement in ("home", "<b>basket</b>"):
        replies = client.recommend_batch([Recommend(name, placement=placement)] * 100)
        client.feedback_batch([Feedback(name, each.decision_id, each.ids[:1]) for each in replies])
    for _ in range(5):
        client.interact(name, ["teapot", "sencha"])
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/dashboard#{name}")

    expect(tile(page, "Value a decision").locator(".figure")).to_have_text("200")
    expect(page.locator("#lift .good")).to_contain_text(re.compile("Value a decision.*200 against 2:"))
    expect(page.locator("#placements td:first-child")).to_have_text(["<b>basket</b>", "home"])
    expect(page.locator("#placements tbody tr").last).to_contain_text(re.compile(r"100%200\+9,900%"))
    assert cut_off(page, "#placements td, .figure") == []

    page.get_by_label("History").fill("cup\nteapot\n")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#answer h3")).to_have_text(["1. samovar", "2. sencha"])
    expect(page.locator("#answer .choice").last).to_contain_text("(history) teapot")


def test_ids_and_feature_names_read_as_they_were_written(page, server, client, name):
    ids = [f"{'catalogue/2027/spring/' * 5}{end}" for end in ("a", "b")] + ["12 שלום!"]
    client.put_model(name, kind="list", k=3, seed=1)
    client.put_items(
        name, [{"id": each, "features": {"v1.2[x]": at, "dir": f"C:\\.{at}"}} for at, each in enumerate(ids)]
    )

    def click(item):
        replies = client.recommend_batch([Recommend(name)] * 30)
        client.feedback_batch([Feedback(name, each.decision_id, [item]) for each in replies])

    click(ids[0])
    page.goto(f"{server.url}/dashboard/#{name}")
    expect(page.locator("#features")).to_contain_text("v1.2[x]")
    expect(page.locator("#features")).to_contain_text("dir=C:\\.0")
    assert sorted(page.locator("#favourites bdi").all_inner_texts()) == sorted(ids)
    assert cut_off(page, ".bar > span") == []
    expect(page.locator("#favourites bdi", has_text="12 ")).to_have_css("direction", "rtl")

    page.locator("#favourites bdi", has_text=ids[1]).select_text()
    for _ in range(3):
        click(ids[1])
    refresh(page)
    expect(tile(page, "Decisions")).to_contain_text("120")
    assert page.evaluate("String(getSelection())") == ids[1]


def test_a_network_with_markup_and_feedback_that_stopped(page, server, client, name):
    client.put_model(name, kind="route", policy="ucb1", feedback_window_s=1)
    client.put_graph(name, [{"id": MARKUP, "source": MARKUP, "target": "<b>"}], directed=False)
    client.observe(name, decision_id=1, shown=[MARKUP], delivered=False)
    for _ in range(25):
        client.recommend(name, source=MARKUP, destination="<b>")
    page.goto(f"{server.url}/dashboard#{name}")

    expect(page.locator("#network text").last).to_have_text("<b>")
    expect(page.locator("#weakest")).to_contain_text(MARKUP)
    expect(page.locator("#network-panel").locator("a, img, b")).to_have_count(0)
    expect(page.locator("#lift")).to_contain_text("give the model a holdout")
    expect(page.locator("#model-notices")).to_contain_text("Feedback has stopped")
    expect(tile(page, "No outcome")).to_contain_text("25")


def test_a_dead_twin_among_1300_links_is_listed_drawn_and_found(page, server, client, name):
    ends = [(at, at + step) for at in range(650) for step in (1, 26)]
    links = [{"id": f"link-{at}", "source": f"n{a}", "target": f"n{b}"} for at, (a, b) in enumerate(ends)]
    client.put_model(name, kind="route", seed=1)
    client.put_graph(name, [{"id": "dead", "source": "n300", "target": "n301"}, *links], directed=False)
    for at in range(20):
        client.observe(
            name, decision_id=at, shown=[f"link-{2 * (30 * at + hop)}" for hop in range(30)], delivered=True
        )
    client.observe(name, decision_id="fluke", shown=["link-8"], failed_at="link-8")
    for at in range(3):
        client.observe(name, decision_id=f"probe-{at}", shown=["dead"], failed_at="dead")
    page.goto(f"{server.url}/dashboard#{name}")

    for listed in ("weakest", "failing"):
        expect(page.locator(f"#{listed} tbody tr").first).to_have_text(
            re.compile("dead n300 – n301.*3 of 3.* ago")
        )
    drawn, dead = page.locator("#network [data-link]"), page.locator("#network [data-link].bad")
    expect(drawn).to_have_count(1_301)
    expect(dead).to_have_attribute("data-link", "dead")
    assert drawn.last.get_attribute("data-link") == "dead"  # on top
    assert dead.get_attribute("d") != page.locator("#network [data-link=link-600]").get_attribute("d")

    def length():
        return dead.evaluate("path => path.getTotalLength()")

    whole = length()
    page.get_by_label("Zoom in").click()
    assert length() > 1.2 * whole
    page.get_by_label("Show all").click()
    assert length() == whole
    page.locator("#weakest").get_by_label("Show dead on the map").click()
    assert length() > 2 * whole
    page.get_by_label("Find a link or node").fill("N649 ")
    expect(page.locator("#found-title")).to_have_text("4 links found")
    expect(page.locator("#network text", has_text="n649")).to_be_visible()

    page.get_by_label("From", exact=True).fill("n300")
    page.get_by_label("To", exact=True).fill("n301")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#answer h3")).to_have_text("1. link-600 n300 → n301")
    page.set_viewport_size(PHONE)
    assert cut_off(page, "#link-lists td, #answer h3") == []


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A server with keys, on a Redis that the tests may break."""
    folder, keys = (
        tmp_path_factory.mktemp("own"),
        {"C3BANDIT_ADMIN_KEY": "admin", "C3BANDIT_READ_KEY": "read"},
    )
    with (
        RedisServer(folder / "redis") as redis,
        Server(folder, "--redis-url", redis.url, **keys) as server,
        Client(server.url, "admin", timeout_s=60, retries=0) as client,
    ):
        yield redis, server, client


def log_in(page, key="read"):
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_role("button", name="Open the dashboard").click()


def test_the_key_the_empty_states_and_a_question_that_leaves_no_trace(page, own, visit):
    _, server, client = own
    assert page.goto(f"{server.url}/dashboard/").status == 401
    assert server.http.get("/dashboard/models").status_code == 401
    for key, words in (("wrong", "That key does not open"), ("read", "No models yet")):
        log_in(page, key)
        expect(page.get_by_text(words)).to_be_visible()

    client.put_model("shop", kind="list")
    page.reload()
    expect(page.get_by_text("Redis keeps no append-only file")).to_be_visible()
    page.get_by_role("link", name="shop").click()
    expect(page.locator("#first-decision")).to_contain_text('"model":"shop"')

    visit(client, "shop", 20, k=2)
    refresh(page)
    before, explain = client.get_model("shop"), page.get_by_role("button", name="Explain")
    page.get_by_label("User").fill("u7")
    page.get_by_label("Context").fill("{age: 2}")
    explain.click()
    expect(page.locator("#answer")).to_contain_text("must be JSON")
    page.get_by_label("Context").fill('{"age": 2}')
    explain.click()
    expect(page.locator("#answer")).to_contain_text("C3BANDIT_ADMIN_KEY")
    page.get_by_label("Admin key").fill("admin")
    explain.click()
    best = client.recommend("shop", {"age": 2}, user="u7", record=False).ids
    expect(page.locator("#answer h3 bdi")).to_have_text(list(map(str, best)))
    expect(page.locator("#answer")).to_contain_text("price")
    page.get_by_label("Context").fill('{"age": ["x", 1]}')
    explain.click()
    expect(page.locator("#answer p.problem")).to_contain_text("age")
    refresh(page)
    expect(page.locator("#model-notices .notice")).to_have_count(0)
    assert client.get_model("shop") == before


def test_problems_come_first_and_every_model_can_be_reached(page, own):
    _, server, client = own
    for name in [*(f"m{number:02}" for number in range(30)), "zebra"]:
        client.put_model(name, kind="list")
    with pytest.raises(Error, match="empty"):
        client.recommend("zebra")
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/dashboard")
    log_in(page)
    names = page.locator(".card h2")
    expect(page.locator(".card").first).to_contain_text(re.compile("zebra.*Requests are refused"))
    expect(page.locator("#summary")).to_contain_text("1 with a problem")
    seen = names.all_inner_texts()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#page")).to_have_text("Page 2 of 2")
    assert sorted(seen + names.all_inner_texts()) == [each.name for each in client.list_models()]

    page.get_by_role("link", name="m29").click()
    expect(page.locator("#name")).to_have_text("m29")
    assert page.evaluate("scrollY") == 0
    page.go_back()
    page.get_by_label("Find a model").fill(" Zeb ")
    expect(names).to_have_text(["zebra"])
    names.click()
    expect(page.locator("#model-notices")).to_contain_text("The catalogue is empty")
    expect(page.locator("#model-notices")).to_be_in_viewport()


def test_outages_say_what_still_works_and_how_old_the_figures_are(page, own, visit):
    redis, server, client = own
    visit(client, "held", 3, k=2)
    page.goto(f"{server.url}/dashboard#held")
    log_in(page)
    expect(page.locator("#status")).to_have_text("Live")

    redis.client.config_set("maxmemory", 1)
    assert not client.recommend("held").recorded
    refresh(page)
    expect(page.locator("#status")).to_have_text("Not learning")
    expect(page.locator("#trouble")).to_contain_text("Redis is full")
    expect(page.locator("#model-notices")).to_contain_text("Decisions went unrecorded")

    redis.kill()
    refresh(page)
    expect(page.locator("#trouble")).to_contain_text(
        re.compile(r"still answers for it.*figures below are from \d")
    )
    expect(page.locator("#tiles")).to_be_visible()
    page.evaluate("location.hash = 'another'")
    expect(page.locator("#trouble")).to_contain_text("refuses every request for it")
    expect(page.locator("#tiles")).to_be_hidden()

    server.stop()
    expect(page.get_by_text("The server is not answering")).to_be_visible()
