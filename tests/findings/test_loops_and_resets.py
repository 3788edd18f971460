"""Loops without an exit, a wait for a stopped timer, and resets whose flags are gone."""

from types import SimpleNamespace

import pytest

from firmhand.firmware.findings.endless import endless_loop
from firmhand.firmware.findings.exam import Reset
from firmhand.firmware.findings.interrupt import checks as interrupt
from firmhand.firmware.findings.peripheral import checks as peripheral
from firmhand.firmware.findings.resets import resets
from tests.support.exams import Board, Outcomes, Overlay, case_firmware

F1 = ("stm32f103c8", "STM32F103xx.svd")
LOOPS = [SimpleNamespace(CHECKS=(endless_loop,)), interrupt]


def outcomes(case, bug, *build):
    return Outcomes(Board(case_firmware("loops", case, bug, *build)).exam(), LOOPS)


@pytest.mark.parametrize(
    ("case", "optimise", "code", "words"),
    [
        ("waits_for_a_flag", "-O2", "never_read_again", "is_done is 1 now"),
        ("counts_down", "-O0", "endless_loop", "`at >= 0` is always true"),
        ("counts_down", "-O2", "endless_loop", "`at >= 0` is always true"),
        ("checks_a_sensor", "-Os", "gave_up", "if (sensor_id != 0x58)"),
        ("debounces", "-Os", "not_enabled", "on_timeout cannot set is_settled"),
    ],
)
def test_a_loop_that_cannot_end_and_its_twin(case, optimise, code, words):
    found = outcomes(case, True, optimise)
    assert (found.codes, words in found.text) == ([code], True), found.text
    assert outcomes(case, False, optimise).findings == []


@pytest.mark.parametrize("build", [("-O0",), ("-O2",), ("-O2", (), "clang")], ids=str)
@pytest.mark.parametrize(
    "case", ["superloop", "loop_closed_below", "idles_after_a_wait", "sleeps_for_good"]
)
def test_a_loop_that_is_meant_to_last_draws_nothing(case, build):
    assert outcomes(case, False, *build).findings == []


@pytest.mark.parametrize(
    ("watchdog", "gap_s", "is_blamed"),
    [({"IWDG.PR": 3, "IWDG.RLR": 499}, 0.45, True), ({"IWDG.PR": 6}, 0.45, False), ({}, 1, False)],
    ids=["fits", "would take longer", "not set up"],
)
def test_a_watchdog_is_suspected_where_the_flags_are_cleared(watchdog, gap_s, is_blamed):
    seen = tuple(Reset(gap_s * age) for age in (3, 2, 1))
    exam = Overlay(*F1, {"RCC.CSR": 0, **watchdog}).exam(resets=seen)
    (finding,) = resets(exam)
    assert ("probably by the independent watchdog" in finding.summary) == is_blamed
    assert ("about 0.4 s" in " ".join(finding.evidence)) == is_blamed
    assert 'on="reset"' in finding.next_step


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "8 MHz (the clock of APB1 timers) / 8 (PSC + 1) / 1000 (ARR + 1) = 1 kHz"),
        ({}, "CH1 is high for 25% (CCR1 = 250)"),
        ({"TIM3.CCER.CC1P": 1}, "high for 75% (CCR1 = 250, inverted by CCER.CC1P)"),
        ({"TIM3.CCMR1_Output.OC1M": 7}, "high for 75% (CCR1 = 250, PWM mode 2)"),
        ({"TIM3.CR1.CMS": 1, "TIM3.ARR": 1000}, "2000 (2 x ARR) = 0.5 kHz; CH1 is high for 25%"),
        ({"RCC.APB2ENR.IOPAEN": 1, "GPIOA.CRL": 0x4B444444}, "CH1 on PA6 is high"),
        ({"RCC.CFGR.PPRE1": 5}, "TIM3 runs at 4 MHz"),
    ],
)
def test_a_named_timer_tells_its_rate_and_duty(changes, words):
    pwm = {"RCC.APB1ENR.TIM3EN": 1, "TIM3.CR1.CEN": 1, "TIM3.PSC": 7, "TIM3.ARR": 999}
    pwm |= {"TIM3.CCR1": 250, "TIM3.CCMR1_Output.OC1M": 6, "TIM3.CCER.CC1E": 1}
    assert words in Outcomes(Overlay(*F1, pwm | changes).exam(focus="TIM3"), [peripheral]).facts
