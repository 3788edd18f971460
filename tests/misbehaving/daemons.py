"""A project's own daemon, and relays for it to leave pressed."""

import contextlib
import json

import psutil

from firmhand.sim.linux.relay import Relay

LONG_MS = 100_000


def daemon_of(project):
    return psutil.Process(json.loads((project / ".firmhand/daemon.json").read_text())["pid"])


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def kill(project):
    """Gives the processes that it had started."""
    daemon = daemon_of(project)
    children = daemon.children(recursive=True)
    daemon.kill()
    daemon.wait(60)
    return children


def a_relay():
    return contextlib.closing(Relay())


def wired_to(relay, channel, pulse_ms=0):
    return {"relay": relay.url, "channel": channel, "min_pulse_ms": pulse_ms}
