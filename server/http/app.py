"""The app factory: FastAPI behind our middleware, with every refusal as a problem document."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from ...policies.warm_up import warm_up
from ...protocol import Error
from ..config import Config
from ..service import Service
from . import codecs, openapi, pages
from .calls import Calls
from .endpoints import as_response, health, router
from .middleware import Middleware
from .parsing import Parser

_THREADS = 32  # a model or a size of body takes one or two, and the others must not wait for them
_METHODS = ("GET", "PUT", "PATCH", "POST", "DELETE")
_DESCRIPTION = (
    "Ask for a ranked list or a route, report where the user clicked or the packet failed, and the next "
    "answer is better. Every JSON body may also be MessagePack. The examples work in this order: create the "
    "model of the example's name, store its items or graph, recommend, then give feedback."
)


def create_app(config: Config) -> ASGIApp:
    service = Service(config)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warm_up()
        codecs.warm_up()
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        threadpool_limits(1)  # threads only slow small matrices down
        sys.setswitchinterval(0.0005)  # so that a large request in a thread leaves room for the others
        gc.freeze()  # a full collection over the imported libraries would stall requests
        gc.set_threshold(20_000)  # and so would frequent small ones during a large request
        async with service.running():
            yield

    app = FastAPIOffline(
        title="c3bandit",
        version=version("c3bandit"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(
            (Error, HTTPException, RequestValidationError, ClientDisconnect, MemoryError), _refuse
        ),
    )
    app.state.service, app.state.parser = service, Parser()
    app.state.calls = Calls(service, app.state.parser)
    app.include_router(router)
    app.include_router(health)
    app.include_router(pages.router)
    openapi.complete(app)
    return Middleware(app, config, service, app.state.calls)


async def _refuse(request: Request, error: Exception) -> Response:
    allowed = []
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = Error("invalid_request", f"`{first['loc'][-1]}`: {first['msg']}")
    elif isinstance(error, HTTPException) and error.status_code == 405:
        allowed = [
            method
            for method in _METHODS
            if any(
                route.matches({**request.scope, "method": method})[0] == Match.FULL
                for route in request.app.routes
            )
        ]
        error = Error("method_not_allowed", f"This path takes {' or '.join(allowed)}")
    elif isinstance(error, HTTPException | ClientDisconnect):
        error = Error("not_found", "There is no such path; /docs lists them")
    response = as_response(codecs.refusal(codecs.as_error(error)))
    if allowed:
        response.headers["allow"] = ", ".join(allowed)
    return response
