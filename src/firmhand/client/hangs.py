"""A daemon that is there, and does not answer."""

import contextlib
import json
from pathlib import Path

import psutil

from firmhand.client.wire import endpoint_of
from firmhand.model.errors import FirmhandError

_CLOCK_SLACK_S = 2.0


def daemon_of(project: Path) -> psutil.Process | None:
    """A dead one's id may by now be another's."""
    endpoint = endpoint_of(project)
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, OverflowError, psutil.Error):
        process = psutil.Process(int(json.loads(endpoint.read_bytes())["pid"]))
        words = process.cmdline()
        is_daemon = "firmhand.daemon" in words or ("daemon" in words and "run" in words)
        if is_daemon and process.create_time() < endpoint.stat().st_mtime + _CLOCK_SLACK_S:
            return process
    return None


def is_suspended(daemon: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return daemon.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    return False


def hung(daemon: psutil.Process) -> FirmhandError:
    how = "is suspended, as by Ctrl-Z" if is_suspended(daemon) else "does not answer"
    return FirmhandError(
        "daemon_hung",
        f"firmhand's daemon (pid {daemon.pid}) {how}.",
        "Run `firmhand daemon stop`, which ends it all the same; the next call starts a new one.",
    )
