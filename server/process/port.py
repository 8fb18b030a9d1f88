"""Opens the server's port."""

import socket

from ...protocol import Error


def listen(host: str, port: int) -> socket.socket:
    """Listening at once makes an early caller wait for the workers, not fail."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise Error(
            "invalid_request", f"Cannot listen on {host} port {port}: {reason}; pass another --port or --host"
        ) from None
