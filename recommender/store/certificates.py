"""What `finish` has certified. A certificate never changes, and it alone says what is written."""

from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select, update

from recommender.domain.documents import Reply
from recommender.store.audits import Draw
from recommender.store.database import now
from recommender.store.log import Log
from recommender.store.schema import certificates


@dataclass(frozen=True)
class Verdict:
    """The figures of a certificate.

    Of the `open` documents, the `safe` ones have an error of at most `bound`, and all of `bound_of_all`. An audit that
    is `unanswered` or `deleted` counts as an error. Documents that are `undrawn` came when the budget had no room for
    their audits. About `more_audits`, drawn at a `wider_share`, would probably free `freed` more. `attempt` counts the
    models tested so far, this one included, and is 0 while no audit is answered. `occupied` counts the documents that
    would be open if nobody were at work on them, and `safe_by_bound` gives `safe` for some other bounds.
    """

    max_error: float
    open: int
    safe: int
    bound: float
    bound_of_all: float
    audited: int
    wrong: float
    unanswered: int
    awaiting: int
    more_audits: int
    freed: int
    wider_share: float
    deleted: int
    undrawn: int
    attempt: int
    occupied: int = 0
    safe_by_bound: tuple[tuple[float, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Proposal:
    """The model's answer on one document, by target. `digest` is that of the document as it was then."""

    digest: str
    risk: float
    replies: dict[str, Reply]


@dataclass(frozen=True)
class Basis:
    """What a verdict rests on.

    `task` and `model` are digests of the targets, and of the settings and labels that made the model. `proposals` has
    its answers on the open and the audited documents, `errors` how wrong each audited one is, or None if it is
    unanswered, and `chosen` the documents to write, safest first.
    """

    task: str
    model: str
    draw: Draw
    proposals: dict[str, Proposal]
    errors: dict[str, float | None]
    chosen: list[str]


@dataclass(frozen=True)
class Certificate:
    number: int
    verdict: Verdict
    basis: Basis
    is_written: bool = False


_VERDICT, _BASIS = TypeAdapter(Verdict), TypeAdapter(Basis)


def latest_certificate(log: Log) -> Certificate | None:
    query = select(certificates).filter_by(log_id=log.id).order_by(certificates.c.number.desc()).limit(1)
    with log.database.reading() as connection:
        row = connection.execute(query).first()
    if row is None:
        return None
    verdict, basis = _VERDICT.validate_json(row.verdict), _BASIS.validate_json(row.body)
    return Certificate(row.number, verdict, basis, row.written_at is not None)


def latest_verdict(log: Log, *, written: bool = False) -> Verdict | None:
    query = select(certificates.c.verdict).filter_by(log_id=log.id).order_by(certificates.c.number.desc())
    with log.database.reading() as connection:
        body = connection.scalar((query.where(certificates.c.written_at.is_not(None)) if written else query).limit(1))
    return None if body is None else _VERDICT.validate_json(body)


def save_certificate(log: Log, certificate: Certificate) -> None:
    """Store a certificate in place of any earlier one that was never written in full."""
    row = {"verdict": _VERDICT.dump_json(certificate.verdict), "body": _BASIS.dump_json(certificate.basis)}
    with log.database.writing() as connection:
        connection.execute(delete(certificates).filter_by(log_id=log.id, written_at=None))
        connection.execute(insert(certificates).values(log_id=log.id, number=certificate.number, **row))


def mark_written(log: Log, number: int) -> None:
    """Record that the platform holds this certificate's labels, and those of no earlier one."""
    with log.database.writing() as connection:
        connection.execute(delete(certificates).filter_by(log_id=log.id).where(certificates.c.number < number))
        connection.execute(update(certificates).filter_by(log_id=log.id, number=number).values(written_at=now()))


def mark_withdrawn(log: Log) -> None:
    """Record that the platform holds no certificate's labels."""
    with log.database.writing() as connection:
        connection.execute(update(certificates).filter_by(log_id=log.id).values(written_at=None))
