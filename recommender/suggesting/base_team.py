"""Asks all the bases that one learner wraps."""

from collections.abc import Callable, Sequence

from recommender.domain.units import Unit
from recommender.suggesting.base_client import BaseClient


class BaseTeam:
    """Does what `BaseClient` does, for each of its members. They work at the same time."""

    def __init__(self, clients: Sequence[BaseClient]) -> None:
        self._clients = clients

    @property
    def trouble(self) -> str:
        return next(filter(None, (one.trouble for one in self._clients)), "")

    @property
    def states(self) -> list[str]:
        return [one.trouble or one.guard.status(with_usage=False) for one in self._clients]

    def expire(self) -> None:
        for client in self._clients:
            client.expire()

    def ask(self, units: Sequence[Unit], *, patient: bool = False) -> Callable[[Sequence[Unit], float], None]:
        waits = [one.ask(units, patient=patient) for one in self._clients]

        def wait(some: Sequence[Unit], deadline: float) -> None:
            for one in waits:
                one(some, deadline)

        return wait

    def teach(self) -> bool:
        return sum(one.teach() for one in self._clients) > 0
