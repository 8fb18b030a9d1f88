"""Keeps linear algebra on one thread, since LAPACK's rounding depends on their number."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Generator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield
