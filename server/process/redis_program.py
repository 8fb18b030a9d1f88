"""Finds a Redis server program, or installs one."""

import asyncio
import fcntl
import logging
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import platformdirs

from ...protocol import Error

logger = logging.getLogger("c3bandit")


def find_redis() -> Path:
    """Valkey, or Redis 7.0 or later, from PATH; or else conda-forge's Valkey."""
    for name in ("valkey-server", "redis-server"):
        if path := shutil.which(name):
            banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
            if (major := re.search(r"v=(\d+)", banner)) and int(major[1]) >= 7:
                return Path(path)
    return conda_program("valkey-server", "valkey-server")


def conda_program(package: str, program: str) -> Path:
    """A program from a conda-forge package, which is installed into the user's cache the first time."""
    try:
        prefix = (cache := platformdirs.user_cache_path("c3bandit")) / package
        if (prefix / "installed").exists():  # the cache may be read-only
            return prefix / "bin" / program
        cache.mkdir(parents=True, exist_ok=True)
        lock = (cache / f"{package}.lock").open("w")
    except (OSError, RuntimeError) as error:  # the second is for a user with no home
        raise Error("unavailable", f"Cannot install {package} ({error}); put {program} on PATH") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            logger.warning("Installing %s from conda-forge into %s; this happens once", package, prefix)
            try:
                with tempfile.TemporaryDirectory(dir=cache) as downloads:
                    asyncio.run(_install(package, prefix, Path(downloads)))
            except Exception as error:  # rattler's errors share no base class
                raise Error(
                    "unavailable", f"Could not install {package} ({error}); put {program} on PATH"
                ) from None
            (prefix / "installed").touch()
    return prefix / "bin" / program


async def _install(package: str, prefix: Path, downloads: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
