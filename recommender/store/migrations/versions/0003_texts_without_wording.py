"""Label Studio's texts are stored as the task's data, without the wording that a Text's template puts around it."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_VARIABLE = re.compile(r"\$\w+(?:\.\w+|\[\d+\])*")
_BREAK = "\u2029"

Move = Callable[[Any], Any]


def upgrade() -> None:
    connection = op.get_bind()
    for log_id in connection.scalars(sa.text("SELECT id FROM logs WHERE platform = 'label-studio'")).all():
        fields = {}
        for name, target in _rows("targets", "name", log_id):
            target["fields"] = list(dict.fromkeys(map(_field, target["fields"])))
            fields[name] = target["fields"][0]
            _save("targets", {"log_id": log_id, "name": name}, body=target)
        for table in ("entries", "documents"):
            for key, entry in _rows(table, "key", log_id):
                if any(template != _field(template) for template in entry["document"]["texts"]):
                    _rewrite(table, {"log_id": log_id, "key": key}, entry, fields)


def _rewrite(table: str, where: dict[str, Any], entry: Any, fields: dict[str, str]) -> None:
    shown = entry["document"]["texts"]
    parts = {_field(template): _without_wording(template, text) for template, text in shown.items()}
    entry["document"]["texts"] = texts = {field: text for field, (text, _) in parts.items()}
    moves = {target: parts[field][1] for target, field in fields.items() if field in parts}
    _save(table, where, body=entry | {"marks": _moved(entry["marks"], moves)})
    if table == "entries":
        return
    for key, written in _rows(table, "key", where["log_id"], "machine", key=where["key"]):
        moved = {name: marks and _moved(marks, moves) for name, marks in written.items()}
        _save(table, where | {"key": key}, machine=moved)
    for target, served in _rows("served", "target", where["log_id"], document=where["key"]):
        move = moves.get(target, lambda span: span)
        served["findings"] = [one | {"span": move(one["span"]), "to": move(one["to"])} for one in served["findings"]]
        served["by_base"] = [[move(span), move(to), label] for span, to, label in served["by_base"]]
        served["texts"] = _digest(texts) if served["texts"] == _digest(shown) else served["texts"]
        _save("served", {"log_id": where["log_id"], "document": where["key"], "target": target}, body=served)


def _field(template: str) -> str:
    return _BREAK.join(_VARIABLE.findall(template)) or template


def _without_wording(template: str, shown: str) -> tuple[str, Move]:
    """The data in a text that a template made, and a function that moves a span from the one to the other."""
    match = re.fullmatch("(.*?)".join(map(re.escape, _VARIABLE.split(template))), shown, re.DOTALL)
    if match is None:
        return shown, lambda span: span
    spans = [match.span(number) for number in range(1, len(match.groups()) + 1)]

    def move(offset: int) -> int:
        reached = [(start, end) for start, end in spans if start <= offset] or spans[:1]
        return sum(max(min(offset, end) - start, 0) for start, end in reached) + len(reached) - 1

    return _BREAK.join(match.groups()), lambda span: span and [*map(move, span)]


def _moved(marks: list[Any], moves: dict[str, Move]) -> list[Any]:
    return [
        mark | {end: moves[mark["target"]](mark[end]) for end in ("span", "to") if mark["target"] in moves}
        for mark in marks
    ]


def _digest(texts: dict[str, str]) -> str:
    return hashlib.blake2b("\n".join(texts.values()).encode(), digest_size=12).hexdigest()


def _rows(table: str, name: str, log_id: int, column: str = "body", **where: str) -> Iterator[tuple[str, Any]]:
    """Each row's `name`, and the JSON in its `column`."""
    conditions = "".join(f" AND {one} = :{one}" for one in where)
    query = f"SELECT {name}, {column} FROM {table} WHERE log_id = :log_id AND {column} IS NOT NULL{conditions}"
    rows = op.get_bind().execute(sa.text(query), {"log_id": log_id, **where}).all()
    return ((key, json.loads(body)) for key, body in rows)


def _save(table: str, where: dict[str, Any], **values: Any) -> None:
    columns = sa.table(table, *map(sa.column, where), *(sa.column(name, sa.LargeBinary) for name in values))
    bodies = {name: json.dumps(value, ensure_ascii=False).encode() for name, value in values.items()}
    op.get_bind().execute(sa.update(columns).filter_by(**where).values(bodies))
