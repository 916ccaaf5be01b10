"""Puts together the task and the learner that suit a target."""

from collections.abc import Callable
from dataclasses import dataclass

from recommender.araida import Learner, Method
from recommender.config import Settings, Writing
from recommender.documents import Target
from recommender.encoders.loading import Encoders
from recommender.heads import Committee, Head, Ridge, Sparse
from recommender.service.wrapping import Wrapping
from recommender.tasks import Task, task_for
from recommender.tasks.spaces import TaskSpaces
from recommender.tasks.word_segmentation import WordSegmentation, gap_features
from recommender.tasks.writing import Descriptions, Paraphrases
from recommender.writing.composer import Composer, Proposer
from recommender.writing.descriptions import Describer
from recommender.writing.paraphrases import Paraphraser

# TurboAnnotate keeps every gap, and asks the few nearest.
_MEMORY_BASED = {"neighbours": 3, "memory_size": 200_000}


@dataclass(frozen=True)
class Assembly:
    task: Task
    spaces: TaskSpaces
    learner: Learner | Composer
    base: Wrapping | None


def assemble(
    target: Target, writing: Writing, settings: Settings, encoders: Encoders, wrap: Callable[[Task], Wrapping | None]
) -> Assembly:
    head: Head = Committee() if target.kind in ("span", "token") else Ridge()
    task: Task
    proposer: Proposer | None = None
    if writing == "segmentation":
        task, head = WordSegmentation(target), Sparse(None if settings.printed else gap_features)
        usual = Settings(preset="paper")
        unset = {key: value for key, value in _MEMORY_BASED.items() if getattr(settings, key) == getattr(usual, key)}
        settings = settings.model_copy(update=unset) if settings.printed else settings
    elif writing == "paraphrase":
        proposer = paraphraser = Paraphraser(settings)
        task = Paraphrases(target, paraphraser.point_out)
    elif writing == "description":
        task, proposer = Descriptions(target), Describer(settings)
    else:
        task = task_for(target)
    base, spaces = None if writing == "segmentation" else wrap(task), TaskSpaces(task, encoders, settings.encoder)
    learner = (
        Composer(settings, proposer, base) if proposer else Learner(Method(settings, head, base), spaces, task.labels)
    )
    if base:
        base.learner = learner
    return Assembly(task, spaces, learner, base)
