"""The server's logs: a JSON object a line, on standard error."""

import sys
from typing import Any

_JSON = {
    "()": "pythonjsonlogger.json.JsonFormatter",
    "fmt": "%(levelname)s %(name)s %(process)d %(message)s",
    "rename_fields": {"levelname": "level", "name": "logger", "process": "pid", "exc_info": "exception"},
    "timestamp": "time",
}


def log_config(level: str) -> dict[str, Any]:
    """A `logging.config.dictConfig` for the server and its workers. A terminal gets the bare messages."""
    is_plain = sys.stderr.isatty() and level != "debug"  # what is logged at debug lies in its fields
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {} if is_plain else dict(_JSON)},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "loggers": {"c3bandit": {"level": level.upper()}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
    }
