"""Users' Keil projects and logs, with a stand-in for UV4. The expectations are model-labelled."""

import os
import shutil

import pytest

from firmhand.formats.keil.download import overreach
from firmhand.formats.keil.projects import choose_target
from firmhand.model.errors import FirmhandError
from tests.building.projects import Keil, edit, has_ended, keil_project, places
from tests.support.corpus import corpus
from tests.support.labs import board_table, shell_firmware
from tests.support.packs import write_pack

PLATE = "armored plate.uvprojx"
FLASH = 0x08000000
GD32 = ("GD32F130C6", "p/Objects/firmware.axf")
TARGETS = {
    "BH-F103.uvprojx": {"ADC-单通道-DMA读取": ("STM32F103ZE", "Output/ADC-单通道-DMA读取.axf")},
    "CmBacktrace.uvproj": {"stm32f103xE": ("STM32F103RE", "p/Output/CmBacktrace.axf")},
    "Fault_NS.uvprojx": {"B-U585I-IOT02A": ("STM32U585AIIx", "p/Objects/Fault_NS.axf")},
    "Fault_S.uvprojx": {"B-U585I-IOT02A": ("STM32U585AIIx", "p/Objects/Fault_S.axf")},
    "MIMXRT1021_QSPI.uvprojx": {
        "RT1020": ("MIMXRT1021DAG5A", "p/Output/MIMXRT1021_QSPI.axf"),
        "ARM7_ARM9": ("MIMXRT1021DAG5A", "p/NEW_DEVICE.axf"),
    },
    PLATE: {"armored plate": ("STM32F103C8", "p/armored plate/armored plate.axf")},
    "ble_app_lbs.uvproj": {
        "nrf51822_xxaa_s110 (256K)": ("nRF51822_xxAA", "p/_build/ble_app_lbs.axf"),
        "nrf51822_xxab_s110 (128K)": ("nRF51822_xxAB", "p/_build/ble_app_lbs.axf"),
    },
    "ms51_ISP_I2C.uvproj": {"ISP_I2C": ("MS51DA9AE", "p/Output/ISP_I2C")},
    "py32f030_Project.uvprojx": {"Project": ("PY32F030x8", "p/Output/Debug/Project.axf")},
    "rp2040_template.uvprojx": dict.fromkeys(
        ("AC6-flash", "AC6-DebugInSRAM"), ("RP2040", "p/Objects/template.axf")
    ),
    "sideboard-hack.uvprojx": dict.fromkeys(
        ("VARIANT_DEBUG", "VARIANT_HOVERCAR", "VARIANT_HOVERBOARD"), GD32
    ),
}


@pytest.fixture
def keil(tmp_path):
    return Keil(tmp_path)


def use(lab, keil, sim=None, build=None, **settings):
    project = keil_project(lab.folder, PLATE, "Project/MDK-ARM")
    build = {"keil_project": project, "uv4": keil.folder.parent, **(build or {})}
    elf = "Project/MDK-ARM/armored plate/armored plate.axf"
    lab.write(board_table(sim=sim, elf=elf, build=build, **settings))
    lab.allowed = {"host", "flash"}
    return project


def test_every_project_is_discovered(lab, keil, monkeypatch):
    monkeypatch.setenv("PATH", f"{keil.folder}{os.pathsep}{os.environ['PATH']}")
    for name in TARGETS:
        keil_project(lab.folder, name, "a/p")
    (lab.folder / "a/loop").symlink_to(lab.folder)
    found = lab.discover(kind="projects")
    assert {
        project["path"].removeprefix("a/p/"): {
            each["name"]: (each["device"], each["output"].removeprefix("a/"))
            for each in project["targets"]
        }
        for project in found.data["projects"]
    } == TARGETS
    assert "it is for the 8051" in found.text and found.data["uv4"] == str(keil.program)
    assert len(lab.discover(kind="projects", query="FAULT").data["projects"]) == 2


