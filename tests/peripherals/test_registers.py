"""What may be read and what is written, over vendors' own SVD files."""

import pytest

from firmhand.firmware.peripherals import Peripherals, decoding
from firmhand.firmware.peripherals.guard import Guard
from firmhand.firmware.peripherals.writes import with_field
from firmhand.formats.svd import read_svd
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span
from tests.support.svds import bundled, field, peripheral, register, svd

F1, F4, L4 = "STM32F103xx.svd", "STM32F429x.svd", "STM32L4x5.svd"
NRF, K64, LPC = "nrf52840.svd", "MK64F12.svd", "LPC176x5x_v0.2.svd"


class Bus:
    def __init__(self, fill=0):
        self.fill, self.reads = fill, []

    def read(self, address, length):
        self.reads.append((address, length))
        return bytes([self.fill]) * length


def each_of(**names):
    files = {"f1": F1, "f4": F4, "l4": L4, "nrf": NRF, "k64": K64, "lpc": LPC}
    return [(files[key], name) for key, listed in names.items() for name in listed.split()]


@pytest.mark.parametrize(
    ("file", "name"),
    each_of(
        f1="USART1.DR UART4.DR.DR SPI2.DR SPI1.SR I2C1.DR I2C2.SR2 ADC1.DR SDIO.FIFO TIM1.DMAR",
        f4="RNG.DR RTC.TR SAI.ADR DCMI.DR OTG_HS_GLOBAL.OTG_HS_GRXSTSP_Host",
        l4="LPUART1.RDR I2C1.RXDR QUADSPI.DR ADC1.JDR1",
        nrf="UART0.RXD SPI0.RXD TWI1.RXD",
        k64="UART0.D SPI0.POPR ADC0.RA CAN0.TIMER",
        lpc="UART0.RBR UART0.DLL UART0.LSR UART0.IIR SSP0.DR",
    ),
)
def test_a_register_that_reading_disturbs_is_not_read(file, name):
    bus = Bus()
    with pytest.raises(Unreadable, match="a read"):
        Peripherals(bundled(file), bus).value(name)
    assert bus.reads == []


