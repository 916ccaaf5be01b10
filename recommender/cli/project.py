"""The commands on one project: `status`, `plan` and `rename`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recommender.cli import options
from recommender.cli.options import DATA_DIR, Config, DataDir, ProjectId, Workspace, opened, opened_project
from recommender.domain.progress import progress_bar
from recommender.errors import ConfigError, counted, shorten

if TYPE_CHECKING:
    from recommender.projects.reporting import Status
    from recommender.projects.reviewing import Review

_SHOWN = 15


def status(
    project: Annotated[str | None, typer.Option(help="Show one project in full.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Show each project's labels, expert queue and problems."""
    with opened(data_dir, config) as installation:
        from pydantic import TypeAdapter

        from recommender.projects.installation import NO_PROJECT

        projects = [installation.project(workspace, project)] if project else installation.projects(workspace)
        if project and projects[0].reviews()[1]:
            with progress_bar("Reviewing", 0):
                projects[0].review()
        facts = [(one.status(), one.reviews()[0]) for one in projects]
        if as_json:
            typer.echo(
                TypeAdapter(Any).dump_json([vars(one) | {"reviews": reviews} for one, reviews in facts], indent=2)
            )
            return
        for one, reviews in facts:
            typer.echo(f"{one.title} ({one.platform}, id {one.id})")
            for line in _lines(one, reviews, in_full=bool(project)):
                typer.echo(f"  {line}")
        if not facts:
            typer.echo(NO_PROJECT)


def _lines(one: Status, reviews: list[Review], *, in_full: bool) -> Iterator[str]:
    yield f"{counted(one.labels, 'label')}; last event {one.last_event:%Y-%m-%d %H:%M} UTC; base: {one.base}"
    yield from one.problems
    yield from one.models
    if one.last_error:
        yield f"Last error: {one.last_error}"
    yield f"{one.pool.awaiting:,} await an expert; {one.pool.used:,} sent{f' of {one.budget:,}' if one.budget else ''}"
    yield from (f"The control {shorten(name)!r} is left alone: it {why}." for name, why in one.left_alone.items())
    for control, renames in one.renames.items():
        yield from (f"{control}: {shorten(old)} counts as {shorten(new)}" for old, new in renames.items())
    if in_full:
        yield from (f"Skipped {name}: {why}" for name, why in one.skipped.items())
        yield from (f"{who.shown_as}: {counted(who.labels, 'label')}" for who in one.annotators)
    if one.written:
        yield f"{one.written.safe:,} machine labels were written with an error of at most {one.written.max_error:.1%}"
    if one.bound and one.bound != one.written:
        yield f"{one.bound.safe:,} of {one.bound.open:,} open items have an error of at most {one.bound.max_error:.1%}"
    for review in reviews:
        ours, base = review.history.ours, review.history.base
        yield (
            f"{review.target}: {ours.corrections:,} corrections on {ours.items:,} items; "
            f"the base alone, {base.corrections:,}"
        )
        for label, uses in review.unused.items():
            yield (
                f"  {shorten(label)} is no longer offered, which leaves {counted(uses, 'label')} unused. "
                "See `recommender rename`."
            )
        if (agreement := review.agreement) and agreement.alpha is not None:
            yield f"  Krippendorff's alpha: {agreement.alpha:.2f} on {counted(agreement.items, 'item')}"
        if review.disputes:
            yield f"  In dispute: {counted(len(review.disputes), 'item')}"
        if (team := review.acceptance.get("")) and team.expected is not None:
            yield f"  Suggestions accepted: {team.accepted:.0%}, where blind labels predict {team.expected:.0%}"
        if review.gold:
            count, score = review.gold[-1]
            yield f"  Gold standard: {score:.1f}% {review.measure} after {count:,.0f} labels"
        yield from (f"  {name}: {value:,.4g}" for name, value in review.corpus.items())
        if in_full:
            yield from (f"  {shorten(label)}: F1 {tally.score:.0f}" for label, tally in review.history.labels.items())
            yield from (f"  {shorten(a)} corrected to {shorten(b)}: {n:,}" for a, b, n in review.history.confusions)
            yield from (f"  Probably {label}, not {it.label}: {it.text}" for it, label, _ in review.mistakes[:_SHOWN])
            yield from (f"  Conflict: {a.text} ({a.label}); {b.text} ({b.label})" for a, b in review.conflicts)


def plan(
    project: ProjectId = None,
    experts: options.Experts = None,
    budget: options.Budget = None,
    audit_share: options.AuditShare = None,
    share_memory: Annotated[bool | None, typer.Option(help="Whether INCEpTION's annotators teach each other.")] = None,
    new_audit: Annotated[bool, typer.Option("--new-audit", help="Draw the audit afresh among the open items.")] = False,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Show or change a project's experts, budget and audit."""
    with opened_project(data_dir, config, workspace, project) as found:
        changes = options.plan_of(experts, budget, audit_share) | {"share_memory": share_memory}
        found.plan(changes, new_audit=new_audit, wait=True)
        for key, value in found.current_plan().items():
            typer.echo(f"{key} = {value}")


def rename(
    labels: Annotated[
        list[str], typer.Argument(help="The old labels, and then the new one. With --undo, only old ones.")
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Count these labels as themselves again.")] = False,
    project: ProjectId = None,
    control: options.Control = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Rename a label, or merge labels into one, in all that is learnt and exported."""
    if len(labels) < 2 and not undo:
        raise ConfigError("Give the old label and the new one, as in `recommender rename Refund Billing`.")
    with opened_project(data_dir, config, workspace, project) as found:
        if undo:
            found.rename(labels, None, control=control)
            typer.echo(f"Annotations with {', '.join(labels)} count as they were given again.")
        else:
            found.rename(labels[:-1], labels[-1], control=control)
            typer.echo(f"Annotations with {', '.join(labels[:-1])} now count as {labels[-1]}. --undo takes that back.")
