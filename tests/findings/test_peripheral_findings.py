"""Peripheral bugs on the built-in board, each with a fixed twin; and styles that are no bugs."""

import pytest

from firmhand.firmware.findings.results import Likelihood
from tests.support.exams import Board, Outcomes, assert_found_and_twin_clean, case_firmware
from tests.support.labs import disturbances

CASES = [
    ("blink_without_clock", "clock_off", "RCC.APB2ENR.IOPCEN = 0"),
    ("uart_without_clock", "clock_off", "the core is polling it in uart_without_clock"),
    ("library_with_wrong_bit", "clock_off", "The clock of TIM3 is off"),
    ("handle_without_clock", "clock_off", "The clock of USART2 is off"),
    ("reset_not_released", "held_in_reset", "RCC.APB1RSTR.TIM3RST = 1"),
    ("uart_not_enabled", "not_enabled", "USART2.CR1.UE is 0"),
    ("transmitter_not_enabled", "not_enabled", "USART2.CR1.TE is 0"),
    ("timer_not_started", "not_enabled", "TIM3.CR1.CEN is 0"),
    ("pin_as_plain_output", "wrong_pin_mode", "TX of USART1 reaches no pin: PA9 is a plain output"),
    ("remapped_away", "wrong_pin_mode", "PA9 would do, but AFIO.MAPR.USART1_REMAP does not"),
    ("port_without_clock", "port_clock_off", "TX of USART3 needs PB10"),
    ("odd_baud", "wrong_baud", "2133 baud, but the nearest standard rate is 2400"),
]
STYLES = [
    "gated_to_save_power",
    "started_on_command",
    "gates_by_number",
    "drivers_for_all_instances",
    "circular_dma",
    "receives_only",
    "only_transmits",
]
both_ways = pytest.mark.parametrize("optimise", ["-O0", "-Os"])


def board_with(case, *arguments, bug=False, **options):
    return Board(case_firmware("peripherals", case, bug, *arguments, **options))


def type_a_line(board):
    board.machine.receive(b"hello\n")
    board.run(0.6)


@both_ways
@pytest.mark.parametrize(("case", "code", "words"), CASES, ids=[case[0] for case in CASES])
def test_case(case, code, words, optimise):
    assert_found_and_twin_clean("peripherals", case, code, words, optimise)


def test_an_overrun():
    words = "USART1.SR.ORE = 1"
    assert_found_and_twin_clean(
        "peripherals", "slow_reader", "uart_overrun", words, prepare=type_a_line
    )


def test_input_to_a_uart_that_only_transmits_is_no_finding():
    board = board_with("only_transmits")
    type_a_line(board)
    found = Outcomes(board.exam())
    assert found.findings == []
    assert "USART1 has overrun" in found.facts


@both_ways
@pytest.mark.parametrize("style", STYLES)
def test_correct_firmware_draws_nothing(style, optimise):
    board = board_with(style, optimise)
    assert Outcomes(board.exam(is_asked_for=True)).findings == []
    board.halt()
    assert Outcomes(board.exam(is_asked_for=True)).findings == []


def test_clang_sets_or_clears_a_gate_in_one_it_block():
    correct = board_with("started_on_command", "-O2", compiler="clang")
    assert Outcomes(correct.exam()).findings == []
    buggy = board_with("library_with_wrong_bit", "-O2", compiler="clang", bug=True)
    assert Outcomes(buggy.exam()).codes == ["clock_off"]


def test_code_that_is_linked_but_never_called_is_no_use():
    board = board_with("only_transmits", flags=["-Wl,--undefined=blink_without_clock"], bug=True)
    exam = board.exam()
    assert exam.program.symbols_named("blink_without_clock")
    assert Outcomes(exam).findings == []


def test_a_core_halted_at_reset_has_done_nothing_wrong_yet():
    board = board_with("uart_not_enabled")
    board.machine.reset()
    board.halt()
    assert Outcomes(board.exam(is_asked_for=True)).findings == []


@pytest.mark.parametrize("focus", ["TIM3", "tim3", "timer3", "TIM3.CR1", "timers"])
def test_a_doubt_is_a_finding_only_for_a_peripheral_that_is_named(focus):
    board = board_with("gated_to_save_power")
    (finding,) = Outcomes(board.exam(focus=focus)).findings
    assert (finding.code, finding.likelihood) == ("clock_off", Likelihood.POSSIBLE)


def test_a_loose_name_leaves_unused_peripherals_out():
    board = board_with("only_transmits")
    found = Outcomes(board.exam(focus="uart"))
    assert found.findings == []
    assert "USART1 runs at 115942 baud" in found.facts
    assert "None of SPI1, SPI2, SPI3 has its clock on" in Outcomes(board.exam(focus="spi")).text
    assert "can be checked are ADC1" in Outcomes(board.exam(focus="FLUX")).not_checked


@pytest.mark.parametrize(
    ("source", "case", "code"),
    [
        ("clocks", "undivided_bus", "clock_too_fast"),
        ("interrupts", "flag_left_set", "flag_never_cleared"),
        ("peripherals", "blink_without_clock", "clock_off"),
    ],
)
@pytest.mark.parametrize("bug", [True, False])
def test_through_diagnose_without_disturbing(lab, start_sim, source, case, code, bug):
    elf = case_firmware(source, case, bug)
    sim = start_sim(elf=elf)
    assert lab.use(sim, elf=elf, crystal_hz=8_000_000).wait_for(pattern="started").ok
    answer = lab.diagnose()
    assert [each["code"] for each in answer.data["findings"]] == [code] * bug, answer.text
    assert disturbances(sim) == []
