"""`recommender finish`."""

from typing import Annotated

import typer

from recommender.cli.options import DATA_DIR, Config, DataDir, ProjectId, Workspace, opened_project
from recommender.domain.progress import progress_bar
from recommender.errors import ConfigError, shorten


def finish(
    max_error: Annotated[
        float, typer.Option(min=0.001, max=0.5, help="The largest share of wrong items that you accept.")
    ] = 0.05,
    write: Annotated[bool, typer.Option("--write", help="Write the labels. Without it, only show them.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Withdraw the machine labels that were written.")] = False,
    as_user: Annotated[
        str | None, typer.Option(help="In INCEpTION, a user who exists only for machine labels.")
    ] = None,
    project: ProjectId = None,
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Label as many of the remaining items by machine as an error bound allows, with 95% confidence."""
    if write and undo:
        raise ConfigError("Give either --write or --undo.")
    with opened_project(data_dir, config, workspace, project) as found:
        from recommender.projects import verdicts

        if undo:
            typer.echo("\n".join(verdicts.undone_lines(found.undo_finish(progress_bar))))
            return
        result = found.finish(max_error, write=write, as_user=as_user or "", progress=progress_bar)
        ways = (f"with `recommender plan {option}`" for option in ("--new-audit", "--budget", "--audit-share {:.3g}"))
        lines = [f"Certificate {result.number}", *verdicts.verdict_lines(result.verdict, verdicts.Ways(*ways))]
        if write:
            lines += verdicts.written_lines(result)
        else:
            lines += verdicts.preview_lines(result.changes)
            lines += ["The least certain of the certified labels:"] * bool(result.samples)
            lines += (f"  {one.key}: {shorten(one.text)} → {shorten(one.labels)}" for one in result.samples)
            lines.append("Nothing was written. Add --write to do so.")
        typer.echo("\n".join(lines))
