"""Browsers' sessions. They are in a file, so that a restart signs nobody out. Only hashes are kept."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock

from lakemill.project import Project
from lakemill.seeds.editing import write_file
from lakemill.ui.web.users import digest

SESSION_SECONDS = 12 * 3600
MOST_A_TOKEN = 50


class Sessions:
    def __init__(self, project: Project) -> None:
        self.path = project.work / "sessions.json"

    def token_key(self, session: str) -> str:
        """The hash of the token that began it. Blank for one that has ended."""
        return str(self._read().get(digest(session), [""])[0])

    def begin(self, token_key: str) -> str:
        session = secrets.token_urlsafe(32)
        with self._changing() as sessions:
            for old in [key for key, (token, _) in sessions.items() if token == token_key][
                : 1 - MOST_A_TOKEN
            ]:
                del sessions[old]
            sessions[digest(session)] = [token_key, time.time() + SESSION_SECONDS]
        return session

    def end(self, session: str) -> None:
        if self.token_key(session):
            with self._changing() as sessions:
                sessions.pop(digest(session), None)

    def _read(self) -> dict[str, Any]:
        try:
            return {
                key: each for key, each in json.loads(self.path.read_bytes()).items() if time.time() < each[1]
            }
        except (FileNotFoundError, ValueError, TypeError, AttributeError, LookupError):
            return {}

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        with FileLock(self.path.with_suffix(".lock")):
            sessions = self._read()
            yield sessions
            write_file(self.path, json.dumps(sessions).encode())
