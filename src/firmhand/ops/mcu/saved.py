"""A dump as the `Subject` of a read."""

from functools import cached_property

from firmhand.bench.dumps.store import Dump, Dumps
from firmhand.bench.identified import Identified
from firmhand.firmware.mpu import RawRegion
from firmhand.firmware.peripherals import Peripherals
from firmhand.formats.svd import Device
from firmhand.model.errors import FirmhandError
from firmhand.model.target import Stopped
from firmhand.model.text import printable, suggestion
from firmhand.ops.call import Call
from firmhand.ops.subject import KnownFirmware

_LABELS_LISTED = 8


class Saved:
    target = None

    def __init__(self, call: Call, label_or_path: str, board: str | None = None) -> None:
        """The ELFs of `board`, or of every board, serve where the dump lacks its own."""
        self.call = call
        self._boards = [call.bench.board(board)] if board else list(call.bench.boards.values())
        dumps = Dumps(call.bench.project)
        labelled = dumps.find(label_or_path)
        path = labelled or call.path(label_or_path)
        if not path.is_file():
            raise _unknown(label_or_path, dumps.labels())
        self.name = printable(label_or_path if labelled else call.shown(path))
        self.memory: Dump = dumps.load(path, self.name)
        self._manifest = self.memory.manifest
        self.chip = self._manifest.chip
        self.memory_map = self._manifest.memory_map
        self.run = self._manifest.run
        self.guard = self.memory.guard

    def stopped(self) -> Stopped:
        if self.run != "halted":
            raise FirmhandError(
                "target_running",
                f"The dump {self.name} was saved while the core ran, so it has no registers.",
                "Call `save_dump` with halt=true, if stopping the core is safe.",
            )
        return self.memory

    def mpu_regions(self) -> list[RawRegion]:
        self.stopped()
        if self._manifest.mpu_regions is None:
            raise FirmhandError(
                "unsupported", "The back end that saved this dump could not read the MPU's regions."
            )
        return self._manifest.mpu_regions

    def firmware(self) -> Identified:
        return self._firmware

    def known_firmware(self) -> KnownFirmware:
        return KnownFirmware.of(self._firmware)

    def svd(self) -> Device | None:
        return self.memory.svd()

    def peripherals(self) -> Peripherals | None:
        device = self.svd()
        return Peripherals(device, self.memory) if device else None

    def earlier_events(self) -> list[str]:
        return list(map(printable, self._manifest.events))

    def last_output(self) -> list[str]:
        return list(map(printable, self._manifest.output))

    def describe(self) -> str:
        """The last line of an answer."""
        saved = self._manifest
        origin = f"dump {self.name}, of {saved.board} at {saved.saved_at}"
        firmware = self._firmware
        own = " (the dump's copy)" if any(map(self.memory.has_embedded, firmware.held)) else ""
        return printable(f"{origin}: {saved.state}; {firmware.summary}{own}")

    @cached_property
    def _firmware(self) -> Identified:
        found = (board.mcu.elves.candidates().found for board in self._boards)
        return self.memory.identify(candidate for each in found for candidate in each)


def _unknown(name: str, labels: list[str]) -> FirmhandError:
    newest = f"The newest are: {printable(', '.join(labels[:_LABELS_LISTED]))}."
    return FirmhandError(
        "unknown_dump",
        f"`{printable(name)}` is neither the label of a dump nor a file.",
        f"{suggestion(name, labels)} {newest}".strip() if labels else "`save_dump` makes one.",
    )
