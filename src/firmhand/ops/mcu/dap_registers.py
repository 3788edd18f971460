"""The names and fields of DP and AP registers (Arm Debug Interface v5, IHI 0031)."""

import re
from collections.abc import Callable

from firmhand.model.dap import Transfer
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.ops.arguments import bad_argument

_DP_EITHER = {"CTRL/STAT": 0x04, "DLCR": 0x14}
_DP_READ = {"DPIDR": 0x0, "RESEND": 0x8, "RDBUFF": 0xC, "TARGETID": 0x24, "DLPIDR": 0x34}
_DP_WRITE = {"ABORT": 0x0, "SELECT": 0x8, "TARGETSEL": 0xC}
_AP_EITHER = {"CSW": 0x00, "TAR": 0x04, "DRW": 0x0C} | {f"BD{n}": 0x10 + 4 * n for n in range(4)}
_AP_READ = {"CFG": 0xF4, "BASE": 0xF8, "IDR": 0xFC}
IDR = _AP_READ["IDR"]
SET_UP = (_AP_EITHER["CSW"], _AP_EITHER["TAR"])  # writing these of a MEM-AP changes no memory
_OTHER_SPELLINGS = {
    "IDCODE": "DPIDR",
    **dict.fromkeys(("CTRL_STAT", "CTRLSTAT", "CTRL", "STAT"), "CTRL/STAT"),
}
_NUMBER = r"0X[0-9A-F]{1,8}|[0-9]{1,10}"
_SYNTAX = re.compile(rf"(?:(?:DP|AP(?P<ap>{_NUMBER})?)[.:])?(?P<name>[\w/]+)(?:=(?P<value>.*))?")
_LAST_DP_REGISTER, _LAST_AP_REGISTER, _WORD_MASK = 0xFC, 0xFFC, 0xFFFF_FFFF

_DESIGNERS = {0x23B: "Arm", 0x020: "ST", 0x144: "Nordic", 0x00E: "Freescale", 0x015: "NXP"}
_MEM_AP_CLASS, _MEM_AP_REGISTERS = 8, (*_AP_EITHER, "CFG", "BASE")
_BUSES = {1: "AHB3", 2: "APB2/3", 4: "AXI3/4", 5: "AHB5", 6: "APB4/5", 7: "AXI5", 8: "AHB5"}
_STATUS_BITS = {
    31: "CSYSPWRUPACK",
    30: "CSYSPWRUPREQ",
    29: "CDBGPWRUPACK",
    28: "CDBGPWRUPREQ",
    27: "CDBGRSTACK",
    26: "CDBGRSTREQ",
    7: "WDATAERR",
    6: "READOK",
    5: "STICKYERR",
    4: "STICKYCMP",
    1: "STICKYORUN",
    0: "ORUNDETECT",
}


def parse_transfer(text: str) -> Transfer:
    def bad(why: str) -> FirmhandError:
        return bad_argument(
            f"In `{printable(text)}`, {why}.",
            "Write DPIDR, DP.0x4, AP1.IDR or AP1.0x0C to read, and AP0.TAR=0x20000000 to write.",
        )

    plain = re.sub(r"\s*([=.:])\s*", r"\1", text.strip().upper())
    if not (found := _SYNTAX.fullmatch(plain)):
        raise bad("no register is named")
    name, word = _OTHER_SPELLINGS.get(found["name"], found["name"]), found["value"]
    value = None if word is None else _number(word.replace("_", ""))
    if word is not None and (value is None or value > _WORD_MASK):
        raise bad("the value is not a 32-bit number")
    has_port = found.start("name") > 0
    is_ap = plain.startswith("AP") if has_port else name in _AP_EITHER | _AP_READ
    if is_ap and found["ap"] is None:
        raise bad("the AP's number is missing")
    register = _names(is_ap, value is None).get(name, _number(name) if has_port else None)
    if register is None and name in _names(is_ap, value is not None):
        raise bad(f"{name} can only be {'written' if value is None else 'read'}")
    if register is None:
        known = {**_names(is_ap, True), **_names(is_ap, False)}
        raise bad(f"the register is none of {', '.join(known)}, nor a port and an offset")
    if register % 4 or register > (_LAST_AP_REGISTER if is_ap else _LAST_DP_REGISTER):
        raise bad("the register is not a byte offset, such as 0x4 or 0xFC")
    return Transfer(_number(found["ap"]) if is_ap else None, register, value)


def _number(text: str) -> int | None:
    return int(text, 16 if "X" in text else 10) if re.fullmatch(_NUMBER, text) else None


def _names(is_ap: bool, is_read: bool) -> dict[str, int]:
    if is_ap:
        return _AP_EITHER | (_AP_READ if is_read else {})
    return _DP_EITHER | (_DP_READ if is_read else _DP_WRITE)


def is_mem_ap(idr: int) -> bool:
    return idr >> 13 & 0xF == _MEM_AP_CLASS


def describe(transfer: Transfer, value: int, *, of_mem_ap: bool) -> tuple[str, str]:
    """Its name, and what a value that was read means. A vendor's AP has registers of its own."""
    is_ap, is_read = transfer.ap is not None, transfer.value is None
    names = {offset: name for name, offset in _names(is_ap, is_read).items()}
    name = names.get(transfer.register)
    if name is None or (name in _MEM_AP_REGISTERS and not of_mem_ap):
        name = f"0x{transfer.register:02x}"
    meaning = _DECODERS[name](value) if is_read and name in _DECODERS else ""
    port = "DP" if transfer.ap is None else f"AP{transfer.ap:{'#x' if transfer.ap > 0xFF else ''}}"
    return f"{port}.{name}", meaning


def _designer(code: int) -> str:
    return _DESIGNERS.get(code, f"designer 0x{code:03x}")


def _dpidr(value: int) -> str:
    minimal = " (minimal)" if value >> 16 & 1 else ""
    return (
        f"DPv{value >> 12 & 0xF}{minimal} by {_designer(value >> 1 & 0x7FF)}, "
        f"part 0x{value >> 20 & 0xFF:02x}, revision {value >> 28}"
    )


def _status(value: int) -> str:
    return ", ".join(name for bit, name in _STATUS_BITS.items() if value >> bit & 1) or "unpowered"


def _idr(value: int) -> str:
    if not value:
        return "there is no such AP"
    bus = _BUSES.get(value & 0xF, "an unknown bus")
    kind = f"MEM-AP to {bus}" if is_mem_ap(value) else "not a MEM-AP"
    return f"{kind}, by {_designer(value >> 17 & 0x7FF)}, revision {value >> 28}"


def _csw(value: int) -> str:
    access = "enabled" if value >> 6 & 1 else "DISABLED (DeviceEn is clear: locked or unpowered)"
    increment = ("fixed", "incrementing", "packed", "reserved")[value >> 4 & 3]
    busy = ", a transfer is in progress" if value >> 7 & 1 else ""
    return f"memory access {access}, {8 << (value & 7)}-bit, {increment} address{busy}"


def _base(value: int) -> str:
    is_absent = value == _WORD_MASK or value & 3 == 2
    return "no debug components" if is_absent else f"debug components at 0x{value & ~0xFFF:08x}"


_DECODERS: dict[str, Callable[[int], str]] = {
    "DPIDR": _dpidr,
    "CTRL/STAT": _status,
    "IDR": _idr,
    "CSW": _csw,
    "BASE": _base,
}
