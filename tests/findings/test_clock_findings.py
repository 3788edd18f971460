"""Clock bugs on the built-in board, each with a fixed twin."""

import pytest

from tests.support.exams import Board, Outcomes, assert_found_and_twin_clean, case_firmware

CASES = [
    ("bypassed_crystal", "oscillator_not_ready", "HSE is on but not ready: it is bypassed"),
    ("pll_without_source", "oscillator_not_ready", "its source, the HSE, is off"),
    ("switch_to_stopped_source", "clock_not_switched", "use HSE, but still runs from HSI"),
    ("undivided_bus", "clock_too_fast", "PCLK1 runs at 72 MHz, above this chip's limit of 36"),
    ("slow_flash", "too_few_wait_states", "for 72 MHz: 1, where it needs 2"),
    ("stale_core_clock", "core_clock_mismatch", "says 8 MHz, but the core runs at 72 MHz"),
    ("baud_from_before_the_switch", "wrong_baud", "1043478 baud, but the console is set to 115200"),
]


def at_72_mhz(**injections):
    return Board(case_firmware("clocks", "stale_core_clock", bug=False), **injections)


@pytest.mark.parametrize(("case", "code", "words"), CASES, ids=[case[0] for case in CASES])
def test_case(case, code, words):
    assert_found_and_twin_clean("clocks", case, code, words)


def test_a_dead_crystal_explains_all_that_follows_from_it():
    first, *others = Outcomes(at_72_mhz(dead_crystal=True).exam()).findings
    assert first.summary == "The HSE is on but not ready"
    assert others
    assert {each.code for each in others} <= set(first.explains)


def test_frequencies_follow_from_the_crystal():
    facts = Outcomes(at_72_mhz().exam(is_asked_for=True)).facts
    assert "SYSCLK 72 MHz, HCLK 72 MHz, PCLK1 36 MHz, PCLK2 72 MHz, APB1 timers 72 MHz" in facts
    assert "USART1 runs at 115200 baud" in facts


def test_the_crystal_is_never_assumed():
    found = Outcomes(at_72_mhz().exam(is_asked_for=True, crystal_hz=None))
    assert found.findings == []
    assert "SYSCLK 9 x the crystal" in found.facts
    assert "right if the crystal has 8 MHz" in found.facts
    assert "crystal_hz" in found.not_checked


def test_another_crystal_than_the_firmware_expects():
    codes = Outcomes(at_72_mhz().exam(crystal_hz=12_000_000)).codes
    assert set(codes) == {"clock_too_fast", "core_clock_mismatch", "wrong_baud"}
