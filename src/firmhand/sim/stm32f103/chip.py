"""The STM32F103RC: its memories and peripherals around the built-in core."""

from collections.abc import Callable
from functools import partial

from firmhand.sim.boards import Board
from firmhand.sim.builtin.bus import BitBand, Bus, Device, Memory
from firmhand.sim.builtin.clock import Clock, Timer
from firmhand.sim.builtin.cortex_m3 import CortexM3
from firmhand.sim.builtin.nvic import Nvic
from firmhand.sim.errors import BusError
from firmhand.sim.injection import Injections
from firmhand.sim.pins import Moment
from firmhand.sim.stm32f103 import dbgmcu, system_memory
from firmhand.sim.stm32f103.exti import Afio, Exti
from firmhand.sim.stm32f103.flash import FlashController
from firmhand.sim.stm32f103.pads import Pads
from firmhand.sim.stm32f103.rcc import (
    AHBENR,
    APB1ENR,
    APB2ENR,
    HSI_HZ,
    IWDGRSTF,
    SFTRSTF,
    Gate,
    Rcc,
)
from firmhand.sim.stm32f103.timer import GeneralTimer
from firmhand.sim.stm32f103.usart import Usart
from firmhand.sim.stm32f103.watchdog import Watchdog
from firmhand.sim.stm32f103.wiring import LEDS, PORTS, pin_name

_RAM_BASE, _RAM_BYTES = 0x2000_0000, 48 * 1024
_PERIPHERAL_BASE = 0x4000_0000
_BIT_BAND_DISTANCE = 0x0200_0000
_INTERRUPTS = 60
_USART1_GATE = Gate(APB2ENR, 14)
# Amperes: of the right size for this chip, but neither measured nor the data sheet's.
_BASE_A, _RUN_A_PER_MHZ, _SLEEP_A_PER_MHZ, _PERIPHERAL_A_PER_MHZ = (
    0.6e-3,
    0.42e-3,
    0.08e-3,
    0.015e-3,
)
_LED_DROP_V, _LED_RESISTOR_OHM = 1.9, 330

# RM0008's memory map: the address of each block, and its clock gate.
_PERIPHERALS: dict[str, tuple[int, Gate | None]] = {
    **{f"TIM{2 + n}": (0x4000_0000 + 0x400 * n, Gate(APB1ENR, n)) for n in range(6)},
    "RTC": (0x4000_2800, None),
    "WWDG": (0x4000_2C00, Gate(APB1ENR, 11)),
    "IWDG": (0x4000_3000, None),
    "SPI2": (0x4000_3800, Gate(APB1ENR, 14)),
    "SPI3": (0x4000_3C00, Gate(APB1ENR, 15)),
    **{f"USART{2 + n}": (0x4000_4400 + 0x400 * n, Gate(APB1ENR, 17 + n)) for n in range(4)},
    "I2C1": (0x4000_5400, Gate(APB1ENR, 21)),
    "I2C2": (0x4000_5800, Gate(APB1ENR, 22)),
    "USB": (0x4000_5C00, Gate(APB1ENR, 23)),
    "USB_RAM": (0x4000_6000, None),
    "CAN": (0x4000_6400, Gate(APB1ENR, 25)),
    "BKP": (0x4000_6C00, Gate(APB1ENR, 27)),
    "PWR": (0x4000_7000, Gate(APB1ENR, 28)),
    "DAC": (0x4000_7400, Gate(APB1ENR, 29)),
    "AFIO": (0x4001_0000, Gate(APB2ENR, 0)),
    "EXTI": (0x4001_0400, None),
    **{f"GPIO{p}": (0x4001_0800 + 0x400 * n, Gate(APB2ENR, 2 + n)) for n, p in enumerate(PORTS)},
    "ADC1": (0x4001_2400, Gate(APB2ENR, 9)),
    "ADC2": (0x4001_2800, Gate(APB2ENR, 10)),
    "TIM1": (0x4001_2C00, Gate(APB2ENR, 11)),
    "SPI1": (0x4001_3000, Gate(APB2ENR, 12)),
    "TIM8": (0x4001_3400, Gate(APB2ENR, 13)),
    "USART1": (0x4001_3800, _USART1_GATE),
    "ADC3": (0x4001_3C00, Gate(APB2ENR, 15)),
    "SDIO": (0x4001_8000, Gate(AHBENR, 10)),
    "DMA1": (0x4002_0000, Gate(AHBENR, 0)),
    "DMA2": (0x4002_0400, Gate(AHBENR, 1)),
    "RCC": (0x4002_1000, None),
    "FLASH": (0x4002_2000, None),
    "CRC": (0x4002_3000, Gate(AHBENR, 6)),
}
_USART_IRQS = {"USART1": 37, "USART2": 38, "USART3": 39, "USART4": 52, "USART5": 53}
# TIM2 to TIM4: the interrupt of each, and its bit in DBGMCU.
_TIMERS = ((28, dbgmcu.TIM2_STOP), (29, dbgmcu.TIM3_STOP), (30, dbgmcu.TIM4_STOP))


