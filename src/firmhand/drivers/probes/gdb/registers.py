"""The core's registers under our names, wherever the server at hand keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.gdb.descriptions import Described, described_registers
from firmhand.drivers.probes.gdb.link import Link, lost, quoted, unhexed
from firmhand.model.errors import FirmhandError
from firmhand.model.target import FPU_REGISTERS, GENERAL_REGISTERS

_OTHER_NAMES = {"sp": "r13", "lr": "r14", "pc": "r15"}
_ALL_MASKS = "extra"  # probe-rs's name for the word that holds all four
_ESSENTIAL = {*GENERAL_REGISTERS, "xpsr"}


@dataclass(frozen=True)
class _Place:
    whole: Described
    start: int
    size: int


def _place(name: str, described: dict[str, Described]) -> _Place | None:
    if whole := described.get(name) or described.get(_OTHER_NAMES.get(name, "")):
        return _Place(whole, 0, min(whole.size, 4))
    if name in reg.PACKED_SHIFTS and _ALL_MASKS in described:
        return _Place(described[_ALL_MASKS], reg.PACKED_SHIFTS[name] // 8, 1)
    if name in FPU_REGISTERS[:32] and (double := described.get(f"d{int(name[1:]) // 2}")):
        return _Place(double, int(name[1:]) % 2 * 4, 4)
    return None


class Registers:
    def __init__(self, link: Link) -> None:
        self._link = link
        described = described_registers(lambda name: link.document("features", name))
        self._places = {
            name: place for name in reg.REGISTER_NUMBERS if (place := _place(name, described))
        }
        if not self._places.keys() >= _ESSENTIAL:
            raise FirmhandError(
                "not_cortex_m",
                f"The GDB server at {link.address} does not describe a Cortex-M core.",
                "Check that `probe` names the port of that core.",
                changed="The server may have halted its core.",
            )

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self._places)

    def read(self, names: Sequence[str]) -> dict[str, int]:
        """As GDB does it, since servers are tested with that: `p` only for what `g` omits."""
        wholes = self._wholes({self._places[name].whole for name in names})
        places = {name: self._places[name] for name in names}
        return {
            name: int.from_bytes(wholes[place.whole][place.start :][: place.size], "little")
            for name, place in places.items()
        }

    def position(self) -> tuple[int, int]:
        """The PC, and the number of the exception that is being handled."""
        now = self.read(["pc", "xpsr"])
        return now["pc"], now["xpsr"] & reg.EXCEPTION_NUMBER

    def write(self, name: str, value: int) -> None:
        place = self._places[name]
        whole = bytearray(self._wholes({place.whole})[place.whole])
        whole[place.start : place.start + place.size] = value.to_bytes(4, "little")[: place.size]
        if (reply := self._link.ask(f"P{place.whole.number:x}={whole.hex()}")) != b"OK":
            raise lost(f"The GDB server did not write {name}: {quoted(reply)}.", "target_lost")

    def _wholes(self, wanted: set[Described]) -> dict[Described, bytes]:
        digits = self._link.ask("g")
        wholes = {}
        for each in wanted:
            reply = digits[2 * each.offset : 2 * (each.offset + each.size)]
            if len(reply) < 2 * each.size or unhexed(reply) is None:
                reply = self._link.ask(f"p{each.number:x}")
            if len(data := unhexed(reply) or b"") < each.size:
                raise lost(f"The GDB server cannot read registers: {quoted(reply)}.", "target_lost")
            wholes[each] = data[: each.size]
        return wholes