@pytest.mark.parametrize(
    "name", sorted(TARGETS.keys() - {"ms51_ISP_I2C.uvproj", "Fault_S.uvprojx"})
)
def test_every_project_makes_a_board(lab, name):
    keil_project(lab.folder, name, "a/p")
    target, (device, output) = list(TARGETS[name].items())[-1]
    several = len(TARGETS[name]) > 1
    if several:
        asked = lab.refuses("which_target", "configure", keil_project=".")
        assert all(each in asked.seen for each in TARGETS[name])
    saved = lab.configure(keil_project=".", target=target.lower() if several else None)
    board = lab.bench.config.boards["main"]
    assert board.elf == (output.replace("p/", "a/p/"),)
    assert (board.build.keil_project, board.build.target) == (f"a/p/{name}", target)
    assert board.chip == device or (board.chip == "cortex_m" and f"it to {device}" in saved.text)
    assert choose_target(lab.folder / "a/p" / name, target).pack in saved.text


def test_a_chip_comes_from_the_pack_that_keil_has_installed(lab, keil, tmp_path):
    project = keil_project(lab.folder, PLATE)
    edit(project, "STM32F103C8", "ACME100")
    edit(project, "Keil.STM32F1xx_DFP.2.4.0", "Acme.ACME_DFP.1.0.0")
    for version in ("1.9.0", "1.10.0"):
        write_pack(pack := tmp_path / "packs/Acme/ACME_DFP" / version)
    (keil.folder.parent / "TOOLS.INI").write_text(f'[UV2]\r\nRTEPATH="{tmp_path}\\packs"\r\n')
    saved = lab.configure(keil_project=project, uv4=keil.program)
    assert "can be debugged and flashed" in saved.text
    assert (saved.data["settings"]["chip"], saved.data["settings"]["pack"]) == (
        "ACME100",
        str(pack),
    )
    lab.configure(
        keil_project=keil_project(lab.folder, "sideboard-hack.uvprojx"), target="variant_debug"
    )
    assert lab.bench.config.boards["main"].pack is None
    lab.configure(keil_project=project)
    lab.configure(build="true", elf=shell_firmware())
    lab.allowed = {"host"}
    built = lab.build_project().data
    assert (built["flash"]["of"], built["ram"]["of"]) == (0x40000, 0xC000)


def test_a_workspace_and_an_8051(lab):
    keil_project(lab.folder, "Fault.uvmpw", ".")
    keil_project(lab.folder, "Fault_S.uvprojx", "Secure")
    listed = "Secure/Fault_S.uvprojx; NonSecure/Fault_NS.uvprojx (missing)"
    assert listed in lab.refuses("which_project", "configure", keil_project="Fault.uvmpw").seen
    assert listed.replace(";", ",") in lab.discover(kind="projects").text
    project = keil_project(lab.folder, "ms51_ISP_I2C.uvproj")
    assert "8051" in lab.refuses("unsupported_project", "configure", keil_project=project).seen
    assert not (lab.folder / "firmhand.toml").exists()


def test_another_target_keeps_what_was_set_by_hand(lab):
    keil_project(lab.folder, "MIMXRT1021_QSPI.uvprojx", ".")
    lab.write(
        '[boards.a]\nelf = ["boot.elf", "old.axf"]\n[boards.a.build]\ntimeout_s = 900  # slow',
        'keil_project = "MIMXRT1021_QSPI.uvprojx"',
    )
    lab.refuses("unknown_target", "configure", target="RT1050")
    lab.configure(target="ARM7_ARM9", chip="mimxrt1020", uv4="D:\\Keil\\UV4\\UV4.exe")
    lab.configure(target="RT1020")
    lab.configure(target="ARM7_ARM9")
    board = lab.bench.config.boards["a"]
    assert board.chip == "mimxrt1020"
    assert (board.elf, board.build.uv4) == (("boot.elf", "NEW_DEVICE.axf"), "D:/Keil/UV4/UV4.exe")
    assert "timeout_s = 900  # slow" in (lab.folder / "firmhand.toml").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'<!DOCTYPE Project [<!ENTITY a "b">]><Project>&a;</Project>', "DOCTYPE"),
        (b"<Project><Targets>", "line 1"),
        (b"<html/>", "<html>"),
        (b"<Project/>", "no target"),
    ],
)
def test_a_bad_project_names_its_fault(tmp_path, content, cause):
    (tmp_path / "a.uvprojx").write_bytes(content)
    with pytest.raises(FirmhandError, match=cause):
        choose_target(tmp_path / "a.uvprojx", None)


