"""Starting where containers start: no writable home, Kubernetes' variables, an early stop and a full disk."""

import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from c3bandit.cli.main import app
from c3bandit.server.process import serve
from support.processes import Server, environment, eventually

KERNEL = """
import pwd, sys, tempfile
pwd.getpwuid = {}.__getitem__  # a user id that has no name
if sys.argv[1:]:
    tempfile.tempdir = sys.argv[1]
import c3bandit.cli.main
from c3bandit.server.http.codecs import JSON
print(JSON.count(b"[1, 2]").values)
"""


@pytest.mark.parametrize(("home", "has_tmp"), [("/dev/null", True), (None, True), ("/dev/null", False)])
def test_kernels_need_no_writable_home(tmp_path, home, has_tmp):
    """Not even root can make a folder in a file. That takes numba's place beside the sources too."""
    env = {"TMPDIR": str(tmp_path), **({"HOME": home} if home else {})}
    env["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator,UserWideCacheLocator"
    command = [sys.executable, "-c", KERNEL, *([] if has_tmp else ["/dev/null/tmp"])]
    assert subprocess.check_output(command, env=env) == b"3\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("given", "port"), [("tcp://10.0.0.1:80", 8000), ("81", 81), ("eighty", None)])
def test_the_address_that_kubernetes_sets_is_not_taken_for_the_port(monkeypatch, given, port):
    configs = []
    monkeypatch.setattr(serve, "serve", configs.append)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    result = CliRunner().invoke(app, ["serve"], env={"C3BANDIT_PORT": given})
    assert [each.port for each in configs] == ([port] if port else [])
    assert port or "not a port" in result.output


STOP_IN_A_CALLBACK = """
import os, signal, sys
from numba.core import codegen
from c3bandit.cli.main import main

compiled = codegen.CPUCodeLibrary._object_compiled_hook
def stop_then(*args):
    os.kill(os.getpid(), signal.SIGTERM)
    compiled(*args)
codegen.CPUCodeLibrary._object_compiled_hook = staticmethod(stop_then)
main()
"""


def test_sigterm_stops_the_first_compile_even_inside_llvm(tmp_path):
    command = [sys.executable, "-c", STOP_IN_A_CALLBACK, "serve", "--port", "0", "--data-dir", tmp_path]
    env = environment(NUMBA_CACHE_DIR=str(tmp_path / "kernels"))
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "Traceback" in result.stderr, "Serving" in result.stderr) == (0, False, False)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named_and_restarts_slow_down(tmp_path):
    with Server(tmp_path) as server:
        server.http.put("/models/m", json={"kind": "list"})
        [journal] = server.data_dir.glob("redis/appendonlydir/*.incr.aof")
        kept = journal.rename(tmp_path / "kept")
        journal.symlink_to("/dev/full")
        next(each for each in server.family if each.name().endswith("-server")).kill()
        eventually(
            lambda: server.http.get("/readyz").status_code == 503 and "again in 1.6 s" in server.log, 20
        )
        assert "No space left on device" in server.log
        kept.replace(journal)
        eventually(lambda: server.http.get("/readyz").is_success and server.http.get("/models/m").is_success)
