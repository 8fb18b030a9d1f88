"""Compiles or loads the numeric kernels as the server starts, and stays stoppable meanwhile."""

import signal
from typing import Any

from numba.core import event

from ...policies.warm_up import warm_up
from ..http import codecs


class _Stop(event.Listener):
    """Holds a signal until the compiler's next pass. LLVM's callbacks would swallow its exception."""

    def __init__(self) -> None:
        self._received: int | None = None
        self.handlers: dict[int, Any] = {
            number: signal.signal(number, self._hold) for number in (signal.SIGTERM, signal.SIGINT)
        }

    def _hold(self, number: int, _: object) -> None:
        self._received = number

    def on_start(self, event: object = None) -> None:
        if (number := self._received) and callable(handler := self.handlers[number]):
            self._received = None
            handler(number, None)

    def on_end(self, event: object = None) -> None:
        self.on_start()


def load_kernels() -> None:
    stop = _Stop()
    try:
        with event.install_listener("numba:run_pass", stop):
            warm_up()
            codecs.warm_up()
    finally:
        for number, handler in stop.handlers.items():
            signal.signal(number, handler)
    stop.on_end()
