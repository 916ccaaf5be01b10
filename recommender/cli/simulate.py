"""`recommender simulate`."""

import json
import random
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender.cli import options
from recommender.cli.options import DATA_DIR, Config, Recommender, opened, progress
from recommender.errors import ConfigError, shorten

if TYPE_CHECKING:
    from recommender.config import Settings
    from recommender.installation import Installation


class Order(StrEnum):
    file = "file"
    random = "random"
    active = "active"


def simulate(
    file: Annotated[
        Path | None, typer.Argument(help="A labelled file. Without one, a small model-labelled sample.")
    ] = None,
    items: Annotated[int | None, typer.Option(min=1, help="Use only the first so many.")] = None,
    size: Annotated[int, typer.Option("--round", min=1, help="How many items are annotated between two fits.")] = 50,
    recommender: Recommender = "default",
    budget: options.Budget = None,
    order: Annotated[Order, typer.Option(help="Active takes the most doubtful items first.")] = Order.file,
    noise: Annotated[float, typer.Option(min=0, max=1, help="The share of labels that annotators get wrong.")] = 0,
    seed: Annotated[int, typer.Option(help="For the random order and the noise.")] = 0,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    encoding: options.Encoding = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write a page with plots.")] = None,
    data_dir: options.DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Replay a labelled file, to see what the recommender would have saved."""
    with opened(data_dir, config) as installation:
        from recommender.config import Plan
        from recommender.files.output import check_output, replacing
        from recommender.files.reading import read_dataset

        if (settings := installation.config.recommenders.get(recommender)) is None:
            raise ConfigError(
                f"There is no recommender {shorten(recommender)!r}. "
                f"The choices are {', '.join(installation.config.recommenders)}."
            )
        path = file or Path(str(files("recommender.evaluation") / "sample.csv"))
        if report:
            check_output(report, [path, path.with_name("TypeSystem.xml"), *installation.files])
        _check_base(installation, settings, is_run_twice=bool(budget))
        dataset = read_dataset(path, options.reading_options(text, label, encoding))
        entries = dataset.entries[:items]
        if order == Order.random:
            random.Random(seed).shuffle(entries)
        spend_on = Plan.model_construct(budget=options.budget_of(budget)).budget_for(len(entries), 0)
        if budget and not 0 < spend_on < len(entries):
            raise ConfigError(
                f"--budget must leave the experts and the machine at least one of the {len(entries):,} items."
            )

        from recommender.evaluation.report import Report
        from recommender.evaluation.scoring import measure_of
        from recommender.evaluation.simulation import careless, replay, spend
        from recommender.service.offline import Offline

        annotate = careless(dataset.target, noise, seed)
        with Offline(settings, dataset.target) as project, progress("Replaying", len(entries)) as advance:
            replayed = replay(
                project, entries, size=size, active=order == Order.active, annotate=annotate, advance=advance
            )
            writing = project.follower.writing
        spent = {}
        if spend_on:
            with Offline(settings, dataset.target) as project, progress("Spending the budget", spend_on) as advance:
                budgets = sorted({max(spend_on * fifth // 5, 1) for fifth in range(1, 6)})
                spent = spend(project, entries, budgets, annotate=annotate, advance=advance)
    result = Report(
        replayed,
        {
            "measure": measure_of(dataset.target),
            "round": size,
            "order": order.value,
            "noise": noise,
            "writing": writing,
        },
        spent,
    )
    facts = result.facts
    if as_json:
        typer.echo(json.dumps(facts))
    else:
        typer.echo(
            f"{len(entries):,} items, each scored before it was learnt\n{'':24}{facts['measure']:>9} corrections"
        )
        for title, score, corrections in result.rows:
            typer.echo(f"{title:24}{score:8.1f}%{corrections:12,}")
        typer.echo(f"{facts['flagged_percent']}% were flagged, and the others score {facts['unflagged_score']}%.")
        if "gap_score" in facts:
            typer.echo(f"{facts['gap_score']}% of the gaps between letters were right.")
        if spent:
            typer.echo(
                f"With {spend_on:,} items going to experts, the machine's part scores {facts['machine_score']}%."
            )
    if report:
        with replacing(report) as draft:
            draft.write_text(result.to_html(path.name), encoding="utf-8")


def _check_base(installation: Installation, settings: Settings, *, is_run_twice: bool) -> None:
    """A remote model that all its callers share would mix the file's labels with a project's or an earlier run's."""
    if settings.base and settings.base.trains_shared_model:
        from recommender.store.trainers import trainer_of

        if is_run_twice or (
            installation.has_database and trainer_of(installation.database, settings.base.shared_model)
        ):
            raise ConfigError(
                "The base keeps one model for all who train it, so this run would mix its labels with others. "
                "Simulate without --budget, on a backend that no project trains."
            )


def tune(
    project: options.Project = None,
    control: options.Control = None,
    workspace: options.Workspace = "default",
    data_dir: options.DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Search for the settings that suit a project's annotations, and save them for it."""
    with opened(data_dir, config) as installation:
        from recommender.connect.planning import change_plan
        from recommender.evaluation.tuning import tune as search
        from recommender.store.targets import targets_of
        from recommender.tasks.fields import with_fields

        engine, log = installation.engine, options.find_project(installation, workspace, project)
        target = options.find_target(installation, log, targets_of(log), control)
        settings = engine.settings_of(log)
        if settings.base and settings.base.trains_shared_model:
            # Each trial would retrain the model that serves the project.
            settings = settings.changed({"base": None})
        entries = {
            one.entry.document.key: with_fields(one.entry, target)
            for one in log.changes()
            if one.entry and not one.audit
        }
        with progress("Tuning", 0) as advance:
            for size, scores in search(
                settings, target, [*entries.values()], installation.encoders_of(workspace), advance
            ):
                typer.echo(f"{size:,} items, {len(scores)} choices: the best scores {scores[0][0]:.1f}%")
        change_plan(engine, log, scores[0][1])
        typer.echo(f"Saved for this project: {', '.join(f'{key} = {value}' for key, value in scores[0][1].items())}")
