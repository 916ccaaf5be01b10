"""Has a learner train its strong model, and puts that to use."""

import logging

from recommender.domain.progress import Progress, quietly
from recommender.errors import RecommenderError, message_of
from recommender.projects.idling import Idling, StoppedError
from recommender.store.database import now
from recommender.store.notes import IMPROVING_ERROR
from recommender.suggesting.learners import Learners
from recommender.suggesting.online import OnlineLearner

logger = logging.getLogger(__name__)

# After a failure, such as a model that cannot be fetched, a project waits this long for the next try.
_REST_MICROSECONDS = 600 * 10**6


def awaits_training(online: OnlineLearner) -> bool:
    if not online.learner.needs_improving():
        return False
    failure = IMPROVING_ERROR.load(online.log)
    return failure is None or now() > failure.stamp + _REST_MICROSECONDS


def improve_now(online: OnlineLearner, progress: Progress, *, on_request: bool) -> None:
    """Train a fitted learner's strong model on the caller's thread, unless the one that it has is up to date."""
    if online.learner.needs_improving(on_request=on_request) and (strong := online.learner.train_strong(progress)):
        online.use_strong(strong)


def improve_when_idle(learners: Learners, online: OnlineLearner, idling: Idling) -> bool:
    """Train a strong model, and give way to urgent work meanwhile. Return False if that must wait for something."""
    log = online.log
    with log.database.exclusively(f"improve {log.id} {log.view}") as is_ours:
        if not is_ours:
            return False
        try:
            with idling.giving_way():
                strong = online.learner.train_strong(quietly)
            # The settings may have changed in the meantime, or the learner may have been dropped.
            if current := learners.current(log, online.target.name):
                current.learner.update_memory(newest_first=False)
                if strong:
                    current.use_strong(strong)
                else:
                    current.fit()
            IMPROVING_ERROR.drop(log)
            return strong is not None
        except StoppedError:
            return False
        except Exception as error:
            details = None if isinstance(error, RecommenderError) else error
            logger.error("A strong model could not be trained: %s", message_of(error), exc_info=details)
            IMPROVING_ERROR.save(log, message_of(error))
    return False
