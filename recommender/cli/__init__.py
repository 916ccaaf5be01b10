"""The `recommender` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from recommender.cli import connect, files, finish, hosting, project, serve, simulate
from recommender.errors import RecommenderError
from recommender.projects.process import tune_process

app = typer.Typer(
    help="An annotation recommender for INCEpTION and Label Studio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start": (serve.serve, serve.urls, connect.manifest, connect.doctor),
    "Files": (files.inspect, simulate.simulate, files.predict),
    "Projects": (
        project.status,
        project.plan,
        finish.finish,
        project.rename,
        files.import_,
        files.export,
        files.save,
        simulate.tune,
    ),
    "Hosting": (serve.prepare, serve.worker, hosting.backup, hosting.restore, hosting.move, hosting.release_base),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_").replace("_", "-"), rich_help_panel=panel)(command)
app.add_typer(connect.connect, name="connect", rich_help_panel="Projects")
app.add_typer(hosting.workspace, name="workspace", rich_help_panel="Hosting")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(version("araida-recommender"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    pass


def main() -> None:
    tune_process()
    try:
        app(prog_name="recommender")
    except (OSError, RecommenderError) as error:
        sys.exit(f"Error: {error}")
