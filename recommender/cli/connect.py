"""The commands that call a platform: `connect` and `doctor`. Also `manifest`, which writes files for one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recommender.cli import options
from recommender.cli.options import (
    DATA_DIR,
    Config,
    DataDir,
    PublicUrl,
    Recommender,
    Workspace,
    opened,
    progress,
    url_of,
)
from recommender.errors import ConfigError

if TYPE_CHECKING:
    from recommender.connect.link import Link

connect = typer.Typer(help="Connect a project for an expert queue.", no_args_is_help=True)

Address = Annotated[str, typer.Argument(help="The platform's address, such as http://localhost:8080.")]
Number = Annotated[int, typer.Option("--project", help="The project's number there.")]
_SHOWN = 20


@connect.command("label-studio")
def label_studio(
    address: Address,
    project: Number,
    token: Annotated[
        str, typer.Option(envvar="LABEL_STUDIO_TOKEN", prompt=True, hide_input=True, help="A legacy or personal token.")
    ],
    experts: options.Experts = None,
    budget: options.Budget = None,
    audit_share: options.AuditShare = None,
    yes: Annotated[bool, typer.Option("--yes", help="Change the labelling config without asking.")] = False,
    public_url: PublicUrl = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Register the backend, import the annotations, predict every task, and add the tabs."""

    def approve(change: str) -> bool:
        typer.echo(f"The labelling config needs this change:\n{change}")
        return yes or typer.confirm("Make it?", default=True)

    with opened(data_dir, config) as installation:
        from recommender.connect.label_studio import connect as run
        from recommender.store.log import Endpoint

        changes = run(
            installation.engine,
            installation.links,
            Endpoint(workspace, recommender, "label-studio"),
            _link(address, project, token),
            backend_url=f"{url_of(installation, public_url, workspace, recommender)}/label-studio",
            plan=options.plan_of(experts, budget, audit_share),
            approve=approve,
            progress=progress,
        )
        change = None
        for change in changes:
            typer.echo(change)
        typer.echo("Connected." if change else "Connected already; nothing was changed.")


@connect.command()
def inception(
    address: Address,
    project: Number,
    user: Annotated[str, typer.Option(help="A manager of the project with ROLE_REMOTE.")],
    password: Annotated[str, typer.Option(envvar="INCEPTION_PASSWORD", prompt=True, hide_input=True)],
    feature: Annotated[str | None, typer.Option(help="LAYER/FEATURE, if the project has several recommenders.")] = None,
    experts: options.Experts = None,
    budget: options.Budget = None,
    audit_share: options.AuditShare = None,
    write_flags: Annotated[
        str | None, typer.Option(help="Write the flags to this LAYER/FEATURE, under --as-user.")
    ] = None,
    as_user: Annotated[str | None, typer.Option(help="A user of the project who exists only for that.")] = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Read the documents and annotations, and rank the documents for experts."""
    if bool(write_flags) != bool(as_user):
        raise ConfigError("--write-flags and --as-user go together.")
    with opened(data_dir, config) as installation:
        from recommender.connect.inception import connect as run
        from recommender.connect.inception import find_log
        from recommender.store.log import Endpoint

        engine, plan = installation.engine, options.plan_of(experts, budget, audit_share)
        log = find_log(engine, Endpoint(workspace, recommender, "inception"), project, feature)
        linked = run(engine, installation.links, log, _link(address, project, password, user), plan, progress)
        awaiting = engine.pool_of(linked.log).awaiting()
        typer.echo(f"Connected. {len(awaiting):,} documents await an expert.")
        for one in awaiting[:_SHOWN]:
            typer.echo(f"  {one.name}: {one.why_queued}")
        if write_flags and as_user:
            written, left = linked.write_flags(as_user, write_flags)
            typer.echo(f"Wrote flags on {written:,} documents.")
            if left:
                typer.echo(f"Left {left:,} alone, because they cannot be read or {as_user} has other work on them.")


def doctor(
    address: Annotated[str | None, typer.Argument(help="A Label Studio to check that is not connected.")] = None,
    project: Annotated[int | None, typer.Option(help="The project's number there.")] = None,
    token: Annotated[str | None, typer.Option(envvar="LABEL_STUDIO_TOKEN", help="Its token.")] = None,
    public_url: PublicUrl = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Check the server and its platforms in both directions, and name each fix."""
    with opened(data_dir, config) as installation:
        from recommender.connect.doctor import check_inception, check_label_studio, check_server
        from recommender.store.directory import logs_where

        url = f"{url_of(installation, public_url, workspace, recommender)}/label-studio"
        groups = {"This server": check_server(installation.config, url)}
        if address:
            if project is None:
                raise ConfigError("Name the project with --project.")
            link = _link(address, project, token or typer.prompt("Token", hide_input=True))
            groups[f"Label Studio project {project}"] = check_label_studio(link, url)
        else:
            for log in logs_where(installation.database, workspace=workspace, recommender=recommender):
                stored = installation.links.load(log) if log.is_linked else None
                if log.feature:
                    groups[f"INCEpTION project {log.project}, {log.feature}"] = check_inception(log, stored)
                elif stored:
                    groups[f"Label Studio project {stored.project}"] = check_label_studio(stored, url)
        has_faults = False
        for title, checks in groups.items():
            typer.echo(title)
            for check in checks:
                typer.echo(f"  no   {check.claim}. {check.fix}" if check.fix else f"  yes  {check.claim}")
                has_faults |= bool(check.fix)
    raise typer.Exit(1 if has_faults else 0)


def manifest(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("araida-manifest"),
    public_url: PublicUrl = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Write labelling configs, an INCEpTION project and the OpenAPI description, with this server's URLs."""
    from recommender.manifest import write_manifest

    with opened(data_dir, config) as installation:
        for path in write_manifest(folder, url_of(installation, public_url, workspace, recommender)):
            typer.echo(path)


def _link(address: str, project: int, secret: str, user: str = "") -> Link:
    from recommender.connect.link import Link
    from recommender.remote import checked_url

    try:
        # People paste the address of the page that they are on.
        return Link(url=checked_url(address).partition("/projects/")[0], project=project, secret=secret, user=user)
    except ValueError as error:
        raise ConfigError(f"The platform's address cannot be used: {error}.") from error
