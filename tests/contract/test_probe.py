"""The `Probe` protocol, as every back end must keep it."""

import contextlib
import random

import pytest

from firmhand.bench.flash.plan import sectors_under
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment, Span
from firmhand.model.probe import Ability
from firmhand.model.target import read_word
from firmhand.model.traps import Traps, Watch
from tests.contract.board import Board
from tests.contract.firmware import Order
from tests.support.labs import disturbances, eventually

CPUID = 0xE000_ED00
HARD_FAULT, THUMB = 3, 1 << 24


@pytest.fixture(scope="module")
def held(rig, tmp_path_factory):
    with contextlib.closing(Board(rig, tmp_path_factory.mktemp("contract"))) as board:
        yield board


@pytest.fixture
def board(held):
    held.settle()
    return held


@pytest.fixture
def halted(board):
    """At the start of `count`."""
    board.probe.halt()
    board.run_to("count")
    return board


def noise(length):
    return random.Random(length).randbytes(length)


def test_the_connection_says_what_it_has_and_lacks(board):
    connection = board.connection
    assert connection.probe.id == board.listed.id
    assert {"r0", "r12", "sp", "lr", "pc", "xpsr"} <= connection.registers
    assert board.rig.lacks in (None, set(connection.lacks))
    for ability, reason in connection.lacks.items():
        assert reason.strip()
        assert board.refuses(ability, lambda ability=ability: connection.require(ability))


def test_closing_and_attaching_leave_a_running_core_running(board):
    boots, sim = board.variable("boots"), board.rig.sim
    board.probe.halt()
    board.probe.set_traps(Traps(breakpoints=(board.firmware["obey"],)))
    board.probe.resume()
    board.close()
    assert not sim or sim.control.state().core == "running"
    if sim:
        sim.control.clear_log()
    board.open()
    if sim and board.can(Ability.QUIET_ATTACH):
        assert disturbances(sim) == []
    if not board.can(Ability.QUIET_ATTACH):
        assert board.probe.status().run == "halted"
        board.probe.resume()
    board.assert_runs()
    assert board.variable("boots") == boots
    board.order(Order.LOAD)  # passes where the breakpoint was
    eventually(lambda: board.variable("order") == Order.NOTHING)


def test_closing_and_attaching_leave_a_halted_core_halted(halted):
    boots, loops = halted.variable("boots"), halted.variable("loops")
    halted.probe.write_register("r12", 0x1234_5678)
    halted.reopen()
    assert halted.variable("boots") == boots
    if halted.can(Ability.KEEP_HALT):
        assert halted.register("r12") == 0x1234_5678
        assert halted.probe.status().run == "halted"
        assert halted.register("pc") == halted.firmware["count"]
        assert halted.variable("loops") == loops


def test_a_running_core_is_read_afresh_each_time(board):
    def read():
        return board.probe.read(board.firmware["loops"], 4)

    if not board.refuses(Ability.READ_RUNNING, read):
        first = read()
        eventually(lambda: read() != first)
    board.assert_runs()


def test_a_running_core_is_sampled(board):
    if board.can(Ability.SAMPLE_PC) and board.rig.lacks is not None:  # a real chip may have no PCSR
        eventually(lambda: board.probe.status().sampled_pc)
    if (pc := board.probe.status().sampled_pc) is not None:
        assert board.can(Ability.SAMPLE_PC)
        assert any(pc in board.firmware.symbols[name] for name in ("count", "Reset_Handler"))


def test_memory_at_every_alignment_and_length(halted):
    probe, scratch = halted.probe, halted.firmware.symbols["scratch"]
    expected = bytearray(noise(scratch.length))  # over two boundaries at which an address may wrap
    probe.write(scratch.start, bytes(expected))
    for offset in range(4):
        for length in (1, 2, 3, 4, 5, 7, 8, 9, 1031):
            data = expected[offset : offset + length] = noise(length + offset)[:length]
            probe.write(scratch.start + offset, data)
            assert probe.read(scratch.start + offset, length) == data
            assert probe.read(scratch.start, length + 8) == expected[: length + 8]
    assert probe.read(scratch.start, scratch.length) == expected


def test_memory_at_every_width(halted):
    probe, start = halted.probe, halted.firmware["scratch"]
    for width in (1, 2, 4):
        for offset in range(0, 4, width):
            probe.write(start, bytes(20))
            probe.write(start + offset, data := noise(3 * width), width)
            assert probe.read(start, 20) == (bytes(offset) + data).ljust(20, b"\0")
            assert probe.read_units(start + offset, len(data), width) == data


