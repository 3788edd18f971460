"""The families' data against vendors' own SVDs, and the checks on values laid over those."""

from collections import Counter

import pytest

from firmhand.firmware.findings import clock
from firmhand.firmware.findings.interrupt import checks as interrupt
from firmhand.firmware.findings.peripheral import checks as peripheral
from firmhand.firmware.findings.peripheral.pins import Pin
from firmhand.firmware.vendors import family_of
from firmhand.firmware.vendors.registers import label, locate
from tests.support.exams import Outcomes, Overlay, device

F1, F4 = ("stm32f103c8", "STM32F103xx.svd"), ("stm32f407vg", "STM32F41x.svd")
L4, PY32 = ("stm32l496zg", "corpus/STM32L496.svd.xz"), ("py32f030x8", "corpus/py32f030xx.svd")
NRF = ("nrf52840", "nrf52840.svd")
SVDS = [
    *(svd for _, svd in (F1, F4, L4, PY32, NRF)),
    *("STM32F429x.svd", "STM32F439x.svd", "STM32L4x2.svd", "STM32L4x5.svd"),
    *("nrf52.svd", "nrf52833.svd", "corpus/STM32F103.svd.xz", "corpus/nrf52.svd.xz"),
]
# Mistakes in the SVDs, which is why the data gives these bits by position.
MISNAMED_GATES = {
    "STM32L4x2.svd": {"USB_FS", "USART3", "SPI2"},
    "STM32L4x5.svd": {"CRC", "SPI3"},
    "corpus/STM32L496.svd.xz": {"SPI3"},
}
MISSING = {"nrf52.svd": {"UARTE0.EVENTS_RXDRDY"}}
PROSE = ("name", "words", "role", "line", "next_step", "clock")
NVIC_ISER0, NVIC_ISER1, ICTR = 0xE000E100, 0xE000E104, 0xE000E004

