"""Finds the encoder for a task's units."""

from collections.abc import Sequence

from recommender.domain.units import Space, Unit
from recommender.encoders.catalogue import encoders_for
from recommender.encoders.language import encoder_for
from recommender.encoders.loading import Encoders
from recommender.tasks.task import Task


class TaskSpaces:
    """Chooses a task's encoder. `encoder` is the operator's choice. Without one, the texts' language decides."""

    def __init__(self, task: Task, encoders: Encoders, encoder: str | None) -> None:
        self._task, self._encoders, self._encoder = task, encoders, encoder

    def suited_to(self, units: Sequence[Unit]) -> Space:
        if not self._task.needs_encoder:
            return self._space("")
        return self._space(self._encoder or encoder_for(list({unit.group: unit.context for unit in units}.values())))

    def named(self, name: str) -> Space | None:
        named = (encoder for encoder in encoders_for(self._encoder) if name.startswith(f"{encoder} "))
        spaces = map(self._space, named if self._task.needs_encoder else [""])
        return next((space for space in spaces if space.name == name), None)

    def _space(self, encoder: str) -> Space:
        return self._task.space(encoder, self._encoders)