class Stm32f103(CortexM3):
    def __init__(
        self, board: Board, transmit: Callable[[bytes], None], injections: Injections
    ) -> None:
        clock, nvic = Clock(HSI_HZ), Nvic(_INTERRUPTS)
        self._transmit = transmit
        self._rcc = rcc = Rcc(clock, injections)
        flash = FlashController(board.boot_address, board.flash_bytes, injections)
        self._flash, self._options = flash.memory, flash.options
        self._has_met_debugger = False
        self._ram = Memory((_RAM_BASE,), bytearray(_RAM_BYTES))
        self._watchdog = Watchdog(clock)
        self._afio = Afio()
        exti = Exti(self._afio, nvic.set_line)
        self._pads = pads = Pads(clock, self._afio, exti, lambda: self.wake.set())
        self._dbgmcu = dbgmcu.Dbgmcu()

        self._peripherals: dict[str, Device] = {name: Device() for name in _PERIPHERALS}
        self._peripherals |= {f"GPIO{name}": port for name, port in pads.ports.items()}
        self._peripherals |= {"IWDG": self._watchdog, "AFIO": self._afio, "EXTI": exti}
        self._peripherals |= {"RCC": rcc, "FLASH": flash}
        self._usarts: list[Usart] = []
        for name, irq in _USART_IRQS.items():
            is_console = name == "USART1"
            self._peripherals[name] = usart = Usart(
                self._send_on_pin if is_console else lambda unheard: None,
                partial(nvic.set_line, irq),
                clock,
                partial(rcc.cycles_per_bus_clock, APB2ENR if is_console else APB1ENR),
            )
            self._usarts.append(usart)
            pads.connect(name, [usart.tx.output])
        self._console = self._usarts[0]
        pads.connect("USART1_RX", [self._console.rx.output], to_chip=True)
        self._freezable: dict[int, Timer] = {dbgmcu.IWDG_STOP: self._watchdog}
        for index, (irq, stop_bit) in enumerate(_TIMERS):
            timer = GeneralTimer(
                partial(nvic.set_line, irq),
                partial(rcc.is_clocked, Gate(APB1ENR, index)),
                rcc.cycles_per_apb1_timer_clock,
            )
            self._peripherals[f"TIM{2 + index}"] = self._freezable[stop_bit] = timer
            pads.connect(f"TIM{2 + index}", timer.outputs)
        clock.timers += self._freezable.values()

        bus = Bus([self._ram, self._flash])
        for name, (base, gate) in _PERIPHERALS.items():
            device = self._peripherals[name]
            bus.attach(base, device, is_clocked=rcc.supply(gate, device) if gate else lambda: True)
        for target in (_RAM_BASE, _PERIPHERAL_BASE):
            bus.attach(target + _BIT_BAND_DISTANCE, BitBand(bus, target), BitBand.LENGTH)
        factory_data = system_memory.SystemMemory(flash)
        bus.attach(system_memory.BASE, factory_data, system_memory.LENGTH)
        bus.attach(dbgmcu.BASE, self._dbgmcu)
        bus.after_device_write = pads.record_changes
        super().__init__(board, bus, self._flash, nvic, clock, pads)

    def read(self, address: int, size: int) -> int:
        self._has_met_debugger = True
        is_guarded = self._is_in_flash(address) or address in system_memory.OPTION_BYTES
        if is_guarded and self._options.hides_flash:
            raise BusError(address)
        return super().read(address, size)

    def _is_in_flash(self, address: int) -> bool:
        place = self._bus.locate(address, 1)
        return place is not None and place[0] is self._flash

    def _can_fetch(self, pc: int) -> bool:
        """Read protection shuts the core out of flash too, from the first sign of a debugger."""
        is_shut_out = self._has_met_debugger and self._options.has_read_protection
        return super()._can_fetch(pc) and not (is_shut_out and self._is_in_flash(pc))

    def write(self, address: int, size: int, value: int) -> None:
        if not self._bus.locate(address, size):
            self._take_a_moment()
        super().write(address, size, value)

    def receive(self, data: bytes) -> None:
        self._console.waiting.extend(data)
        self.wake.set()

    def drive_pin(self, name: str, is_high: bool) -> None:
        self._take_a_moment()
        self._pads.drive(pin_name(name), is_high)
        self.wake.set()

    def current_a(self, supply_v: float) -> float:
        """What the board draws at this instant, if that voltage powers it."""
        is_clocked = not (self.in_reset or self.is_sleeping())
        per_mhz = _RUN_A_PER_MHZ if is_clocked else _SLEEP_A_PER_MHZ
        per_mhz += _PERIPHERAL_A_PER_MHZ * self._rcc.clocked_share()
        lit = sum(self._pads.driven_level(pin) == level for pin, level in LEDS.items())
        led_a = max(0, supply_v - _LED_DROP_V) / _LED_RESISTOR_OHM
        return _BASE_A + per_mhz * self._clock.hz / 1e6 + lit * led_a

    def reset(self, *, core_only: bool = False) -> None:
        if not (core_only or self.in_reset):
            self._rcc.note_reset(IWDGRSTF if self._watchdog.has_expired else SFTRSTF)
        super().reset(core_only=core_only)

    def reset_by_watchdog(self) -> None:
        self._watchdog.has_expired = True
        self.reset()

    def is_debuggable_in_deep_sleep(self) -> bool:
        return self._dbgmcu.keeps_clock_in_stop

    def trace_clock_hz(self) -> int:
        return self._clock.hz if self._dbgmcu.has_swo_pin else 0

    def lose_power(self) -> None:
        super().lose_power()
        self._has_met_debugger = False
        self._rcc.lose_power()
        self._dbgmcu.reset()
        self._ram.store(0, bytes(_RAM_BYTES))

    def foresee_power(self, on: bool) -> None:
        self._take_a_moment()
        self._pads.has_power = on
        self._reset_peripherals()

    def _reset_peripherals(self) -> None:
        for device in self._peripherals.values():
            device.reset()
        if self._options.starts_watchdog:
            self._watchdog.is_started = True
        self._pads.record_changes()

    def _publish_pins(self, now: Moment) -> None:
        before = self.pins.watched
        self.pins.publish(now, self._pads.is_high)
        if self.pins.watched == before:
            return
        self._pads.follow_watches()
        others = [timer for timer in self._clock.timers if timer not in self._usarts]
        self._clock.timers = [*others, *(self._usarts if self.pins.watched else ())]
        for usart in self._usarts:
            usart.keep_time(bool(self.pins.watched))

    def _take_outside_input(self) -> None:
        if self._rcc.is_clocked(_USART1_GATE):
            self._console.update()

    def _obey_watchdog(self) -> None:
        if self._watchdog.has_expired:
            self.reset()

    def _timers_without_core(self) -> list[Timer]:
        timers = self._freezable.items()
        free = [timer for bit, timer in timers if not (self.halted and self._dbgmcu.freezes(bit))]
        return [*free, *self._usarts]

    def _send_on_pin(self, data: bytes) -> None:
        port, pin = ("B", 6) if self._afio.remaps_usart1() else ("A", 9)
        if self._pads.ports[port].is_alternate_output(pin):
            self._transmit(data)
