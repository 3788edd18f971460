"""The installed command, and the official MCP client talking to it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mcp

FIRMHAND = shutil.which("firmhand", path=Path(sys.executable).parent)


def cli(folder, *words, **options):
    run = subprocess.run(
        [FIRMHAND, *map(str, words)],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        **{"stdin": subprocess.DEVNULL, **options},
    )
    assert "Traceback" not in run.stderr, run.stderr
    return run


def cli_at_terminal(folder, *words, typed=""):
    """Its exit status, and all that the terminal showed."""
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [FIRMHAND, *words], cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        try:
            while data := os.read(ours, 4096):
                shown += data
        except OSError:
            pass  # how Linux tells that the other end has closed
    os.close(ours)
    return process.returncode, shown.decode()


def mcp_client(folder, *options, **settings):
    server = mcp.StdioServerParameters(
        command=FIRMHAND, args=["mcp", *options], cwd=folder, env=dict(os.environ)
    )
    return mcp.Client(server, **settings)


def text_of(result):
    return "\n".join(part.text for part in result.content)
