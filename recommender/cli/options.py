"""What the commands share: options, the way to a project, and progress bars."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recommender.errors import ConfigError, shorten

if TYPE_CHECKING:
    from recommender.config import Settings
    from recommender.datasets.dataset import Options
    from recommender.projects.installation import Installation
    from recommender.projects.project import Project

DATA_DIR, HOST, PORT = Path("recommender-data"), "127.0.0.1", 9090
EVERYWHERE = ("0.0.0.0", "::")

DataDir = Annotated[Path, typer.Option(envvar="RECOMMENDER_DATA_DIR", help="Where the labels and the token are kept.")]
Config = Annotated[
    Path | None,
    typer.Option(
        envvar="RECOMMENDER_CONFIG", help="The file of settings. The default is recommender.toml, if that exists."
    ),
]
Workspace = Annotated[str, typer.Option(help="The workspace, on a server that several teams share.")]
Recommender = Annotated[str, typer.Option(help="The recommender's name in the settings.")]
PublicUrl = Annotated[str | None, typer.Option(help="This server's address, as the platform sees it.")]
ProjectId = Annotated[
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
LabelNames = Annotated[
    str | None, typer.Option(help="The names of the labels 0, 1 and so on, parted by commas, if the file has numbers.")
]
Encoding = Annotated[str, typer.Option(help="The encoding of a file without a byte-order mark.")]
Improve = Annotated[
    bool,
    typer.Option("--improve", help="Also train the strong model, as a server does in idle time. It takes minutes."),
]
Experts = Annotated[
    list[str] | None, typer.Option("--expert", help="A user whose label settles an item. May be repeated.")
]
Budget = Annotated[
    str | None, typer.Option(help="The items that experts have time for: a count, or a share such as 10%.")
]
AuditShare = Annotated[float | None, typer.Option(help="The share of the items to check at random.")]


@contextmanager
def opened(data_dir: Path, config: Path | None) -> Iterator[Installation]:
    from recommender.projects.installation import Installation

    with closing(Installation(data_dir, config)) as installation:
        yield installation


def reading_options(texts: list[str] | None, label: str | None, encoding: str, names: str | None) -> Options:
    from recommender.datasets.dataset import Options

    return Options(tuple(texts or ()), label, encoding, tuple(map(str.strip, names.split(","))) if names else ())


def plan_of(experts: list[str] | None, budget: str | None, audit_share: float | None) -> dict[str, Any]:
    from recommender.config import budget_of

    return {"experts": experts, "budget": budget_of(budget), "audit_share": audit_share}


@contextmanager
def opened_project(data_dir: Path, config: Path | None, workspace: str, wanted: str | None) -> Iterator[Project]:
    with opened(data_dir, config) as installation:
        yield installation.project(workspace, wanted)


def check_recommender(name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise ConfigError(f"There is no recommender {shorten(name)!r}. The choices are {', '.join(choices)}.")


def check_base(installation: Installation, settings: Settings, *, is_run_twice: bool = False) -> None:
    """Refuse a remote model that all callers share, if this run would mix its labels with others."""
    for base in (base for base in settings.bases if base.trains_shared_model):
        from recommender.store.trainers import trainer_of

        if is_run_twice or (installation.has_database and trainer_of(installation.database, base.shared_model)):
            raise ConfigError(
                "The base keeps one model for all who train it, so this run would mix its labels with others. "
                "Use a backend that no project trains, and no --budget."
            )


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def origin_of(host: str, port: int) -> str:
    """Return the address at which this machine reaches a server that listens on a host and port."""
    return f"http://{address_of(HOST if host in EVERYWHERE else host, port)}"


def url_of(installation: Installation, public_url: str | None, workspace: str, recommender: str) -> str:
    """Return the start of the URLs to paste."""
    found = installation.workspaces.named(workspace)
    check_recommender(recommender, list(filter(found.allows, installation.config.recommenders)))
    origin = public_url or installation.config.public_url or origin_of(*installation.address or (HOST, PORT))
    return f"{origin.rstrip('/')}/t/{installation.token_of(found)}/{recommender}"
