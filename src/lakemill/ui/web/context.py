"""What the endpoints share, and how they ask for it and for a role."""

import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from filelock import FileLock, Timeout

from lakemill.ui.web.draft_checker import DraftChecker
from lakemill.ui.web.identity import Identities
from lakemill.ui.web.jobs import Jobs
from lakemill.ui.web.journal import Journal
from lakemill.ui.web.listing import Listing
from lakemill.ui.web.mirror import Mirror
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.reports import Reports
from lakemill.ui.web.settings import Settings
from lakemill.ui.web.users import Role, User


class AppContext:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.project = settings, settings.project
        home = self.project.work / "serve"
        home.mkdir(parents=True, exist_ok=True)
        for left in home.glob("*.lock"):
            # The copies of a server that was killed.
            with suppress(Timeout, OSError):
                with FileLock(left, timeout=0):
                    shutil.rmtree(left.with_suffix(""), ignore_errors=True)
                left.unlink(missing_ok=True)
        self.folder = Path(tempfile.mkdtemp(dir=home))
        self._claim = FileLock(self.folder.with_suffix(".lock"), thread_local=False)
        self._claim.acquire()
        self.identities, self.jobs = Identities(settings), Jobs(self.project)
        self.journal, self.listing = Journal(self.project), Listing(self.project)
        self.mirror, self.reports = Mirror(self.project, self.folder / "mirror"), Reports(self.project)
        self.checker = DraftChecker(self.project, self.folder / "drafts")

    @contextmanager
    def aside(self, name: str, *, with_warehouse: bool = True) -> Iterator[str]:
        """The folder of a `worker.Aside`, with a warehouse in it. It lasts, and keeps dbt's parse warm."""
        folder = self.folder / name
        try:
            if with_warehouse:
                self.mirror.lend(folder / "lent" / self.project.database.name)
            yield str(folder)
        finally:
            shutil.rmtree(folder / "lent", ignore_errors=True)

    def close(self) -> None:
        self.jobs.stop_all()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._claim.release()


async def _context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


def require(user: User, role: Role) -> User:
    if not user.may(role):
        raise Refusal(403, f"This needs the role {role}, and {user.name} has the role {user.role}.")
    return user


def _having(role: Role) -> Callable[[Request], Awaitable[User]]:
    async def user(request: Request) -> User:
        return require(request.state.user, role)

    return user


Context = Annotated[AppContext, Depends(_context)]
Reader = Annotated[User, Depends(_having("reader"))]
Editor = Annotated[User, Depends(_having("editor"))]
Admin = Annotated[User, Depends(_having("admin"))]