def test_words_are_read_before_they_are_written(halted):
    probe, start = halted.probe, halted.firmware["scratch"]
    assert probe.read_then_write([], [(start, 1), (start + 8, 0xFFFF_FFFE)]) == []
    assert probe.read_then_write([start + 8, start], [(start, 2)]) == [0xFFFF_FFFE, 1]
    assert read_word(probe, start) == 2
    assert read_word(probe, CPUID) >> 16 & 0xF in (0xC, 0xF)


def test_an_unreadable_address_is_named_and_does_no_harm(halted):
    probe, at = halted.probe, halted.rig.unmapped
    for attempt in (
        lambda: probe.read(at, 1),
        lambda: probe.read(at, 64),
        lambda: probe.read_units(at, 8, 4),
        lambda: probe.read_then_write([at], []),
    ):
        with pytest.raises(Unreadable) as caught:
            attempt()
        assert caught.value.address == at
    with pytest.raises(FirmhandError) as caught:
        probe.write(at, b"1234")
    assert caught.value.code == "unwritable_memory"
    assert halted.variable("version") == 1


def test_registers_are_read_and_written(halted):
    probe, firmware = halted.probe, halted.firmware
    before = probe.read_registers(sorted(halted.connection.registers))
    assert before["pc"] == firmware["count"]
    assert before["lr"] & ~1 in firmware.symbols["Reset_Handler"]
    assert firmware["_estack"] - 64 <= before["sp"] == before.get("msp", before["sp"])
    assert before["xpsr"] & (THUMB | 0x1FF) == THUMB
    changed = {f"r{number}": 0x8000_0000 + number for number in range(13)}
    changed |= {"primask": 1} if "primask" in before else {}
    for values in (changed, {name: before[name] for name in changed}):
        for name, value in values.items():
            probe.write_register(name, value)
        assert probe.read_registers(sorted(halted.connection.registers)) == before | values


def test_a_written_register_reaches_the_program(halted):
    halted.probe.write(halted.firmware["watched"], bytes(4))
    halted.probe.write_register("r0", Order.STORE.value)
    halted.probe.write_register("pc", halted.firmware["obey"])
    halted.run_to("count")
    assert halted.variable("watched") == halted.variable("loops")


def test_a_running_core_has_no_registers_to_show(board):
    with pytest.raises(FirmhandError) as caught:
        board.register("pc")
    assert caught.value.code == "target_running"
    board.assert_runs()


def test_halt_and_resume(board):
    board.probe.halt()
    board.probe.halt()
    status, loops = board.probe.status(), board.variable("loops")
    assert (status.run, status.stopped_by, status.was_reset) == ("halted", "request", False)
    assert board.variable("loops") == loops
    board.probe.resume()
    board.assert_runs()


def test_a_step_is_one_instruction(halted):
    count, loops = halted.firmware.symbols["count"], halted.variable("loops")
    sp = halted.register("sp")
    for pc in range(count.start + 2, count.start + 10, 2):  # two loads, an addition and a store
        stepped = halted.probe.step()
        assert (stepped.pc, stepped.sp, stepped.exception) == (pc, sp, 0)
        assert stepped.stopped_by == "request"
        assert halted.register("pc") == pc
    assert halted.variable("loops") == (loops + 1) % 2**32


def test_breakpoints_are_these_and_no_others(halted):
    probe, firmware = halted.probe, halted.firmware
    limits = probe.trap_limits()
    assert limits.breakpoints >= 2
    assert firmware["count"] in limits.breakable
    code = probe.read(firmware["count"], 8)
    for offset in (2, 4):  # each half of a word
        probe.set_traps(Traps(breakpoints=(firmware["crash"], firmware["count"] + offset)))
        assert probe.read(firmware["count"], 8) == code
        probe.resume()
        assert halted.await_halt().stopped_by == "breakpoint"
        assert halted.register("pc") == firmware["count"] + offset
    probe.set_traps(Traps())
    probe.resume()
    halted.assert_runs()


def test_a_breakpoint_is_set_in_a_running_core(board):
    def arm():
        board.probe.set_traps(Traps(breakpoints=(board.firmware["count"],)))

    if not board.refuses(Ability.ARM_RUNNING, arm):
        arm()
        assert board.await_halt().stopped_by == "breakpoint"
        assert board.register("pc") == board.firmware["count"]


