"""Opening sessions, and keeping idle ones so that many small tables share one connection."""

import atexit
import importlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tenacity import RetryCallState, Retrying, wait_exponential

from lakemill_sources.contract import SourceError
from lakemill_sources.sql.database import Database
from lakemill_sources.sql.login import Login

_READERS = {
    "sqlite": ("sqlite", "SQLite"),
    "postgres": ("postgres", "Postgres"),
    "postgresql": ("postgres", "Postgres"),
    "sqlserver": ("sqlserver", "SqlServer"),
    "mysql": ("mysql", "MySQL"),
    "mariadb": ("mysql", "MySQL"),
    "oracle": ("oracle", "Oracle"),
}

# Keyed by process too: a forked child must not speak on its parent's sockets.
_idle: defaultdict[tuple[int, Login], list[Database]] = defaultdict(list)
_lock = threading.Lock()


@contextmanager
def session(login: Login) -> Iterator[Database]:
    """A session inside a read. Any failure within comes out as a SourceError that holds no password."""
    database = None
    try:
        database = _resume(login) or _connect(login)
        yield database
        database.end()
        if database.reusable:
            with _lock:
                _idle[os.getpid(), login].append(database)
            database = None
    except SourceError:
        raise
    except Exception as error:
        doing = "read from" if database else "connect to"
        cause = " ".join(login.scrub(str(getattr(error, "orig", None) or error)).split())
        raise SourceError(f"Cannot {doing} {login}: {cause or type(error).__name__}") from None
    finally:
        if database:
            discard(database)


def discard(database: Database) -> None:
    with suppress(Exception):
        database.close()


@atexit.register
def close_idle() -> None:
    with _lock:
        for key in [key for key in _idle if key[0] == os.getpid()]:
            for database in _idle.pop(key):
                discard(database)


def _resume(login: Login) -> Database | None:
    while True:
        with _lock:
            if not (idle := _idle[os.getpid(), login]):
                return None
            database = idle.pop()
        try:
            database.begin()
        except Exception:
            # Servers and firewalls drop connections that sit idle.
            discard(database)
        else:
            return database


def _connect(login: Login) -> Database:
    native = None if login.portable else _READERS.get(login.url.get_backend_name())
    module, name = native or ("portable", "Portable")
    reader: type[Database] = getattr(importlib.import_module(f"{__package__}.{module}"), name)

    def is_hopeless(state: RetryCallState) -> bool:
        return state.idle_for >= reader.patience(str(state.outcome and state.outcome.exception()))

    retrying = Retrying(
        stop=is_hopeless, wait=wait_exponential(multiplier=0.25, exp_base=3, max=10), reraise=True
    )
    database = retrying(reader, login)
    try:
        database.begin()
    except Exception:
        discard(database)
        raise
    return database
