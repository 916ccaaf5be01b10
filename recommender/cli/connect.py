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
    url_of,
)
from recommender.domain.progress import progress_bar
from recommender.errors import ConfigError

if TYPE_CHECKING:
    from recommender.projects.installation import Installation
    from recommender.projects.links import Link
    from recommender.projects.project import Project

connect = typer.Typer(
    help="Let the server call a project's platform, which gives the project an expert queue.", no_args_is_help=True
)

Address = Annotated[str, typer.Argument(help="The platform's address, such as http://localhost:8080.")]
Number = Annotated[int, typer.Option("--project", help="The project's number, as in its address on the platform.")]
_SHOWN = 20


@connect.command("label-studio")
def label_studio(
    address: Address,
    project: Number,
    token: Annotated[
        str,
        typer.Option(
            envvar="LABEL_STUDIO_TOKEN",
            prompt=True,
            hide_input=True,
            help="Your token, from Account & Settings in Label Studio.",
        ),
    ],
    experts: options.Experts = None,
    budget: options.Budget = None,
    audit_share: options.AuditShare = None,
    yes: Annotated[bool, typer.Option("--yes", help="Change the labelling config without asking.")] = False,
    renew_config: Annotated[
        bool, typer.Option("--renew-config", help="Replace a flag and an explanation that are submitted with labels.")
    ] = False,
    public_url: PublicUrl = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Register the backend, import the annotations, predict every task, and add the tabs."""
    with opened(data_dir, config) as installation:
        link, url = _link(address, project, token), url_of(installation, public_url, workspace, recommender)
        found = _find(installation, workspace, recommender, "label-studio", link)
        plan = options.plan_of(experts, budget, audit_share)
        if difference := found.connection(link=link).config_change(renew=renew_config):
            typer.echo(f"The labelling config needs this change:\n{difference}")
            if not (yes or typer.confirm("Make it?", default=True)):
                raise ConfigError("Nothing was changed. The queue needs the flag in the labelling config.")
        changes = found.connect(link, url, plan=plan, renew=renew_config, progress=progress_bar)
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
    as_user: Annotated[
        str | None, typer.Option(help="A user of the project who exists only to hold the flags.")
    ] = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Read the documents and annotations, and rank the documents for experts."""
    if bool(write_flags) != bool(as_user):
        raise ConfigError("--write-flags and --as-user go together.")
    with opened(data_dir, config) as installation:
        link = _link(address, project, password, user)
        found = _find(installation, workspace, recommender, "inception", link, feature)
        # INCEpTION's recommenders cannot be set up over its API, so it needs no URL of ours.
        list(found.connect(link, "", plan=options.plan_of(experts, budget, audit_share), progress=progress_bar))
        typer.echo(f"Connected. {found.pool.counts().awaiting:,} documents await an expert.")
        for one in found.queued()[:_SHOWN]:
            typer.echo(f"  {one.text}: {one.reason}")
        if write_flags and as_user:
            typer.echo("\n".join(found.connection(progress_bar).write_flags(as_user, write_flags)))


def doctor(
    address: Annotated[
        str | None, typer.Argument(help="The address of a Label Studio whose project is not connected.")
    ] = None,
    project: Annotated[
        int | None, typer.Option(help="The project's number, as in its address on the platform.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(envvar="LABEL_STUDIO_TOKEN", help="Your token for that Label Studio.")
    ] = None,
    public_url: PublicUrl = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Check the server and its platforms in both directions, and name each fix."""
    with opened(data_dir, config) as installation:
        from recommender.platforms.label_studio.checks import check_label_studio
        from recommender.projects.doctor import check_server

        start = url_of(installation, public_url, workspace, recommender)
        groups = {"This server": [*check_server(installation.config, f"{start}/label-studio")]}
        if address:
            if project is None:
                raise ConfigError("Name the project with --project.")
            link = _link(address, project, token or typer.prompt("Token", hide_input=True))
            groups[f"Label Studio project {project}"] = [*check_label_studio(link, f"{start}/label-studio")]
        else:
            for one in installation.projects(workspace):
                if one.log.endpoint.recommender == recommender and (checks := [*one.checks(start)]):
                    groups[f"{one.platform.title} project {one.number}, {one.log.feature}".removesuffix(", ")] = checks
        has_faults = False
        for title, checks in groups.items():
            typer.echo(title)
            for check in checks:
                typer.echo(f"  no   {check.claim}. {check.fix}" if check.fix else f"  yes  {check.claim}")
                has_faults |= bool(check.fix)
    raise typer.Exit(1 if has_faults else 0)


def manifest(
    folder: Annotated[Path, typer.Argument(help="The folder to write to.")] = Path("araida-manifest"),
    public_url: PublicUrl = None,
    recommender: Recommender = "default",
    workspace: Workspace = "default",
    data_dir: DataDir = DATA_DIR,
    config: Config = None,
) -> None:
    """Write labelling configs, an INCEpTION project and the OpenAPI description, with this server's URLs."""
    from recommender.web.manifest import write_manifest

    with opened(data_dir, config) as installation:
        for path in write_manifest(folder, url_of(installation, public_url, workspace, recommender)):
            typer.echo(path)


def _find(
    installation: Installation, workspace: str, recommender: str, platform: str, link: Link, feature: str | None = None
) -> Project:
    from recommender.projects.project import Project
    from recommender.store.log import Endpoint

    return Project.at(installation.engine, Endpoint(workspace, recommender, platform), link, feature)


def _link(address: str, project: int, secret: str, user: str = "") -> Link:
    from recommender.projects.links import Link, platform_address

    return Link(url=platform_address(address), project=project, secret=secret, user=user)
