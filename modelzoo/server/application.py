"""The routes, behind the guard, with every failure as a message that names its cause."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from modelzoo.errors import UserError
from modelzoo.server import live, pages, routes
from modelzoo.server.guard import MOST_BODY_BYTES, TOO_LARGE, Guard
from modelzoo.server.service import Service


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="mcu-modelzoo",
        version=version("mcu-modelzoo"),
        description="Decisions come from the C that gets flashed. An error has its cause as text in `detail`.",
        swagger_ui_parameters={"validatorUrl": None},
        favicon_url="/static/icon.svg",
    )
    app.state.service = service
    for module in (routes, live, pages):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BODY_BYTES)
    app.add_middleware(Guard, access=service.access)
    for kind in (HTTPException, RequestValidationError, UserError, DBAPIError, OSError):
        app.add_exception_handler(kind, _failure)
    return app


def _failure(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, detail = error.status_code, TOO_LARGE if error.status_code == 413 else error.detail
        case RequestValidationError():
            status, detail = 422, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
        case UserError():
            status, detail = 422, str(error)
        case DBAPIError():
            status, detail = 503, f"The database failed, and nothing was changed: {error.orig}."
        case _:
            status, detail = 503, f"The server could not read or write a file: {error}."
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api/"):
        return pages.page("error", status, code=status, detail=detail)
    return JSONResponse({"detail": detail}, status)
