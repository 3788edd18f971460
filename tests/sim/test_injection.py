"""Each way of misbehaving, as pyOCD meets it."""

import concurrent.futures
import socket
import time

import pytest
from pyocd.core import exceptions
from pyocd.flash.file_programmer import FileProgrammer

from firmhand.sim.activity import Action
from firmhand.sim.cable import CLAIM, GRANTED, Cable
from firmhand.sim.errors import SimulatorError
from tests.sim.rig import TIMEOUT_S, attached, debuggee, debuggee_elf, eventually, probes
from tests.support.sims import simulator

FLASH = 0x0800_0000
FLASH_OBR = 0x4002_201C
ASK_PACKET_SIZE = b"\x00\xff"


@pytest.fixture
def sim():
    with debuggee() as sim:
        yield sim


def claim(sim):
    cable = Cable.to_probe(int(sim.probe.rpartition(":")[2]))
    cable.send(CLAIM)
    assert cable.receive() == GRANTED
    return cable


def can_connect(sim, **options):
    try:
        with attached(sim, **options) as target:
            return target.read32(FLASH) == sim.at["_estack"]
    except exceptions.Error as error:
        assert "No ACK" in str(error.__context__)
        return False


def test_the_log_shows_what_the_debugger_did(sim):
    with attached(sim, frequency=2_000_000) as target:
        target.halt()
        target.write16(0x2000_1002, 0xBEEF)
        target.write_core_register("r5", 9)
        target.step()
        target.resume()
    log = sim.control.log()
    assert Action("write", 0x2000_1002, 2, 0xBEEF) in log
    assert Action("write_register", 5, 4, 9) in log
    assert Action("clock", value=2_000_000) in log
    effects = [a.kind for a in log if a.kind not in ("read", "write", "write_register", "clock")]
    assert effects == ["power_up", "halt", "step", "resume", "power_down"]


def test_a_delay_holds_each_packet(sim):
    with attached(sim) as target:
        target.flush()
        sim.control.inject(delay_s=0.05)
        began = time.monotonic()
        target.read32(FLASH)
        assert time.monotonic() - began >= 0.05
        sim.control.clear()


def test_a_hang_lasts_until_it_is_cleared(sim):
    with attached(sim) as target, concurrent.futures.ThreadPoolExecutor() as pool:
        sim.control.inject(hang=True)
        before = sim.control.packets()
        reading = pool.submit(target.read32, FLASH)
        eventually(lambda: sim.control.packets() > before)
        assert not concurrent.futures.wait([reading], timeout=0.1).done
        sim.control.clear()
        assert reading.result(TIMEOUT_S) == sim.at["_estack"]


def test_a_client_that_dies_in_a_hang_frees_the_probe(sim):
    cable = claim(sim)
    sim.control.inject(hang=True)
    for _ in range(3):
        cable.send(ASK_PACKET_SIZE)
    cable.close()
    eventually(lambda: not sim.control.state().probe_open)
    sim.control.clear()
    assert can_connect(sim)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("fault_replies", exceptions.TransferFaultError),
        ("wait_replies", exceptions.TransferTimeoutError),
    ],
)
def test_bad_replies_by_count_and_until_cleared(sim, name, error):
    with attached(sim) as target:
        for count, failures in ((2, 2), ("always", 5)):
            sim.control.inject(**{name: count})
            for _ in range(failures):
                with pytest.raises(error):
                    target.read32(FLASH)
            if count == "always":
                sim.control.clear()
            assert target.read32(FLASH) == sim.at["_estack"]


def test_unplugging_and_plugging_in_again(sim):
    with attached(sim) as target:
        sim.control.inject(unplugged=True)
        with pytest.raises(exceptions.ProbeError, match="disconnected"):
            target.read32(FLASH)
        assert probes() == probes(sim.probe) == []
    sim.control.clear()
    assert [probe.unique_id for probe in probes()] == [sim.probe]
    assert can_connect(sim)
    assert sim.control.state().resets == 1


def test_an_unpowered_target_boots_when_power_returns(sim):
    sim.control.inject(unpowered=True)
    assert not can_connect(sim)
    sim.control.clear()
    assert can_connect(sim)
    assert sim.control.state().resets == 2


def test_a_clock_limit(sim):
    sim.control.inject(max_clock_hz=500_000)
    assert not can_connect(sim, frequency=1_000_000)
    assert can_connect(sim, frequency=500_000)


def test_a_target_that_answers_only_under_reset(sim):
    sim.control.inject(only_under_reset=True)
    assert not can_connect(sim)
    assert can_connect(sim, connect_mode="under-reset")


def test_a_locked_chip_shows_its_ports_but_no_memory(sim):
    with attached(sim) as target:
        target.flush()
        sim.control.inject(locked=True)
        assert target.dp.read_dp(0) == 0x1BA0_1477
        assert target.aps[0].read_reg(0xFC) == 0x1477_0011
        with pytest.raises(exceptions.TransferFaultError):
            target.read32(0x2000_0000)


def test_read_protection_hides_only_the_flash(sim):
    sim.control.inject(read_protected=True)
    with attached(sim) as target:
        assert target.read32(FLASH_OBR) & 0b10
        assert target.read32(sim.at["counter"]) > 0
        for address in (FLASH, 0):
            with pytest.raises(exceptions.TransferFaultError):
                target.read32(address)


def test_a_bad_flash_cell_gets_past_pyocd(sim):
    good = sim.control.peek(FLASH, 512)
    with simulator() as blank, attached(blank) as target:
        blank.control.inject(bad_flash_address=FLASH + 0x101)
        FileProgrammer(target.session).program(str(debuggee_elf("stm32f103")))
        written = target.read_memory_block8(FLASH, len(good))
    assert [offset for offset, byte in enumerate(good) if written[offset] != byte] == [0x101]


def test_bad_requests_are_named_and_change_nothing(sim):
    for changes in ({"hnag": True}, {"unpowered": True, "delay_s": -1}):
        with pytest.raises(SimulatorError, match=list(changes)[-1]):
            sim.control.inject(**changes)
    with pytest.raises(SimulatorError, match="0x70000000"):
        sim.control.peek(0x7000_0000, 4)
    with pytest.raises(SimulatorError, match="length"):
        sim.control.peek(FLASH, 1 << 30)
    assert sim.control.state().core == "running"


def test_the_control_port_hangs_up_on_other_protocols(sim):
    port = int(sim.control.url.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as connection:
        connection.sendall(b'POST / HTTP/1.1\n{"command": "inject", "unpowered": true}\n')
        with connection.makefile("rb") as replies:
            assert len(replies.readlines()) == 1
    assert sim.control.state().core == "running"


def test_malformed_packets_are_refused(sim):
    cable = claim(sim)
    for packet in (b"", b"\x7b", b"\x11\x01", b"\x06\x00\xff\xff\x0f", bytes(65)):
        cable.send(packet)
        assert cable.receive() == b"\xff"
    cable.send(ASK_PACKET_SIZE)
    assert cable.receive() == b"\x00\x02\x40\x00"
    cable.close()
