"""Makes a platform hold exactly the machine labels of one certificate."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import batched

from recommender.domain.documents import Entry
from recommender.domain.progress import Advance, Progress, quietly
from recommender.projects.connection import Connection, Survey
from recommender.projects.context import Context
from recommender.projects.skipping import Skipped
from recommender.store.certificates import Certificate, mark_withdrawn, mark_written

_AT_ONCE = 100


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


def changes_for(project: Context, connection: Connection, certificate: Certificate, survey: Survey) -> Changes:
    """Return what writing a certificate would change."""
    basis, changes = certificate.basis, Changes()
    changes.added = [key for key in basis.chosen if key not in survey.written]
    for keys in batched((key for key in basis.chosen if key in survey.written), _AT_ONCE, strict=False):
        for item in project.pool.entries(keys):
            is_same = {*connection.as_written(item, basis.proposals[item.key].replies)} == {*survey.written[item.key]}
            (changes.kept if is_same else changes.changed).append(item.key)
    for key in sorted(survey.written.keys() - set(basis.chosen), key=_by_number):
        (changes.left_alone if key in survey.in_use else changes.withdrawn).append(key)
    return changes


def write_certificate(
    project: Context,
    connection: Connection,
    certificate: Certificate,
    survey: Survey,
    signature: str,
    progress: Progress = quietly,
) -> Changes:
    """Write a certificate's labels, and return what changed. After an interruption, it goes on where it stopped."""
    changes, proposals = changes_for(project, connection, certificate, survey), certificate.basis.proposals
    # Withdrawing comes first, so that the platform never holds both certificates' labels.
    keys = [*changes.withdrawn, *changes.changed, *changes.added, *survey.outdated.intersection(changes.kept)]
    withdrawn = set(changes.withdrawn)

    def change(item: Entry) -> bool:
        if item.key in withdrawn:
            return connection.withdraw(item)
        return connection.write(item, proposals[item.key].replies, signature)

    missed, is_complete = _change_each(project, connection, keys, change, progress("Writing", len(keys)))
    if is_complete:
        mark_written(project.log, certificate.number)
    parts = (changes.added, changes.changed, changes.kept, changes.withdrawn)
    added, changed, kept, gone = ([key for key in part if key not in missed] for part in parts)
    return Changes(added, changed, kept, gone, [*changes.left_alone, *(key for key in keys if key in missed)])


def withdraw_all(project: Context, connection: Connection, progress: Progress) -> Changes:
    """Remove every machine label that nobody has edited or is working on."""
    keys = sorted(connection.survey("").written, key=_by_number)
    missed, is_complete = _change_each(
        project, connection, keys, connection.withdraw, progress("Withdrawing", len(keys))
    )
    if is_complete:
        mark_withdrawn(project.log)
    return Changes(withdrawn=[key for key in keys if key not in missed], left_alone=sorted(missed, key=_by_number))


def _change_each(
    project: Context,
    connection: Connection,
    keys: Sequence[str],
    change: Callable[[Entry], bool],
    step: AbstractContextManager[Advance],
) -> tuple[set[str], bool]:
    """Return the keys of the documents that were not changed, and whether all went without an error."""
    missed, skipped = set(keys), Skipped(project.log)
    with step as advance:
        for item in (item for some in batched(keys, _AT_ONCE, strict=False) for item in project.pool.entries(some)):
            with skipped.trying(connection.name_of(item.key)):
                if change(item):
                    missed.discard(item.key)
            advance(1)
    skipped.save()
    return missed, not skipped.errors


def _by_number(key: str) -> tuple[int, str]:
    return len(key), key
