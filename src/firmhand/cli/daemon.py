"""`firmhand daemon run|start|stop`"""

import runpy
import sys

import click

from firmhand.cli.options import PROJECT, common
from firmhand.client.connection import ANY_VERSION, connect, connect_if_running, stop_daemon
from firmhand.config.paths import find_project
from firmhand.model.errors import FirmhandError


@click.group()
def daemon() -> None:
    """Control the project's daemon, which otherwise starts and ends by itself."""


@daemon.command(params=[PROJECT])
def run() -> None:
    """Run the daemon here, until Ctrl-C."""
    project = find_project(common().folder)
    if connect_if_running(project, ANY_VERSION):
        raise FirmhandError(
            "daemon_running",
            f"{project} has a daemon already.",
            "Run `firmhand daemon stop` first.",
        )
    click.echo(f"Serving {project} until Ctrl-C.", err=True)
    sys.argv[1:] = [str(project), "--stay"]
    runpy.run_module("firmhand.daemon", run_name="__main__")


@daemon.command(params=[PROJECT])
def start() -> None:
    """Start the daemon in the background, unless it is running."""
    connect(find_project(common().folder), ANY_VERSION).wire.close()
    click.echo("The daemon is running.")


@daemon.command(params=[PROJECT])
def stop() -> None:
    """Let go of every device and end the daemon. A flash in progress is finished first."""
    has_stopped = stop_daemon(find_project(common().folder))
    click.echo("The daemon has stopped." if has_stopped else "No daemon is running.")