def test_watchpoints_tell_reads_from_writes(halted):
    probe, firmware = halted.probe, halted.firmware
    for access, harmless, caught in (
        ("write", Order.LOAD, Order.STORE),
        ("read", Order.STORE, Order.LOAD),
        ("access", Order.NOTHING, Order.STORE),
    ):
        traps = Traps(watches=(Watch(firmware.symbols["watched"], access),))
        if halted.refuses(Ability.WATCH, lambda traps=traps: probe.set_traps(traps)):
            continue
        assert probe.trap_limits().watches
        probe.set_traps(traps)
        halted.order(harmless)
        probe.resume()
        eventually(lambda: halted.variable("order") == Order.NOTHING)
        halted.assert_runs()
        halted.order(caught)
        status = halted.await_halt()
        assert (status.stopped_by, status.matched) == ("watchpoint", traps.watches)
        assert probe.status().matched == traps.watches
        assert halted.register("pc") in firmware.symbols["obey"]
        halted.run_to("count")


def test_a_fault_is_caught_before_its_handler_runs(halted):
    if not halted.refuses(Ability.CATCH, lambda: halted.probe.set_traps(Traps(faults=True))):
        halted.probe.set_traps(Traps(faults=True))
        halted.order(Order.CRASH)
        halted.probe.resume()
        assert halted.await_halt().stopped_by == "catch"
        assert halted.register("pc") == halted.firmware["HardFault_Handler"]
        assert halted.register("xpsr") & 0x1FF == HARD_FAULT


def test_a_reset_is_caught_before_anything_runs(halted):
    if not halted.refuses(Ability.CATCH, lambda: halted.probe.set_traps(Traps(reset=True))):
        halted.probe.set_traps(Traps(reset=True))
        halted.order(Order.REBOOT)
        halted.probe.resume()
        assert halted.await_halt().stopped_by == "catch"
        assert halted.register("pc") == halted.firmware["Reset_Handler"]


def test_the_firmwares_own_reset_is_noticed_once(board):
    boots = board.variable("boots")
    board.order(Order.REBOOT)
    eventually(lambda: board.variable("boots") != boots)
    assert board.probe.status().was_reset == board.can(Ability.NOTICE_RESETS)
    assert not board.probe.status().was_reset
    board.assert_runs()


def test_our_resets_halt_at_the_first_instruction(board):
    probe = board.probe
    for method, ability in (("system", Ability.RESET), ("hardware", Ability.HARDWARE_RESET)):
        if board.refuses(ability, lambda method=method: probe.reset_and_halt(method)):
            continue
        boots = board.variable("boots")
        probe.reset_and_halt(method)
        status = probe.status()
        assert (status.run, status.was_reset) == ("halted", False)
        assert board.register("pc") == board.firmware["Reset_Handler"]
        assert board.register("sp") == board.firmware["_estack"]
        assert board.variable("boots") == boots
        board.run_to("count")
        assert board.variable("boots") == (boots + 1) % 2**32
        probe.resume()


def test_connecting_under_reset(board):
    if not board.refuses(Ability.UNDER_RESET, lambda: board.reopen(under_reset=True)):
        board.reopen(under_reset=True)
        assert board.probe.status().run == "halted"
        assert board.register("pc") == board.firmware["Reset_Handler"]


def test_a_core_that_is_not_there_is_refused(board):
    if not board.refuses(Ability.CHOOSE_CORE, lambda: board.reopen(core=9)):
        with pytest.raises(FirmhandError, match="9"):
            board.reopen(core=9)


def test_flash_changes_the_sectors_given_and_no_others(halted):
    probe, start = halted.probe, halted.firmware.flash
    if halted.refuses(Ability.FLASH, lambda: probe.program([Segment(start, bytes(1024))], print)):
        return
    memories = halted.connection.memory_map
    region = memories.region_at(start)
    length = min(max(region.sector_size, 1024), 16 * 1024)  # a sector each, unless they are huge
    first, middle, last = (Span.at(start + number * length, length) for number in (1, 2, 3))
    end = list(sectors_under(last, memories))[-1].end
    expected = bytearray(probe.read(start, end - start))
    for changes in (
        {each: noise(length + 1)[1:] for each in (first, middle, last)},
        {each: noise(length) for each in (first, last)},
        {middle: bytes([region.erased_byte]) * length},
    ):
        for span, data in changes.items():
            expected[span.start - start : span.end - start] = data
        whole = Segment(start, bytes(expected))
        sectors = sorted({each for span in changes for each in sectors_under(span, memories)})
        fractions = []
        probe.reset_and_halt("system")
        probe.program([Segment(s.start, whole.slice(s)) for s in sectors], fractions.append)
        assert probe.status().run == "halted"
        assert probe.read(start, len(expected)) == expected
        assert min(fractions) >= 0
        assert max(fractions) == fractions[-1] == 1
    probe.reset_and_halt("system")
