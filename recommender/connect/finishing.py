"""Finishes a connected project: certifies machine labels, and previews or writes them."""

from dataclasses import dataclass

from recommender.connect.inception import InceptionProject
from recommender.connect.label_studio import upkeep_name
from recommender.connect.link import Links
from recommender.connect.progress import Progress, quietly
from recommender.connect.upkeep import project_of
from recommender.connect.writing import Changes, changes_for, write_certificate
from recommender.errors import ConfigError
from recommender.service.engine import Engine
from recommender.service.finishing import certify, model_of
from recommender.service.label_studio_reading import MACHINE_NOTE
from recommender.store.certificates import Certificate
from recommender.store.log import Log


@dataclass(frozen=True)
class Finish:
    """A certificate `is_older` if people have labelled more since its model."""

    certificate: Certificate
    changes: Changes
    is_older: bool = False


def finish(
    engine: Engine,
    links: Links,
    log: Log,
    max_error: float,
    *,
    write: bool = False,
    as_user: str = "",
    progress: Progress = quietly,
) -> Finish:
    """Without `write`, the changes are those that writing would make."""
    if write and log.feature and not as_user:
        raise ConfigError("Name the user to write as with --as-user.")
    signature = as_user if log.feature else f"{MACHINE_NOTE} At most {max_error:.1%} of such items are wrong."
    # The queue must stand still meanwhile.
    with engine.database.waiting_for(upkeep_name(log)):
        project = project_of(engine, links, log, progress)
        if write and isinstance(project, InceptionProject):
            project.claim(as_user, for_labels=True)
        survey = project.survey(signature)
        with progress("Certifying", engine.pool_of(log).counts().documents) as advance:
            certificate = certify(
                engine,
                project.log,
                max_error,
                as_written=project.as_written,
                occupied=survey.occupied | survey.in_use,
                to_write=write,
                advance=advance,
            )
        if write:
            is_older = certificate.grounds.model != model_of(engine, log)
            return Finish(
                certificate, write_certificate(engine, project, certificate, survey, signature, progress), is_older
            )
        return Finish(certificate, changes_for(engine, project, certificate, survey))
