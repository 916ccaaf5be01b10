"""The operator's commands: `workspace`, `backup`, `restore`, `move` and `release-base`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender.cli.options import DATA_DIR, Config, DataDir, Recommender, check_recommender, opened
from recommender.errors import ConfigError, counted

if TYPE_CHECKING:
    from recommender.projects.installation import Installation

workspace = typer.Typer(help="Manage the teams that share this server.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The workspace's name.")]
Allowed = Annotated[
    list[str] | None, typer.Option("--recommender", help="A recommender that the workspace may use. May be repeated.")
]
NewFile = Annotated[Path, typer.Argument(help="A new SQLite file.")]


@workspace.command()
def create(name: Name, recommenders: Allowed = None, data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Create a workspace, and print its two tokens once."""
    with opened(data_dir, config) as installation:
        installation.workspaces.create(name, _known(installation, recommenders))
        typer.echo(f"Platform token: {installation.workspaces.rotate(name, 'token_hash')}")
        typer.echo(f"Admin token: {installation.workspaces.rotate(name, 'admin_hash')}")


@workspace.command()
def allow(name: Name, recommenders: Allowed = None, data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Replace the list of recommenders that a workspace may use."""
    with opened(data_dir, config) as installation:
        installation.workspaces.allow(name, _known(installation, recommenders))


@workspace.command("list")
def list_(data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """List the workspaces."""
    from recommender.store.directory import logs_where

    with opened(data_dir, config) as installation:
        for one in installation.workspaces.all():
            count = len(logs_where(installation.database, workspace=one.name))
            allowed = ", ".join(filter(one.allows, installation.config.recommenders))
            typer.echo(f"{one.name}\t{count:,} projects\t{allowed}")


@workspace.command()
def rotate(
    name: Name,
    admin: Annotated[bool, typer.Option("--admin", help="Replace the dashboard's token, not the platforms'.")] = False,
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Print a new token. The old one stops working."""
    from recommender.store.workspaces import FIRST

    if name == FIRST and not admin:
        raise ConfigError("Change RECOMMENDER_TOKEN, or delete the file `token` in the data folder, and restart.")
    with opened(data_dir, config) as installation:
        typer.echo(installation.workspaces.rotate(name, "admin_hash" if admin else "token_hash"))


@workspace.command()
def export(name: Name, file: NewFile, data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Write all that a workspace holds to a file, which `restore` reads."""
    with opened(data_dir, config) as installation:
        _copy_to_file(installation, file, installation.workspaces.named(name).name)


@workspace.command()
def delete(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Delete a workspace with its labels, texts, vectors and fits."""
    with opened(data_dir, config) as installation:
        installation.workspaces.named(name)
        if yes or typer.confirm(f"Delete {name} for good?", abort=True):
            installation.workspaces.delete(name)
            installation.sweep()


def backup(file: NewFile, data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Copy the database to a file, while the server runs."""
    with opened(data_dir, config) as installation:
        _copy_to_file(installation, file, None)


def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], data_dir: DataDir = DATA_DIR) -> None:
    """Fill an empty installation from a backup."""
    from recommender.projects.installation import Installation
    from recommender.store.copying import copy_database, upgraded_copy

    with closing(Installation(data_dir, create=True)) as installation:
        goal = installation.database
        with upgraded_copy(file, data_dir) as source:
            typer.echo(f"Restored {counted(copy_database(source, goal), 'label')}.")


def move(data_dir: DataDir = DATA_DIR) -> None:
    """Copy the data folder's SQLite database to RECOMMENDER_DATABASE_URL. Stop the server first."""
    if not os.environ.get("RECOMMENDER_DATABASE_URL"):
        raise ConfigError("Set RECOMMENDER_DATABASE_URL to the database to move to.")
    if not (data_dir / "recommender.db").is_file():
        raise ConfigError(f"{data_dir} holds no database. Pass the server's --data-dir.")
    restore(data_dir / "recommender.db", data_dir)


def release_base(recommender: Recommender = "default", data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Let another project train a remote base. Reset the backend's model first."""
    from recommender.store.trainers import release_model

    with opened(data_dir, config) as installation:
        check_recommender(recommender, installation.config.recommenders)
        bases = installation.config.recommenders[recommender].bases
        if not (models := [base.shared_model for base in bases if base.shared_model]):
            raise ConfigError(f"The recommender {recommender!r} has no remote base that keeps one model.")
        for model in models:
            release_model(installation.database, model)
        typer.echo("The next project or annotator to give a label will train the base.")


def _known(installation: Installation, names: list[str] | None) -> list[str]:
    for name in names or ():
        check_recommender(name, installation.config.recommenders)
    return names or ["default"]


def _copy_to_file(installation: Installation, file: Path, name: str | None) -> None:
    from recommender.files.output import check_output, replacing
    from recommender.projects.installation import open_database
    from recommender.store.copying import copy_database
    from recommender.store.database import sqlite_url

    if file.exists():
        raise ConfigError(f"{file} exists already. Name a new file.")
    check_output(file)
    with replacing(file, mode=0o600) as draft, closing(open_database(sqlite_url(draft))) as goal:
        count = copy_database(installation.database, goal, workspace=name)
    typer.echo(f"Wrote {counted(count, 'label')} to {file}.")
