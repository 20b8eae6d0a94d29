"""The people and programs that may sign in with a token. Only each token's hash is kept."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, get_args

from filelock import FileLock

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.editing import write_file

FORMAT = 1
Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    groups: tuple[str, ...] = ()

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Users:
    def __init__(self, project: Project) -> None:
        self.path = project.store / "users.json"

    def read(self) -> dict[str, User]:
        """By token's hash. It is read for each request, so that a removal counts at once."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] > FORMAT:
                raise UsageError("A newer lakemill wrote the list of users. Upgrade lakemill.")
            return {key: User(user["name"], user["role"]) for key, user in stored["users"].items()}
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{self.path.name} is damaged. Delete it, and add the users again.") from None

    def add(self, name: str, role: Role) -> str:
        """Returns the new token, which replaces any earlier one of that name."""
        if not name.strip() or not name.isprintable() or len(name) > 200:
            raise UsageError("Give a name of up to 200 characters, such as an e-mail address.")
        token = f"lm_{secrets.token_urlsafe(32)}"
        with self._without(name) as users:
            users[digest(token)] = User(name.strip(), role)
        return token

    def remove(self, name: str) -> None:
        if name.strip().casefold() not in {user.name.casefold() for user in self.read().values()}:
            raise UsageError(f'No user named "{name}". `lakemill serve users` lists them.')
        with self._without(name):
            pass

    @contextmanager
    def _without(self, name: str) -> Iterator[dict[str, User]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            users = {
                k: user for k, user in self.read().items() if user.name.casefold() != name.strip().casefold()
            }
            yield users
            listed = {key: {"name": user.name, "role": user.role} for key, user in users.items()}
            write_file(self.path, json.dumps({"format": FORMAT, "users": listed}, indent=1).encode())
