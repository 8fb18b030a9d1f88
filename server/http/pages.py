"""The endpoints for metrics and the dashboard."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from ..monitoring import views
from ..monitoring.history import STEPS_S
from ..monitoring.metrics import scrape
from .endpoints import ModelName, respond, service_of
from .openapi import described

Span = Literal["15m", "6h", "7d"]

_STEP_S = dict(zip(get_args(Span), STEPS_S, strict=True))
_FOLDER = Path(views.__file__).parent / "static"
_FILES = StaticFiles(directory=_FOLDER, packages=[("plotly", "package_data")])
_PAGE_HEADERS = {
    # The chart library sets styles inline.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "cache-control": "no-store",
}

router = APIRouter()


@router.get("/metrics", **described("health", "text/plain"))
async def metrics(request: Request) -> Response:
    """For Prometheus. It answers while Redis is down, with what this server knows by itself."""
    return Response(await scrape(service_of(request)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("dashboard")


@router.get("/dashboard/", include_in_schema=False)
async def dashboard_as_a_folder() -> Response:
    return RedirectResponse("../dashboard")


@router.get("/dashboard", **described("health", "text/html"))
async def dashboard(request: Request) -> Response:
    """A page that shows how each model is doing. It asks for the key if the server has one."""
    if request.scope.get("lacks_key"):
        return FileResponse(_FOLDER / "index.html", 401, _PAGE_HEADERS | {"www-authenticate": "Bearer"})
    return FileResponse(_FOLDER / "index.html", headers=_PAGE_HEADERS)


@router.get("/dashboard/static/{file}", include_in_schema=False)
async def static_file(request: Request, file: str) -> Response:
    if not file.endswith((".js", ".css")):
        raise HTTPException(404)
    response = await _FILES.get_response(file, request.scope)
    response.headers["cache-control"] = "no-cache"  # an upgrade must not mix old files with new
    return response


@router.get("/dashboard/models", include_in_schema=False)
async def overview(
    request: Request, match: str = "", page: Annotated[int, Query(ge=0)] = 0, span: Span = "15m"
) -> Response:
    return respond(request, await views.overview(service_of(request), match, page, _STEP_S[span]))


@router.get("/dashboard/models/{name}", include_in_schema=False)
async def detail(request: Request, name: ModelName, span: Span = "15m", link: str = "") -> Response:
    return respond(request, await views.detail(service_of(request), name, _STEP_S[span], link))
