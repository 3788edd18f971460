"""Runs the demo's commands in a scratch project, showing each as it would be typed."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import click

_FIRMHAND = [sys.executable, "-P", "-m", "firmhand"]


class Shell:
    def __init__(self, folder: Path, project_name: str) -> None:
        self.project = folder / project_name
        self.project.mkdir()
        (self.project / "firmhand.toml").touch()
        # Its own home, so that the demo leaves nothing behind and meets no real probe's lock.
        self._environment = {**os.environ, "FIRMHAND_HOME": str(folder / "home")}

    def comment(self, text: str) -> None:
        click.secho(f"\n# {text}", dim=True)

    def _show(self, comment: str, *words: str) -> None:
        self.comment(comment)
        click.secho(f"$ firmhand {shlex.join(words)}", bold=True)

    def run(self, comment: str, *words: str, fails: bool = False) -> None:
        self._show(comment, *words)
        done = subprocess.run([*_FIRMHAND, *words], cwd=self.project, env=self._environment)
        if bool(done.returncode) != fails:
            outcome = "should have failed" if fails else "failed"
            raise click.ClickException(f"That command {outcome}, so the demo stops here.")

    @contextlib.contextmanager
    def simulating(self, comment: str, *options: str) -> Iterator[dict[str, str]]:
        """Yields what the simulator announces."""
        words = ("sim", *options, "--json", "--until-stdin-closes")
        self._show(comment, *words)
        with subprocess.Popen(
            [*_FIRMHAND, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
        ) as simulator:
            try:
                assert simulator.stdout
                if not (line := simulator.stdout.readline()):
                    raise click.ClickException("The simulated board did not start.")
                yield json.loads(line)
            finally:
                stop = [*_FIRMHAND, "daemon", "stop"]
                subprocess.run(stop, cwd=self.project, env=self._environment, capture_output=True)
