"""What the endpoints share, and how they ask for it and for a role."""

import shutil
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from filelock import FileLock, Timeout

from lakemill.errors import LakemillError
from lakemill.ui.web.draft_checker import DraftChecker
from lakemill.ui.web.identity import Identities
from lakemill.ui.web.jobs import Jobs
from lakemill.ui.web.journal import Journal
from lakemill.ui.web.listing import Listing
from lakemill.ui.web.mirror import Mirror
from lakemill.ui.web.proposals import Proposals
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.reports import Reports
from lakemill.ui.web.saved_seeds import SavedSeeds
from lakemill.ui.web.settings import Settings
from lakemill.ui.web.unrun import Unrun
from lakemill.ui.web.users import Role, User
from lakemill.ui.web.viewer import Viewer

FOLLOW_SECONDS = 30
SAVE_WAIT_SECONDS = 30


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
        self.saved, self.unrun = SavedSeeds(self.project), Unrun(self.project)
        self.proposals = Proposals(self.project, settings.remote)
        self._closed = threading.Event()
        if settings.review:
            threading.Thread(target=self._keep_following, daemon=True).start()

    @contextmanager
    def seeds_lock(self) -> Iterator[None]:
        """While it is held, the app changes no seed."""
        self.project.store.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.project.store / "saving.lock")
        try:
            lock.acquire(SAVE_WAIT_SECONDS)
        except Timeout:
            raise Refusal(503, "A deployment or another save is under way. Try again when it ends.") from None
        try:
            yield
        finally:
            lock.release()

    def follow_main_line(self) -> None:
        proposals = self.proposals
        try:
            base = proposals.fetch()
            proposals.read_states(base)
            with self.jobs.between_runs() as is_idle:
                if is_idle:
                    with self.seeds_lock():
                        proposals.follow(base)
            proposals.notice = ""
        except (LakemillError, OSError) as error:
            proposals.notice = f"These seeds may be behind the main line: {error}"

    def _keep_following(self) -> None:
        self.follow_main_line()
        while not self._closed.wait(FOLLOW_SECONDS):
            self.follow_main_line()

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
        self._closed.set()
        self.jobs.stop_all()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._claim.release()


async def _context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


def require(user: User, role: Role, domain: str = "") -> User:
    """With no domain, the role is needed in all."""
    if not user.may(role, domain):
        where = f" in {domain}" if domain else " in every domain" if user.domains and role != "admin" else ""
        raise Refusal(
            403, f"This needs the role {role}{where}. {user.name} has: {', '.join(user.roles) or 'none'}."
        )
    return user


def _having(role: Role) -> Callable[[Request], Awaitable[User]]:
    """In some domain. An endpoint that is about one then asks `require`."""

    async def user(request: Request) -> User:
        found: User = request.state.user
        return found if found.may_somewhere(role) else require(found, role)

    return user


Context = Annotated[AppContext, Depends(_context)]
Reader = Annotated[User, Depends(_having("reader"))]
Editor = Annotated[User, Depends(_having("editor"))]
Admin = Annotated[User, Depends(_having("admin"))]


def _viewer(context: Context, user: Reader) -> Viewer:
    return Viewer(context, user)


Viewing = Annotated[Viewer, Depends(_viewer)]
