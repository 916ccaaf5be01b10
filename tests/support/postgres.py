"""A PostgreSQL server of the tests' own, on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.process import free_port


class Postgres:
    def __init__(self, require=lambda *candidates: candidates[-1]):
        self.bin = Path(require("initdb", *map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")))).resolve().parent
        self.port, self._numbers = free_port(), itertools.count()
        # It refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder}")

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        start, name = f"postgresql://test@127.0.0.1:{self.port}", f"test{next(self._numbers)}"
        with psycopg.connect(f"{start}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{start}/{name}"

    def _run(self, program, *arguments):
        command = [self.bin / program, *arguments, "-D", self.folder / "data"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
