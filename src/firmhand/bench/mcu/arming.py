"""Put breakpoints into a core: in its comparators, or as BKPT instructions in RAM."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from firmhand.bench.mcu.breakpoints import WATCHES, Breakpoint, Breakpoints
from firmhand.bench.mcu.leftovers import Leftovers
from firmhand.drivers.probes.isolated import IsolatedProbe
from firmhand.firmware.program import Program
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import is_device
from firmhand.model.probe import Ability, Connection
from firmhand.model.traps import TrapLimits, Traps, Watch

_BKPT = 0xBE00
_RAM = range(0x2000_0000, 0x4000_0000)  # for a chip with no memory map


class Arming:
    def __init__(self, core: IsolatedProbe, connection: Connection, leftovers: Leftovers) -> None:
        self._core = core
        self._connection = connection
        self._leftovers = leftovers
        self._limits: TrapLimits | None = None

    @property
    def limits(self) -> TrapLimits:
        self._limits = self._limits or self._core.trap_limits()
        return self._limits

    @property
    def is_armed(self) -> bool:
        return self._leftovers.changes.armed or bool(self._leftovers.changes.patches)

    def check(self, breakpoints: Sequence[Breakpoint]) -> None:
        """Raises unless all of them fit."""
        self._plan(breakpoints)

    def arm(self, breakpoints: Sequence[Breakpoint], *, code: bool = True) -> list[int]:
        """Returns the addresses that need a BKPT, which `put_in_ram` puts there."""
        if not breakpoints and not self._leftovers.changes.armed:
            return []
        traps, in_ram = self._plan(breakpoints)
        self._leftovers.note(armed=True)
        self._core.set_traps(traps if code else replace(traps, breakpoints=()))
        self._leftovers.note(armed=bool(breakpoints))
        return in_ram if code else []

    def disarm(self) -> None:
        self.lift()
        self.arm([])

    def set_aside_surplus(self, table: Breakpoints) -> None:
        """A new build may inline a function into more places than there are comparators."""
        while not self.has_room(in_force := table.in_force):
            in_force[-1].problem = "There is no comparator left for it."

    @contextlib.contextmanager
    def lent_for_a_reset(self) -> Iterator[None]:
        """A reset that breaks off leaves its vector catch, which the next attach then removes."""
        self._leftovers.note(armed=True)
        yield
        self._leftovers.note(armed=False)

    def has_room(self, breakpoints: Sequence[Breakpoint]) -> bool:
        try:
            self.check(breakpoints)
        except FirmhandError as error:
            if error.code not in ("no_comparator", "unsupported"):
                raise
            return False
        return True

    def watches_of(self, breakpoint: Breakpoint) -> list[Watch]:
        if breakpoint.span and breakpoint.on in ("read", "write", "access"):
            return self.limits.watches_for(breakpoint.span, breakpoint.on)
        return []

    def is_software(self, address: int) -> bool:
        region = self._connection.memory_map.region_at(address)
        return (region.kind == "ram" if region else address in _RAM) and self.limits.heeds_bkpt

    def _plan(self, breakpoints: Sequence[Breakpoint]) -> tuple[Traps, list[int]]:
        if not breakpoints:
            return Traps(), []
        kinds = {each.on for each in breakpoints}
        if kinds.intersection(WATCHES):
            self._connection.require(Ability.WATCH)
        if kinds & {"fault", "reset"}:
            self._connection.require(Ability.CATCH)
        limits = self.limits
        addresses = list(dict.fromkeys(a for each in breakpoints for a in each.addresses))
        in_ram = [address for address in addresses if self.is_software(address)]
        in_hardware = [address for address in addresses if address not in in_ram]
        for address in in_hardware:
            if address not in limits.breakable or is_device(address):
                raise FirmhandError(
                    "cannot_break",
                    f"This core's comparators do not reach 0x{address:08x}, and it is not RAM.",
                    "Break in code that is in flash or RAM.",
                )
        watches = list(dict.fromkeys(w for each in breakpoints for w in self.watches_of(each)))
        if len(in_hardware) > limits.breakpoints:
            users = {b: sum(a in in_hardware for a in b.addresses) for b in breakpoints}
            raise _too_many("breakpoint", limits.breakpoints, users)
        if len(watches) > limits.watches:
            users = {each: len(self.watches_of(each)) for each in breakpoints}
            raise _too_many("watchpoint", limits.watches, users)
        return Traps(tuple(in_hardware), tuple(watches), "fault" in kinds, "reset" in kinds), in_ram

    def put_in_ram(self, table: Breakpoints, addresses: Sequence[int], program: Program) -> None:
        """For a core that runs, or is about to."""
        is_lasting = self._patch(addresses, program) and not table.is_before_copy
        if is_lasting or not addresses:
            self.stop_awaiting_copy(table)
        elif not table.after_copy:
            mains = tuple(symbol.address for symbol in program.symbols_named("main"))
            table.after_copy = Breakpoint("execute", addresses=mains)
            if self.has_room(wanted := [*table.in_force, table.after_copy]):
                table.all.append(table.after_copy)
                self.arm(wanted)

    def stop_awaiting_copy(self, table: Breakpoints) -> None:
        stop, table.after_copy, table.is_before_copy = table.after_copy, None, False
        if stop in table.all:
            table.all.remove(stop)
            self.arm(table.in_force)

    def _patch(self, addresses: Sequence[int], program: Program) -> bool:
        """False while some of that code has yet to be copied to RAM by the start-up code."""
        self.lift(keep=addresses)
        complete = True
        for address in addresses:
            found = self._halfword(address)
            if found == _BKPT:
                continue
            image = program.image_at(address)
            built = image.constant_bytes(address, 2) if image else None
            if found is None or (built and int.from_bytes(built, "little") != found):
                complete = False
                continue
            patches = dict(self._leftovers.changes.patches) | {address: found}
            self._leftovers.note(patches=tuple(patches.items()))
            self._core.write(address, _BKPT.to_bytes(2, "little"), 2)
        return complete

    def lift(self, keep: Sequence[int] = ()) -> None:
        """A halted core shows its own code."""
        patches = self._leftovers.changes.patches
        for address, original in patches:
            if address not in keep and self._halfword(address) == _BKPT:
                self._core.write(address, original.to_bytes(2, "little"), 2)
        self._leftovers.note(patches=tuple(each for each in patches if each[0] in keep))

    def _halfword(self, address: int) -> int | None:
        try:
            found = self._core.read(address, 2)
        except Unreadable:
            return None
        self._core.confirm()  # garbage would have a BKPT forgotten, or pass for the code under it
        return int.from_bytes(found, "little")


def _too_many(kind: str, available: int, users: dict[Breakpoint, int]) -> FirmhandError:
    *others, last = [(each, used) for each, used in users.items() if used]
    in_use = "; ".join(f"{each} ({used})" if used > 1 else str(each) for each, used in others)
    amount = f"more than {available}" if last[1] > available else str(last[1])
    return FirmhandError(
        "no_comparator",
        f"This needs {amount} of the core's {available} {kind} comparators. "
        f"In use: {in_use or 'none'}.",
        "Free some with `clear_breakpoints`"
        + (", or watch fewer bytes." if kind == "watchpoint" else "."),
    )
