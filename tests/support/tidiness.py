"""What must be gone once a bench has let go of its boards."""

import psutil

from firmhand.bench.device_lock import DeviceLock
from tests.support.labs import eventually


def drivers():
    """The driver processes that this process has started, those not yet reaped included."""
    found = []
    for child in psutil.Process().children():
        try:
            if "firmhand.drivers.worker" in child.cmdline():
                found.append(child)
        except psutil.ZombieProcess:
            found.append(child)
        except psutil.NoSuchProcess:
            pass
    return found


def traps_in(sim):
    state = sim.control.state()
    return [*state.breakpoints, *state.watchpoints, *filter(None, [state.vector_catch])]


def assert_nothing_left(lab, sim):
    """Disconnects. The core must be running, since a halted one keeps its watchdogs frozen."""
    lab.disconnect()
    eventually(lambda: not drivers() and not sim.control.state().probe_open)
    DeviceLock("probe", sim.probe, sim.probe, lab.folder, "another").release()
    assert traps_in(sim) == []
    assert list(lab.bench.runtime.glob("undo-*")) == []
