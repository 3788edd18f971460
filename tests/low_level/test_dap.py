import pytest

from firmhand.model.dap import Transfer
from firmhand.model.errors import FirmhandError
from firmhand.ops.mcu.dap_registers import parse_transfer
from tests.support.labs import disturbances, shell_firmware

SCRATCH = 0x2000_8000


def values(answer):
    return [each["value"] for each in answer.data["done"]]


@pytest.mark.parametrize(
    ("text", "transfer"),
    [
        ("idcode", Transfer(None, 0)),
        (" dp.ctrl/stat ", Transfer(None, 4)),
        ("DP:0x24", Transfer(None, 0x24)),
        ("ABORT = 30", Transfer(None, 0, 30)),
        ("ap1.0x04=1", Transfer(1, 4, 1)),
        ("AP0.TAR=0x2000_0000", Transfer(0, 4, 0x2000_0000)),
        ("AP0x2000.0xDFC", Transfer(0x2000, 0xDFC)),
    ],
)
def test_registers_are_named_as_people_name_them(text, transfer):
    assert parse_transfer(text) == transfer


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "no register"),
        ("IDR", "number is missing"),
        ("AP1.1=1", "byte offset"),
        ("DPIDR=1", "only be read"),
        ("SELECT", "only be written"),
        ("AP0.TAR=", "32-bit"),
        ("AP0.TAR=4294967296", "32-bit"),
        ("AP0.DPIDR", "none of CSW"),
        ("4", "none of"),
    ],
)
def test_a_bad_transfer_is_refused_with_its_reason(text, why):
    with pytest.raises(FirmhandError, match=why):
        parse_transfer(text)


def test_a_locked_chip_is_read_and_decoded_undisturbed(lab, shell):
    shell.control.inject(locked=True)
    lab.refuses("chip_locked", "halt")
    asked = lab.refuses("permission_needed", "transfer_dap", transfers="DPIDR")
    assert lab.transfer_dap(transfers="DPIDR", answer=asked.details["token"]).ok
    lab.allowed = {"unchecked"}
    shell.control.clear_log()
    answer = lab.transfer_dap(transfers="DPIDR, CTRL/STAT, AP0.IDR, AP0.CSW, AP0.BASE, AP1.IDR")
    for part in (
        "DP.DPIDR = 0x1ba01477  DPv1 by Arm",
        "CDBGPWRUPACK",
        "AP0.IDR = 0x14770011  MEM-AP to AHB3, by Arm",
        "memory access DISABLED",
        "debug components at 0xe00ff000",
        "there is no such AP",
    ):
        assert part in answer.text
    failed = lab.transfer_dap(transfers=["AP0.TAR=0", "AP0.DRW", "DPIDR"])
    assert not failed.ok
    assert failed.text.startswith("Stopped at transfer 2 of 3, AP0.0x0c: the chip answered FAULT")
    assert not disturbances(shell)
    assert not shell.control.state().probe_open


def test_nothing_that_the_back_end_knew_is_stale_afterwards(lab, shell):
    lab.allowed = {"unchecked"}
    lab.halt()
    assert "deadbeef" not in lab.read_memory(at=SCRATCH, length=4, width=32).text
    word_sized, byte_sized = "AP0.CSW=0x23000002", "AP0.CSW=0x23000000"
    write = [word_sized, f"AP0.TAR={SCRATCH}", "AP0.DRW=0xdeadbeef", "AP0.DRW"]
    set_r5 = ["AP0.TAR=0xE000EDF8", "AP0.DRW=0x1234abcd", "AP0.TAR=0xE000EDF4", "AP0.DRW=0x10005"]
    upset = [byte_sized, "SELECT=0x050000f1", "CTRL/STAT=0"]
    assert values(lab.transfer_dap(transfers=write + set_r5 + upset))[3] == 0xDEADBEEF
    assert "deadbeef" in lab.read_memory(at=SCRATCH, length=4, width=32).text
    assert "1234abcd" in lab.read_registers().text
    assert "lost" not in lab.timeline().text


def test_a_protected_range_stops_writes_but_not_reads(lab, shell):
    lab.use(
        shell,
        allow=["unchecked"],
        elf=shell_firmware(),
        protected=[{"at": 0x08000000, "length": 4096}],
    )
    read = lab.transfer_dap(transfers=["AP0.CSW=0x23000002", "AP0.TAR=0x08000000", "AP0.DRW"])
    assert values(read)[-1] == shell.control.peek_word(0x0800_0000)
    lab.refuses("protected_range", "transfer_dap", transfers="AP1.0x04=1")
