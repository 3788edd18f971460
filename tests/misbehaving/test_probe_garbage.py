"""The pyOCD driver in this process, where a new connection is cheap, under each kind of garbage."""

import contextlib
import logging

import pytest

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.pyocd.probe import PyocdProbe
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import Wiring
from firmhand.model.traps import Traps
from tests.support.labs import eventually
from tests.support.probe_faults import FLASH, sleeper
from tests.support.sims import simulator


@pytest.fixture(scope="module")
def sim():
    with simulator(elf=sleeper()) as sim:
        yield sim
    logging.disable(logging.NOTSET)


@contextlib.contextmanager
def opened(sim):
    probe = PyocdProbe()
    try:
        probe.find_probes(sim.probe)
        probe.open(sim.probe, Wiring(sim.chip, "swd", 1_000_000), lambda fraction: None)
        yield probe
    finally:
        probe.close()
        for each in probe._found:
            each._link._interface.close()  # as the end of its process would
        sim.control.clear()
        eventually(lambda: not sim.control.state().probe_open)


def junk_in_demcr(sim):
    written = [a.value for a in sim.control.log() if (a.kind, a.address) == ("write", reg.DEMCR)]
    return [value for value in written if value & ~(reg.TRCENA | reg.VC_CORERESET)]


@pytest.mark.parametrize("kind", ["short", "echo", "stale", "ones", "zeros"])
def test_garbage_is_named_and_never_written_back(sim, kind):
    with opened(sim) as probe:
        probe.set_traps(Traps(breakpoints=(FLASH + 0x3000,)))
        probe.halt()
        sim.control.clear_log()
        sim.control.inject(garbage=kind, after_packets=5)
        with pytest.raises(FirmhandError) as caught:
            probe.read(FLASH, 1000)
            probe.status()
    assert caught.value.code == ("target_lost" if kind == "zeros" else "probe_garbled")
    assert sim.control.state().core == "halted"
    assert not {reg.DEMCR, reg.DHCSR} & {a.address for a in sim.control.log() if a.kind == "write"}


def test_padding_after_a_reply_does_no_harm(sim):
    with opened(sim) as probe:
        sim.control.inject(garbage="long")
        assert probe.read(FLASH, 1000) == sim.control.peek(FLASH, 1000)


def test_garbage_while_attaching_neither_halts_nor_passes_for_a_lock(sim):
    with opened(sim) as probe:
        probe.resume()
    before = sim.control.packets()
    with opened(sim):
        packets = sim.control.packets() - before
    sim.control.clear_log()
    for point in range(packets - 28, packets - 4, 3):
        sim.control.inject(garbage="ones", after_packets=point)
        with pytest.raises(FirmhandError) as caught, opened(sim) as probe:
            probe.status()
        assert caught.value.code == "probe_garbled", (point, str(caught.value))
    assert "halt" not in [action.kind for action in sim.control.log()]
    assert not junk_in_demcr(sim)


def test_garbage_during_a_reset_is_not_written_to_demcr(sim):
    sim.control.clear_log()
    for point in range(0, 16, 5):
        with opened(sim) as probe:
            sim.control.inject(garbage="ones", after_packets=point)
            with pytest.raises(FirmhandError, match="probe_garbled"):
                probe.reset_and_halt("system")
    assert not junk_in_demcr(sim)
