"""`recommender serve` and `recommender urls`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from recommender.config import Settings, load_config
from recommender.errors import ConfigError
from recommender.service.tokens import platform_token

Host = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 accepts other machines.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
DataDir = Annotated[Path, typer.Option(envvar="RECOMMENDER_DATA_DIR", help="Where the labels and the token are kept.")]
Config = Annotated[Path | None, typer.Option(help="The settings. Without it, recommender.toml if there is one.")]

_HOST, _PORT, _DATA_DIR = "127.0.0.1", 9090, Path("recommender-data")


def serve(host: Host = _HOST, port: Port = _PORT, data_dir: DataDir = _DATA_DIR, config: Config = None) -> None:
    """Serve suggestions to Label Studio and INCEpTION."""
    from recommender.service.server import Server

    recommenders = _recommenders(config)
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        token = platform_token(data_dir, create=True)
    except OSError as error:
        raise ConfigError(f"The data folder cannot be used: {error}. Choose another with --data-dir.") from error

    server = Server(_address(host, port), data_dir, recommenders, token)
    server.prepare()
    # Anything but a terminal is probably a log, where a token does not belong.
    if sys.stdout.isatty():
        _print_urls(host, port, token, recommenders)
    else:
        typer.echo("Run `recommender urls` for the URLs to paste.")
    server.run()


def urls(host: Host = _HOST, port: Port = _PORT, data_dir: DataDir = _DATA_DIR, config: Config = None) -> None:
    """Print the URLs to paste into the platforms. They hold the token."""
    _print_urls(host, port, platform_token(data_dir, create=False), _recommenders(config))


def _recommenders(config: Path | None) -> dict[str, Settings]:
    usual = Path("recommender.toml")
    return load_config(config or (usual if usual.exists() else None))


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _print_urls(host: str, port: int, token: str, names: Iterable[str]) -> None:
    everywhere = host in ("0.0.0.0", "::")
    for name in names:
        start = f"http://{_address(_HOST if everywhere else host, port)}/t/{token}/{name}"
        typer.echo(f"Recommender {name}")
        typer.echo(f"  Label Studio           {start}/label-studio")
        typer.echo(f"  INCEpTION              {start}/inception")
        typer.echo(f"  INCEpTION expert flag  {start}/inception/expert")
    if everywhere:
        typer.echo(f"From another machine or a container, put this machine's address in place of {_HOST}.")
