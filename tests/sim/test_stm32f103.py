"""The built-in chip's peripherals, against RM0008 and PM0075, and what it costs when idle."""

import pytest

from tests.sim.rig import Request, ask, attached, case_runner, debuggee, eventually, wait_for_core
from tests.support.sims import simulator

DBGMCU_CR = 0xE004_2004
CASES = {
    "clock_tree": "early=0 cr=3030083 latency=2",
    "clock_gate": "0 7",
    "pins": "2000 0 44444444",
    "identity": "414 256",
    "hole": "fault at 40001800",
    "past_ram": "fault at 2000c000",
    "locked_flash": "fault at 8020000",
    "program_twice": "1234 pgerr=1",
    "program_in_it_block": "7",
    "run_new_code": "1 2 3",
    "poll_systick": "flag=0",
}


@pytest.fixture(scope="module")
def run():
    with case_runner("stm32f103", "sim_checks/stm32f103.c") as run:
        yield run


@pytest.mark.parametrize("case", CASES)
def test_case(run, case):
    assert run(case) == CASES[case]


def test_the_usart_interrupts_for_each_byte(run):
    assert run("receive_by_interrupt", typed="abc") == "616263"


def test_dbgmcu_survives_a_reset_but_not_a_power_cycle():
    with debuggee() as sim:
        with attached(sim) as target:
            target.write32(DBGMCU_CR, 0x307)
            target.reset()
        assert sim.control.peek_word(DBGMCU_CR) == 0x307
        sim.control.inject(unpowered=True)
        sim.control.clear()
        assert sim.control.peek_word(DBGMCU_CR) == 0


def slices_during_a_connection(sim):
    before = sim.control.state().slices
    sim.control.inject(delay_s=0.002)
    with attached(sim, resume_on_disconnect=False):
        return sim.control.state().slices - before


@pytest.mark.parametrize(
    ("request_", "state"),
    [(Request.SLEEP, "sleeping"), (Request.LOCK_UP, "lockup"), (Request.SPIN, "running")],
)
def test_an_idle_core_executes_nothing(request_, state):
    with debuggee() as sim:
        assert slices_during_a_connection(sim) > 0
        ask(sim, request_)
        wait_for_core(sim, state)
        eventually(lambda: state != "running" or sim.control.state().pc == sim.at["spin"])
        assert slices_during_a_connection(sim) == 0


def test_a_blank_chip_is_locked_up_and_idle():
    with simulator() as sim:
        assert sim.control.state().core == "lockup"
        assert sim.control.state().pc == 0xFFFF_FFFE
        assert slices_during_a_connection(sim) == 0


def test_a_spinning_core_runs_only_its_interrupts():
    with debuggee() as sim:
        ask(sim, Request.TICK)
        eventually(lambda: sim.control.peek_word(sim.at["ticks"]) > 0)
        first_tick, first_slice = sim.control.peek_word(sim.at["ticks"]), sim.control.state().slices
        eventually(lambda: sim.control.peek_word(sim.at["ticks"]) > first_tick + 100)
        slices = sim.control.state().slices - first_slice
        assert slices <= sim.control.peek_word(sim.at["ticks"]) - first_tick + 1


def test_a_bkpt_halts_under_a_debugger_and_faults_without():
    with debuggee() as sim:
        with attached(sim) as target:
            ask(sim, Request.BREAK)
            wait_for_core(sim, "halted")
            assert target.read16(target.read_core_register("pc")) == 0xBE01
            target.write32(0xE000_EDF0, 0xA05F_0000)
            eventually(lambda: target.read32(0xE000_ED2C) == 1 << 31)
        assert sim.control.registers()["xpsr"] & 0x1FF == 3
