"""What the commands share: options, the way to a project, and progress bars."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recommender.errors import ConfigError, shorten

if TYPE_CHECKING:
    from recommender.documents import Target
    from recommender.files.dataset import Options
    from recommender.installation import Installation
    from recommender.store.log import Log

DATA_DIR, HOST, PORT = Path("recommender-data"), "127.0.0.1", 9090
EVERYWHERE = ("0.0.0.0", "::")
NO_PROJECT = "No project has called yet. Paste a URL that `recommender urls` prints into its platform."

DataDir = Annotated[Path, typer.Option(envvar="RECOMMENDER_DATA_DIR", help="Where the labels and the token are kept.")]
Config = Annotated[
    Path | None,
    typer.Option(envvar="RECOMMENDER_CONFIG", help="The settings. Without it, recommender.toml if there is one."),
]
Workspace = Annotated[str, typer.Option(help="The workspace.")]
Recommender = Annotated[str, typer.Option(help="The recommender's name in the settings.")]
PublicUrl = Annotated[str | None, typer.Option(help="This server's address, as the platform sees it.")]
Project = Annotated[
    str | None,
    typer.Option(help="The project's number on its platform, or its id in `status`. Needed if there are several."),
]
Control = Annotated[str | None, typer.Option(help="The project's control, if it has several.")]
TextColumns = Annotated[
    list[str] | None, typer.Option("--text", help="The column with the text. Give it twice for pairs.")
]
LabelColumn = Annotated[
    str | None, typer.Option("--label", help="The column, control or LAYER/FEATURE with the labels.")
]
Encoding = Annotated[str, typer.Option(help="The encoding of a file without a byte-order mark.")]
Experts = Annotated[
    list[str] | None, typer.Option("--expert", help="A user whose label settles an item. May be repeated.")
]
Budget = Annotated[
    str | None, typer.Option(help="The items that experts have time for: a count, or a share such as 10%.")
]
AuditShare = Annotated[float | None, typer.Option(help="The share of the items to check at random.")]


@contextmanager
def opened(data_dir: Path, config: Path | None) -> Iterator[Installation]:
    from recommender.installation import Installation
    from recommender.service.process import tune_process

    tune_process()
    with closing(Installation(data_dir, config)) as installation:
        yield installation


def reading_options(texts: list[str] | None, label: str | None, encoding: str) -> Options:
    from recommender.files.dataset import Options

    return Options(tuple(texts or ()), label, encoding)


def budget_of(text: str | None) -> int | float | None:
    if text is None:
        return None
    if text.isdecimal():
        return int(text)
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ConfigError(f"--budget {shorten(text)}: give a count such as 2000, or a share such as 10%.") from None


def plan_of(experts: list[str] | None, budget: str | None, audit_share: float | None) -> dict[str, Any]:
    return {"experts": experts, "budget": budget_of(budget), "audit_share": audit_share}


def find_project(installation: Installation, workspace: str, wanted: str | None) -> Log:
    from recommender.dashboard.status import number_of, projects_of

    logs = projects_of(installation.engine, installation.workspaces.named(workspace).name)
    matches = [log for log in logs if wanted in (None, log.uid, number_of(log))]
    if not logs:
        raise ConfigError(NO_PROJECT)
    if len(matches) != 1:
        choices = (
            f"{log.uid} ({log.endpoint.platform} {number_of(log)} {log.feature}".rstrip() + ")"
            for log in matches or logs
        )
        raise ConfigError(f"Name the project with --project. The choices are {shorten(', '.join(choices), 600)}.")
    return matches[0]


def find_target(installation: Installation, log: Log, targets: list[Target], wanted: str | None) -> Target:
    """A text field that is used for comments is chosen only by its name."""
    among = targets if wanted else installation.engine.suggested_targets(log, targets) or targets
    if len(matches := [target for target in among if wanted in (None, target.name)]) != 1:
        choices = ", ".join(target.name for target in targets) or "none"
        raise ConfigError(f"Name the control with --control. The choices are: {choices}.")
    return matches[0]


def check_recommender(name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise ConfigError(f"There is no recommender {shorten(name)!r}. The choices are {', '.join(choices)}.")


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def origin_of(host: str, port: int) -> str:
    """How this machine reaches a server that listens on a host and port."""
    return f"http://{address_of(HOST if host in EVERYWHERE else host, port)}"


def url_of(installation: Installation, public_url: str | None, workspace: str, recommender: str) -> str:
    """The start of the URLs to paste. Only the first workspace's token is kept readable."""
    from recommender.store.workspaces import FIRST

    found = installation.workspaces.named(workspace)
    check_recommender(recommender, list(filter(found.allows, installation.config.recommenders)))
    if workspace == FIRST:
        token = installation.token
    else:
        token = typer.prompt("The workspace's platform token", hide_input=True)
        if installation.workspaces.with_token(token, "token_hash") != found:
            raise ConfigError("That is not this workspace's platform token.")
    origin = public_url or installation.config.public_url or origin_of(*installation.address or (HOST, PORT))
    return f"{origin.rstrip('/')}/t/{token}/{recommender}"


@contextmanager
def progress(what: str, size: int) -> Iterator[Callable[[int], object]]:
    """On a terminal only. A size of 0 is unknown."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(what, total=size or None)
        yield lambda count: bars.advance(task, count)
