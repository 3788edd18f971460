"""Find probes and open pyOCD sessions, with each default that could disturb a board turned off."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.coresight.ap import MEM_AP
from pyocd.probe.aggregator import PROBE_CLASSES
from pyocd.tools.lists import StubProbe

from firmhand import system
from firmhand.drivers.probes import core_state
from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.pyocd import targets
from firmhand.model.chips import clock_ladder
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError
from firmhand.model.probe import ProbeInfo, Progress, Wiring
from firmhand.model.text import printable

# In packs these overwrite DBGMCU, restart a halted core, or erase a locked chip.
_HARMFUL_SEQUENCES = ("DebugCoreStart", "DebugCoreStop", "DebugDeviceUnlock")
_MAY_RESET_SEQUENCES = ("DebugPortSetup", "DebugPortStart")  # as the LPC55's does
_SAFE_OPTIONS = {
    "auto_unlock": False,  # unlocking erases the chip
    "resume_on_disconnect": False,
    "jlink.power": False,
    "no_config": True,
    "cache.enable_memory": False,
    "cache.enable_register": False,
    "warning.cortex_m_default": False,
    "pack.debug_sequences.disabled_sequences": list(_HARMFUL_SEQUENCES),
}
# Their connection hooks do nothing but overwrite the firmware's debug freeze and clock settings.
_VENDORS_WITH_NEEDLESS_HOOK = ("STMicroelectronics", "HDSC")
_ALL_ONES, _DEMCR_RESERVED = 0xFFFF_FFFF, 0xFE00_0000


def describe(probe: Any) -> ProbeInfo:
    return ProbeInfo(printable(probe.unique_id), printable(probe.description))


def find_probes(probe_id: str | None) -> tuple[list[Any], list[str]]:
    """The probes that answer to an id or a part of one, and the kinds that could not be asked."""
    classes = dict(PROBE_CLASSES)
    prefix, colon, wanted = (probe_id or "").partition(":")
    explicit = {name: kind for name, kind in classes.items() if name.lower() == prefix.lower()}
    if colon and explicit:
        classes = explicit
    else:
        explicit, wanted = {}, probe_id or ""
    found, problems = [], []
    for name, kind in classes.items():
        try:
            if wanted and (probe := kind.get_probe_with_id(wanted, bool(explicit))):
                return [probe], []
            found += kind.get_all_connected_probes(wanted or None, bool(explicit))
        except Exception as error:  # one busy or broken probe must not hide the others
            problems.append(printable(f"{name}: {error}"))
    return [probe for probe in found if wanted.lower() in probe.unique_id.lower()], problems


class GarbageRead(exceptions.TransferError):
    """Of a kind that pyOCD passes over where there may be no core."""


def _distrust_demcr(bus: Any) -> None:
    """pyOCD changes it as it attaches and resets, and would write back any garbage it had read."""
    read = bus.read_memory

    def checked(addr: int, transfer_size: int = 32, now: bool = True) -> Any:
        value = read(addr, transfer_size, now)
        if addr == reg.DEMCR and now and value & _DEMCR_RESERVED:
            raise GarbageRead(f"DEMCR reads as 0x{value:08x}, which no core gives")
        return value

    bus.read_memory = checked


class QuietAttach:
    """A pyOCD delegate that puts off the connection steps which change the target.

    Setting up the debug components stops the firmware's ITM output and rewrites its DWT settings.
    Only pyOCD's own resets and flash algorithms need those steps, and they restart it anyway.
    """

    def __init__(self) -> None:
        self._put_off: list[Callable[[], Any]] = []

    def will_init_target(self, target: Any, init_sequence: Any) -> None:
        def guard() -> None:
            for bus in target.aps.values():
                if isinstance(bus, MEM_AP):
                    _distrust_demcr(bus)

        def with_guard(discovery: Any) -> Any:
            if discovery is not None and discovery.has_task("find_components"):
                discovery.insert_before("find_components", ("distrust_demcr", guard))
            return discovery

        init_sequence.wrap_task("discovery", with_guard)
        self._take(init_sequence, "load_svd")
        hook = self._take(init_sequence, "post_connect_hook")
        if target.session.options.get("connect_mode") == "attach":
            init_sequence.wrap_task("discovery", self._put_off_components)
        if not target.vendor.startswith(_VENDORS_WITH_NEEDLESS_HOOK):
            self._put_off += hook

    def start_debug_core(self, core: Any) -> bool:
        """pyOCD writes back whatever it has read of DHCSR, so garbage would halt or start it."""
        if core.session.options.get("connect_mode") != "attach":
            return False
        dhcsr = core.read32(reg.DHCSR)
        if dhcsr:
            core_state.believed(dhcsr)
        elif not core.read32(core.CPUID):
            raise exceptions.TransferError("the core reads as zeros")
        if not dhcsr & reg.C_DEBUGEN:
            core.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN)
        return True

    def _put_off_components(self, discovery: Any) -> Any:
        self._put_off[:0] = self._take(discovery, "create_components")
        return discovery

    @staticmethod
    def _take(sequence: Any, name: str) -> list[Callable[[], Any]]:
        if sequence is None or not sequence.has_task(name):
            return []
        task = sequence.get_task(name)
        sequence.remove_task(name)
        return [task]

    def catch_up(self) -> None:
        while self._put_off:
            self._put_off.pop(0)()


class _ResetRefused(Exception):
    """pyOCD pulls the reset line of a Kinetis chip that looks locked, even when only attaching."""


def _refuse_reset(asserted: bool, **_: object) -> None:
    if asserted:
        raise _ResetRefused


@contextlib.contextmanager
def _own_steps_only(target: Any, *, under_reset: bool) -> Iterator[None]:
    """Hide a pack's ways of connecting, so that pyOCD takes the steps that it has for any chip.

    Disabling a sequence would only skip the step, and leave the debug port without power.
    """
    hidden = {"DebugPortStop", *_HARMFUL_SEQUENCES, *(() if under_reset else _MAY_RESET_SEQUENCES)}
    if sequences := target.debug_sequence_delegate:
        has = sequences.has_sequence_with_name
        sequences.has_sequence_with_name = lambda name, pname=None: (
            name not in hidden and has(name, pname)
        )
    yield
    hidden.intersection_update(["DebugPortStop"])  # a reset's sequence may call the others


def open_session(
    probe: Any, wiring: Wiring, progress: Progress, delegate: Callable[[], Any] = QuietAttach
) -> Any:
    target_name = targets.target_name(wiring.chip)
    clocks_hz = clock_ladder(wiring.chip, wiring.clock_hz)
    identities = []
    for attempt, clock_hz in enumerate(clocks_hz):
        progress(attempt / len(clocks_hz))
        session = _new_session(probe, target_name, wiring, clock_hz)
        session.delegate = delegate()
        port = session.target.dp
        try:
            if not wiring.under_reset:
                port.assert_reset = _refuse_reset
            with _own_steps_only(session.target, under_reset=wiring.under_reset):
                session.open()
        except (exceptions.Error, _ResetRefused, OSError) as error:
            if not probe.is_open:
                raise _unopened(probe, error) from None
            identities.append(port.dpidr.idr)
            _abandon(session, release_reset=wiring.under_reset)
            if isinstance(error, exceptions.ProbeError | OSError):
                raise probe_lost(error) from None
            last_error = error
        except (TypeError, ValueError):  # on tables that make no sense
            if probe.is_open and probe.read_dp(0) != port.dpidr.idr:
                raise core_state.garbled("the debug port's identity keeps changing") from None
            raise
        else:
            vars(port).pop("assert_reset", None)
            return session
    if identities[-1] == _ALL_ONES or len({*filter(None, identities[-2:])}) > 1:
        raise core_state.garbled(f"the debug port names itself as 0x{identities[-1]:08x}")
    raise _no_access(probe, wiring, clocks_hz[-1], last_error, bool(identities[-1]))


def session_without_probe(chip: str) -> Any:
    """For what a target declares, such as its memories."""
    session = _new_session(StubProbe(), targets.target_name(chip), Wiring(chip, "swd", 0), 0)
    session.target.create_flash()
    return session


def _new_session(probe: Any, target_name: str, wiring: Wiring, clock_hz: int) -> Any:
    # pyOCD runs a pyocd_user.py from its project folder, and moves into that folder.
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
        return Session(
            probe,
            options=_SAFE_OPTIONS,
            project_dir=empty,
            target_override=target_name,
            connect_mode="under-reset" if wiring.under_reset else "attach",
            dap_protocol=wiring.wire,
            frequency=clock_hz,
        )


def _abandon(session: Any, *, release_reset: bool) -> None:
    if release_reset:
        with contextlib.suppress(exceptions.Error, OSError):
            session.probe.assert_reset(False)
    with contextlib.suppress(exceptions.Error, OSError):
        session.close()


def probe_lost(error: Exception) -> FirmhandError:
    if "expected DAP_" in str(error):
        return core_state.garbled("its reply is to another command")
    return FirmhandError(
        "probe_lost",
        f"The probe stopped answering ({printable(str(error)) or type(error).__name__}).",
        "Check its USB cable. The next call reconnects without a reset.",
    )


def _unopened(probe: Any, error: Exception) -> FirmhandError:
    why = printable(str(error))
    if any(word in why.lower() for word in ("busy", "in use", "already", "claim")):
        return FirmhandError(
            "probe_busy",
            f"{describe(probe)} is held by another program ({why}).",
            "Close the debugger or IDE that has it, or name another probe.",
        )
    return FirmhandError(
        "probe_unavailable",
        f"{describe(probe)} cannot be opened ({why}).",
        "Check that it is plugged in and that no other program has it. " + system.usb_access_hint(),
    )


def _no_access(
    probe: Any, wiring: Wiring, slowest_hz: int, error: Exception, port_answered: bool
) -> FirmhandError:
    changed = "The reset line was pulled." if wiring.under_reset else NOTHING_CHANGED
    under_reset = "" if wiring.under_reset else core_state.TRY_UNDER_RESET
    if isinstance(error, exceptions.TransferTimeoutError):
        return FirmhandError(
            "target_busy",
            "The chip answers every access with WAIT: its bus is stalled or its clock is off.",
            f"Call again.{under_reset}",
            changed=changed,
        )
    if port_answered:
        return FirmhandError(
            "chip_locked",
            "The chip's debug port answers, but refuses access to the core: the chip is locked "
            "(read protection), or its core is in deep sleep or powered down.",
            f"{under_reset} If it is locked, ask your user to run `firmhand unlock`: unlocking "
            "erases the whole chip, so it is left to a person.".lstrip(),
            changed=changed,
        )
    return FirmhandError(
        "no_target",
        f"{describe(probe)} works, but no chip answers over {wiring.wire.upper()} at any clock "
        f"from {wiring.clock_hz // 1000:,} kHz down to {slowest_hz // 1000:,} kHz.",
        f"Check that the board has power, then the debug wires and ground.{under_reset}",
        changed=changed,
    )
