"""Puts the outcome of finishing into sentences, which the command and the dashboard share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recommender.errors import counted
from recommender.projects.finishing import Finish
from recommender.projects.writing import Changes
from recommender.store.certificates import Verdict

_NAMED = 20


@dataclass(frozen=True)
class Ways:
    """How a user changes the plan. Each ends a sentence, and `audit_share` is formatted with a share."""

    new_audit: str
    budget: str
    audit_share: str


def verdict_lines(verdict: Verdict, ways: Ways) -> Iterator[str]:
    yield f"The audit has {verdict.audited:,} answers outside the expert queue, with {verdict.wrong:.3g} errors."
    if verdict.unanswered:
        yield f"{verdict.unanswered:,} audits are unanswered, and count as errors until they are."
    if verdict.deleted:
        yield (
            f"{verdict.deleted:,} audits were deleted, and count as errors. "
            f"To be rid of them, draw a new audit {ways.new_audit}."
        )
    if verdict.undrawn:
        yield (
            f"{verdict.undrawn:,} items came when the budget had no room for their audit, so they cannot be certified. "
            f"Raise it {ways.budget}."
        )
    if verdict.attempt > 1:
        yield f"This is attempt {verdict.attempt}. The 95% holds over all attempts, so each is a little stricter."
    yield (
        f"{verdict.safe:,} of {verdict.open:,} open items can be machine-labelled "
        f"with an error of at most {verdict.max_error:.1%}."
    )
    if left := verdict.open - verdict.safe:
        yield f"The remainder needs {left:,} expert labels, besides the {verdict.awaiting:,} in the queue."
        if verdict.freed:
            yield (
                f"About {verdict.more_audits:,} more audits would free {verdict.freed:,} of them. "
                f"Widen the audit {ways.audit_share.format(verdict.wider_share)}."
            )
        elif not (verdict.audited or verdict.unanswered):
            yield f"A bound needs an audit. Draw one {ways.audit_share.format(0.05)}."
        elif not verdict.unanswered:
            yield "More audits would probably not change that."


def preview_lines(changes: Changes) -> Iterator[str]:
    yield (
        f"Writing would add {counted(len(changes.added), 'machine label')}, change {len(changes.changed):,}, "
        f"keep {len(changes.kept):,} and withdraw {len(changes.withdrawn):,}."
    )
    yield from _named({"To add": changes.added, "To change": changes.changed, "To withdraw": changes.withdrawn})
    yield from _left_alone(changes.left_alone)


def written_lines(result: Finish) -> Iterator[str]:
    changes, verdict = result.changes, result.verdict
    yield (
        f"Wrote {counted(changes.labelled, 'machine label')}: added {len(changes.added):,}, changed "
        f"{len(changes.changed):,} and kept {len(changes.kept):,}. Withdrew {len(changes.withdrawn):,} earlier ones."
    )
    yield from _named({"Changed": changes.changed, "Withdrawn": changes.withdrawn})
    yield from _left_alone(changes.left_alone)
    if 0 < changes.labelled < verdict.safe:
        yield f"The bound on those that were written is {min(verdict.bound * verdict.safe / changes.labelled, 1):.1%}."
    if result.is_older:
        yield "These are the labels that were previewed. The model has learnt more since, so another run may free more."


def undone_lines(changes: Changes) -> Iterator[str]:
    yield f"Withdrew {counted(len(changes.withdrawn), 'machine label')}. People's annotations are as they were."
    yield from _left_alone(changes.left_alone)


def _left_alone(keys: Sequence[str]) -> Iterator[str]:
    if keys:
        yield (
            f"{len(keys):,} items stay as they are and lie outside the bound, "
            "because a person is working on them or they cannot be read."
        )
        yield from _named({"Left alone": keys})


def _named(groups: dict[str, Sequence[str]]) -> Iterator[str]:
    for title, keys in groups.items():
        if keys:
            more = f" and {len(keys) - _NAMED:,} more" if len(keys) > _NAMED else ""
            yield f"  {title}: {', '.join(keys[:_NAMED])}{more}"
