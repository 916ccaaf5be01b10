"""One installation: its data folder, settings, database and secrets. Nothing heavy is loaded until it is needed."""

import hashlib
import hmac
import os
import re
import secrets
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from alembic.util import CommandError
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError, DBAPIError

from recommender.config import Config, load_config
from recommender.errors import ConfigError, redact, shorten
from recommender.files.output import replacing
from recommender.projects.links import Links
from recommender.store.database import Database, sqlite_url
from recommender.store.vectors import VectorFile
from recommender.store.workspaces import FIRST, Workspace, Workspaces

if TYPE_CHECKING:
    from recommender.encoders.loading import Encoders, Models
    from recommender.projects.engine import Engine
    from recommender.projects.project import Project

NO_PROJECT = "No project has called yet. Paste a URL that `recommender urls` prints into its platform."
_VALID_TOKEN = re.compile(r"[A-Za-z0-9_~-][A-Za-z0-9_.~-]{0,255}")


def open_database(url: str | URL) -> Database:
    """Open a database, and migrate it to this release."""
    try:
        database = Database(url)
        database.migrate()
    except (ArgumentError, CommandError, DBAPIError, ImportError) as error:
        raise ConfigError(
            f"The database cannot be opened: {shorten(redact(str(error)), 200)} Check --data-dir or "
            "RECOMMENDER_DATABASE_URL, that PostgreSQL has the extra `postgres`, "
            "and that no later release has written to it."
        ) from error
    return database


