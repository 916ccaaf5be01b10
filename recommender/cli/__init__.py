"""The `recommender` command. Commands import what they need when they run, so that `--help` is quick."""

import sys

import typer

from recommender.cli.serve import serve, urls
from recommender.errors import RecommenderError

app = typer.Typer(
    help="An annotation recommender for INCEpTION and Label Studio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve)
app.command()(urls)


def main() -> None:
    try:
        app(prog_name="recommender")
    except RecommenderError as error:
        sys.exit(f"Error: {error}")
