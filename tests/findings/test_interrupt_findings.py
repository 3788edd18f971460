"""Interrupt bugs on the built-in board, each with a fixed twin; and styles that are no bugs."""

import pytest

from tests.support.exams import Board, Outcomes, assert_found_and_twin_clean, case_firmware

CASES = [
    ("not_in_nvic", "not_enabled_in_nvic", "TIM2 (IRQ 28) is enabled in TIM2, but not in the NVIC"),
    ("button_not_in_nvic", "not_enabled_in_nvic", "it has a handler, on_button"),
    ("left_disabled", "interrupt_masked", "TIM2 (IRQ 28) cannot be taken"),
    ("below_basepri", "interrupt_masked", "at priority 0x80 is pending"),
    ("waits_for_the_tick", "handler_stuck", "so SysTick stays pending"),
    ("flag_left_set", "flag_never_cleared", "TIM2.SR.UIF stays set"),
    ("handlers_in_turn", "interrupt_starved", "take all the time from SysTick"),
    ("no_handler", "default_handler", "EXTI0 (IRQ 6) is enabled but has no handler"),
    ("table_of_a_bootloader", "wrong_vector_table", "SysTick_Handler is never called"),
]
HALTED_CASES = [
    ("not_in_nvic", "not_enabled_in_nvic", "TIM2.SR.UIF is set"),
    ("left_disabled", "interrupt_masked", "by PRIMASK = 0x1"),
    ("below_basepri", "interrupt_masked", "by BASEPRI = 0x80"),
]
STYLES = [
    "short_critical_sections",
    "briefly_off_in_the_nvic",
    "polled_flag",
    "woken_by_events",
    "woken_while_masked",
    "sleeps_between_interrupts",
]


@pytest.mark.parametrize(("case", "code", "words"), CASES, ids=[case[0] for case in CASES])
def test_case(case, code, words):
    assert_found_and_twin_clean("interrupts", case, code, words)


@pytest.mark.parametrize(("case", "code", "words"), HALTED_CASES, ids=[c[0] for c in HALTED_CASES])
def test_case_on_a_halted_core(case, code, words):
    assert_found_and_twin_clean("interrupts", case, code, words, prepare=Board.halt)


@pytest.mark.parametrize("style", STYLES)
def test_correct_firmware_draws_nothing_wherever_it_is_halted(style):
    board = Board(case_firmware("interrupts", style, bug=False))
    assert Outcomes(board.exam(is_asked_for=True)).findings == []
    for _ in range(5):
        board.halt()
        assert Outcomes(board.exam(is_asked_for=True)).findings == []
        board.machine.resume()
        board.run(0.011)


def test_a_core_in_the_default_handler_is_said_to_be_stuck_there():
    board = Board(case_firmware("interrupts", "no_handler", bug=True))
    board.machine.drive_pin("PA0", True)
    first, *others = Outcomes(board.exam()).findings
    assert "is stuck in the default one" in first.summary
    assert {each.code for each in others} <= set(first.explains)


def test_a_chip_without_an_svd_gets_the_generic_checks_and_is_told_so():
    board = Board(case_firmware("interrupts", "left_disabled", bug=True))
    found = Outcomes(board.exam(peripherals=None))
    assert found.codes == ["interrupt_masked"]
    assert "IRQ 28" in found.text
    assert "no SVD" in found.not_checked
