"""Compiles kernels with numba, and keeps the machine code for the next start."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from xxhash import xxh3_64_hexdigest

F = TypeVar("F", bound=Callable[..., Any])

# numba notices a change only in a kernel's own file, not in what it calls, so all sources name the folder.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_CACHE = platformdirs.user_cache_path("c3bandit") / "kernels" / xxh3_64_hexdigest(_SOURCES)


def compiled(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached. Give a kernel one set of types: processes that save different ones clash."""

    def decorate(function: F) -> F:
        config: Any = numba.config  # pyright: ignore[reportPrivateImportUsage]
        chosen, config.CACHE_DIR = config.CACHE_DIR, config.CACHE_DIR or str(_CACHE)
        try:
            return numba.njit(cache=True, **options)(function)  # pyright: ignore[reportReturnType]
        finally:
            config.CACHE_DIR = chosen

    return decorate
