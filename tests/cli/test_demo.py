import json
import shlex
import signal
import socket
import subprocess

import httpx
import psutil

from support.processes import COMMAND, environment, eventually, run


def test_the_demo_beats_its_baselines_and_leaves_nothing(tmp_path):
    command, env = [COMMAND, "demo", "--port", "0"], environment(TMPDIR=str(tmp_path))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as demo:
        try:
            dashboard = demo.stdout.readline().split()[-1]
            curl = shlex.split(next(line for line in demo.stdout if "curl" in line))
            assert len(httpx.post(curl[1], json=json.loads(curl[-1]), timeout=60).json()["items"]) == 8

            def proven():
                cards = httpx.get(f"{dashboard}/models", timeout=60).json()["cards"]
                return sum(card["lifts"].get("reward", {"low": 0})["low"] > 0 for card in cards) == 2

            eventually(proven, 300)
            family = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert family
    assert not psutil.wait_procs(family, 30)[1]
    assert not list(tmp_path.iterdir())


def test_a_taken_port_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("demo", "--port", taken.getsockname()[1])
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("c3bandit: Cannot listen")
