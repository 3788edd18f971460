"""How much of flash a plan reads, and that it still finds every sector that differs."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmhand.bench.flash.plan import make_plan
from firmhand.bench.flash.rescue import Rescue
from firmhand.model.deadline import Deadline
from firmhand.model.memory import MemoryMap, Region, Segment, Span, differences

SECTOR, SIZE = 0x800, 0x4000
MAP = MemoryMap((Region("flash", "flash", Span(0, SIZE), SECTOR),))
OLD = random.Random(1).randbytes(SIZE)


class Flash:
    bytes_read = 0

    def read(self, address, length):
        self.bytes_read += length
        return OLD[address : address + length]


@pytest.fixture(scope="module")
def plan_for(tmp_path_factory):
    rescue = Rescue(tmp_path_factory.mktemp("plans"), "dut")

    def plan_for(new, flash, needs_detail):
        return make_plan(
            [new], rescue, flash, MAP, lambda done: None, Deadline(math.inf), needs_detail
        )

    return plan_for


def test_a_sector_that_differs_at_once_is_not_read_to_its_end(plan_for):
    plan = plan_for(Segment(0, bytes(SIZE)), flash := Flash(), lambda span: False)
    assert len(plan.sectors) == SIZE // SECTOR
    assert flash.bytes_read < SIZE / 20


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, SECTOR), st.sets(st.integers(SECTOR, SIZE - 1), max_size=6))
def test_just_the_sectors_that_differ_are_erased_and_guarded_bytes_are_exact(
    plan_for, start, flipped
):
    new = Segment(start, bytes(OLD[at] ^ (at in flipped) for at in range(start, SIZE)))
    guarded = Span(0x1234, 0x2345)
    plan = plan_for(new, Flash(), lambda span: bool(span.overlap(guarded)))
    assert {sector.start for sector in plan.sectors} == {at - at % SECTOR for at in flipped}

    def inside(spans):
        return [part for span in spans if (part := span.overlap(guarded))]

    assert inside(plan.changing) == inside(differences(new, OLD[start:]))
    assert plan.overwrites_data_in(guarded, MAP) == any(
        at in guarded and OLD[at] != 0xFF for at in flipped
    )
