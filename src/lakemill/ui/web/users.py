"""The people and programs that may sign in with a token. Only each token's hash is kept."""

import hashlib
import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, get_args

from filelock import FileLock

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.editing import write_file
from lakemill.seeds.names import is_identifier, matches

FORMAT = 1
Role = Literal["none", "reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    """In every domain, and for what belongs to none."""
    groups: tuple[str, ...] = ()
    domains: Mapping[str, Role] = field(default_factory=dict)
    """Further roles, by a domain's name or a pattern."""

    def role_in(self, domain: str) -> Role:
        roles = [role for pattern, role in self.domains.items() if domain and matches(pattern, domain)]
        return max([self.role, *roles], key=ROLES.index)

    def may(self, role: Role, domain: str = "") -> bool:
        return ROLES.index(self.role_in(domain)) >= ROLES.index(role)

    def may_somewhere(self, role: Role) -> bool:
        return any(ROLES.index(own) >= ROLES.index(role) for own in (self.role, *self.domains.values()))

    @property
    def roles(self) -> list[str]:
        """As `add-user` takes them."""
        everywhere: list[str] = [] if self.role == "none" else [self.role]
        return everywhere + [f"{domain}={role}" for domain, role in self.domains.items()]


def read_roles(given: Sequence[str]) -> tuple[Role, dict[str, Role]]:
    """Each is `ROLE` or `DOMAIN=ROLE`."""
    roles: dict[str, Role] = {}
    for text in given:
        domain, is_scoped, word = text.strip().lower().rpartition("=")
        role = next((role for role in ROLES[1:] if role == word), None)
        if role is None or (is_scoped and (role == "admin" or not is_identifier(domain.replace("*", "x")))):
            raise UsageError(
                f'"{text}" is not a role. Give reader, editor or admin, or DOMAIN=reader or DOMAIN=editor.'
            )
        roles[domain] = max(role, roles.get(domain, "none"), key=ROLES.index)
    return roles.pop("", "none"), roles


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
            return {
                key: User(user["name"], user["role"], tuple(user.get("groups", ())), user.get("domains", {}))
                for key, user in stored["users"].items()
            }
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{self.path.name} is damaged. Delete it, and add the users again.") from None

    def add(self, name: str, roles: Sequence[str] = (), groups: Sequence[str] | None = None) -> str:
        """Returns the new token, which replaces any earlier one. What is not given stays as it was."""
        if not name.strip() or not name.isprintable() or len(name) > 200:
            raise UsageError("Give a name of up to 200 characters, such as an e-mail address.")
        token = f"lm_{secrets.token_urlsafe(32)}"
        with self._without(name) as (users, earlier):
            earlier = earlier or User(name, "reader")
            role, domains = read_roles(roles) if roles else (earlier.role, earlier.domains)
            kept = earlier.groups if groups is None else tuple(filter(None, map(str.strip, groups)))
            users[digest(token)] = User(name.strip(), role, kept, domains)
        return token

    def remove(self, name: str) -> None:
        with self._without(name) as (_, earlier):
            if not earlier:
                raise UsageError(f'No user named "{name}". `lakemill serve users` lists them.')

    @contextmanager
    def _without(self, name: str) -> Iterator[tuple[dict[str, User], User | None]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            users = self.read()
            own = [key for key, user in users.items() if user.name.casefold() == name.strip().casefold()]
            yield users, users.pop(own[0]) if own else None
            listed = {key: vars(user) for key, user in users.items()}
            write_file(self.path, json.dumps({"format": FORMAT, "users": listed}, indent=1).encode())
