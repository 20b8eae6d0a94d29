"""Who sent a request."""

import os
import time
from functools import lru_cache

from starlette.requests import Request

from lakemill.seeds.names import matches
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.sessions import Sessions
from lakemill.ui.web.settings import Settings
from lakemill.ui.web.users import User, Users, digest, read_roles
from lakemill.warehouse.identity import this_login

COOKIE = "lakemill_session"
GROUP_SECONDS = 300


class Identities:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.users = settings, Users(settings.project)
        self.sessions = Sessions(settings.project)

    def of(self, request: Request) -> User:
        if self.settings.auth == "none":
            return User(this_login(), "admin")
        if self.settings.auth == "databricks":
            return self._forwarded(request)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._holder(digest(token.strip()))
        return self._holder(self.sessions.token_key(request.cookies.get(COOKIE, "")))

    def sign_in(self, token: str) -> str:
        """Returns a session's id, so that the browser never keeps the token itself."""
        self._holder(key := digest(token.strip()))
        return self.sessions.begin(key)

    def sign_out(self, request: Request) -> None:
        self.sessions.end(request.cookies.get(COOKIE, ""))

    def _holder(self, key: str) -> User:
        if user := self.users.read().get(key):
            return user
        raise Refusal(401, "Sign in with a valid token. A program sends it as `Authorization: Bearer TOKEN`.")

    def _forwarded(self, request: Request) -> User:
        headers = request.headers
        name = headers.get("x-forwarded-email") or headers.get("x-forwarded-preferred-username")
        if not name:
            raise Refusal(401, "Databricks named no user. Open the app by its address in the workspace.")
        groups: tuple[str, ...] = ()
        if token := headers.get("x-forwarded-access-token"):
            groups = _groups(token, int(time.time() // GROUP_SECONDS))

        own, settings = {group.casefold() for group in groups}, self.settings
        given = {"reader": settings.readers or ("*",), "editor": settings.editors, "admin": settings.admins}
        role, domains = read_roles(
            [
                f"{domain}{sign}{role}"
                for role, entries in given.items()
                for domain, sign, who in (entry.casefold().rpartition("=") for entry in entries)
                if matches(who, name.casefold()) or who in own
            ]
        )
        return User(name, role, groups, domains)


@lru_cache(maxsize=1024)
def _groups(token: str, period: int) -> tuple[str, ...]:
    """Asked with the user's own token. When the workspace does not say, the user is in none."""
    try:
        from databricks.sdk import WorkspaceClient
        from databricks.sdk.config import Config

        host = os.environ["DATABRICKS_HOST"]
        config = Config(host=host, token=token, auth_type="pat", retry_timeout_seconds=10)
        return tuple(
            group.display or "" for group in WorkspaceClient(config=config).current_user.me().groups or ()
        )
    except Exception:
        return ()
