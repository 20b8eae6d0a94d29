"""Who sent a request."""

import os
import secrets
import time
from functools import lru_cache

from starlette.requests import Request

from lakemill.seeds.names import matches
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.settings import Settings
from lakemill.ui.web.users import Role, User, Users, digest
from lakemill.warehouse.identity import this_login

COOKIE = "lakemill_session"
SESSION_SECONDS = 12 * 3600
MOST_SESSIONS = 10_000
GROUP_SECONDS = 300


class Identities:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.users = settings, Users(settings.project)
        self._sessions: dict[str, tuple[str, float]] = {}

    def of(self, request: Request) -> User:
        if self.settings.auth == "none":
            return User(this_login(), "admin")
        if self.settings.auth == "databricks":
            return self._forwarded(request)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._holder(digest(token.strip()))
        key, until = self._sessions.get(request.cookies.get(COOKIE, ""), ("", 0))
        return self._holder(key if time.time() < until else "")

    def sign_in(self, token: str) -> str:
        """Returns a session's id, so that the browser never keeps the token itself."""
        self._holder(key := digest(token.strip()))
        if len(self._sessions) >= MOST_SESSIONS:
            self._sessions.pop(next(iter(self._sessions)), None)
        self._sessions[session := secrets.token_urlsafe(32)] = key, time.time() + SESSION_SECONDS
        return session

    def sign_out(self, request: Request) -> None:
        self._sessions.pop(request.cookies.get(COOKIE, ""), None)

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

        def is_among(entries: tuple[str, ...]) -> bool:
            own = {group.casefold() for group in groups}
            return any(
                matches(each.casefold(), name.casefold()) or each.casefold() in own for each in entries
            )

        role: Role = "editor" if is_among(self.settings.editors) else "reader"
        return User(name, "admin" if is_among(self.settings.admins) else role, groups)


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
