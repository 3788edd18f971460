"""What must be gone once a bench has let go of its boards."""

import contextlib

import psutil

from firmhand.bench.device_lock import DeviceLock
from tests.support.labs import eventually


def drivers(sim):
    """Those started since the simulator, unreaped ones included. Older ones are other tests'."""
    since, found = psutil.Process(sim.process.pid).create_time(), []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            is_dead = child.status() == psutil.STATUS_ZOMBIE
            is_driver = is_dead or "firmhand.drivers.worker" in child.cmdline()
            found += [child] if is_driver and child.create_time() >= since else []
    return found


def traps_in(sim):
    state = sim.control.state()
    return [*state.breakpoints, *state.watchpoints, *filter(None, [state.vector_catch])]


def assert_nothing_left(lab, sim):
    """Disconnects. The core must be running, since a halted one keeps its watchdogs frozen."""
    lab.disconnect()
    eventually(lambda: not drivers(sim) and not sim.control.state().probe_open)
    DeviceLock("probe", sim.probe, sim.probe, lab.folder, "another").release()
    assert traps_in(sim) == []
    assert list(lab.bench.runtime.glob("undo-*")) == []
