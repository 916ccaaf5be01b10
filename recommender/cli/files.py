"""The commands that read and write files: `inspect`, `import`, `export`, `save` and `predict`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from recommender.cli import options
from recommender.cli.options import DATA_DIR, Config, DataDir, ProjectId, Workspace, opened
from recommender.domain.progress import progress_bar
from recommender.errors import ConfigError, counted, shorten


def inspect(
    file: Annotated[Path, typer.Argument(help="A labelled file.")],
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    label_names: options.LabelNames = None,
    encoding: options.Encoding = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how a file will be read. No model is loaded."""
    from recommender.datasets.describing import facts_of, lines_on
    from recommender.datasets.reading import read_dataset

    dataset = read_dataset(file, options.reading_options(text, label, encoding, label_names))
    typer.echo(json.dumps(facts_of(dataset)) if as_json else "\n".join(lines_on(dataset, in_full=True)))


def import_(
    file: Annotated[Path | None, typer.Argument(help="A labelled file.")] = None,
    project: ProjectId = None,
    control: options.Control = None,
    from_project: Annotated[
        str | None, typer.Option(help="Take the labels of this project of the same workspace, in place of a file.")
    ] = None,
    mapped: Annotated[
        list[str] | None,
        typer.Option("--map", help="OLD=NEW imports a label as another, and OLD= drops it. May be repeated."),
    ] = None,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    label_names: options.LabelNames = None,
    encoding: options.Encoding = "utf-8",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Teach a project the labels in a file or in another project. If any row is faulty, nothing is imported."""
    if (file is None) == (from_project is None):
        raise ConfigError("Name either a file or --from-project.")
    if faulty := [one for one in mapped or () if "=" not in one]:
        raise ConfigError(f"--map takes OLD=NEW, and not {shorten(faulty[0])!r}.")
    with opened(data_dir, config) as installation:
        from recommender.datasets.describing import lines_on
        from recommender.datasets.reading import read_dataset
        from recommender.datasets.transfer import relabelled

        found = installation.project(workspace, project)
        if file:
            dataset = read_dataset(file, options.reading_options(text, label, encoding, label_names))
        elif (source := installation.project(workspace, from_project)).log.id == found.log.id:
            raise ConfigError("That is the same project. Name the new one with --project.")
        else:
            dataset = source.labels_of(label)
        names = {old: new for old, _, new in (one.rpartition("=") for one in mapped or ())}
        held = found.import_dataset(relabelled(dataset, names) if names else dataset, control)
        typer.echo(f"Read {len(dataset.entries):,} items. The project now holds {held:,} from files.")
        for line in [*lines_on(dataset)][1:]:
            typer.echo(line)
        with progress_bar("Learning", 0):
            found.fit()


def export(
    file: Annotated[Path, typer.Argument(help="Where to write. Its ending picks the format.")],
    resolved: Annotated[
        bool, typer.Option("--resolved", help="Write one row for each item with its final label, and a report.")
    ] = False,
    project: ProjectId = None,
    control: options.Control = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Write a project's labels, each marked as a person's, an expert's or the machine's."""
    with opened(data_dir, config) as installation:
        from recommender.evaluation.corpus_report import export_resolved, report_path
        from recommender.files.output import check_output

        for path in (file, report_path(file)) if resolved else (file,):
            check_output(path, installation.files)
        found = installation.project(workspace, project)
        count = export_resolved(found, file, control) if resolved else found.export(file, control)
        typer.echo(f"Wrote {counted(count, 'row')} to {file}.")
        if resolved:
            typer.echo(f"Wrote the report to {report_path(file)}.")


def save(
    file: Annotated[Path, typer.Argument(help="Where to write the model.")],
    project: ProjectId = None,
    control: options.Control = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Save a project's model as one file, for `predict --model` or Python."""
    with opened(data_dir, config) as installation:
        from recommender.files.output import check_output
        from recommender.projects.model_file import save_model

        check_output(file, installation.files)
        with progress_bar("Saving", 0):
            save_model(installation.project(workspace, project), file, control)
        typer.echo(
            f"Wrote the model to {file}. It holds the labelled texts, so share it only as you would share those."
        )


def predict(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A table, JSON, Parquet or plain text to label.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="Where to write. Its ending picks the format.")],
    project: ProjectId = None,
    control: options.Control = None,
    train: Annotated[Path | None, typer.Option(help="Learn from this labelled file, in place of a project.")] = None,
    model: Annotated[Path | None, typer.Option(help="Use a model that `save` has written.")] = None,
    improve: options.Improve = False,
    recommender: options.Recommender = "default",
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    label_names: options.LabelNames = None,
    encoding: options.Encoding = "utf-8",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Label a file. Its own columns stay, and the suggestion, its score, the flag and the reason are added."""
    if sum(one is not None for one in (project, train, model)) > 1:
        raise ConfigError("Give only one of --project, --train and --model.")
    with opened(data_dir, config) as installation, ExitStack() as stack:
        from recommender.datasets.describing import lines_on
        from recommender.datasets.reading import read_dataset
        from recommender.datasets.unlabelled import read_unlabelled
        from recommender.files.output import check_output
        from recommender.files.rows import check_ending
        from recommender.projects.model_file import load_model
        from recommender.projects.offline import OfflineProject
        from recommender.projects.project import Project

        check_ending(out)
        check_output(out, [source, train, model, *installation.files])
        reading = options.reading_options(text, label, encoding, label_names)
        found: Project
        if train:
            options.check_recommender(recommender, installation.config.recommenders)
            options.check_base(installation, settings := installation.config.recommenders[recommender])
            typer.echo("\n".join(lines_on(dataset := read_dataset(train, reading))))
            found = stack.enter_context(OfflineProject.taught(settings, dataset))
        else:
            found = stack.enter_context(load_model(model)) if model else installation.project(workspace, project)
        rows = read_unlabelled(source, reading, target := found.target_named(control))
        if improve:
            found.improve(progress_bar)
        flagged = found.label_file(target, rows, out, progress_bar)
        typer.echo(f"Wrote {counted(rows.count, 'row')} to {out}. {flagged:,} are flagged for an expert.")
