"""Starts the server: its socket, its Redis and its workers."""

import asyncio
import dataclasses
import functools
import logging
import logging.config
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import ExitStack

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from ...protocol import Error
from ..config import Config, is_loopback
from ..http.app import create_app
from ..monitoring.workers import shared_folder
from ..storage.database import Database, Unreachable
from ..storage.store import Store
from .kernels import load_kernels
from .logs import log_config
from .port import listen
from .private_redis import private_redis

_DRAIN_S = 30

logger = logging.getLogger("c3bandit")


def serve(config: Config) -> None:
    """Run until SIGINT or SIGTERM, then finish the requests in flight and stop."""
    if not is_loopback(config.host) and not config.has_keys:
        raise Error(
            "invalid_request",
            f"Listening on {config.host} would let anyone in; set C3BANDIT_ADMIN_KEY, and C3BANDIT_API_KEY "
            "and C3BANDIT_READ_KEY for callers that need less",
        )
    logging.config.dictConfig(logs := log_config(config.log_level))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # unwind, so that the private Redis is stopped
    with ExitStack() as stack:
        listener = stack.enter_context(listen(config.host, config.port))
        if config.redis_url is None:
            config = dataclasses.replace(
                config, redis_url=stack.enter_context(private_redis(config.data_dir, config.is_durable))
            )
        asyncio.run(_check_redis(config))
        stack.enter_context(shared_folder(config.workers))
        logger.info("Loading the numeric kernels; the first start compiles them, which takes up to a minute")
        load_kernels()  # here, so that workers do not all compile at once
        options = uvicorn.Config(
            functools.partial(_worker, config),
            factory=True,
            workers=config.workers,
            loop="uvloop",
            http="httptools",
            ws="none",
            lifespan="on",
            log_config=logs,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_DRAIN_S,
            timeout_worker_healthcheck=20,  # also the longest that a dead worker can go unnoticed
        )
        host = f"[{config.host}]" if ":" in config.host else config.host
        logger.info("Serving on http://%s:%d; see /docs and /dashboard", host, listener.getsockname()[1])
        if config.workers == 1:
            uvicorn.Server(options).run([listener])
        else:
            Multiprocess(options, [listener]).run()


async def _check_redis(config: Config) -> None:
    database = Database(config.redis_url or "", config.redis_replicas)
    try:
        await (store := Store(database, config.redis_prefix)).open()
        await store.upgrade_all()
    except Unreachable as error:
        raise Error("unavailable", f"Cannot use the Redis at --redis-url: {error.cause}") from None
    finally:
        await database.close()
    if config.is_durable and (health := database.health):
        safe = health.persistence == "always"
        logger.log(
            logging.INFO if safe else logging.WARNING,
            "Using %s (%s) with persistence '%s' and %d replicas%s",
            health.version,
            health.topology,
            health.persistence,
            health.replicas,
            ""
            if safe
            else "; a crash of Redis can lose feedback without appendonly yes and appendfsync always",
        )
        if not health.knows_eviction:
            logger.warning("Redis does not show its maxmemory-policy; an allkeys-* one would lose models")


def _worker(config: Config) -> ASGIApp:
    if parent := multiprocessing.parent_process():

        def follow_parent() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)  # an orphan would keep the port

        threading.Thread(target=follow_parent, daemon=True).start()
    return create_app(config)
