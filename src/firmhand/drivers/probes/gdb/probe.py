"""The `gdb` back end. It runs in a child process: see `isolated.py`.

It never halts the core unasked, except by attaching: what a server cannot do while the core runs
is refused.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.core_state import believed, run_state, sampled_pc
from firmhand.drivers.probes.gdb import address, cores, flash, servers
from firmhand.drivers.probes.gdb.descriptions import combined, described_flash
from firmhand.drivers.probes.gdb.emulated import EmulatedRegisters
from firmhand.drivers.probes.gdb.link import Link, lost
from firmhand.drivers.probes.gdb.memory import RemoteMemory
from firmhand.drivers.probes.gdb.registers import Registers
from firmhand.drivers.probes.gdb.reset import reset_halted
from firmhand.drivers.probes.gdb.traps import RemoteTraps
from firmhand.drivers.probes.pyocd.catalogue import ChipCatalogue
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, is_device
from firmhand.model.probe import (
    GENERIC_CHIP,
    Ability,
    Connection,
    CoreStatus,
    ProbeInfo,
    ProbeListing,
    Progress,
    ResetMethod,
    Wiring,
    unsupported,
)
from firmhand.model.traps import Stepped, TrapLimits, Traps

_GREETING_TIMEOUT_S = 8.0
_HALT_TIMEOUT_S = 3.0
_STEP_TIMEOUT_S = 1.0
_SERVERS_TO_JUDGE = reg.S_HALT | reg.S_RESET_ST
_RUNNING = CoreStatus("running", False, None, "request", ())


class GdbProbe(ChipCatalogue):
    def __init__(self) -> None:
        self._is_open = False
        self._halt: CoreStatus | None = None  # once the server's stop reply has been judged
        self._dhcsr_before_halt = 0

    def find_probes(self, probe_id: str | None) -> ProbeListing:
        """Without connecting, which would halt the core."""
        return ProbeListing([ProbeInfo(address.normalised(probe_id), "the GDB server at")], [])

    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        for ability, is_wanted in (
            (Ability.UNDER_RESET, wiring.under_reset),
            (Ability.CHOOSE_CORE, wiring.core is not None),
        ):
            if is_wanted:
                raise unsupported(ability, servers.ALWAYS_LACKING[ability])
        self._look_up(wiring.chip)
        progress(0.0)
        return self._attach(Link(address.connect(probe_id), probe_id), wiring, progress)

    def _look_up(self, chip: str) -> None:
        """Before the core is halted, since it is slow and may fail."""
        self._chip = self.match_chip(chip).exact or GENERIC_CHIP
        self._known_map = self.memory_map(chip)

    def _attach(self, link: Link, wiring: Wiring, progress: Progress) -> Connection:
        self._link = link
        try:
            link.greet(_GREETING_TIMEOUT_S)
            progress(0.3)
            self._server = server = servers.recognise(link)
            servers.attach(link, server, wiring.wire)
            progress(0.6)
            self._memory = RemoteMemory(link, server)
            self._registers = (
                EmulatedRegisters(link, self._memory, self._step_unnoticed)
                if server.is_emulator
                else Registers(link)
            )
            self._traps = RemoteTraps(link, self._memory, server)
            self._judge_stop(was_asked=True)
            self._connection = self._describe(wiring)
        except FirmhandError as error:
            link.close()
            raise error.after("The server may have halted the core.") from None
        self._is_open = True
        return self._connection

    def _describe(self, wiring: Wiring) -> Connection:
        link, server = self._link, self._server
        lacks = servers.ALWAYS_LACKING | server.lacks
        if not (server.reads_running or (server is servers.PYOCD and link.enter_non_stop())):
            why = f"{server.name} answers only while the core is halted"
            lacks |= dict.fromkeys((Ability.READ_RUNNING, Ability.SAMPLE_PC), why)
        if not (flashes := described_flash(link.document("memory-map"))):
            lacks.setdefault(Ability.FLASH, "its server offers no flash in its memory map")
        core, registers = cores.identify(self._memory, self._registers.names)
        return Connection(
            probe=ProbeInfo(link.address, f"{server.name} at"),
            chip=self._chip,
            core=core,
            wire=wiring.wire,
            clock_hz=0,
            memory_map=combined(self._known_map, flashes),
            registers=registers,
            lacks=lacks,
        )

    def close(self) -> None:
        """Sends no `D`, on which servers start a halted core."""
        if self._is_open:
            self._is_open = False
            with contextlib.suppress(FirmhandError):
                if self._traps.armed != Traps():
                    was_running = not self._link.has_stopped()
                    self.halt()
                    self._traps.arm(Traps())
                    if was_running:
                        self.resume()
            self._link.close()

    def _can(self, ability: Ability) -> bool:
        return ability not in self._connection.lacks

    def _dhcsr(self) -> int:
        dhcsr = self._memory.word(reg.DHCSR)
        try:
            return believed(dhcsr)
        except FirmhandError as error:
            raise lost(error.seen, error.code) from None  # it will not reconnect by itself

    def status(self) -> CoreStatus:
        is_readable = self._can(Ability.READ_RUNNING)
        if self._link.has_stopped():
            if not is_readable or self._dhcsr() & reg.S_HALT:
                return self._halt or self._judge_stop(was_asked=False)
            self._let_run("c")  # a watchdog has reset it, and the server has to be told
        if not is_readable:
            return _RUNNING
        self._traps.keep_catches()
        dhcsr = self._dhcsr()
        if dhcsr & reg.S_HALT and self._link.has_stopped(_HALT_TIMEOUT_S):
            return self._judge_stop(was_asked=False)
        sample = self._memory.word_or_zero(reg.DWT_PCSR) if self._can(Ability.SAMPLE_PC) else 0
        return CoreStatus(
            run_state(dhcsr & ~_SERVERS_TO_JUDGE), False, sampled_pc(sample), "request", ()
        )

    def _judge_stop(self, *, was_asked: bool) -> CoreStatus:
        stop = self._link.stop or b""
        cause = self._traps.cause(stop, *self._registers.position(), was_asked=was_asked)
        matched = self._traps.matched(stop) if cause == "watchpoint" else ()
        if cause == "watchpoint" and self._server.is_emulator:
            armed = self._traps.armed
            self._traps.arm(replace(armed, watches=()))
            self._step_once()  # a real core stops after the access
            self._traps.arm(armed)
        self._halt = CoreStatus("halted", False, None, cause, matched)
        return self._halt

    def _reachable(self) -> RemoteMemory:
        if not self._link.has_stopped():
            self._connection.require(Ability.READ_RUNNING)
        return self._memory

    def read(self, address: int, length: int) -> bytes:
        return self._reachable().read(address, length)

    def read_units(self, address: int, length: int, width: int) -> bytes:
        return b"".join(self.read(unit, width) for unit in range(address, address + length, width))

    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        if is_device(address):
            self._connection.require(Ability.WRITE_DEVICES)
        self._reachable().write(address, data, width)

    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        words = [self._reachable().word(each) for each in reads]
        for each, word in writes:
            self.write(each, word.to_bytes(4, "little"))
        return words

    def start_swo(self, baud: int) -> bool:
        raise unsupported(Ability.SWO, self._connection.lacks[Ability.SWO])

    def _require_halt(self) -> None:
        if self.status().run != "halted":
            raise FirmhandError(
                "target_running",
                "The core is running, and only a halted one shows its registers.",
                "Call `status` to see where it is now.",
            )

    def read_registers(self, names: Sequence[str]) -> dict[str, int]:
        self._require_halt()
        return {"dhcsr": self._dhcsr_before_halt} | self._registers.read(names)

    def write_register(self, name: str, value: int) -> None:
        self._require_halt()
        self._registers.write(name, value)

    def halt(self) -> None:
        if self.status().run != "halted":
            if self._can(Ability.READ_RUNNING):
                self._dhcsr_before_halt = self._memory.word(reg.DHCSR)
            self._interrupt()
            self._judge_stop(was_asked=True)

    def _interrupt(self) -> None:
        if not self._link.has_stopped():
            self._link.interrupt()
        if not self._link.has_stopped(_HALT_TIMEOUT_S):
            raise FirmhandError(
                "halt_failed",
                "The GDB server does not halt the core: it may be held in reset or have no clock.",
                "Check its reset line, and the server's log.",
                changed="It may halt when it next can.",
            )

    def _let_run(self, action: str) -> None:
        self._traps.clear_marks()
        self._halt, self._dhcsr_before_halt = None, 0
        self._link.run(action)

    def resume(self) -> None:
        if self._link.has_stopped():
            self._let_run("c")

    def _step_once(self) -> None:
        self._let_run("s")
        if not self._link.has_stopped(_STEP_TIMEOUT_S):
            self._interrupt()  # a WFI, waiting for an interrupt that is held off

    def _step_unnoticed(self) -> None:
        halt = self._halt
        self._step_once()
        self._halt = halt

    def step(self) -> Stepped:
        self._require_halt()
        self._step_once()
        cause = self._judge_stop(was_asked=True).stopped_by
        pc, exception = self._registers.position()
        return Stepped(pc, self._registers.read(["sp"])["sp"], exception, cause)

    def trap_limits(self) -> TrapLimits:
        return self._traps.limits

    def set_traps(self, traps: Traps) -> None:
        if traps.watches:
            self._connection.require(Ability.WATCH)
        if traps.faults or traps.reset:
            self._connection.require(Ability.CATCH)
        if traps != self._traps.armed:
            if not self._link.has_stopped():
                self._connection.require(Ability.ARM_RUNNING)
            self.status()  # a stop is judged by the traps that caused it
            self._traps.arm(traps)

    def reset_and_halt(self, method: ResetMethod) -> None:
        if method == "hardware":
            self._connection.require(Ability.HARDWARE_RESET)
        self.halt()
        self._traps.arm(Traps())
        memory_map = self._connection.memory_map
        reset_halted(self._link, self._server, self._memory, self._registers, memory_map)
        self._halt, self._dhcsr_before_halt = CoreStatus("halted", False, None, "request", ()), 0

    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        self._connection.require(Ability.FLASH)
        flash.program(self._link, sectors, self._server, self._known_map, progress)
