import pytest

from firmhand.formats.images import read_image
from tests.support.labs import disturbances

SPARE_RAM = 0x20008000


def test_reading_by_address_symbol_and_width(lab, shell):
    shell.control.poke(SPARE_RAM, bytes(range(0x40, 0x60)))
    assert lab.read_memory(at=SPARE_RAM + 1, length="0x6").data["hex"] == "414243444546"
    assert "43424140 47464544" in lab.read_memory(at=SPARE_RAM, length=8, width=32).text
    assert "4140 4342" in lab.read_memory(at=SPARE_RAM, length=4, width=2).text
    assert lab.read_memory(at="scratch").data["length"] == 64
    assert '"version 1\\x0d\\x0a"' in lab.read_memory(at="greeting + 7", format="text").text
    found = lab.read_memory(at=SPARE_RAM - 64, length=256, find="0x47464544").data["found_at"]
    assert found == [SPARE_RAM + 4]


def test_a_device_is_read_once_and_no_further_than_asked(lab, shell):
    lab.connect()
    shell.control.clear_log()
    lab.read_memory(at="0x40010808", width=16, length=2)
    reads = [a for a in shell.control.log() if 0x40000000 <= (a.address or 0) < 0x60000000]
    assert [(action.address, action.size) for action in reads] == [(0x40010808, 2)]


def test_an_unmapped_address_is_named(lab, shell):
    end_of_ram = 0x2000C000
    error = lab.refuses("unreadable_memory", "read_memory", at=end_of_ram - 100, length=400)
    assert "0x2000c000" in error.seen
    assert (
        "nothing is mapped" in lab.refuses("unreadable_memory", "read_memory", at="0x60000000").seen
    )
    lab.allowed = {"write"}
    lab.refuses("unreadable_memory", "write_memory", at=end_of_ram - 4, words=[1, 2])
    assert disturbances(shell) == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"at": "0xfffffffc", "length": 8},
        {"at": "0x100000000"},
        {"at": "0x2000000g"},
        {"at": 0, "length": -1},
        {"at": 0, "length": 1 << 30},
        {"at": 0, "length": 6, "width": 32},
        {"at": 0, "path": "../outside.bin"},
        {"at": 0, "path": "firmhand.toml"},
    ],
)
def test_senseless_reads_are_refused(lab, arguments):
    lab.write('[boards.dut]\nchip = "cortex_m"')
    lab.refuses("bad_argument", "read_memory", **arguments)


def test_bulk_goes_to_a_file(lab, shell):
    expected = shell.control.peek(0x08000000, 8192)
    answer = lab.read_memory(at="0x08000000", length=8192)
    assert len(answer.text) < 800
    assert (lab.folder / answer.data["file"]).read_bytes() == expected
    lab.read_memory(at="0x08000000", length=8192, path="saved/flash.hex")
    (segment,) = read_image(lab.folder / "saved/flash.hex", "saved").segments
    assert (segment.start, segment.data) == (0x08000000, expected)
    assert lab.verify_memory(against="saved/flash.hex").ok


def test_writing(lab, shell):
    lab.allowed = {"write"}
    assert lab.write_memory(at=SPARE_RAM + 1, hex="DE AD 0xbe").data["read_back"] == "same"
    lab.write_memory(at=SPARE_RAM + 4, words=["0x11223344", -1])
    assert shell.control.peek(SPARE_RAM + 1, 11).hex() == "deadbe44332211ffffffff"
    lab.refuses("bad_argument", "write_memory", at="loops", words=[1, 2])
    lab.refuses("bad_argument", "write_memory", at=SPARE_RAM, hex="abc")
    lab.refuses("bad_argument", "write_memory", at=SPARE_RAM, hex="0x12345678")
    lab.refuses("not_ram", "write_memory", at="0x08000000", hex="00")
    assert shell.control.state().core == "running"


def test_verifying_part_of_a_binary(lab, shell):
    (lab.folder / "table.bin").write_bytes(b"0123456789")
    shell.control.poke(SPARE_RAM, b"01234567x9")
    assert lab.verify_memory(against="table.bin", at=SPARE_RAM, length=8).ok
    (difference,) = lab.verify_memory(against="table.bin", at=SPARE_RAM).data["differences"]
    assert (difference["address"], difference["actual"]) == (SPARE_RAM + 8, b"x".hex())
    assert lab.verify_memory(at=SPARE_RAM + 1, hex="31 32 33").data["compared_bytes"] == 3
    wrong = lab.verify_memory(at=SPARE_RAM + 7, hex="37 38 39")
    assert not wrong.ok and f"{SPARE_RAM + 8:#x}: expected 38, found 78" in wrong.text
    assert lab.verify_memory(at="loops", hex="00" * 8).data["compared_bytes"] == 8
    lab.refuses("bad_argument", "verify_memory", hex="31")
    lab.refuses("bad_argument", "verify_memory", against="table.bin", at=SPARE_RAM, hex="31")