@pytest.mark.parametrize(
    ("log", "status", "errors", "different", "warnings", "first"),
    [
        ("ac5_23errors.log", 2, 23, 16, 8, "Project/Drivers/CMSIS/Device/ST/STM32F7xx/Include"),
        ("ac6_4errors.log", 2, 4, 4, 0, "Project/Core/Src/main.c:98: error: use of undeclared"),
        ("ac5_gbk_1error.build_log.htm", 2, 1, 1, 7, "User/main.c:201: error: #29: expected an"),
        ("ac5_link_errors_appended.build_log.htm", 2, 27, 27, 0, "error: L6218E: Undefined"),
        ("ac5_gbk_warnings.build_log.htm", 1, 0, 0, 7, "Project/MDK-ARM/armored plate/"),
        ("ac6_clean.build_log.htm", 0, 0, 0, 0, "Project/MDK-ARM/armored plate/"),
        ("armored plate.build_log.htm", 0, 0, 0, 0, "Project/MDK-ARM/armored plate/"),
    ],
)  # fmt: skip
def test_every_build_log(lab, keil, log, status, errors, different, warnings, first):
    project = use(lab, keil)
    keil.will("build", log, status=status, **({} if errors else {"makes": shell_firmware()}))
    answer = lab.build_project(rebuild=not status)
    data = answer.data
    assert answer.ok == (not errors)
    assert answer.text.splitlines()[1].startswith(f"| {first}" if errors else first)
    assert (data["error_count"], len(data["errors"])) == (errors, different)
    assert data["warning_count"] == len(data["warnings"]) == warnings
    assert keil.calls[0][:5] == [
        "-b" if status else "-r",
        str(project),
        "-t",
        "armored plate",
        "-j0",
    ]
    if answer.ok:
        assert (data["flash"]["of"], data["ram"]["of"]) == (64 * 1024, 20 * 1024)


@pytest.mark.parametrize("encoding", [None, "shift_jis"])
def test_only_the_last_run_counts_and_its_code_page(lab, keil, tmp_path, encoding):
    use(lab, keil, build={"encoding": encoding} if encoding else {})
    run = "Build target 'a'\r\n..\\{}.c(3): error:  #29: no\r\nTarget not created.\r\n"
    log = f"{run.format('old')}{run.format('表示')}tail.c(1): error:  #29: stale\r\n"
    (tmp_path / "a.log").write_bytes(log.encode(encoding or "gbk"))
    keil.will("build", tmp_path / "a.log", status=2)
    assert places(lab.build_project()) == [("Project/表示.c", 3)]


def test_an_old_log_is_never_this_run_s(lab, keil):
    use(lab, keil)
    keil.will("build", "ac6_clean.build_log.htm", makes=shell_firmware())
    assert lab.build_project().ok
    keil.will("build")
    assert "shows no finished build" in lab.build_project().text
    keil.will("build", status=12)
    assert "Install Keil.STM32F1xx_DFP.2.4.0" in lab.build_project().text
    keil.will("build", "ac6_4errors.log", status=0)
    assert not lab.build_project().ok
    shutil.rmtree(keil.folder)
    lab.refuses("program_unavailable", "build_project")


def test_a_hung_uv4_is_ended_with_its_children(lab, keil):
    use(lab, keil, build={"timeout_s": 3})
    keil.will("build", hangs=True)
    assert "dialog" in lab.build_project().text and has_ended(keil.folder / "child.pid")


def save_options(project, driver, bits):
    entries = "".join(
        f"<SetRegEntry><Key>{key}</Key><Name>-O14 -FO{each} -FD20000000</Name></SetRegEntry>"
        for key, each in (("UL2CM3", 31), ("JL2CM3", bits))
    )
    project.with_suffix(".uvoptx").write_text(
        "<ProjectOpt><Target><TargetName>armored plate</TargetName><TargetOption>"
        f"<DebugOpt><pMon>{driver}</pMon></DebugOpt><TargetDriverDllRegistry>{entries}"
        "</TargetDriverDllRegistry></TargetOption></Target></ProjectOpt>"
    )


