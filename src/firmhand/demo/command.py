"""`firmhand demo`: flash the built-in board, let it crash, and diagnose it, by real commands."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

_FIRMWARE = Path(__file__).with_name("firmware")
_FIRMHAND = [sys.executable, "-P", "-m", "firmhand"]
_NEXT_STEPS = """\
On your own board, in the firmware's folder:

  firmhand discover
  firmhand configure --chip STM32F103RCT6 --elf build/app.elf --console /dev/ttyACM0
  firmhand program-flash --expect ready
  firmhand diagnose

From an MCP client, add this to its settings (for Claude Code, .mcp.json in that folder), and ask
the agent why the board crashes:

  {client}

The firmhand in these commands is {executable}"""


class _Shell:
    def __init__(self, folder: Path) -> None:
        self.project = folder / "sensor-logger"
        # Its own home, so that the demo leaves nothing behind and meets no real probe's lock.
        self.environment = {**os.environ, "FIRMHAND_HOME": str(folder / "home")}

    def show(self, comment: str, *words: str) -> None:
        click.secho(f"\n# {comment}", dim=True)
        click.secho(f"$ firmhand {shlex.join(words)}", bold=True)

    def run(self, comment: str, *words: str) -> None:
        self.show(comment, *words)
        if subprocess.run([*_FIRMHAND, *words], cwd=self.project, env=self.environment).returncode:
            raise click.ClickException("That command failed, so the demo stops here.")


@click.command()
def demo() -> None:
    """Flash a simulated board, watch it crash, and find out why. Needs no hardware."""
    with tempfile.TemporaryDirectory(prefix="firmhand-demo-", ignore_cleanup_errors=True) as folder:
        shell = _Shell(Path(folder))
        shutil.copytree(_FIRMWARE, shell.project)
        (shell.project / "demo.elf").touch()  # installers write files in any order
        (shell.project / "firmhand.toml").touch()
        words = ("sim", "--json", "--until-stdin-closes")
        shell.show("Start the built-in STM32F103 behind its virtual debug probe.", *words)
        with subprocess.Popen(
            [*_FIRMHAND, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=shell.environment,
        ) as simulator:
            try:
                assert simulator.stdout
                if not (line := simulator.stdout.readline().decode().strip()):
                    raise click.ClickException("The simulated board did not start.")
                click.echo(line)
                _find_the_crash(shell, json.loads(line))
            finally:
                stop = [*_FIRMHAND, "daemon", "stop"]
                subprocess.run(stop, cwd=shell.project, env=shell.environment, capture_output=True)
    executable = shutil.which("firmhand", path=Path(sys.executable).parent) or sys.argv[0]
    client = json.dumps(
        {"mcpServers": {"firmhand": {"command": executable, "args": ["mcp"]}}}, ensure_ascii=False
    )
    click.echo("\n" + _NEXT_STEPS.format(client=client, executable=executable))


def _find_the_crash(shell: _Shell, board: dict[str, str]) -> None:
    settings = [word for key in ("chip", "probe", "console") for word in (f"--{key}", board[key])]
    shell.run("Describe it in firmhand.toml.", "configure", "demo", *settings, "--elf", "demo.elf")
    shell.run(
        "Flash it through pyOCD. Without --allow, firmhand would ask you first.",
        *("program-flash", "--allow", "flash"),
    )
    shell.run("Watch its UART until it crashes.", "wait-for", "--event", "fault")
    shell.run("Ask why.", "diagnose")
