import struct
import sys

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from firmhand.formats import core_file
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment

CORE = core_file.CoreFile(
    [Segment(0x08000001, b"odd"), Segment(0x20000000, bytes(range(64)))], b"{}", [b"an ELF" * 9]
)
PACKED = core_file.pack(CORE, [{"pc": 0x08000100, "fpscr": 0}])


def refusal(content):
    with pytest.raises(FirmhandError) as caught:
        core_file.unpack(content, "the file")
    assert caught.value.code == "bad_dump"
    return caught.value.seen


def test_another_reader_sees_a_core_file(tmp_path):
    assert core_file.unpack(PACKED, "the file") == CORE
    (tmp_path / "core").write_bytes(PACKED)
    with (tmp_path / "core").open("rb") as file:
        elf = ELFFile(file)
        assert (elf["e_type"], elf["e_machine"]) == ("ET_CORE", "EM_ARM")
        loads = [Segment(each["p_vaddr"], each.data()) for each in elf.iter_segments("PT_LOAD")]
    assert loads == CORE.segments


@given(st.integers(0, len(PACKED) - 1), st.integers(1, 255))
def test_no_damage_goes_unnoticed(offset, flipped):
    refusal(PACKED[:offset])
    refusal(PACKED[:offset] + bytes([PACKED[offset] ^ flipped]) + PACKED[offset + 1 :])


def test_each_kind_of_wrong_file_is_named():
    version = b"FIRMHAND\0\0\0\0"
    newer = PACKED.replace(version + struct.pack("<I", 1), version + struct.pack("<I", 2), 1)
    assert "has format 2" in refusal(newer)
    assert "did not write" in refusal(PACKED.replace(b"FIRMHAND", b"SOMEBODY"))
    assert "truncated" in refusal(PACKED[:-30])
    assert "is empty" in refusal(b"")


def test_wrong_files_as_an_argument(lab):
    (lab.folder / "hollow.core").write_bytes(PACKED)
    assert "description" in lab.refuses("bad_dump", "diagnose", dump="hollow.core").seen
    assert "not an ELF core" in lab.refuses("bad_dump", "backtrace", dump=sys.executable).seen
    lab.refuses("unknown_dump", "backtrace", dump=".")