CRYSTAL_ON = {"RCC.CR.HSEON": 1, "RCC.CR.HSERDY": 1, "RCC.CR.PLLON": 1, "RCC.CR.PLLRDY": 1}
# Each runs from an 8 MHz crystal where it takes one, with a console at 115200 baud.
HEALTHY = {
    F4: CRYSTAL_ON
    | {"RCC.PLLCFGR": 0x07405408, "RCC.CFGR": 0x940A, "FLASH.ACR.LATENCY": 5, ICTR: 2}
    | {"RCC.AHB1ENR.GPIOAEN": 1, "GPIOA.MODER.MODER2": 2, "GPIOA.AFRL.AFRL2": 7}
    | {"RCC.APB1ENR.USART2EN": 1, "USART2.BRR": 0x16D, "USART2.CR1": 0x2008},
    L4: {"RCC.CR.PLLON": 1, "RCC.CR.PLLRDY": 1, "RCC.PLLCFGR": 0x01002801, "RCC.CFGR": 0xF}
    | {"FLASH.ACR.LATENCY": 4, "RCC.AHB2ENR.GPIOGEN": 1, "GPIOG.MODER.MODER7": 2, ICTR: 2}
    | {"GPIOG.AFRL.AFRL7": 8, "RCC.APB1ENR2.LPUART1EN": 1, "LPUART1.BRR": 177778, "LPUART1.CR1": 9},
    PY32: {"RCC.CR": 0x03000500, "RCC.ICSCR.HSI_FS": 4, "RCC.PLLCFGR": 0, "RCC.CFGR": 0x12}
    | {"FLASH.ACR.LATENCY": 1, "RCC.IOPENR.GPIOAEN": 1, "GPIOA.MODER.MODE2": 2}
    | {"GPIOA.AFRL.AFSEL2": 1, "RCC.APBENR2.USART1EN": 1, "USART1.BRR": 417, "USART1.CR1": 0x2008},
    NRF: {"UARTE0.ENABLE": 8, "UARTE0.PSEL.TXD": 6, "UARTE0.BAUDRATE": 0x01D60000, ICTR: 1},
}
FACTS = [
    (F4, {}, "SYSCLK 168 MHz, HCLK 168 MHz, PCLK1 42 MHz, PCLK2 84 MHz"),
    (F4, {}, "USART2 runs at 115068 baud"),
    (F4, {"USART2.CR1.OVER8": 1, "USART2.BRR": 0x2D5}, "USART2 runs at 115068 baud"),
    (L4, {}, "from MSI (start-up range) at 4 MHz through the PLL: SYSCLK 80 MHz"),
    (L4, {"RCC.CCIPR.LPUART1SEL": 2, "LPUART1.BRR": 35556}, "LPUART1 runs at 115199 baud"),
    (PY32, {}, "from HSI at 24 MHz through the PLL: SYSCLK 48 MHz"),
    (NRF, {}, "HCLK 64 MHz"),
    (NRF, {}, "UARTE0 runs at 114746 baud"),
]
BUGS = [
    (F4, {"RCC.CR.PLLRDY": 0}, "oscillator_not_ready", "PLL"),
    (F4, {"RCC.BDCR.LSEON": 1}, "oscillator_not_ready", "LSE"),
    (F4, {"RCC.CFGR.PPRE2": 0}, "clock_too_fast", "PCLK2 runs at 168 MHz"),
    (F4, {"FLASH.ACR.LATENCY": 3}, "too_few_wait_states", "needs 5"),
    (F4, {"GPIOA.AFRL.AFRL2": 0}, "wrong_pin_mode", "PA2 is set to AF0"),
    (F4, {"RCC.AHB1ENR.GPIOAEN": 0}, "port_clock_off", "PA2 (AF7) or PD5 (AF7)"),
    (F4, {"RCC.APB1RSTR.UART2RST": 1}, "held_in_reset", "USART2"),
    (F4, {"USART2.BRR": 0x2D9}, "wrong_baud", "57613 baud"),
    (F4, {"USART2.BRR": 0}, "wrong_baud", "is not set"),
    (F4, {"USART2.CR1.TXEIE": 1, "USART2.SR.TXE": 1}, "not_enabled_in_nvic", "IRQ 38"),
    (L4, {"RCC.CFGR.SW0@0": 0}, "clock_not_switched", "use HSE, but still runs from PLL"),
    (L4, {"GPIOG.MODER.MODER7": 3}, "wrong_pin_mode", "PG7 is analog"),
    (L4, {"RCC.CCIPR.LPUART1SEL": 2}, "wrong_baud", "23040 baud"),
    (L4, {"LPUART1.CR1.TCIE": 1, "LPUART1.ISR.TC": 1}, "not_enabled_in_nvic", "IRQ 70"),
    (PY32, {"FLASH.ACR.LATENCY": 0}, "too_few_wait_states", "for 48 MHz"),
    (PY32, {"GPIOA.AFRL.AFSEL2": 4}, "wrong_pin_mode", "PA2 is set to AF4"),
    (PY32, {"RCC.CR.HSEON": 1}, "oscillator_not_ready", "HSE"),
    (NRF, {"CLOCK.HFCLKRUN.STATUS": 1}, "oscillator_not_ready", "HFXO"),
    (NRF, {"CLOCK.LFCLKSRC.SRC": 1, "CLOCK.LFCLKSTAT.STATE": 1}, "clock_not_switched", "crystal"),
    (NRF, {"UARTE0.PSEL.TXD.CONNECT": 1}, "wrong_pin_mode", "connected to no pin"),
    (NRF, {"UARTE0.BAUDRATE": 0x00275000}, "wrong_baud", "9598 baud"),
    (
        NRF,
        {"TIMER1.INTENSET.COMPARE0": 1, "TIMER1.EVENTS_COMPARE[0]": 1},
        "not_enabled_in_nvic",
        "TIMER1",
    ),
]


def texts(data):
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from texts([value for key, value in data.items() if key not in PROSE])
    elif isinstance(data, list | tuple):
        for item in data:
            yield from texts(item)


def present(svd):
    family = family_of("cortex_m", device(svd))
    return family, {n: each for n, each in family.instances.items() if device(svd).peripheral(n)}


def healthy(part, changes):
    return Overlay(*part, HEALTHY[part] | changes)


@pytest.mark.parametrize("svd", SVDS)
def test_every_reference_is_in_the_svd(svd):
    family, instances = present(svd)
    whole = family.model_dump(exclude={"kinds", "instances", "ports", "chips"})
    references = {text for text in texts(whole) if text.partition(".")[0].isupper() and "." in text}
    for name, instance in instances.items():
        references |= {f"{name}.{text}" for text in texts(family.kinds[instance.kind].model_dump())}
        references |= {family.gate(name), family.reset_bit(name), instance.remap} - {None}
        pins = [Pin.parse(t) for each in instance.pins.values() for t in each.split() if t != "-"]
        for pin in (pin for pin in pins if pin.port in instances):
            references.add(pin.bits(family.ports.mode, "MODE"))
            assert (pin.function is None) == (not family.ports.function.width)
    assert len(references) > 100
    assert {r for r in references if not locate(device(svd), r)} == MISSING.get(svd, set())


