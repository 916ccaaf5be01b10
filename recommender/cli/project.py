"""The commands on one project: `status`, `plan`, `rename`, `import` and `export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recommender.cli import options
from recommender.cli.options import DATA_DIR, Config, DataDir, Project, Workspace, find_project, opened, progress
from recommender.errors import ConfigError, shorten

if TYPE_CHECKING:
    from recommender.dashboard.review import Review
    from recommender.dashboard.status import Status


def status(
    project: Annotated[str | None, typer.Option(help="Show one project in full.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Show the dashboard's facts."""
    with opened(data_dir, config) as installation:
        from pydantic import TypeAdapter

        from recommender.dashboard.review import REVIEWS, review
        from recommender.dashboard.status import projects_of, status_of

        engine, name = installation.engine, installation.workspaces.named(workspace).name
        logs = [find_project(installation, name, project)] if project else projects_of(engine, name)
        if project and not ((noted := REVIEWS.load(logs[0])) and noted.position == logs[0].row().position):
            with progress("Reviewing", 0):
                review(engine, logs[0])
        facts = [(status_of(engine, log), noted.value if (noted := REVIEWS.load(log)) else []) for log in logs]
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
            typer.echo(options.NO_PROJECT)


def _lines(one: Status, reviews: list[Review], *, in_full: bool) -> Iterator[str]:
    yield f"{one.labels:,} labels; last event {one.last_event:%Y-%m-%d %H:%M} UTC; base: {one.base}"
    yield from one.problems
    if one.last_error:
        yield f"Last error: {one.last_error}"
    yield f"{one.pool.awaiting:,} await an expert; {one.pool.used:,} sent{f' of {one.budget:,}' if one.budget else ''}"
    yield from (f"The control {shorten(name)!r} is left alone: it {why}." for name, why in one.left_alone.items())
    for control, renames in one.renames.items():
        yield from (f"{control}: {shorten(old)} counts as {shorten(new)}" for old, new in renames.items())
    if in_full:
        yield from (f"Skipped {name}: {why}" for name, why in one.skipped.items())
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
            yield f"  {shorten(label)} is no longer offered, so {uses:,} labels are unused. See `recommender rename`."
        if review.gold:
            count, score = review.gold[-1]
            yield f"  Gold standard: {score:.1f}% {review.measure} after {count:,.0f} labels"
        yield from (f"  {name}: {value:,.4g}" for name, value in review.corpus.items())
        if in_full:
            yield from (f"  {shorten(label)}: F1 {tally.score:.0f}" for label, tally in review.history.labels.items())
            yield from (f"  {shorten(a)} corrected to {shorten(b)}: {n:,}" for a, b, n in review.history.confusions)
            yield from (f"  Probably {label}, not {it.label}: {it.text}" for it, label, _ in review.mistakes)
            yield from (f"  Conflict: {a.text} ({a.label}); {b.text} ({b.label})" for a, b in review.conflicts)


def plan(
    project: Project = None,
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
    with opened(data_dir, config) as installation:
        from recommender.config import Plan
        from recommender.connect.label_studio_setup import user_ids
        from recommender.connect.planning import change_plan
        from recommender.connect.upkeep import project_of, tend_in_turn
        from recommender.platforms.label_studio.api import LabelStudioApi
        from recommender.service.auditing import audit_share_of

        engine, log = installation.engine, find_project(installation, workspace, project)
        if experts and log.is_linked:
            api = project_of(engine, installation.links, log).api
            if isinstance(api, LabelStudioApi):
                experts = user_ids(api, experts)
        changes = options.plan_of(experts, budget, audit_share) | {"share_memory": share_memory}
        changed = change_plan(engine, log, changes, new_audit=new_audit)
        if changed.plan != log.plan or new_audit or audit_share:
            tend_in_turn(engine, installation.links, changed, in_full=False)
        settings = engine.settings_of(changed).changed({"audit_share": audit_share_of(engine, changed)})
        for key in Plan.model_fields:
            typer.echo(f"{key} = {getattr(settings, key)}")


def rename(
    labels: Annotated[
        list[str], typer.Argument(help="The old labels, and then the new one. With --undo, only old ones.")
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Count these labels as themselves again.")] = False,
    project: Project = None,
    control: options.Control = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Rename a label, or merge labels into one, in all that is learnt and exported."""
    if len(labels) < 2 and not undo:
        raise ConfigError("Give the old label and the new one, as in `recommender rename Refund Billing`.")
    with opened(data_dir, config) as installation:
        from recommender.store.targets import rename_labels, targets_of, undo_renames

        log = find_project(installation, workspace, project)
        name = options.find_target(installation, log, targets_of(log), control).name
        if undo:
            undo_renames(log, name, labels)
            typer.echo(f"Annotations with {', '.join(labels)} count as they were given again.")
        else:
            rename_labels(log, name, labels[:-1], labels[-1])
            typer.echo(f"Annotations with {', '.join(labels[:-1])} now count as {labels[-1]}. --undo takes that back.")


def import_(
    file: Annotated[Path, typer.Argument(help="A labelled file.")],
    project: Project = None,
    control: options.Control = None,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    encoding: options.Encoding = "utf-8",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Seed a project's memory from a file. All of it is imported, or nothing."""
    with opened(data_dir, config) as installation:
        from recommender.files.reading import read_dataset
        from recommender.files.transfer import entries_for, family
        from recommender.store.directory import entries_by_author
        from recommender.store.log import IMPORTED
        from recommender.store.targets import targets_of

        dataset = read_dataset(file, options.reading_options(text, label, encoding))
        log = find_project(installation, workspace, project)
        fitting = [target for target in targets_of(log) if family(target) == family(dataset.target)]
        entries = entries_for(
            dataset, options.find_target(installation, log, fitting or targets_of(log), control), IMPORTED
        )
        log.record(entries, anew=True)
        held = entries_by_author(log).get(IMPORTED, 0)
        typer.echo(f"Read {len(entries):,} items. The project now holds {held:,} from files.")
        with progress("Learning", 0):
            installation.engine.learn_now(log)


def export(
    file: Annotated[Path, typer.Argument(help="Where to write: a .csv, .tsv or .jsonl file.")],
    project: Project = None,
    control: options.Control = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Write a project's labels, each marked as a person's, an expert's or the machine's."""
    with opened(data_dir, config) as installation:
        from recommender.files.output import check_output
        from recommender.files.records import MACHINE
        from recommender.files.transfer import records_of, write_records
        from recommender.service.learners import authority_of
        from recommender.store.pool import MachineLabels
        from recommender.store.targets import targets_of
        from recommender.tasks.fields import with_fields

        check_output(file, installation.files)
        log = find_project(installation, workspace, project)
        target, pool = (
            options.find_target(installation, log, targets_of(log), control),
            installation.engine.pool_of(log),
        )
        settings = installation.engine.settings_of(log)
        entries = ((with_fields(one.entry, target), authority_of(one, settings)) for one in log.changes() if one.entry)
        sources = [(e.document, e.marks, "expert" if authority > 0 else "human", e.author) for e, authority in entries]
        unlabelled = (one for one in pool.standings().values() if not one.labelled)
        written = {one.key: tuple(labels.marks) for one in unlabelled if (labels := MachineLabels.of(one.machine))}
        sources += [(item.document, written[item.key], MACHINE, "") for item in pool.entries([*written])]
        records: Iterator[dict[str, Any]] = (
            {"document": document.key, **record, "provenance": provenance, "annotator": author}
            for document, marks, provenance, author in sources
            for record in records_of(document, marks, target)
        )
        typer.echo(f"Wrote {write_records(file, records):,} rows to {file}.")
