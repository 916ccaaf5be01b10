"""Commits what people have decided to the label log, and schedules the fits that follow from it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from recommender.domain.documents import Entry, Span, Target
from recommender.projects.context import Context
from recommender.store import forgetting
from recommender.store.directory import logs_where
from recommender.store.pool import DocumentState
from recommender.store.targets import define_targets, rename_labels, undo_renames


def define(project: Context, offered: Sequence[Target]) -> list[Target]:
    """Store what the platform wants suggested. Return those targets with the project's renames."""
    targets, has_changed = define_targets(project.log, offered)
    if has_changed:
        project.fit_later()
    return targets


def record(project: Context, entries: Sequence[Entry], *, only_newer: bool = False) -> None:
    """Commit entries that a platform has sent. With `only_newer`, one that is stored already keeps its places."""
    if project.log.record(entries, only_newer=only_newer):
        project.fit_later()


def record_all_of(project: Context, author: str, changed: Iterable[Sequence[Entry]], held: Mapping[str, str]) -> None:
    """Commit an author's changed entries a chunk at a time, and unlearn those that the platform no longer has.

    `held` has the fingerprint of each entry that the platform has, by its key.
    """
    changes = [project.log.synchronise(chunk, held) for chunk in changed]
    if project.log.retire(author, held, keep_finished=True) or any(changes):
        project.fit_later()


def add(project: Context, entries: Sequence[Entry]) -> None:
    """Commit entries that a person gives now, even if the same were forgotten before. No fit is scheduled."""
    project.log.record(entries, anew=True)


def delete(project: Context, *, documents: Sequence[str] = (), entries: Sequence[str] = ()) -> None:
    """Unlearn documents or entries for good, because the platform has deleted them."""
    if documents:
        project.log.delete_documents(documents)
    if entries:
        project.log.delete_entries(entries)
    if documents or entries:
        project.fit_later()


def register(
    project: Context, items: Sequence[Entry], data: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, DocumentState]:
    """Add documents to the pool, draw the audit among the new ones, and return their states.

    Record any labels that they arrive with first, because a labelled document must not be drawn.
    """
    return project.pool.register(items, data, project.auditor.draw_new)


def machine_users(project: Context) -> set[str]:
    """Return the users that we write as. An upload holds all layers, so this includes those of the other features."""
    log = project.log
    siblings = logs_where(
        log.database, workspace=log.endpoint.workspace, platform=log.endpoint.platform, project=log.project
    )
    return {*project.settings.machine_users, *(user for one in siblings for user in one.plan.get("machine_users", ()))}


def rename(project: Context, old: Sequence[str], new: str | None, *, control: str | None = None) -> None:
    """Count the annotations with any of the `old` labels as `new`. If `new` is None, undo their renames."""
    name = project.target_named(control).name
    if new is None:
        undo_renames(project.log, name, old)
    else:
        rename_labels(project.log, name, old, new)
    project.fit_later()


def forget(
    project: Context, entry: str, target: str | None = None, span: Span | None = None, to: Span | None = None
) -> bool:
    """Forget an entry, or only what it says for one target at one place. Return whether there was such an entry."""
    log = project.log
    is_found = forgetting.forget_label(log, entry, target, span, to) if target else forgetting.forget_entry(log, entry)
    project.fit_later()
    return is_found


def forget_annotator(project: Context, author: str) -> int:
    """Forget all that an annotator has labelled so far. Return the number of their entries."""
    count = forgetting.forget_annotator(project.log, author)
    project.fit_later()
    return count


def forget_all(project: Context) -> None:
    """Forget the project's labels, its texts and its connection. New annotations start it afresh."""
    forgetting.forget_project(project.log)
    project.fit_later()
