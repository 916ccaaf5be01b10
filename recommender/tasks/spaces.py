"""Finds the encoder for a task's units."""

from collections.abc import Sequence
from functools import cache, partial

from recommender.domain.units import Space, StrongEncoder, Unit
from recommender.encoders.catalogue import STAND_IN, STRONG, Checkpoint, encoders_for
from recommender.encoders.language import encoder_for
from recommender.encoders.loading import Encoders
from recommender.encoders.prepared import folder_of
from recommender.tasks.task import Task


class TaskSpaces:
    """Chooses a task's encoder. `encoder` is the operator's choice. Without one, the texts' language decides.

    While a server lacks that encoder's models, a stand-in serves, and `missing` lists them.
    """

    def __init__(self, task: Task, encoders: Encoders, encoder: str | None) -> None:
        self._task, self._encoders, self._encoder = task, encoders, encoder
        self.missing: list[Checkpoint] = []
        self.may_lack_models = encoders.models.fetcher is not None
        self._strong = cache(self._new_strong)

    @property
    def is_fetching(self) -> bool:
        fetcher = self._encoders.models.fetcher
        return bool(fetcher and any(map(fetcher.is_fetching, self.missing)))

    @property
    def failure(self) -> str:
        """Why a missing model could not be fetched, or nothing."""
        fetcher = self._encoders.models.fetcher
        return next(filter(None, map(fetcher.failure_of, self.missing)), "") if fetcher else ""

    @property
    def have_arrived(self) -> bool:
        return bool(self.missing) and not self._lacking(self.missing)

    def suited_to(self, units: Sequence[Unit]) -> Space:
        if not self._task.needs_encoder:
            return self._space("")
        return self._real_or_stand_in(
            self._encoder or encoder_for(list({unit.group: unit.context for unit in units}.values()))
        )

    def named(self, name: str) -> Space | None:
        named = (encoder for encoder in encoders_for(self._encoder) if name.startswith(f"{encoder} "))
        spaces = map(self._real_or_stand_in, named) if self._task.needs_encoder else [self._space("")]
        return next((space for space in spaces if space.name == name), None)

    def strong_for(self, space: Space) -> StrongEncoder | None:
        checkpoint = STRONG.get((space.name.partition(" ")[0], self._task.reads))
        return self._strong(checkpoint) if checkpoint else None

    def _new_strong(self, checkpoint: Checkpoint) -> StrongEncoder:
        folder = folder_of(checkpoint)
        return StrongEncoder(
            folder.name,
            checkpoint.name + ", fine-tuned" * bool(checkpoint.adapted_layers),
            checkpoint.adapted_layers,
            partial(self._task.strong_space, checkpoint, self._encoders),
            partial(self._encoders.models.is_ready, checkpoint),
            folder.is_dir,
        )

    def _real_or_stand_in(self, encoder: str) -> Space:
        missing = self.missing = self._lacking(self._task.checkpoints(encoder))
        return self._space(STAND_IN if missing else encoder)

    def _lacking(self, checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
        return [one for one in checkpoints if not self._encoders.models.is_ready(one)]

    def _space(self, encoder: str) -> Space:
        return self._task.space(encoder, self._encoders)
