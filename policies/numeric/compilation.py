"""Compiles kernels with numba, and keeps the machine code for the next start."""

import atexit
import gc
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event
from xxhash import xxh3_64_hexdigest

F = TypeVar("F", bound=Callable[..., Any])

# numba notices a change only in a kernel's own file, not in what it calls, so all sources name the folder.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))


def _writable_cache() -> str | None:
    """The user's cache or, where that is read-only, a temporary copy that child processes share."""
    with suppress(OSError, RuntimeError):  # the second is for a user with no home
        if (cache := _users_cache()).is_absolute():
            cache.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=cache).close()
            return str(cache)
    with suppress(OSError):
        os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="c3bandit-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        with suppress(OSError, RuntimeError):
            for path in _users_cache().glob("*/*"):  # numba reads no cache that it cannot write
                (target := Path(folder, path.parent.name)).mkdir(exist_ok=True)
                shutil.copyfile(path, target / path.name)
        return folder
    return None


def _users_cache() -> Path:
    return platformdirs.user_cache_path("c3bandit") / "kernels" / xxh3_64_hexdigest(_SOURCES)


_config: Any = numba.config  # pyright: ignore[reportPrivateImportUsage]
_CACHE = _config.CACHE_DIR or _writable_cache()


class _FewCollections(event.Listener):
    """The compiler makes millions of objects, and searching them for garbage is an eighth of its work."""

    def __init__(self) -> None:
        self._thresholds: list[tuple[int, int, int]] = []  # compilations nest

    def on_start(self, event: object) -> None:
        self._thresholds.append(usual := gc.get_threshold())
        gc.set_threshold(usual[0] and max(usual[0], 100_000))

    def on_end(self, event: object) -> None:
        gc.set_threshold(*self._thresholds.pop())


event.register("numba:compile", _FewCollections())


def compiled(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached. Give a kernel one set of types: processes that save different ones clash.

    Other threads run while a kernel does, so that a server can score a large catalogue in one.
    """

    def decorate(function: F) -> F:
        chosen, _config.CACHE_DIR = _config.CACHE_DIR, _CACHE
        try:
            return numba.njit(cache=bool(_CACHE), nogil=True, **options)(function)  # pyright: ignore[reportReturnType]
        finally:
            _config.CACHE_DIR = chosen

    return decorate
