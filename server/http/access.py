"""Who may call what."""

import hashlib
import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from ...protocol import Error
from ..config import Config, is_loopback
from .calls import CALLS

_OPEN = ("/healthz", "/readyz", "/docs", "/openapi.json", "/", "/dashboard/")
_OPEN_FOLDERS = ("/docs/", "/dashboard/static/")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()  # of equal length, so that a comparison tells nothing of the key's


class Access:
    def __init__(self, config: Config) -> None:
        keys = {"ADMIN": config.admin_key, "API": config.api_key, "READ": config.read_key}
        self._digests = {role: _digest(key.encode()) for role, key in keys.items() if key}
        self._is_local = is_loopback(config.host)
        self._allowed_hosts = {host.lower() for host in config.allow_hosts}
        self._is_own_host = lru_cache(64)(self._parse_host)

    def check_host(self, headers: dict[bytes, bytes]) -> None:
        """On loopback, keep out web pages that point a name of their own at us."""
        if self._is_local and not self._is_own_host(headers.get(b"host", b"localhost")):
            raise Error("forbidden", "The `Host` header is not this machine; name it with --allow-host")

    def check_origin(self, headers: dict[bytes, bytes]) -> None:
        """And the pages of other sites."""
        origin = headers.get(b"origin") if self._is_local else None
        if origin is not None and origin.partition(b"://")[2] != headers.get(b"host", b"localhost"):
            raise Error("forbidden", "The `Origin` header is another site; call this server from a backend")

    def _parse_host(self, host: bytes) -> bool:
        try:
            name = urlsplit(f"//{host.decode()}").hostname or ""
        except ValueError:
            return False
        return b"@" not in host and (is_loopback(name) or name in self._allowed_hosts)

    def check_key(self, path: str, headers: dict[bytes, bytes]) -> None:
        if not self._digests or path in _OPEN or path.startswith(_OPEN_FOLDERS):
            return
        is_read = path in ("/metrics", "/dashboard") or path.startswith("/dashboard/")
        needed = "API" if path in CALLS else "READ" if is_read else "ADMIN"
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        digest = _digest(key.strip())
        roles = [role for role, known in self._digests.items() if hmac.compare_digest(digest, known)]
        if scheme.lower() != b"bearer" or not roles:
            raise Error("unauthorized", f"Send `Authorization: Bearer` with C3BANDIT_{needed}_KEY")
        if needed not in roles and "ADMIN" not in roles:
            raise Error("forbidden", f"This key does not allow that; send C3BANDIT_{needed}_KEY")
