"""What can be checked of the stack without a Docker engine."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from c3bandit.server.process.redis_program import conda_program
from support.processes import environment

ROOT = Path(__file__).parents[2]
SECRETS = {
    name: f"secret-{name}"
    for name in ("C3BANDIT_ADMIN_KEY", "C3BANDIT_API_KEY", "C3BANDIT_READ_KEY", "GRAFANA_PASSWORD")
}


def config(secrets):
    program = conda_program("docker-compose", "docker-compose")
    command = [program, "--env-file", "/dev/null", "--profile", "demo", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=environment(**secrets), capture_output=True, text=True)


def test_the_stack_is_valid_and_publishes_on_loopback_only():
    result = config(SECRETS)
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    published = {name: [port["host_ip"] for port in each.get("ports", [])] for name, each in services.items()}
    assert published == {name: ["127.0.0.1"] for name in ("server", "prometheus", "grafana")} | {
        "redis": [],
        "demo": [],
    }
    assert [name for name, each in services.items() if "storage" in each["networks"]] == ["redis", "server"]
    assert services["demo"]["profiles"] == ["demo"]
    mounts = [
        mount for each in services.values() for mount in each.get("volumes", []) if mount["type"] == "bind"
    ]
    assert mounts and all(Path(mount["source"]).is_dir() and mount["read_only"] for mount in mounts)


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    result = config(SECRETS | {name: ""})
    assert result.returncode != 0
    assert name in result.stderr


def test_the_build_context_holds_every_package():
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
    assert {f"!{folder}" for folder in folders} <= set((ROOT / ".dockerignore").read_text().splitlines())