def test_what_a_download_may_touch(tmp_path):
    project = keil_project(tmp_path, PLATE)
    for driver, bits, expected in [
        ("Segger\\JL2CM3.dll", 15, "None"),
        ("Segger\\JL2CM3.dll", 31, "whole chip"),
        ("NULink\\Nu_Link.dll", 7, "cannot be seen"),
    ]:
        save_options(project, driver, bits)
        assert expected in str(overreach(choose_target(project, None)))
    assert "Flash.ini" in overreach(choose_target(corpus("keil") / "Fault_S.uvprojx", None))
    in_sram = choose_target(corpus("keil") / "rp2040_template.uvprojx", "AC6-DebugInSRAM")
    assert "external tool" in overreach(in_sram)


def flashes(sim, erase="sector"):
    return {"probe": sim.probe, "chip": sim.chip, "erase": erase}


def test_we_flash_by_default_and_uv4_on_request(lab, keil, shell):
    use(lab, keil, shell)
    keil.will(
        "build", "ac5_gbk_warnings.build_log.htm", status=1, makes=shell_firmware(version="2")
    )
    flashed = lab.program_flash(build=True, expect="version 2")
    assert flashed.ok and [call[0] for call in keil.calls] == ["-b"]
    setting = flashed.data["flash"]["ranges"][-1]["end"] + 16
    lab.program_flash(hex="c0ffee00", address=setting)

    keil.will("build", "ac6_clean.build_log.htm", makes=shell_firmware(version="3"))
    keil.will("download", "flash_jlink_ok.log", flashes=flashes(shell))
    flashed = lab.program_flash(build=True, keil=True, expect="version 3")
    assert flashed.ok and "through UV4" in flashed.text and "flash matches" in flashed.text
    assert keil.calls[-1][0] == "-f" and shell.control.peek(setting, 4).hex() == "c0ffee00"


def test_a_download_is_not_taken_on_trust(lab, keil, shell):
    use(lab, keil, shell)
    keil.will("build", "ac6_clean.build_log.htm", makes=shell_firmware(version="2"))
    keil.will("download", "flash_ok.log")
    lab.refuses("verify_failed", "program_flash", build=True, keil=True)
    for status in (2, 0):
        keil.will("download", "flash_failed.log", status=status)
        failed = lab.refuses("flash_failed", "program_flash", keil=True)
        assert "RDDI-DAP Error" in failed.seen and "partly" in failed.changed
    keil.will("build", "ac6_4errors.log", status=2)
    assert not lab.program_flash(build=True, keil=True).ok
    lab.refuses("stale_image", "program_flash", keil=True)


def test_a_download_is_under_the_policy(lab, keil, shell):
    project = use(lab, keil, shell)
    keil.will("build", "ac6_clean.build_log.htm", makes=shell_firmware(version="2"))
    lab.build_project()
    for held, needed in (("host", "flash"), ("flash", "host")):
        lab.allowed = {held}
        assert f"`{needed}`" in lab.refuses("permission_needed", "program_flash", keil=True).seen
    lab.allowed = {"host", "flash"}
    save_options(project, "Segger\\JL2CM3.dll", 31)
    asked = lab.refuses("permission_needed", "program_flash", keil=True)
    assert "`unchecked`" in asked.seen and "whole chip" in asked.seen
    use(lab, keil, shell, protected={"at": FLASH + 0x30000, "length": 4})
    lab.refuses("protected_range", "program_flash", keil=True)
    assert len(keil.calls) == 1


def test_uv4_flashes_a_chip_that_we_cannot(lab, keil, shell):
    use(lab, keil, shell, chip="cortex_m")
    keil.will("build", "ac6_clean.build_log.htm", makes=shell_firmware(version="2"))
    keil.will("download", "flash_ok.log", flashes=flashes(shell))
    asked = lab.refuses("permission_needed", "program_flash", build=True, keil=True)
    assert "cannot see which sectors" in asked.seen
    assert lab.program_flash(keil=True, expect="version 2", answer=asked.details["token"]).ok
