"""One chosen core of a chip that may have several. Resets and flash belong to the whole chip."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from pyocd.core import exceptions
from pyocd.core.target import Target
from pyocd.coresight.cortex_m import CortexM

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.core_state import believed
from firmhand.drivers.probes.pyocd.connect import QuietAttach
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment


class NeedsACore(QuietAttach):
    """On a locked nRF52, pyOCD would go on to read through a core that it has not found."""

    def will_init_target(self, target: Any, init_sequence: Any) -> None:
        def check_at_once(steps: Any) -> Any:
            if steps is not None and steps.has_task("create_cores"):
                steps.insert_after("create_cores", ("check_for_cores", target.check_for_cores))
            return steps

        super().will_init_target(target, init_sequence)
        if hasattr(target, "check_part_info"):
            init_sequence.wrap_task("discovery", check_at_once)


class Cores:
    def __init__(self, target: Any, number: int | None) -> None:
        self._target = target
        self._main = target.selected_core_or_raise
        self._all = {n: core for n, core in target.cores.items() if isinstance(core, CortexM)}
        if number is not None and number not in self._all:
            listed = ", ".join(f"{n} ({core.name})" for n, core in sorted(self._all.items()))
            raise FirmhandError(
                "no_such_core",
                f"`core` is {number}, but the cores that answer on this chip are: {listed}.",
                "Set `core` to one of them. One that the firmware has not powered up yet does "
                "not answer.",
            )
        self.chosen = self._main if number is None else self._all[number]
        self._parked: list[Any] = []

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(core.name for _, core in sorted(self._target.cores.items()))

    def reset_and_halt(self, kind: Target.ResetType | None = None) -> None:
        """The chosen core stops at its reset vector, and the others start as they do by themselves.

        Only the main core is sure to reset the chip: pyOCD resets any other one alone.
        """
        main, chosen = self._main, self.chosen
        others = [core for core in self._parked if core not in (main, chosen)]
        followers = others if chosen is main else [chosen, *others]
        for core in followers:
            core.set_reset_catch(kind)
            core.ap.read32(reg.DHCSR)  # clears the sign of any earlier reset
        main.reset_and_halt(kind)
        if chosen is not main:
            main.resume()  # it may be what releases the others
        for core in followers:
            if not core.ap.read32(reg.DHCSR) & reg.S_RESET_ST and kind is None:
                core.reset_and_halt()  # as on the RP2040, whose cores reset only themselves
        for core in others:
            core.clear_reset_catch(kind)
            core.resume()
        self._parked = []

    def end_reset(self) -> None:
        """Once the chosen core has halted, which may be long after the main one has started."""
        if self.chosen is not self._main:
            self.chosen.clear_reset_catch()

    def release_others(self) -> None:
        """Connecting under reset halts them all."""
        for core in self._all.values():
            if core is not self.chosen:
                core.resume()

    @contextlib.contextmanager
    def flashing(self, sectors: Sequence[Segment]) -> Iterator[None]:
        """No core may run from flash that changes. They stay halted until the next reset."""
        main, chosen = self._main, self.chosen
        self._parked = [core for core in self._all.values() if core is not chosen]
        if chosen is not main:
            main.reset_and_halt()  # it has been running, with timers that hang an algorithm
        for core in self._all.values() if self._parked else ():
            with contextlib.suppress(exceptions.TransferError):  # powered down, so harmless
                core.halt()
        # An algorithm is written for the main core, unless its flash is another core's own.
        is_own = not all(main.memory_map.is_valid_address(sector.start) for sector in sectors)
        self._target.selected_core = (chosen if is_own else main).core_number
        try:
            yield
        finally:
            self._target.selected_core = main.core_number


def switch_debug_off(target: Any) -> None:
    """Except where that would restart a halted core."""
    is_any_halted = False
    for bus in (core.ap for core in target.cores.values() if isinstance(core, CortexM)):
        with contextlib.suppress(exceptions.TransferFaultError):  # it has been powered down
            demcr, dhcsr = bus.read32(reg.DEMCR), bus.read32(reg.DHCSR)
            if not dhcsr:  # likewise, and never a sign that it runs
                continue
            if believed(dhcsr) & reg.S_HALT:
                is_any_halted = True
                continue
            # TRCENA stays: firmware that times its delays by the cycle counter would hang.
            bus.write32(reg.DEMCR, demcr & ~reg.VECTOR_CATCHES)
            bus.write32(reg.DHCSR, reg.DHCSR_KEY)
    if not is_any_halted:
        target.dp.disconnect()
