"""The commands that run processes: `serve`, `urls`, `prepare` and `worker`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from recommender.cli.options import DATA_DIR, EVERYWHERE, HOST, PORT, Config, DataDir, address_of, opened, origin_of
from recommender.errors import ConfigError

if TYPE_CHECKING:
    from recommender.projects.installation import Installation

Host = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 accepts other machines.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


def serve(host: Host = HOST, port: Port = PORT, data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Serve suggestions to Label Studio and INCEpTION."""
    from recommender.projects.installation import Installation
    from recommender.store.workspaces import FIRST
    from recommender.web.server import Server

    installation = Installation(data_dir, config, create=True, is_serving=True)
    token, workspaces = installation.token, installation.workspaces
    if installation.config.workers and installation.database.is_sqlite:
        raise ConfigError("`workers = true` needs PostgreSQL. Set RECOMMENDER_DATABASE_URL.")
    server = Server(address_of(host, port), installation, lambda: installation.note_address(host, port))
    # Anything but a terminal is probably a log, where a token does not belong.
    if sys.stdout.isatty():
        admin = workspaces.rotate(FIRST, "admin_hash") if workspaces.named(FIRST).admin_hash is None else None
        _print_urls(installation, host, port, token)
        if admin:
            typer.echo(f"  Its admin token, shown only now: {admin}")
    else:
        typer.echo("Run `recommender urls` for the URLs to paste, and for a link that signs you in to the dashboard.")
    server.run()


def urls(
    host: Annotated[str | None, typer.Option(help="The host to print. The default is the one last served on.")] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The port to print. The default is the one last served on.")
    ] = None,
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Print the URLs to paste into the platforms, and a link that signs you in to the dashboard."""
    with opened(data_dir, config) as installation:
        last_host, last_port = installation.address or (HOST, PORT)
        _print_urls(installation, host or last_host, port or last_port, installation.token)


def prepare(config: Config = None) -> None:
    """Download and convert the models, for a machine that will be offline."""
    from recommender.encoders import prepared
    from recommender.encoders.catalogue import READER, checkpoints_for, strong_checkpoints_for

    with opened(DATA_DIR, config) as installation:
        encoders = checkpoints_for(settings.encoder for settings in installation.config.recommenders.values())
        improved = (one.encoder for one in installation.config.recommenders.values() if one.has_strong_model)
        for checkpoint in (*encoders, READER, *strong_checkpoints_for(improved)):
            typer.echo(prepared.prepare(checkpoint))


def worker(data_dir: DataDir = DATA_DIR, config: Config = None) -> None:
    """Run the heavy fits and sync the platforms, for servers that have `workers = true`."""
    import logging.config

    with opened(data_dir, config) as installation:
        from recommender.projects.workers import work
        from recommender.web.logs import LOGGING

        logging.config.dictConfig(LOGGING)
        work(installation)


def _print_urls(installation: Installation, host: str, port: int, token: str) -> None:
    from recommender.store.workspaces import FIRST

    public_url = installation.config.public_url
    origin = public_url or origin_of(host, port)
    if host in EVERYWHERE and not public_url:
        typer.echo(f"From another machine or a container, put this machine's address in place of {HOST}.")
    for name in installation.config.recommenders:
        typer.echo(f"Recommender {name}")
        typer.echo(f"  Label Studio           {origin}/t/{token}/{name}/label-studio")
        typer.echo(f"  INCEpTION              {origin}/t/{token}/{name}/inception")
        typer.echo(f"  INCEpTION expert flag  {origin}/t/{token}/{name}/inception/expert")
    typer.echo(f"Dashboard                {origin}/dashboard")
    if installation.has_database:
        typer.echo(
            f"  Sign in once           {origin}/dashboard/sign-in?code={installation.workspaces.new_code(FIRST)}"
        )
