"""`recommender simulate`."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

from recommender.cli import options
from recommender.cli.options import DATA_DIR, Config, Recommender, opened
from recommender.domain.progress import progress_bar


def simulate(
    file: Annotated[
        Path | None, typer.Argument(help="A labelled file. Without one, a small model-labelled sample is used.")
    ] = None,
    items: Annotated[
        int | None, typer.Option(min=1, help="Use only this many items, from the start of the file.")
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(
            "--round", min=1, help="How many items are annotated between two fits. By default a twentieth, up to 50."
        ),
    ] = None,
    recommender: Recommender = "default",
    budget: options.Budget = None,
    order: Annotated[
        Literal["file", "random", "active"],
        typer.Option(help="The order of the items. With active, they come as the expert queue ranks them."),
    ] = "file",
    noise: Annotated[float, typer.Option(min=0, max=1, help="The share of labels that annotators get wrong.")] = 0,
    seed: Annotated[int, typer.Option(help="The seed for the random order and the noise.")] = 0,
    improve: options.Improve = False,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    label_names: options.LabelNames = None,
    encoding: options.Encoding = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write a page with charts to this file.")] = None,
    data_dir: options.DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Replay a labelled file, to see what the recommender would have saved."""
    with opened(data_dir, config) as installation:
        from recommender.config import budget_of
        from recommender.datasets.describing import lines_on
        from recommender.datasets.reading import read_dataset
        from recommender.files.output import check_output, replacing

        options.check_recommender(recommender, installation.config.recommenders)
        settings, path = (
            installation.config.recommenders[recommender],
            file or Path(str(files("recommender.evaluation") / "sample.csv")),
        )
        if report:
            check_output(report, [path, path.with_name("TypeSystem.xml"), *installation.files])
        options.check_base(installation, settings, is_run_twice=bool(budget))
        dataset = read_dataset(path, options.reading_options(text, label, encoding, label_names))
        if not as_json:
            typer.echo("\n".join(lines_on(dataset)))

        from recommender.evaluation.running import simulate as run

        spent = budget_of(budget)
        result = run(
            dataset,
            settings,
            items=items,
            size=size,
            budget=spent,
            order=order,
            noise=noise,
            seed=seed,
            improve=improve,
            progress=progress_bar,
        )
    facts = result.facts
    if as_json:
        typer.echo(json.dumps(facts))
    else:
        typer.echo("\n".join(result.savings()))
        typer.echo(
            f"{facts['items']:,} items, each scored before it was learnt\n{'':24}{facts['measure']:>9} corrections"
        )
        for title, score, corrections in result.rows:
            typer.echo(f"{title:24}{score:8.1f}%{corrections:12,}")
        typer.echo(f"{facts['flagged_percent']}% were flagged, and the others score {facts['unflagged_score']}%.")
        if "gap_score" in facts:
            typer.echo(f"{facts['gap_score']}% of the gaps between letters were right.")
        if result.spent:
            typer.echo(
                f"With {facts['budget']:,} items going to experts, the machine's part scores {facts['machine_score']}%."
            )
    if report:
        with replacing(report) as draft:
            draft.write_text(result.to_html(path.name), encoding="utf-8")


def tune(
    project: options.ProjectId = None,
    control: options.Control = None,
    workspace: options.Workspace = "default",
    data_dir: options.DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Search for the settings that suit a project's annotations, and save them for it."""
    with opened(data_dir, config) as installation:
        from recommender.evaluation.tuning import tune as search

        found = installation.project(workspace, project)
        with progress_bar("Tuning", 0) as advance:
            for size, scores in search(found, control, installation.encoders_of(workspace), advance):
                typer.echo(f"{size:,} items, {len(scores)} choices: the best scores {scores[0][0]:.1f}%")
        typer.echo(f"Saved for this project: {', '.join(f'{key} = {value}' for key, value in scores[0][1].items())}")
