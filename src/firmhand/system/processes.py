"""Starting and ending other programs."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any

_PATIENCE_S = 1.0


def _own_group() -> dict[str, Any]:
    options: dict[str, Any]
    if sys.platform == "win32":
        options = {
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        }
    else:
        options = {"start_new_session": True}
    return options


def no_window() -> int:
    """The `creationflags` of a program that is to open no console of its own."""
    return getattr(subprocess, "CREATE_NO_WINDOW", 0)


def start_program(command: str | list[str], cwd: Path) -> "subprocess.Popen[bytes]":
    """Text goes to the system's shell. Its errors are mixed into its output."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        **_own_group(),
    )


def start_logged(command: str | list[str], cwd: Path, log: IO[bytes]) -> "subprocess.Popen[bytes]":
    """As `start_program`, with no input, and in English so that its messages can be read."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env={**os.environ, "LANGUAGE": "en", "PWD": str(cwd)},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=subprocess.STDOUT,
        **_own_group(),
    )


def start_module(
    module: str, *arguments: str, cwd: Path, log: IO[bytes] | None = None, piped: bool = False
) -> "subprocess.Popen[bytes]":
    """Run one of our modules out of reach of the terminal's Ctrl-C and hang-up."""
    return subprocess.Popen(
        # -P: files in the user's folder must not shadow modules.
        [sys.executable, "-P", "-m", module, *arguments],
        cwd=cwd,
        stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
        stdout=subprocess.PIPE if piped else log,
        stderr=log,
        **_own_group(),
    )


def end_program(process: "subprocess.Popen[bytes]") -> None:
    """End what was started here, if it still runs, with all that it has started."""
    if process.poll() is None:
        end_family(process.pid)
        process.poll()


def end_family(pid: int, after_s: float = 0.0) -> None:
    """They are asked first, since make then deletes the file that it had half written."""
    import psutil

    family: set[psutil.Process] = set()
    with contextlib.suppress(psutil.Error):
        family.add(psutil.Process(pid))

    def survivors() -> list[psutil.Process]:
        # Its process group is not enough: ninja gives each compiler another.
        alive = []
        for member in list(family):
            with contextlib.suppress(psutil.Error):
                if member.is_running() and member.status() != psutil.STATUS_ZOMBIE:
                    alive += [member, *member.children(recursive=True)]
        family.update(alive)
        return list(dict.fromkeys(alive))

    def outwait(seconds: float, pause_s: float) -> None:
        ends_s = time.monotonic() + seconds
        while time.monotonic() < ends_s and survivors():
            time.sleep(pause_s)

    outwait(after_s, 0.2)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in survivors():
            with contextlib.suppress(psutil.Error):
                end(member)
        outwait(_PATIENCE_S, 0.02)
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)  # those whose parent had gone already
