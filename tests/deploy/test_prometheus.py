"""The stack's Prometheus settings, alerts and Grafana queries, against a real Prometheus and the demo."""

import json
import math
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from c3bandit.server.process.redis_program import conda_program
from support.processes import COMMAND, Server, environment, eventually, free_port

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"
GRAFANA = json.loads((DEPLOY / "grafana" / "dashboards" / "c3bandit.json").read_text())
KEYS = {"C3BANDIT_ADMIN_KEY": "admin", "C3BANDIT_READ_KEY": "read"}


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with (
        Server(tmp_path_factory.mktemp("demo"), **KEYS) as server,
        running(COMMAND, "demo", "--url", server.url, env=environment(**KEYS)),
    ):
        yield server


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, demo):
    """With the stack's own settings, but for the address, the key's file and a quicker pace."""
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    settings = (DEPLOY / "prometheus" / "prometheus.yml").read_text().replace("15s", "1s")
    settings = settings.replace("server:8000", f"127.0.0.1:{demo.port}").replace("/run/secrets", str(folder))
    (folder / "prometheus.yml").write_text(settings)
    (folder / "read_key").write_text(KEYS["C3BANDIT_READ_KEY"])
    shutil.copy(ALERTS, folder)
    with (
        running(conda_program("prometheus", "prometheus"), f"--web.listen-address={address}", cwd=folder),
        httpx.Client(base_url=f"http://{address}/api/v1", timeout=60) as api,
    ):
        eventually(lambda: api.get("/rules").is_success)
        yield api


def promtool(*args, **options):
    if not shutil.which("promtool"):
        pytest.skip(
            "needs promtool on PATH, which comes with Prometheus but not with its conda-forge package"
        )
    result = subprocess.run(["promtool", *args], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def query(prometheus, expression):
    reply = prometheus.get("/query", params={"query": expression})
    assert reply.is_success, reply.text
    return [each for each in reply.json()["data"]["result"] if math.isfinite(float(each["value"][1]))]


@pytest.mark.parametrize("model", ["demo-movies", "demo-routes"])
def test_every_grafana_query_returns_data(prometheus, model):
    [variable] = GRAFANA["templating"]["list"]
    series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    eventually(lambda: model in [each["metric"][label] for each in query(prometheus, series)], 180)

    expressions = [target["expr"] for panel in GRAFANA["panels"] for target in panel.get("targets", [])]
    assert expressions
    for expression in expressions:
        filled = expression.replace("$model", model).replace("$__rate_interval", "1m")
        eventually(lambda filled=filled: query(prometheus, filled))


def test_the_alerts_load_and_name_metrics_that_exist(prometheus, demo):
    admin = {"authorization": "Bearer admin"}
    demo.http.put("/models/empty", json={"kind": "list"}, headers=admin)
    demo.http.post("/recommend", json={"model": "empty"}, headers=admin)  # a refusal, and so a problem
    [group] = prometheus.get("/rules").json()["data"]["groups"]
    names = set(re.findall(r"c3bandit_\w+", " ".join(rule["query"] for rule in group["rules"])))
    assert names
    for name in names:
        eventually(lambda name=name: query(prometheus, name), 180)


def test_the_metrics_follow_the_conventions(demo):
    def scrape():
        return demo.http.get("/metrics", headers={"authorization": "Bearer read"}).text

    eventually(lambda: "c3bandit_model_lift{" in scrape(), 180)
    promtool("check", "metrics", input=scrape())


def test_the_alerts_pass_their_unit_tests():
    promtool("test", "rules", ALERTS.with_suffix(".test.yml"))


def test_grafana_finds_its_data_source():
    provisioned = DEPLOY / "grafana" / "provisioning" / "datasources" / "prometheus.yml"
    [source] = yaml.safe_load(provisioned.read_text())["datasources"]
    assert {panel["datasource"]["uid"] for panel in GRAFANA["panels"] if "targets" in panel} == {
        source["uid"]
    }
