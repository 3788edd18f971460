"""What pyOCD knows of chips, which every back end draws on."""

from firmhand.drivers.probes.pyocd import connect as pyocd_connect
from firmhand.drivers.probes.pyocd import flash as pyocd_flash
from firmhand.drivers.probes.pyocd import svd as pyocd_svd
from firmhand.drivers.probes.pyocd import targets as pyocd_targets
from firmhand.model.chips import ChipReport
from firmhand.model.memory import MemoryMap
from firmhand.model.probe import ChipFiles, ChipMatch, SvdFile


class ChipCatalogue:
    def __init__(self) -> None:
        self._files: ChipFiles | None = None

    def define_chip(self, files: ChipFiles) -> None:
        self._files = files
        pyocd_targets.define(files)

    def match_chip(self, name: str) -> ChipMatch:
        return pyocd_targets.match_chip(name)

    def find_svd(self, chip: str) -> SvdFile | None:
        return pyocd_svd.find_svd(chip)

    def memory_map(self, chip: str) -> MemoryMap:
        """Needs no probe. It is empty for a chip with no exact match."""
        if not self.match_chip(chip).exact:
            return MemoryMap()
        return pyocd_flash.memory_map(pyocd_connect.session_without_probe(chip))

    def report_chip(self, chip: str) -> ChipReport | None:
        """None unless a pack or flash algorithms define it."""
        if not (definition := pyocd_targets.definition_of(chip)):
            return None
        svd = self.find_svd(chip)
        return ChipReport(
            definition.name,
            definition.source,
            self.memory_map(chip),
            svd.name if svd else None,
            definition.notes,
            definition.is_known_otherwise,
        )
