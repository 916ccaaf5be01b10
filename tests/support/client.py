"""What both stand-ins share."""

import itertools
import time

import requests

_projects = itertools.count(time.time_ns() // 10**6 % 10**9)


class Client:
    """One project on a running server. Without an id, it is a new one."""

    def __init__(self, url, project=None):
        self.url = url
        self.project = next(_projects) if project is None else project
        self.session = requests.Session()

    def post(self, route, body):
        response = self.session.post(f"{self.url}/{route}", json=body, timeout=600)
        assert response.ok, response.text
        return response.json() if response.content else None

    def is_learning(self):
        """A peer may not tell."""
        response = self.session.get(f"{self.url}/health", timeout=600)
        return response.status_code != 404 and response.json().get("learning", False)

    def settle(self):
        wait_until(lambda: not self.is_learning(), seconds=3600)

    def health(self):
        return self.session.get(f"{self.url}/health", timeout=600).json()

    def idle(self):
        """Waits until the strong models are trained too."""
        wait_until(lambda: not any(map(self.health().get, ("learning", "improving"))), seconds=3600)
        return self


def wait_until(condition, *, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return result
