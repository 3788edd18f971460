import pytest

from firmhand.firmware import mpu
from tests.support.cores import MadeStop
from tests.support.labs import disturbances, eventually
from tests.support.plants import crash, start_plant

CPUID, CORTEX_M7, CORTEX_M33 = 0xE000ED00, 0x411FC272, 0x410FD213


@pytest.mark.parametrize(
    ("board", "region"),
    [
        ("mps2-an386", "0x2000c000-0x2000c3ff (1 KiB); read-only; never executed; normal, not "),
        ("mps2-an505", "0x3800c000-0x3800c3ff (1 KiB); read-only; never executed; normal, not "),
    ],
)
def test_the_mpu_and_fpu_are_as_the_firmware_set_them(lab, start_sim, board, region):
    sim, elf = start_plant(lab, start_sim, board)
    lab.refuses("target_running", "read_registers", groups="mpu")
    assert disturbances(sim) == []
    crash(sim, elf)
    lab.halt()
    answer = lab.read_registers(groups="MPU, fpu")
    assert f"region 2: {region}" in answer.text
    assert ("except 0x2000c380-0x2000c3ff" in answer.text) == (board == "mps2-an386")
    assert len(answer.data["mpu_regions"]) == 1
    assert answer.data["floats"]["s20"] == 0.1
    assert lab.read_memory(at=mpu.MPU_RNR).data["hex"] == "05000000"


def test_faults_and_cycles_are_read_without_a_halt(lab, start_sim):
    sim, elf = start_plant(lab, start_sim)
    first = lab.read_registers(groups="fault,cycles")
    assert first.data["registers"].keys() == {"icsr", "cfsr", "hfsr", "shcsr"}
    assert "switched on" in first.text
    count = lab.read_registers(groups="cycles").data["registers"]["cyccnt"]
    eventually(lambda: lab.read_registers(groups="cycles").data["registers"]["cyccnt"] != count)
    crash(sim, elf)
    answer = lab.read_registers(groups="fault").data
    assert answer["fault_bits"] == ["BFARVALID", "FORCED", "PRECISERR"]
    assert answer["registers"]["bfar"] == 0x6F000004
    assert "mmfar" not in answer["registers"]
    assert disturbances(sim) == []


def test_a_dump_has_the_cycle_count_only_if_it_was_counting(lab, start_sim):
    start_plant(lab, start_sim)
    lab.save_dump(label="off")
    assert lab.read_registers(groups="cycles", dump="off").data["registers"] == {}
    lab.read_registers(groups="cycles")
    lab.save_dump(label="on", halt=True)
    live, saved = (lab.read_registers(groups="cycles", dump=dump).data for dump in (None, "on"))
    assert live["registers"]["cyccnt"] == saved["registers"]["cyccnt"] > 0


def test_a_cortex_m0_says_what_it_lacks(lab, start_sim):
    start_plant(lab, start_sim, "microbit")
    lab.halt()
    answer = lab.read_registers(groups="fpu,mpu,fault,cycles")
    assert answer.data["absent"] == ["fpu", "mpu", "fault", "cycles"]


@pytest.mark.parametrize(
    ("cpuid", "raw", "expected"),
    [
        (CORTEX_M7, (0, 0x1004873F), "0x00000000-0xffffffff (4 GiB); no access; never executed; "
         "strongly ordered; except 0x00000000-0x5fffffff, 0xe0000000-0xffffffff"),
        (CORTEX_M7, (0x24000013, 0x030F0025), "0x24000000-0x2407ffff (512 KiB); read-write; "
         "executable; normal, write-back with write-allocate, shareable"),
        (CORTEX_M7, (0x20000020, 0x0131FF09), "0x20000020-0x2000003f (32 bytes); privileged "
         "read-write; executable; normal, inner write-back with write-allocate, outer "
         "write-through"),
        (CORTEX_M33, (0x40000003, 0x4FFFFFE9), "0x40000000-0x4fffffff (256 MiB); read-write; never "
         "executed; device nGnRE"),
        (CORTEX_M33, (0x0800001C, 0x0800FFE1), "0x08000000-0x0800ffff (64 KiB); privileged "
         "read-only; executable; normal, write-through, shareable"),
    ],
)  # fmt: skip
def test_regions_by_the_architecture_manuals(cpuid, raw, expected):
    stop = MadeStop()
    stop.put_words(CPUID, cpuid)
    stop.put_words(mpu.MPU_MAIR, 0xAA, 0x04)
    (region,) = mpu.enabled_regions(stop, [(0, 0), raw])
    assert str(region) == f"region 1: {expected}"
