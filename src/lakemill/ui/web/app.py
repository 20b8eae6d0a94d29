"""The FastAPI application."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lakemill.errors import LakemillError, UsageError
from lakemill.secrets import without_passwords
from lakemill.ui.advice import for_screen
from lakemill.ui.web.context import AppContext
from lakemill.ui.web.guard import Guard
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.routes import jobs, marts, onboarding, operations, seeds, session, tables
from lakemill.ui.web.settings import Settings


def application(settings: Settings) -> FastAPI:
    context = AppContext(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        context.close()

    # FastAPI's own pages of documentation load scripts from a CDN.
    app = FastAPI(
        title="lakemill", version=version("lakemill"), docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.state.context = context
    app.add_middleware(Guard, identities=context.identities)
    app.add_exception_handler(LakemillError, _refused)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(HTTPException, _reworded)
    app.add_exception_handler(OSError, _refused)
    # Guard checks the token. This tells OpenAPI of it.
    bearer = [Depends(HTTPBearer(auto_error=False))] if settings.auth == "token" else []
    for routes in (marts, tables, seeds, jobs, onboarding, operations, session):
        app.include_router(routes.router, prefix="/api", dependencies=bearer)
    app.add_api_route("/docs", lambda: RedirectResponse("/#/api"), include_in_schema=False)
    # Windows' registry may call it plain text, which browsers refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


async def _refused(request: Request, error: Exception) -> JSONResponse:
    body = {"message": for_screen(request.app.state.context.project, without_passwords(str(error)))}
    if isinstance(error, Refusal):
        return JSONResponse(body | error.details, error.http_status)
    return JSONResponse(body, 400 if isinstance(error, UsageError) else 503)


async def _reworded(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return JSONResponse({"message": error.detail}, error.status_code, error.headers)


async def _malformed(request: Request, error: Exception) -> JSONResponse:
    """FastAPI's own answer repeats the input, which may be a token."""
    assert isinstance(error, RequestValidationError)
    faults = [
        f"{'.'.join(map(str, fault['loc'][1:]))[:200] or 'body'}: {fault['msg']}"
        for fault in error.errors()[:5]
    ]
    return JSONResponse({"message": "; ".join(faults).encode(errors="replace").decode()}, 400)
