"""The commands on one project: `status`, `plan`, `finish`, `import` and `export`."""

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
    from recommender.service.finishing import Verdict

_SAMPLES = 5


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
    if one.bound:
        yield f"{one.bound.safe:,} of {one.bound.open:,} open items have an error of at most {one.bound.max_error:.1%}"
    for review in reviews:
        ours, base = review.history.ours, review.history.base
        yield (
            f"{review.target}: {ours.corrections:,} corrections on {ours.items:,} items; "
            f"the base alone, {base.corrections:,}"
        )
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

        engine, log = installation.engine, find_project(installation, workspace, project)
        if experts and log.is_linked:
            api = project_of(engine, installation.links, log).api
            if isinstance(api, LabelStudioApi):
                experts = user_ids(api, experts)
        changes = options.plan_of(experts, budget, audit_share) | {"share_memory": share_memory}
        changed = change_plan(engine, log, changes)
        if changed.plan != log.plan:
            tend_in_turn(engine, installation.links, changed, in_full=False)
        for key in Plan.model_fields:
            typer.echo(f"{key} = {getattr(engine.settings_of(changed), key)}")


def finish(
    max_error: Annotated[float, typer.Option(min=0.001, max=0.5, help="The bound on the share of wrong items.")] = 0.05,
    write: Annotated[bool, typer.Option("--write", help="Write the labels. Without it, only show them.")] = False,
    as_user: Annotated[
        str | None, typer.Option(help="In INCEpTION, a user who exists only for machine labels.")
    ] = None,
    project: Project = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Machine-label the largest set whose error is under a bound, with 95% confidence."""
    with opened(data_dir, config) as installation:
        from recommender.connect.upkeep import project_of
        from recommender.service.finishing import judge, label
        from recommender.service.label_studio import MACHINE_NOTE

        engine, log = installation.engine, find_project(installation, workspace, project)
        if write and log.feature and not as_user:
            raise ConfigError("Name the user to write as with --as-user.")
        linked = project_of(engine, installation.links, log, progress)
        linked.reconcile()
        with progress("Learning", 0):
            engine.learn_now(log)
        engine.learners.frozen = True
        with progress("Ranking", engine.pool_of(log).counts().documents) as advance:
            verdict, keys = judge(engine, log, max_error, advance, without=linked.occupied)
        typer.echo("\n".join(_verdict_lines(verdict)))
        if write:
            note = as_user if log.feature else f"{MACHINE_NOTE} At most {max_error:.1%} of such items are wrong."
            typer.echo(f"Wrote {linked.write(label(engine, log, keys), keys, note or ''):,} machine labels.")
        elif keys:
            typer.echo("The least certain of them:")
            for item, replies in label(engine, log, keys[-_SAMPLES:]):
                labels = ", ".join(name for reply in replies.values() for one in reply.advice for name in one.labels)
                text = shorten(" | ".join(item.document.texts.values()))
                typer.echo(f"  {item.key}: {text} → {shorten(labels) or 'nothing'}")
            typer.echo("Nothing was written. Add --write to do so.")


def _verdict_lines(verdict: Verdict) -> Iterator[str]:
    yield f"The audit has {verdict.audited:,} answers outside the expert queue, with {verdict.wrong:.3g} errors."
    if verdict.unanswered:
        yield f"{verdict.unanswered:,} audits are unanswered, and count as errors until they are."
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
        entries = entries_for(dataset, options.find_target(fitting or targets_of(log), control), IMPORTED)
        log.record(entries)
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
        from recommender.files.records import MACHINE
        from recommender.files.transfer import records_of, write_records
        from recommender.store.log import CURATOR
        from recommender.store.pool import MachineLabels
        from recommender.store.targets import targets_of

        log = find_project(installation, workspace, project)
        target, pool = options.find_target(targets_of(log), control), installation.engine.pool_of(log)
        experts = {*installation.engine.settings_of(log).experts, CURATOR}
        entries = (change.entry for change in log.changes() if change.entry)
        sources = [(e.document, e.marks, "expert" if e.author in experts else "human", e.author) for e in entries]
        unlabelled = (one for one in pool.standings().values() if not one.labelled)
        written = {one.key: tuple(labels.marks) for one in unlabelled if (labels := MachineLabels.of(one))}
        sources += [(item.document, written[item.key], MACHINE, "") for item in pool.entries([*written])]
        records: Iterator[dict[str, Any]] = (
            {"document": document.key, **record, "provenance": provenance, "annotator": author}
            for document, marks, provenance, author in sources
            for record in records_of(document, marks, target)
        )
        typer.echo(f"Wrote {write_records(file, records):,} rows to {file}.")