@pytest.mark.parametrize("svd", SVDS)
def test_gates_and_interrupts_are_where_the_svd_has_them(svd):
    family, instances = present(svd)
    gates = {name: gate for name in instances if (gate := family.gate(name))}
    named = {name: locate(device(svd), label(gate)) for name, gate in gates.items()}
    wrong = {name for name, gate in gates.items() if named[name] != locate(device(svd), gate)}
    assert wrong == MISNAMED_GATES.get(svd, set())
    for name, instance in instances.items():
        for irq in {instance.irq, *instance.irqs.values()} - {None}:
            theirs = device(svd).interrupt_name(irq)
            assert theirs is None or (name[:3] if name.startswith("ADC") else name) in theirs


@pytest.mark.parametrize("part", [F1, F4, L4, PY32, NRF], ids=lambda part: part[0])
def test_a_chip_fresh_from_reset_draws_nothing(part):
    assert Outcomes(Overlay(*part, {}).exam(is_asked_for=True)).findings == []


@pytest.mark.parametrize(("part", "changes", "words"), FACTS)
def test_frequencies_and_baud_rates(part, changes, words):
    found = Outcomes(healthy(part, changes).exam(is_asked_for=True, baud=115200))
    assert found.findings == []
    assert words in found.facts


@pytest.mark.parametrize(("part", "changes", "code", "words"), BUGS)
def test_a_wrong_value(part, changes, code, words):
    found = Outcomes(healthy(part, changes).exam(baud=115200))
    assert found.codes == [code], found.text
    assert words in found.text


def test_an_oscillator_that_is_only_starting_is_no_finding():
    chip = healthy(F4, {"RCC.BDCR.LSEON": 1})
    exam = chip.exam(pause=lambda seconds: chip.set({"RCC.BDCR.LSERDY": 1}) or True)
    assert Outcomes(exam).findings == []


def test_a_uart_is_not_taken_for_the_console_beside_usb():
    gps = {"USART2.BRR": 4375}
    assert Outcomes(healthy(F4, gps).exam(baud=115200)).codes == ["wrong_baud"]
    assert Outcomes(healthy(F4, gps | {"RCC.AHB2ENR.OTGFSEN": 1}).exam(baud=115200)).codes == []


def test_a_button_that_a_project_generator_left_without_a_handler():
    chip = healthy(L4, {"EXTI.IMR1.MR13": 1, "EXTI.PR1.PR13": 1})
    assert Outcomes(chip.exam()).findings == []
    assert "EXTI15_10 (IRQ 40) is enabled in EXTI" in Outcomes(chip.exam(focus="exti")).text


def test_limits_are_those_of_the_part():
    chip = Overlay("stm32f401re", F4[1], HEALTHY[F4])
    assert "above this chip's limit of 84 MHz" in Outcomes(chip.exam()).text


def test_a_sleeping_chip_that_reads_as_zeros_is_not_judged():
    found = Outcomes(Overlay(*F1, {"RCC.CR": 0}).exam(focus="USART1"))
    assert found.findings == []
    assert "sleeps" in found.not_checked


def test_a_clone_gets_only_the_generic_checks():
    found = Outcomes(Overlay("gd32f103cb", F1[1], {"RCC.CR.HSEON": 1}).exam())
    assert found.findings == []
    assert "gd32f103cb gets only the generic checks" in found.not_checked


@pytest.mark.parametrize("module", [clock, peripheral, interrupt])
def test_a_check_reads_each_register_of_a_healthy_chip_once(module):
    chip = healthy(F4, {})
    Outcomes(chip.exam(baud=115200), [module])
    assert max(Counter(chip.reads).values()) == 1
    assert len(chip.reads) < 20


@pytest.mark.parametrize(
    ("part", "flag"),
    [(F4, "RCC.CSR.WDGRSTF"), (PY32, "RCC.CSR.IWDGRSTF"), (NRF, "POWER.RESETREAS.DOG")],
)
def test_reset_causes(part, flag):
    chip = Overlay(*part, {flag.rpartition(".")[0]: 0, flag: 1})
    (cause,) = family_of(part[0], chip.device).reset_causes(chip.exam().peripherals)
    assert cause.is_watchdog


def test_is_clocked():
    chip = healthy(F4, {})
    family, peripherals = family_of(F4[0], chip.device), chip.exam().peripherals
    names = ("usart2", "USART1", "RCC")
    assert [family.is_clocked(peripherals, name) for name in names] == [True, False, None]
