"""`recommender finish`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from recommender.cli.options import DATA_DIR, Config, DataDir, ProjectId, Workspace, opened_project, progress
from recommender.errors import shorten

if TYPE_CHECKING:
    from recommender.projects.finishing import Finish
    from recommender.store.certificates import Verdict
    from recommender.store.pool import Pool

_SAMPLES, _NAMED = 5, 20


def finish(
    max_error: Annotated[
        float, typer.Option(min=0.001, max=0.5, help="The largest share of wrong items that you accept.")
    ] = 0.05,
    write: Annotated[bool, typer.Option("--write", help="Write the labels. Without it, only show them.")] = False,
    as_user: Annotated[
        str | None, typer.Option(help="In INCEpTION, a user who exists only for machine labels.")
    ] = None,
    project: ProjectId = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Label as many of the remaining items by machine as an error bound allows, with 95% confidence."""
    with opened_project(data_dir, config, workspace, project) as found:
        result = found.finish(max_error, write=write, as_user=as_user or "", progress=progress)
        typer.echo(f"Certificate {result.certificate.number}")
        typer.echo("\n".join(_verdict_lines(result.certificate.verdict)))
        typer.echo("\n".join(_report(result) if write else _preview(result, found.pool)))


def _verdict_lines(verdict: Verdict) -> Iterator[str]:
    yield f"The audit has {verdict.audited:,} answers outside the expert queue, with {verdict.wrong:.3g} errors."
    if verdict.unanswered:
        yield f"{verdict.unanswered:,} audits are unanswered, and count as errors until they are."
    if verdict.deleted:
        yield (
            f"{verdict.deleted:,} audits were deleted, and count as errors. "
            "To be rid of them, draw a new audit with `recommender plan --new-audit`."
        )
    if verdict.undrawn:
        yield (
            f"{verdict.undrawn:,} items came when the budget had no room for their audit, so they cannot be certified. "
            "Raise it with `recommender plan --budget`."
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
                f"About {verdict.more_audits:,} more audits would free {verdict.freed:,} of them: "
                f"`recommender plan --audit-share {verdict.wider_share:.3g}`."
            )
        elif not (verdict.audited or verdict.unanswered):
            yield "A bound needs an audit. Draw one with `recommender plan --audit-share 0.05`."
        elif not verdict.unanswered:
            yield "More audits would probably not change that."


def _preview(result: Finish, pool: Pool) -> Iterator[str]:
    changes, basis = result.changes, result.certificate.basis
    yield (
        f"Writing would add {len(changes.added):,} machine labels, change {len(changes.changed):,}, "
        f"keep {len(changes.kept):,} and withdraw {len(changes.withdrawn):,}."
    )
    yield from _named({"To add": changes.added, "To change": changes.changed, "To withdraw": changes.withdrawn})
    yield from _left_alone(changes.left_alone)
    if basis.chosen:
        yield "The least certain of the certified labels:"
    for item in pool.entries(basis.chosen[-_SAMPLES:]):
        replies = basis.proposals[item.key].replies.values()
        labels = ", ".join(name for reply in replies for one in reply.advice for name in one.labels)
        yield f"  {item.key}: {shorten(' | '.join(item.document.texts.values()))} → {shorten(labels) or 'nothing'}"
    yield "Nothing was written. Add --write to do so."


def _report(result: Finish) -> Iterator[str]:
    changes, verdict = result.changes, result.certificate.verdict
    yield (
        f"Wrote {changes.labelled:,} machine labels: added {len(changes.added):,}, changed {len(changes.changed):,} "
        f"and kept {len(changes.kept):,}. Withdrew {len(changes.withdrawn):,} earlier ones."
    )
    yield from _named({"Changed": changes.changed, "Withdrawn": changes.withdrawn})
    yield from _left_alone(changes.left_alone)
    if 0 < changes.labelled < verdict.safe:
        yield f"The bound on those that were written is {min(verdict.bound * verdict.safe / changes.labelled, 1):.1%}."
    if result.is_older:
        yield "These are the labels that were previewed. People have labelled more since, so another run may free more."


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
