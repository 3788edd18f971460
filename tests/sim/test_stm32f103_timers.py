"""The built-in chip's timers, watchdog, EXTI and reset flags, against RM0008."""

import struct

import pytest

from firmhand.sim.errors import SimulatorError
from tests.sim.rig import attached, case_runner, debuggee, eventually

IWDG, EXTI, RCC_CSR, DBGMCU_CR = 0x4000_3000, 0x4001_0400, 0x4002_1024, 0xE004_2004
PIN, POWER_ON, WATCHDOG, RMVF = 1 << 26, 1 << 27, 1 << 29, 1 << 24
CASES = {
    "count_up": "compare=5 update=15",
    "count_down": "compare=14",
    "one_pulse_on_a_slow_bus": "update=40 cr1=8",
    "edges": "0 2 4 nvic=180",
    "silences": "c",
}


@pytest.fixture(scope="module")
def run():
    with case_runner("stm32f103", "sim_checks/stm32f103_timers.c") as run:
        yield run


def poke(sim, address, *words):
    sim.control.poke(address, struct.pack(f"<{len(words)}I", *words))


@pytest.mark.parametrize("case", CASES)
def test_case(run, case):
    assert run(case) == CASES[case]


def test_software_and_the_watchdog_leave_their_flags(run):
    run("clear_flags")
    assert run("flags") == "14"
    assert run("starve_watchdog") == "locked=fff"
    assert run("flags") == "24"


def test_the_pin_and_power_leave_their_flags():
    with debuggee() as sim:
        poke(sim, RCC_CSR, RMVF)
        with attached(sim) as target:
            target.dp.reset()
        assert sim.control.peek_word(RCC_CSR) == PIN
        sim.control.inject(unpowered=True)
        sim.control.clear()
        assert sim.control.peek_word(RCC_CSR) == PIN | POWER_ON


def test_the_watchdog_resets_a_halted_chip_unless_it_is_frozen():
    with debuggee() as sim, attached(sim) as target:
        target.halt()
        poke(sim, DBGMCU_CR, 1 << 8)
        for offset, value in ((0, 0x5555), (8, 10), (0, 0xAAAA), (0, 0xCCCC)):
            poke(sim, IWDG + offset, value)
        # TIM2 goes on while the core is halted, and so tells that time has passed.
        poke(sim, 0x4002_101C, 1)
        poke(sim, 0x4000_0000, 1)
        eventually(lambda: sim.control.peek_word(0x4000_0010) & 1)
        assert sim.control.state().resets == 1
        poke(sim, DBGMCU_CR, 0)
        eventually(lambda: sim.control.peek_word(RCC_CSR) & WATCHDOG)
        assert sim.control.state().resets == 2


def test_a_driven_pin_makes_an_edge():
    with debuggee() as sim:
        poke(sim, EXTI, 1, 0, 1)
        sim.control.drive_pin("PB0", True)
        assert sim.control.peek_word(EXTI + 0x14) == 0
        sim.control.drive_pin("pa0", True)
        assert sim.control.peek_word(EXTI + 0x14) == 1
        with pytest.raises(SimulatorError, match="PA0 to PG15"):
            sim.control.drive_pin("PA16", True)
