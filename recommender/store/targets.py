"""What each log is asked to suggest, as last told by its platform, and which of its labels were renamed."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert

from recommender.domain.documents import Target
from recommender.errors import BadInputError, shorten
from recommender.store.database import rows_with
from recommender.store.log import Log
from recommender.store.schema import snapshots, targets
from recommender.store.writer import LogWriter

_TARGET = TypeAdapter(Target)


def targets_of(log: Log) -> list[Target]:
    with log.database.reading() as connection:
        # Those that rest on others come after them.
        return sorted(_held(connection, log).values(), key=lambda target: (bool(target.hosts), target.name))


def define_targets(log: Log, offered: Sequence[Target]) -> tuple[list[Target], bool]:
    """Replace a log's targets. Return them with their renames, and whether anything changed."""
    with log.database.reading() as connection:
        held = _held(connection, log)
    defined = [_succeed(held.get(target.name), target) for target in offered]
    if {target.name: target for target in defined} == held:
        return defined, False
    with log.changing() as writer:
        # A lead may have renamed a label meanwhile.
        held = _held(writer.connection, log)
        _store(writer, log, held, defined := [_succeed(held.get(target.name), target) for target in offered])
    return defined, True


def labels_in_use(log: Log, name: str) -> Counter[str]:
    """Return how often annotations have each label for a target, as it was given."""
    entries = (change.entry for change in log.changes() if change.entry)
    return Counter(label for entry in entries for mark in entry.marks if mark.target == name for label in mark.labels)


def rename_labels(log: Log, name: str, old: Sequence[str], new: str) -> None:
    """Count the annotations with any of the `old` labels as `new` from now on. The annotations stay as they are."""
    used = labels_in_use(log, name)
    with log.changing() as writer:
        held = _held(writer.connection, log)
        target = held[name]
        listed = {label.name: label.value for label in target.labels or ()}
        known = {*used, *listed.values(), *target.renames.values()}
        old = [_value_of(label, known, listed, "No annotation has the label") for label in old]
        if listed:
            new = _value_of(new, listed.values(), listed, "Add the new label to the project first. It does not offer")
        if not new.strip() or new in old:
            raise BadInputError("Give the label a new name that differs from the old ones.")
        if new in target.renames:
            raise BadInputError(
                f"{shorten(new)!r} was itself renamed to {shorten(target.current(new))!r}. Undo that first."
            )
        renamed = replace(target, renames=target.renames | dict.fromkeys(old, new))
        _store(writer, log, held, (held | {name: renamed}).values())


def undo_renames(log: Log, name: str, old: Sequence[str]) -> None:
    """Count the annotations with these labels of a target as what they say again."""
    with log.changing() as writer:
        held = _held(writer.connection, log)
        renames, listed = held[name].renames, {label.name: label.value for label in held[name].labels or ()}
        undone = {_value_of(label, renames, listed, "There is no rename of") for label in old}
        target = replace(held[name], renames={first: last for first, last in renames.items() if first not in undone})
        _store(writer, log, held, (held | {name: target}).values())


def _value_of(label: str, known: Collection[str], by_name: dict[str, str], complaint: str) -> str:
    """Return a label's stored value. A lead may give either that or the name that annotators see."""
    if (value := label if label in known else by_name.get(label, label)) not in known:
        choices = shorten(", ".join(sorted(known)), 300) or "none"
        raise BadInputError(f"{complaint} {shorten(label)!r}. The choices are: {choices}.")
    return value


def _held(connection: Connection, log: Log) -> dict[str, Target]:
    rows = rows_with(connection, targets, log_id=log.id)
    return {row.name: _TARGET.validate_json(row.body) for row in rows}


def _store(writer: LogWriter, log: Log, held: dict[str, Target], defined: Iterable[Target]) -> None:
    writer.advance()
    writer.connection.execute(delete(targets).filter_by(log_id=log.id))
    for target in defined:
        writer.connection.execute(
            insert(targets).values(log_id=log.id, name=target.name, body=_TARGET.dump_json(target))
        )
        if (old := held.get(target.name)) and _basis(old) != _basis(target):
            # The same entries now make other units or labels than the fit has learnt.
            writer.connection.execute(delete(snapshots).filter_by(log_id=log.id, target=target.name))


def _basis(target: Target) -> tuple[object, ...]:
    return target.kind, target.fields, target.context, target.renames


def _succeed(old: Target | None, new: Target) -> Target:
    """Return the new target with the renames that still hold. One lapses when its old label is offered again.

    That one label went as another came shows nothing. A label is the same one only if annotators see the same name,
    while the value that is stored for it has changed.
    """
    if old is None:
        return new
    if old.labels is None or new.labels is None:
        return replace(new, renames=old.renames)
    before, after = {label.value for label in old.labels}, {label.value for label in new.labels}
    come = {label.name: label.value for label in new.labels if label.value not in before}
    moved = {label.value: come[label.name] for label in old.labels if label.value not in after and label.name in come}
    renames = {first: last for first, last in (moved | old.renames).items() if first not in come.values()}
    return replace(new, renames=renames)
