"""Signing in and out."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from lakemill.seeds.reading import domain_names
from lakemill.ui.web.context import Context, Reader
from lakemill.ui.web.identity import COOKIE
from lakemill.ui.web.sessions import SESSION_SECONDS

router = APIRouter(tags=["Session"])


class SignIn(BaseModel):
    token: str


@router.get("/me")
def me(context: Context, user: Reader) -> dict[str, Any]:
    """Who you are, and how this server is set up."""
    settings, project = context.settings, context.project
    names = domain_names(project)
    return {
        "name": user.name,
        "role": user.role,
        "auth": settings.auth,
        "review": settings.review,
        "project": project.root.name,
        "target": project.target,
        "domains": [name for name in names if user.may("reader", name)],
        "roles": user.domains,
        "notice": context.proposals.notice if user.may_somewhere("editor") else "",
    }


@router.post("/session", status_code=204)
def sign_in(body: SignIn, request: Request, response: Response, context: Context) -> None:
    """Exchange a token for a browser's cookie."""
    is_tls = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    session = context.identities.sign_in(body.token)
    response.set_cookie(COOKIE, session, SESSION_SECONDS, httponly=True, samesite="strict", secure=is_tls)


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, context: Context) -> None:
    """End the browser's session."""
    context.identities.sign_out(request)
    response.delete_cookie(COOKIE)
