"""A server in a process group of its own."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import requests

from tests.support.client import wait_until

TOKEN = "test-token-5f2a9c"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    """Entering starts it on loopback and waits for `/health`. Leaving ends it."""

    def __init__(self, command, port, log, environment):
        self.command, self.log, self.environment = command, log, environment
        self.origin = f"http://127.0.0.1:{port}"

    def __enter__(self):
        with self.log.open("a") as log:
            self.child = subprocess.Popen(
                self.command,
                env=os.environ | self.environment,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_until(self._is_up, seconds=600)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def _is_up(self):
        assert self.child.poll() is None, self.log.read_text()
        with suppress(requests.RequestException):
            return self.answers()
        return False

    def answers(self):
        return requests.get(f"{self.origin}/health", timeout=5).ok


class Recommender(Process):
    """`recommender serve`, as a user runs it."""

    def __init__(self, folder, *, config="", environment=None, port=None, improve=False):
        port = port or free_port()
        # Idle-time training would take the cores from the other tests, and change suggestions while they are compared.
        table = "" if "[recommenders.default]" in config else "\n[recommenders.default]"
        (folder / "recommender.toml").write_text(config if improve else f"{config}{table}\nimprove = false")
        command = [
            sys.executable,
            "-m",
            "recommender",
            "serve",
            "--port",
            str(port),
            "--data-dir",
            str(folder / "data"),
        ]
        settings = {"RECOMMENDER_TOKEN": TOKEN, "RECOMMENDER_DATABASE_URL": ""} | (environment or {})
        super().__init__(command, port, folder / "server.log", settings)
        self.url = f"{self.origin}/t/{TOKEN}/default"
