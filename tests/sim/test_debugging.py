"""Unmodified pyOCD against every board."""

import contextlib
import functools

import pytest
from pyocd.core import exceptions
from pyocd.core.target import Target
from pyocd.flash.file_programmer import FileProgrammer

from firmhand.sim.boards import BOARDS
from tests.sim.rig import (
    DHCSR,
    Request,
    Terminal,
    ask,
    attached,
    debuggee,
    debuggee_elf,
    eventually,
    wait_for_core,
    wait_for_counting,
)
from tests.support.sims import simulator
from tests.support.toolchain import build_firmware

S_RESET_ST = 1 << 25
DEMCR, TRCENA = 0xE000_EDFC, 1 << 24
DWT_CTRL, DWT_CYCCNT, DWT_PCSR = 0xE000_1000, 0xE000_1004, 0xE000_101C
MAINLINE = [name for name, board in BOARDS.items() if board.core.architecture >= 7]
on_mainline = pytest.mark.parametrize("board", MAINLINE, indirect=True)


@pytest.fixture(scope="module")
def boards():
    """Each board starts once, on first use."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda name: stack.enter_context(debuggee(name)))


@pytest.fixture(params=list(BOARDS))
def board(request):
    return request.param


@pytest.fixture
def sim(boards, board):
    sim = boards(board)
    sim.control.inject(unpowered=True)
    sim.control.poke(sim.at["counter"], bytes(4))
    sim.control.clear()
    wait_for_counting(sim)
    yield sim
    sim.control.inject(unpowered=True)


@pytest.fixture
def target(sim):
    with attached(sim) as target:
        yield target


def run_to(sim, target, name):
    target.set_breakpoint(sim.at[name])
    target.resume()
    target.flush()
    wait_for_core(sim, "halted")
    target.remove_breakpoint(sim.at[name])


def test_reading_leaves_the_core_running(sim, target):
    target.flush()
    sim.control.clear_log()
    first = target.read32(sim.at["counter"])
    eventually(lambda: target.read32(sim.at["counter"]) != first)
    assert target.get_state() == Target.State.RUNNING
    assert {action.kind for action in sim.control.log()} == {"read"}


def test_every_width_reaches_its_own_bytes(sim, target):
    place = sim.at["process_stack"]
    target.write32(place, 0x11223344)
    target.write8(place + 1, 0xAA)
    target.write16(place + 2, 0xBBCC)
    assert (target.read8(place + 3), target.read16(place)) == (0xBB, 0xAA44)
    assert sim.control.peek(place, 4) == bytes.fromhex("44aaccbb")


def test_a_hole_faults_and_the_link_recovers(sim, target):
    with pytest.raises(exceptions.TransferFaultError):
        target.read32(0x7000_0000)
    assert target.read32(sim.at["request"]) == 0


def test_the_address_wraps_as_the_access_port_does(sim, target, board):
    wrap = 1024 if board in ("microbit", "mps2-an505") else 4096
    start = (sim.at["counter"] & -wrap) + wrap
    sim.control.poke(start, b"wrap")
    target.read32(start)
    target.aps[0].write_reg(0x04, start + wrap - 4)
    words = [target.aps[0].read_reg(0x0C) for _ in range(2)]
    assert words[1].to_bytes(4, "little") == b"wrap"


def test_breakpoint_and_step(sim, target):
    target.halt()
    run_to(sim, target, "count")
    assert target.get_halt_reason() == Target.HaltReason.BREAKPOINT
    assert target.read_core_register("pc") == sim.at["count"]
    before = target.read32(sim.at["counter"])
    for _ in range(4):
        target.step()
    assert target.read_core_register("pc") == sim.at["count"] + 8
    assert target.read32(sim.at["counter"]) == before + 1


@pytest.mark.parametrize("kind", [Target.WatchpointType.WRITE, Target.WatchpointType.READ])
def test_a_watchpoint_halts_after_each_access_once(sim, target, kind):
    target.set_watchpoint(sim.at["counter"], 4, kind)
    target.flush()
    values = []
    for _ in range(3):
        wait_for_core(sim, "halted")
        assert target.get_halt_reason() == Target.HaltReason.WATCHPOINT
        values.append(target.read32(sim.at["counter"]))
        target.resume()
    wait_for_core(sim, "halted")
    after_access = 8 if kind == Target.WatchpointType.WRITE else 4
    assert target.read_core_register("pc") == sim.at["count"] + after_access
    assert values == list(range(values[0], values[0] + 3))


@on_mainline
def test_stepping_and_breaking_inside_an_it_block(sim, target):
    target.halt()
    run_to(sim, target, "it_block")
    total = target.read32(sim.at["conditional_total"])
    for length in (2, 4, 6, 8, 10):
        target.step()
        assert target.read_core_register("pc") == sim.at["it_block"] + length
    run_to(sim, target, "conditional_store")
    assert target.read_core_register("pc") == sim.at["conditional_store"]
    run_to(sim, target, "count")
    assert target.read32(sim.at["conditional_total"]) == total + 14


@on_mainline
def test_a_watchpoint_inside_an_it_block_skips_nothing(sim, target):
    target.halt()
    run_to(sim, target, "count")
    total = target.read32(sim.at["conditional_total"])
    target.set_watchpoint(sim.at["conditional_total"], 4, Target.WatchpointType.WRITE)
    for added in (1, 7, 8, 14):
        target.resume()
        wait_for_core(sim, "halted")
        assert target.read32(sim.at["conditional_total"]) == total + added


@on_mainline
def test_a_store_that_passes_a_read_watchpoint_in_an_it_block_skips_nothing(sim, target):
    target.halt()
    run_to(sim, target, "it_block")
    total = target.read32(sim.at["conditional_total"])
    target.set_watchpoint(sim.at["conditional_total"], 4, Target.WatchpointType.READ)
    target.resume()
    wait_for_core(sim, "halted")
    assert target.read32(sim.at["conditional_total"]) == total + 7


def test_code_written_to_ram_replaces_what_ran_there(sim, target):
    target.halt()
    place = sim.at["process_stack"]
    for number in (1, 2):
        target.write32(place, 0xBE00_2000 | number)  # movs r0, #number; bkpt
        target.write_core_register("pc", place)
        target.resume()
        wait_for_core(sim, "halted")
        assert target.read_core_registers_raw(["r0", "pc"]) == [number, place + 2]


def test_catching_a_hard_fault(sim, target):
    target.set_vector_catch(Target.VectorCatch.HARD_FAULT)
    target.flush()
    ask(sim, Request.FAULT)
    wait_for_core(sim, "halted")
    assert target.get_halt_reason() == Target.HaltReason.VECTOR_CATCH
    assert target.read_core_registers_raw(["pc", "ipsr"]) == [sim.at["HardFault_Handler"], 3]


def test_catching_the_firmwares_own_reset(sim, target):
    target.set_vector_catch(Target.VectorCatch.CORE_RESET)
    target.read32(DHCSR)
    ask(sim, Request.RESET)
    wait_for_core(sim, "halted")
    assert [target.read32(DHCSR) & S_RESET_ST for _ in range(2)] == [S_RESET_ST, 0]
    assert target.read_core_register("pc") == sim.at["Reset_Handler"]


@pytest.mark.parametrize(
    ("method", "logged"),
    [(Target.ResetType.SYSRESETREQ, "system_reset"), (Target.ResetType.NSRST, "pin_reset")],
)
def test_reset_and_halt(sim, target, method, logged):
    sim.control.clear_log()
    target.reset_and_halt(method)
    registers = target.read_core_registers_raw(["pc", "sp"])
    assert registers == [sim.at["Reset_Handler"], sim.at["_estack"]]
    assert logged in [action.kind for action in sim.control.log()]


def test_halting_wakes_a_sleeping_core(sim, target):
    ask(sim, Request.SLEEP)
    eventually(lambda: target.get_state() == Target.State.SLEEPING)
    target.halt()
    target.write32(sim.at["request"], Request.SPIN)
    run_to(sim, target, "spin")
    assert target.read_core_registers_raw(["pc", "ipsr"]) == [sim.at["spin"], 0]


@on_mainline
def test_both_stacks_are_seen_without_privilege(sim, target):
    ask(sim, Request.DROP_PRIVILEGE)
    eventually(lambda: sim.control.state().pc == sim.at["spin"])
    target.halt()
    control, sp, psp, msp = target.read_core_registers_raw(["control", "sp", "psp", "msp"])
    assert (control, sp, psp) == (3, sim.at["process_stack"] + 256, sp)
    assert 0 < sim.at["_estack"] - msp < 64


def test_registers_keep_what_is_written(sim, target, board):
    target.halt()
    values = {"r0": 1, "r1": 2, "r12": 0xDEADBEEF, "psp": 0x2000_1000, "primask": 1}
    if board in MAINLINE:
        values["basepri"] = 0x40
    if BOARDS[board].core.has_fpu:
        values |= {"s0": 0x3F80_0000, "s31": 0x4000_0000, "fpscr": 0x8000_0000}
    if board == "mps2-an505":
        values |= {"psplim_s": 0x2000_0800, "msp_ns": 0x2000_0400}
    for name, value in values.items():
        target.write_core_register_raw(name, value)
    assert {name: target.read_core_register_raw(name) for name in values} == values
    target.reset_and_halt()  # or it would run on with these, and store over its own vectors


@on_mainline
def test_the_cycle_counter_and_pc_sample_follow_the_core(sim, target):
    target.write32(DEMCR, TRCENA)
    target.write32(DWT_CTRL, 1)
    eventually(lambda: target.read32(DWT_CYCCNT) > 0)
    ask(sim, Request.SPIN)
    eventually(lambda: target.read32(DWT_PCSR) == sim.at["spin"])
    target.halt()
    assert target.read32(DWT_PCSR) == 0xFFFF_FFFF
    assert target.read32(DWT_CYCCNT) == target.read32(DWT_CYCCNT)


@pytest.mark.parametrize("name", ["stm32f103", "microbit"])
def test_pyocd_flashes_a_blank_part_and_then_a_running_one(name):
    other = build_firmware(["sim_checks/hello.c"], name)
    with simulator(name) as sim, Terminal(sim) as terminal, attached(sim) as target:
        assert target.get_state() == Target.State.LOCKUP
        for elf, banner in ((debuggee_elf(name), "counting"), (other, "hello")):
            FileProgrammer(target.session).program(str(elf))
            target.reset()
            assert terminal.until("\n") == banner


@pytest.mark.parametrize("protocol", ["swd", "jtag"])
@pytest.mark.parametrize(("packet_size", "most_packets"), [(64, 600), (512, 100)])
def test_packets_for_a_block_read(protocol, packet_size, most_packets):
    with debuggee(packet_size=packet_size) as sim, attached(sim, dap_protocol=protocol) as target:
        before = sim.control.packets()
        data = bytes(target.read_memory_block8(0x0800_0000, 32768))
        assert 32768 // packet_size < sim.control.packets() - before <= most_packets
        assert data == sim.control.peek(0x0800_0000, 32768)
        with pytest.raises(exceptions.TransferFaultError):
            target.read32(0x7000_0000)
        assert target.read32(sim.at["request"]) == 0
