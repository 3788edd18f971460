"""`firmhand mcp`"""

import contextlib

import click
from click.core import ParameterSource

from firmhand.cli.options import COMMON, common
from firmhand.client.catalogue import LEAN, LEAN_TOOLS, tools_in
from firmhand.config.paths import find_project
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import GROUPS
from firmhand.model.stream import LOOPBACK
from firmhand.model.word_lists import words_in

_PORT = 8377
_JOB_AFTER_S = 45.0  # clients give up on a call at about 60 s
_HTTP_ONLY = ("host", "port", "host_name", "origin")


def _groups(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    groups = words_in(texts)
    try:
        tools_in(groups)
    except FirmhandError as error:
        raise click.BadParameter(f"{error.seen} {error.next_step}") from None
    return groups


@click.command(params=[*COMMON], context_settings={"show_default": True})
@click.option(
    "--tools",
    multiple=True,
    metavar="GROUPS",
    callback=_groups,
    help=f"Offer only the tools for any of {', '.join(GROUPS)}. Add {LEAN} for at most "
    f"{LEAN_TOOLS} tools.",
)
@click.option(
    "--job-after",
    type=click.FloatRange(0.1, 86_400),
    default=_JOB_AFTER_S,
    metavar="SECONDS",
    help="A call that takes longer returns a job for `wait_for`.",
)
@click.option("--http", is_flag=True, help="Serve Streamable HTTP, to clients that have the token.")
@click.option("--host", default=LOOPBACK, metavar="ADDRESS", help="Where --http listens.")
@click.option("--port", type=click.IntRange(0, 65535), default=_PORT, help="0 takes any free one.")
@click.option(
    "--host-name",
    multiple=True,
    metavar="NAME",
    help="Another name that clients reach this machine by.",
)
@click.option(
    "--origin", multiple=True, metavar="URL", help="An Origin header that clients may send."
)
@click.pass_context
def mcp(
    context: click.Context,
    tools: list[str],
    job_after: float,
    http: bool,
    host: str,
    port: int,
    host_name: tuple[str, ...],
    origin: tuple[str, ...],
) -> None:
    """Serve the operations to an MCP client, over standard input and output or over HTTP."""
    for name in () if http else _HTTP_ONLY:
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")
    if not host.strip("[] "):  # as from an unset variable, and it would mean every address
        raise click.BadParameter("it is empty.", param_hint="--host")
    from firmhand import system

    with system.loading_for_good():
        from firmhand.mcp.http import Http
        from firmhand.mcp.server import over_stdio, serve

    options = common()
    project = find_project(options.folder)
    with contextlib.suppress(KeyboardInterrupt):
        serve(
            Http(project, host, port, host_name, origin) if http else over_stdio,
            project,
            groups=tools,
            allow=options.allow,
            job_after_s=job_after,
            as_json=options.as_json,
            verbose=options.verbose,
        )
