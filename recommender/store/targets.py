"""What each log is asked to suggest, as last told by its platform."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select

from recommender.documents import Label, Target
from recommender.store.log import Log
from recommender.store.schema import targets

_TARGET = TypeAdapter(Target)


def targets_of(log: Log) -> list[Target]:
    with log.database.reading() as connection:
        # Those that rest on others come after them.
        return sorted(_held(connection, log).values(), key=lambda target: (bool(target.hosts), target.name))


def define_targets(log: Log, offered: Sequence[Target]) -> tuple[list[Target], bool]:
    """Replace a log's targets. Returns them with their renames, and whether anything changed."""
    with log.database.reading() as connection:
        held = _held(connection, log)
    defined = [_succeed(held.get(target.name), target) for target in offered]
    if {target.name: target for target in defined} == held:
        return defined, False
    with log.changing() as writer:
        writer.advance()
        writer.connection.execute(delete(targets).filter_by(log_id=log.id))
        rows = [{"log_id": log.id, "name": target.name, "body": _TARGET.dump_json(target)} for target in defined]
        writer.connection.execute(insert(targets), rows)
    return defined, True


def _held(connection: Connection, log: Log) -> dict[str, Target]:
    rows = connection.execute(select(targets).filter_by(log_id=log.id))
    return {row.name: _TARGET.validate_json(row.body) for row in rows}


def _succeed(old: Target | None, new: Target) -> Target:
    if old is None or old.labels is None or new.labels is None:
        return new
    renamed, listed = _renamed(old.labels, new.labels), {label.value for label in new.labels}
    chained = {first: renamed.get(last, last) for first, last in old.renames.items()} | renamed
    return replace(new, renames={first: last for first, last in chained.items() if first not in listed})


def _renamed(old: Sequence[Label], new: Sequence[Label]) -> dict[str, str]:
    """Neither platform reports a rename, so it is read from two lists of labels.

    A label is taken as renamed if a new one shows its name, if it is the only one to go as one comes, or if a new one
    takes its place in a list of unchanged length that keeps at least one label.
    """
    before, after = {label.value for label in old}, {label.value for label in new}
    gone = [label for label in old if label.value not in after]
    come = [label for label in new if label.value not in before]
    if len(gone) == len(come) == 1:
        return {gone[0].value: come[0].value}
    by_name = {label.name: label.value for label in come}
    by_place = {}
    if len(old) == len(new) and before & after:
        pairs = zip(old, new, strict=True)
        by_place = {a.value: b.value for a, b in pairs if a.value not in after and b.value not in before}
    return by_place | {label.value: by_name[label.name] for label in gone if label.name in by_name}
