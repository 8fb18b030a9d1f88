"""The server's options."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_PREFIX = "c3bandit"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Config:
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    redis_url: str | None = field(default=None, repr=False)
    redis_replicas: int | None = None  # None waits for one replica once any has been seen
    data_dir: Path | None = None  # None is the user's data folder
    allow_hosts: tuple[str, ...] = ()
    max_in_flight: int = 1_024
    log_level: str = "info"
    admin_key: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    read_key: str | None = field(default=None, repr=False)
    is_durable: bool = True  # whether the private Redis syncs before each reply; a throwaway one need not
    redis_prefix: str = DEFAULT_PREFIX
    allow_origins: tuple[str, ...] = ()  # whose pages may send feedback by token

    @property
    def has_keys(self) -> bool:
        return bool(self.admin_key or self.api_key or self.read_key)
