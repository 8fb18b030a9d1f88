import contextlib
import socket
import threading


class Proxy:
    """Forwards each new connection to the local port `target`.

    While `replies_to_drop` is above 0, a reply closes its connection.
    """

    def __init__(self, port):
        self.replies_to_drop = 0
        self.traps = {}  # bytes to look for in requests, and what to do once before passing them on
        self.target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _close(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, caller):
        with (
            caller,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.target)) as server,
        ):
            requests = threading.Thread(target=self._pump, args=[caller, server, False], daemon=True)
            requests.start()
            self._pump(server, caller, True)
            requests.join()

    def _pump(self, source, sink, is_reply):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**18):
                if is_reply and self.replies_to_drop > 0:
                    self.replies_to_drop -= 1
                    break
                for marker in [] if is_reply else list(self.traps):
                    if marker in data and (spring := self.traps.pop(marker, None)):
                        spring()
                sink.sendall(data)
        for each in (source, sink):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _close(listener):
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)
    listener.close()
