"""Workspaces: teams that share nothing. Their tokens are stored hashed."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Row, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from recommender.errors import ConfigError, shorten
from recommender.store.database import Database, now
from recommender.store.schema import sessions, workspaces

FIRST = "default"
SESSION_SECONDS, CODE_SECONDS = 12 * 3600, 3600
# A code is stored as a session whose token starts like this, so that no session's token can be used as a code.
_CODE = "code "

Purpose = Literal["token_hash", "admin_hash"]


@dataclass(frozen=True)
class Workspace:
    """One team's part of the server.

    `recommenders` is None where all may be used. The hashes change with the two tokens.
    """

    name: str
    uid: str
    recommenders: list[str] | None
    admin_hash: str | None
    token_hash: str | None

    def allows(self, recommender: str) -> bool:
        return self.recommenders is None or recommender in self.recommenders


class Workspaces:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Workspace]:
        with self._database.reading() as connection:
            return [*map(_read, connection.execute(select(workspaces).order_by(workspaces.c.name)))]

    def find(self, **columns: str) -> Workspace | None:
        with self._database.reading() as connection:
            row = connection.execute(select(workspaces).filter_by(**columns)).first()
        return _read(row) if row else None

    def named(self, name: str) -> Workspace:
        if (found := self.find(name=name)) is None:
            raise ConfigError(f"There is no workspace {shorten(name)!r}. `recommender workspace list` shows them.")
        return found

    def with_token(self, token: str, purpose: Purpose) -> Workspace | None:
        """Return the workspace with a token, or None. The lookup uses the hash, so its timing reveals nothing."""
        digest = _hash(token)
        with self._database.reading() as connection:
            row = connection.execute(select(workspaces).where(workspaces.c[purpose] == digest)).first()
        return _read(row) if row and hmac.compare_digest(getattr(row, purpose), digest) else None

    def sign_in(self, workspace: Workspace) -> str:
        """Begin a session on the dashboard, and return its token."""
        self._store_session(workspace, _hash(token := secrets.token_hex(20)), SESSION_SECONDS)
        return token

    def new_code(self, name: str) -> str:
        """Return a code that signs in once. A workspace without an admin token gets one that nobody knows."""
        if self.named(name).admin_hash is None:
            self.rotate(name, "admin_hash")
        self._store_session(self.named(name), _hash(_CODE + (code := secrets.token_hex(20))), CODE_SECONDS)
        return code

    def use_code(self, code: str) -> Workspace | None:
        workspace = self.signed_in(_CODE + code)
        return workspace if workspace and self.sign_out(_CODE + code) else None

    def signed_in(self, token: str) -> Workspace | None:
        """Return a session's workspace, or None once it is signed out or too old, or its admin token is rotated."""
        query = select(workspaces).join(sessions, sessions.c.admin_hash == workspaces.c.admin_hash)
        with self._database.reading() as connection:
            row = connection.execute(
                query.where(sessions.c.token_hash == _hash(token), sessions.c.ends_at > now())
            ).first()
        return _read(row) if row else None

    def sign_out(self, token: str) -> bool:
        with self._database.writing() as connection:
            return bool(connection.execute(delete(sessions).filter_by(token_hash=_hash(token))).rowcount)

    def create(self, name: str, recommenders: Sequence[str]) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
            raise ConfigError("A workspace's name has up to 64 lower-case letters, digits, - and _.")
        try:
            with self._database.writing() as connection:
                connection.execute(
                    insert(workspaces).values(name=name, uid=secrets.token_hex(8), recommenders=[*recommenders])
                )
        except IntegrityError as error:
            raise ConfigError(f"The workspace {name!r} exists already.") from error

    def allow(self, name: str, recommenders: Sequence[str]) -> None:
        self._set(name, recommenders=[*recommenders])

    def rotate(self, name: str, purpose: Purpose) -> str:
        """Return a new token, which cannot be shown again. The old one stops working."""
        token = secrets.token_hex(20)
        self._set(name, **{purpose: _hash(token)})
        return token

    def delete(self, name: str) -> None:
        if self.named(name).name == FIRST:
            raise ConfigError("The first workspace cannot be deleted. Forget its projects on the dashboard.")
        with self._database.writing() as connection:
            connection.execute(delete(workspaces).filter_by(name=name))
        self._database.scrub()

    def _store_session(self, workspace: Workspace, token_hash: str, seconds: int) -> None:
        row = {"token_hash": token_hash, "admin_hash": workspace.admin_hash, "ends_at": now() + seconds * 10**6}
        with self._database.writing() as connection:
            connection.execute(delete(sessions).where(sessions.c.ends_at < now()))
            connection.execute(insert(sessions).values(row))

    def _set(self, name: str, **values: object) -> None:
        self.named(name)
        with self._database.writing() as connection:
            connection.execute(update(workspaces).filter_by(name=name).values(**values))


def _hash(token: str) -> str:
    """Return a token's hash. Tokens are random and long, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _read(row: Row[tuple[object, ...]]) -> Workspace:
    return Workspace(row.name, row.uid, row.recommenders, row.admin_hash, row.token_hash)