@pytest.mark.parametrize(
    ("file", "name"),
    each_of(
        f1="GPIOA.IDR GPIOA.ODR USART1.SR I2C1.SR1 CRC.DR BKP.DR1 TIM2.SR TIM2.CCR1 DAC.DOR1",
        f4="GPIOA.OSPEEDR GPIOA.PUPDR RTC.DR ADC1.SR DMA1.S0NDTR",
        l4="USART1.ISR USART1.TDR I2C1.ISR",
        nrf="UARTE0.PSEL.RXD UARTE0.RXD.PTR UART0.EVENTS_RXDRDY P0.IN",
        k64="UART0.S1 UART0.PFIFO GPIOA.PDDR CRC.DATA",
        lpc="UART0.FDR UART0.LCR",
    ),
)
def test_a_look_alike_is_read_at_its_own_width(file, name):
    bus, found = Bus(), bundled(file).find(name).register
    assert Peripherals(bundled(file), bus).value(name) == 0
    assert bus.reads[-1] == (found.address, found.size // 8)


def test_a_timer_channel_is_not_read_while_it_captures():
    with pytest.raises(Unreadable, match="captures"):
        Peripherals(bundled(F1), Bus(0x01)).value("TIM2.CCR1")


@pytest.mark.parametrize(
    "facts", [{"readAction": "clear"}, {"description": "Overflow. Cleared on read."}]
)
def test_the_svd_can_say_that_a_read_disturbs(facts):
    flags = register("FLAGS", 0, field("F", bitRange="[0:0]", **facts))
    with pytest.raises(Unreadable, match="clears"):
        Peripherals(read_svd(svd(peripheral("P", 0x4000_0000, flags))), Bus()).value("P.FLAGS")


@pytest.mark.parametrize(
    ("file", "chip", "address", "name"),
    [
        (F1, "", 0x4001_3805, "USART1.DR"),
        (F1, "", 0x4200_0000 + 0x13804 * 32 + 12, "alias of USART1.DR"),
        (F1, "", 0x5001_3804, "alias of USART1.DR"),
        (None, "STM32H743ZI", 0x4001_1024, "USART1.RDR"),
        (None, "rp2040", 0x4003_6000, "alias of UART0.UARTDR"),
        (None, "", 0xE000_E010, "SYST_CSR"),
        (None, "", 0xE000_EDF0, "DHCSR"),
        (None, "", 0xE000_1038, "DWT_FUNCTION1"),
    ],
)
def test_every_way_to_such_a_register_is_refused(file, chip, address, name):
    bus = Bus()
    with pytest.raises(Unreadable, match=name):
        Guard(lambda: file and bundled(file), chip, bus).read(address, 1)
    assert bus.reads == []


def test_memory_among_peripherals_and_harmless_aliases_are_read():
    guard = Guard(lambda: bundled(F1), "", bus := Bus())
    usb_buffers, output_bit = (0x4000_6000, 512), (0x4200_0000 + 0x1080C * 32, 4)
    for place in (usb_buffers, output_bit):
        guard.read(*place)
    assert bus.reads == [usb_buffers, output_bit]


def test_memory_and_the_cores_registers_need_no_svd():
    guard = Guard(lambda: pytest.fail("the SVD was loaded"), "", bus := Bus())
    guard.read(0x2000_0000, 64)
    guard.read(0xE000_ED00, 64)
    assert len(bus.reads) == 2


def test_a_sweep_touches_only_declared_registers():
    device, bus = bundled(K64), Bus()
    wanted = Span.at(0x4006_A000, 0x2000)  # two UARTs, whose registers are bytes
    gathered = Guard(lambda: device, "", bus).gather(wanted)
    declared = {(named.register.address, 1) for named in device.registers_in(wanted)}
    assert set(bus.reads) == declared - {(0x4006_A007, 1), (0x4006_B007, 1)}
    parts = [each.span for each in (*gathered.segments, *gathered.skipped)]
    assert sum(part.length for part in parts) == wanted.length


@pytest.mark.parametrize(
    ("file", "name", "value", "held", "written"),
    [
        (F1, "GPIOA.CRL.MODE1", 3, 0x4444_4444, 0x4444_4474),
        (F1, "EXTI.PR.PR3", 1, 0x0000_00FF, 0x0000_0008),
        (F1, "TIM2.SR.UIF", 0, 0x0000_0001, 0x0000_1E5E),
        (F1, "USART1.SR.TC", 0, 0x0000_00C0, 0x0000_03A0),
        (F1, "FLASH.SR.EOP", 1, 0x0000_0034, 0x0000_0020),
        (F4, "CAN1.RF0R.FULL0", 1, 0x0000_0018, 0x0000_0008),
        (L4, "ADC1.ISR.OVR", 1, 0x0000_001F, 0x0000_0010),
        (NRF, "UARTE0.ERRORSRC.PARITY", 1, 0x0000_000F, 0x0000_0002),
        (NRF, "TIMER0.INTENCLR.COMPARE0", 1, 0x0003_0000, 0x0001_0000),
        (NRF, "P0.OUTCLR.PIN1", 1, 0x0000_00FF, 0x0000_0002),
        (K64, "PORTA.PCR0.MUX", 1, 0x0100_0003, 0x0000_0103),
    ],
)
def test_a_fields_neighbours_are_left_as_they_are(file, name, value, held, written):
    assert hex(with_field(bundled(file).find(name), value, held)) == hex(written)


@pytest.mark.parametrize("name", ["RCC", "CAN1", "DMA2"])
def test_text_stays_short_whatever_the_registers_hold(name):
    found = bundled(F4).peripheral(name)
    contents = [(each, each.reset_value ^ 0xFFFF_FFFF) for each in found.registers]
    for lines in (decoding.peripheral_lines([], contents, {}), decoding.layout_lines([], found)):
        assert 2000 < len("\n".join(lines).encode()) < 3800
        assert name != "RCC" or all(f" {r.name}" in "".join(lines) for r in found.registers)
