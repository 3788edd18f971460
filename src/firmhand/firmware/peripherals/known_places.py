"""Registers that a read would disturb, and that are known without an SVD."""

from collections.abc import Iterator
from dataclasses import dataclass

from firmhand.firmware.peripherals.effects import TAKES_DATA
from firmhand.model.memory import Span

CORE_SPACE = Span(0xE000_0000, 0xE010_0000)
_NON_SECURE_VIEW = 0x2_0000


@dataclass(frozen=True)
class Skipped:
    """Addresses that are left unread."""

    span: Span
    name: str  # empty for a gap between registers
    why: str


def _words(why: str, **addresses: int) -> Iterator[Skipped]:
    for name, address in addresses.items():
        yield Skipped(Span.at(address, 4), name, why)


def _each(register: str, offset: int, **bases: int) -> Iterator[Skipped]:
    for name, base in bases.items():
        yield Skipped(Span.at(base + offset, 4), f"{name}.{register}", TAKES_DATA)


# Whether a debugger's read spares COUNTFLAG depends on the core and on how the probe marks it.
CORE_PLACES = (
    *_words(
        "a read can clear COUNTFLAG, which the firmware may be waiting for",
        SYST_CSR=0xE000_E010,
        SYST_CSR_NS=0xE000_E010 + _NON_SECURE_VIEW,
    ),
    *_words(
        "a read clears the flag by which firmhand notices a reset",
        DHCSR=0xE000_EDF0,
        DHCSR_NS=0xE000_EDF0 + _NON_SECURE_VIEW,
    ),
    *_words(
        "a read clears the flag that tells which watchpoint has matched",
        **{f"DWT_FUNCTION{number}": 0xE000_1028 + 16 * number for number in range(16)},
    ),
)

# The families that pyOCD can debug and has no SVD for. From RM0410, RM0433 and RP2040's datasheet.
_ST_SPIS = {"SPI1": 0x4001_3000, "SPI2": 0x4000_3800, "SPI3": 0x4000_3C00, "SPI4": 0x4001_3400}
_ST_SERIAL = (
    *_each("RDR", 0x24, USART1=0x4001_1000, USART2=0x4000_4400, USART3=0x4000_4800),
    *_each("RDR", 0x24, UART4=0x4000_4C00, UART5=0x4000_5000, USART6=0x4001_1400),
    *_each("RDR", 0x24, UART7=0x4000_7800, UART8=0x4000_7C00),
    *_each("RXDR", 0x24, I2C1=0x4000_5400, I2C2=0x4000_5800, I2C3=0x4000_5C00),
)
_BY_FAMILY = {
    "stm32f7": (
        *_ST_SERIAL,
        *_each("DR", 0x0C, **_ST_SPIS),
        *_each("DR", 0x4C, ADC1=0x4001_2000, ADC2=0x4001_2100, ADC3=0x4001_2200),
    ),
    "stm32h7": (
        *_ST_SERIAL,
        *_each("RXDR", 0x30, **_ST_SPIS),
        *_each("DR", 0x40, ADC1=0x4002_2000, ADC2=0x4002_2100),
    ),
    "rp2040": (
        *_each("UARTDR", 0x00, UART0=0x4003_4000, UART1=0x4003_8000),
        *_each("SSPDR", 0x08, SPI0=0x4003_C000, SPI1=0x4004_0000),
        *_each("IC_DATA_CMD", 0x10, I2C0=0x4004_4000, I2C1=0x4004_8000),
        *_each("FIFO", 0x0C, ADC=0x4004_C000),
        *_each("FIFO_RD", 0x58, SIO=0xD000_0000),
        Skipped(Span.at(0x5020_0020, 16), "PIO0.RXF", TAKES_DATA),
        Skipped(Span.at(0x5030_0020, 16), "PIO1.RXF", TAKES_DATA),
        Skipped(Span.at(0xD000_0100, 128), "SIO.SPINLOCK", "a read takes the lock"),
    ),
}


def vendor_places(chip: str) -> tuple[Skipped, ...]:
    return next((each for name, each in _BY_FAMILY.items() if chip.lower().startswith(name)), ())