class Installation:
    """A missing data folder is made only with `create`, so that a mistyped one is noticed.

    An installation that `is_serving` keeps connected platforms up to date in the background.
    """

    def __init__(
        self, data_dir: Path, config: Config | Path | None = None, *, create: bool = False, is_serving: bool = False
    ) -> None:
        usual = Path("recommender.toml")
        self._config_file = None if isinstance(config, Config) else config or (usual if usual.exists() else None)
        self.config = config if isinstance(config, Config) else load_config(self._config_file)
        self.data_dir, self._create, self._is_serving = data_dir, create, is_serving
        self._lock = threading.Lock()
        self._encoders: dict[str, tuple[VectorFile, Encoders]] = {}

    @cached_property
    def database(self) -> Database:
        if not (self._create or self.has_database):
            raise self._missing("database")
        path = self._path("recommender.db")
        return open_database(os.environ.get("RECOMMENDER_DATABASE_URL") or sqlite_url(path))

    @property
    def has_database(self) -> bool:
        return bool(os.environ.get("RECOMMENDER_DATABASE_URL")) or (self.data_dir / "recommender.db").exists()

    @property
    def files(self) -> list[Path | None]:
        """The files that it reads, which no command's output may replace."""
        tables = [table for one in self.config.recommenders.values() for table in (one, *one.bases)]
        values = [
            one for table in tables for _, value in table for one in (value if isinstance(value, list) else [value])
        ]
        code = [Path(one.rpartition(":")[0]) for one in values if isinstance(one, str) and ".py:" in one]
        own = [self.data_dir / name for name in ("recommender.db", "token", "secret")]
        return [self._config_file, *own, *code, *(one for one in values if isinstance(one, Path))]

    @property
    def address(self) -> tuple[str, int] | None:
        """The host and port on which the server was last started with this data folder."""
        try:
            host, port = (self.data_dir / "address").read_text(encoding="utf-8").split()
            return host, int(port)
        except OSError, ValueError:
            return None

    def note_address(self, host: str, port: int) -> None:
        with suppress(OSError), replacing(self._path("address")) as draft:
            draft.write_text(f"{host} {port}\n", encoding="utf-8")

    @cached_property
    def workspaces(self) -> Workspaces:
        return Workspaces(self.database)

    @cached_property
    def token(self) -> str:
        """The first workspace's token. It is in the URL, because the platforms do not always send credentials."""
        token = self._secret("RECOMMENDER_TOKEN", "token", create=self._create)
        if not _VALID_TOKEN.fullmatch(token):
            raise ConfigError(
                "RECOMMENDER_TOKEN or the file `token` must fit in a URL: letters, digits and - _ . ~ only."
            )
        return token

    def token_of(self, workspace: Workspace) -> str:
        """Return a token for a workspace's URLs.

        Only the hash of a hosted team's own is stored. So this is a second one, which changes whenever that does.
        """
        if workspace.name == FIRST:
            return self.token
        signature = hmac.digest(self.key_for("urls"), f"{workspace.uid} {workspace.token_hash}".encode(), "sha256")
        return f"{workspace.uid}-{signature[:20].hex()}"

    def workspace_with(self, token: str) -> Workspace | None:
        """Return the hosted workspace to which a URL's token belongs."""
        uid, is_derived, _ = token.partition("-")
        if not is_derived:
            return self.workspaces.with_token(token, "token_hash")
        found = self.workspaces.find(uid=uid) if _VALID_TOKEN.fullmatch(token) else None
        return found if found and hmac.compare_digest(token, self.token_of(found)) else None

    def key_for(self, purpose: str) -> bytes:
        return hashlib.sha256(
            f"{purpose} {self._secret('RECOMMENDER_SECRET', 'secret', create=True)}".encode()
        ).digest()

    @cached_property
    def models(self) -> Models:
        from recommender.encoders.fetching import Fetcher
        from recommender.encoders.loading import Models

        return Models(Fetcher() if self._is_serving else None)

    @cached_property
    def engine(self) -> Engine:
        from recommender.projects.engine import Engine

        links = Links(lambda: self.key_for("links"), self.config.origins)
        return Engine(self.database, self.config, self.encoders_of, links, is_serving=self._is_serving)

    def projects(self, workspace: str) -> list[Project]:
        from recommender.projects.project import Project

        return Project.where(self.engine, workspace=self.workspaces.named(workspace).name)

    def project(self, workspace: str, wanted: str | None) -> Project:
        """Return the project with a number on its platform or an id of ours. Without either, return the only one."""
        if not (projects := self.projects(workspace)):
            raise ConfigError(NO_PROJECT)
        if len(matches := [one for one in projects if wanted in (None, one.log.uid, one.number)]) != 1:
            choices = (
                f"{one.log.uid} ({one.log.endpoint.platform} {one.number} {one.log.feature}".rstrip() + ")"
                for one in matches or projects
            )
            raise ConfigError(f"Name the project with --project. The choices are {shorten(', '.join(choices), 600)}.")
        return matches[0]

    def encoders_of(self, workspace: str) -> Encoders:
        """Return a workspace's encoders. Each has its own cache, whose speed would otherwise reveal another's texts."""
        from recommender.encoders.loading import Encoders

        name = self._vectors_name(self.workspaces.named(workspace).uid)
        with self._lock:
            if name not in self._encoders:
                vectors = VectorFile(self._path(name))
                self._encoders[name] = vectors, Encoders(vectors, self.models)
            return self._encoders[name][1]

    def sweep(self) -> None:
        """Drop what this machine holds of deleted workspaces."""
        files, living = list(self.data_dir.glob("vectors-*.db*")), self.workspaces.all()
        names = {self._vectors_name(workspace.uid) for workspace in living}
        if "engine" in vars(self):
            self.engine.learners.keep_only({workspace.name for workspace in living})
        with self._lock:
            for name in self._encoders.keys() - names:
                self._encoders.pop(name)[0].close()
        for path in files:
            if f"{path.stem}.db" not in names:
                path.unlink(missing_ok=True)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.close()
        elif "database" in vars(self):
            self.database.close()

    def _vectors_name(self, uid: str) -> str:
        return "vectors.db" if uid == FIRST else f"vectors-{uid}.db"

    def _secret(self, variable: str, name: str, *, create: bool) -> str:
        if value := os.environ.get(variable):
            return value
        if not (path := self._path(name)).exists():
            if not create:
                raise self._missing(name)
            with replacing(path, mode=0o600) as draft:
                draft.write_text(secrets.token_hex(20) + "\n", encoding="utf-8")
        return path.read_text(encoding="utf-8").strip()

    def _path(self, name: str) -> Path:
        if self._create or os.environ.get("RECOMMENDER_DATABASE_URL"):
            try:
                self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise ConfigError(
                    f"The data folder cannot be used: {error}. Choose another with --data-dir."
                ) from error
        return self.data_dir / name

    def _missing(self, what: str) -> ConfigError:
        return ConfigError(f"{self.data_dir} holds no {what}. Run `recommender serve` first, or pass its --data-dir.")
