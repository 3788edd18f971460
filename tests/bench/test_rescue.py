"""What a failed flash owes is put back, whatever an erased cell of the chip reads as."""

import math

import pytest

from firmhand.bench.flash.plan import make_plan
from firmhand.bench.flash.rescue import Rescue
from firmhand.model.deadline import Deadline
from firmhand.model.errors import Unreadable
from firmhand.model.memory import MemoryMap, Region, Segment, Span

SECTOR = Span(0, 0x800)


class Erased:
    def __init__(self, region):
        self.region = region

    def read(self, address, length):
        if not self.region.erased_is_readable:
            raise Unreadable(address)
        return bytes([self.region.erased_byte]) * length


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ({}, b"settings"),
        ({"erased_byte": 0}, b"settings"),
        ({"erased_byte": 0}, b"\xff" * 8),
        ({"erased_is_readable": False}, b"settings"),
    ],
    ids=["usual", "stm32l0", "stm32l0-ones", "lpc55"],
)
def test_owed_bytes_go_back_over_erased_flash(tmp_path, kind, settings):
    region = Region("flash", "flash", SECTOR, SECTOR.length, **kind)
    memory_map, owed = MemoryMap((region,)), Segment(0x400, settings)
    rescue = Rescue(tmp_path, "dut")
    assert rescue.save([owed], memory_map)
    plan = make_plan(
        [Segment(0, b"code")],
        rescue,
        Erased(region),
        memory_map,
        lambda done: None,
        Deadline(math.inf),
        lambda span: False,
    )
    assert (plan.restored, plan.sectors) == ((owed,), (SECTOR,))
