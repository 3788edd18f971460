"""The debug port by itself: raw registers, and the erase that opens a locked chip."""

from collections.abc import Sequence
from typing import Any

from pyocd.core import exceptions
from pyocd.coresight.dap import ADIVersion
from pyocd.target.family.target_kinetis import Kinetis
from pyocd.target.family.target_nRF52 import NRF52
from pyocd.target.family.target_nRF54L import NRF54L
from pyocd.target.family.target_nRF91 import NRF91

from firmhand.model.dap import Transfer, Transferred
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_FIRST_STEP_PAST_THE_PORT = "unlock_device"
_ERASED_THROUGH_THEIR_OWN_PORT = (Kinetis, NRF52, NRF54L, NRF91)
_CTRL_STAT, _POWER_REQUESTS = 0x4, 0x5000_0000
_LAST_IN_V5, _V6_PORT_BYTES, _V6_REGISTERS = 0xFF, 0x1000, 0xD00


class PortOnly:
    """A pyOCD delegate that ends connecting once the debug port is up."""

    def will_init_target(self, target: Any, init_sequence: Any) -> None:
        steps = [name for name, _ in init_sequence]
        for name in {"load_svd", *steps[steps.index(_FIRST_STEP_PAST_THE_PORT) :]} & {*steps}:
            init_sequence.remove_task(name)


def transfer(port: Any, transfers: Sequence[Transfer], *, keep_powered: bool) -> Transferred:
    values: list[int] = []
    failure = None
    try:
        for each in transfers:
            values.append(_transfer(port, each))
    except exceptions.TransferFaultError:
        failure = "the chip answered FAULT (its sticky error has been cleared)"
    except exceptions.TransferTimeoutError:
        failure = "the chip kept answering WAIT, so the transfer was aborted"
    except exceptions.TransferError:
        failure = "the chip gave no answer"
    except ValueError as error:
        failure = str(error)
    for cache in (port, *port.aps.values()):
        getattr(cache, "_invalidate_cache", lambda: None)()  # SELECT, and each MEM-AP's CSW
    if keep_powered and any(map(_powers_down, transfers)):
        port.power_up_debug()
    return Transferred(tuple(values), failure)


def _powers_down(each: Transfer) -> bool:
    is_control = each.ap is None and each.register == _CTRL_STAT
    return is_control and each.value is not None and bool(~each.value & _POWER_REQUESTS)


def _transfer(port: Any, each: Transfer) -> int:
    if each.ap is None:
        address, read, write = each.register, port.read_dp, port.write_dp
    else:
        address, read, write = _address(port, each.ap, each.register), port.read_ap, port.write_ap
    if each.value is None:
        return int(read(address))
    write(address, each.value)
    port.flush()  # or its failure would be laid on a later transfer
    return each.value


def _address(port: Any, ap: int, register: int) -> int:
    if port.adi_version is ADIVersion.ADIv6:
        if ap % _V6_PORT_BYTES:
            raise ValueError("on this ADIv6 chip an AP is named by its address, as in AP0x2000")
        return ap + (register if register > _LAST_IN_V5 else _V6_REGISTERS + register)
    if max(ap, register) > _LAST_IN_V5:
        raise ValueError("on this ADIv5 chip, APs and their registers end at 0xff")
    return ap << 24 | register


def can_unlock(session: Any) -> bool:
    return isinstance(session.target, _ERASED_THROUGH_THEIR_OWN_PORT)


def unlock(session: Any) -> None:
    """pyOCD erases a locked chip as a step of connecting, and then keeps it from locking again."""
    session.options["auto_unlock"] = True
    steps = session.target.create_init_sequence()
    steps.remove_task("load_svd")
    try:
        steps.invoke()
        session.target.flush()
    except exceptions.Error as error:
        raise FirmhandError(
            "unlock_failed",
            f"The chip did not open ({printable(str(error)) or type(error).__name__}).",
            "Cycle its power, then `connect`. If it is still locked, it may forbid erasing too, "
            "which nothing undoes.",
        ) from None
