"""Makes a platform hold exactly the machine labels of one certificate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import batched
from typing import Protocol

from recommender.connect.progress import Progress, quietly
from recommender.documents import Entry, Mark, Reply
from recommender.service.engine import Engine
from recommender.service.skipping import Skipped
from recommender.store.certificates import Certificate, mark_written
from recommender.store.log import Log

_AT_ONCE = 100


@dataclass
class Survey:
    """What a platform holds now.

    `written` has our machine labels that nobody has edited, and `outdated` those of them that need writing again even
    if their labels stay. No label may be added to a document that is `occupied`, and nothing at all may be changed on
    one that is `in_use`.
    """

    written: dict[str, list[Mark]] = field(default_factory=dict)
    outdated: set[str] = field(default_factory=set)
    occupied: set[str] = field(default_factory=set)
    in_use: set[str] = field(default_factory=set)


class Writable(Protocol):
    """A connected project. `signature` is what marks a label as the machine's: a note, or the user to write as."""

    log: Log

    def survey(self, signature: str) -> Survey:
        """Bring the log up to date, and find what the platform holds."""

    def name_of(self, key: str) -> str: ...

    def as_written(self, item: Entry, replies: Mapping[str, Reply]) -> list[Mark]: ...

    def write(self, item: Entry, replies: Mapping[str, Reply], signature: str) -> bool:
        """False if a person has taken the document meanwhile."""

    def withdraw(self, item: Entry) -> bool:
        """Likewise."""


@dataclass
class Changes:
    """The documents whose machine label is added, changed, kept or withdrawn, and those that must be left alone."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)

    @property
    def labelled(self) -> int:
        return len(self.added) + len(self.changed) + len(self.kept)


def changes_for(engine: Engine, project: Writable, certificate: Certificate, survey: Survey) -> Changes:
    """What writing a certificate would do."""
    grounds, changes = certificate.grounds, Changes()
    changes.added = [key for key in grounds.chosen if key not in survey.written]
    for keys in batched((key for key in grounds.chosen if key in survey.written), _AT_ONCE, strict=False):
        for item in engine.pool_of(project.log).entries(keys):
            is_same = {*project.as_written(item, grounds.proposals[item.key].replies)} == {*survey.written[item.key]}
            (changes.kept if is_same else changes.changed).append(item.key)
    for key in sorted(survey.written.keys() - set(grounds.chosen), key=lambda key: (len(key), key)):
        (changes.left_alone if key in survey.in_use else changes.withdrawn).append(key)
    return changes


def write_certificate(
    engine: Engine,
    project: Writable,
    certificate: Certificate,
    survey: Survey,
    signature: str,
    progress: Progress = quietly,
) -> Changes:
    """Returns what was done. After an interruption, the same call goes on where it stopped."""
    changes, proposals = changes_for(engine, project, certificate, survey), certificate.grounds.proposals
    # Withdrawing comes first, so that the platform never holds both certificates' labels.
    keys = [*changes.withdrawn, *changes.changed, *changes.added, *survey.outdated.intersection(changes.kept)]
    withdrawn, done, skipped = set(changes.withdrawn), set[str](), Skipped(project.log)
    with progress("Writing", len(keys)) as advance:
        for some in batched(keys, _AT_ONCE, strict=False):
            for item in engine.pool_of(project.log).entries(some):
                with skipped.trying(project.name_of(item.key)):
                    if (
                        project.withdraw(item)
                        if item.key in withdrawn
                        else project.write(item, proposals[item.key].replies, signature)
                    ):
                        done.add(item.key)
                advance(1)
    skipped.save()
    missed = set(keys) - done
    if not skipped.errors:
        mark_written(project.log, certificate.number)
    parts = (changes.added, changes.changed, changes.kept, changes.withdrawn)
    added, changed, kept, gone = ([key for key in part if key not in missed] for part in parts)
    return Changes(added, changed, kept, gone, [*changes.left_alone, *(key for key in keys if key in missed)])
