"""What `init` makes of each kind of firmware folder."""

import shutil
import subprocess
import tomllib

import pytest

from firmhand.agents.setup.devices import lasting_name
from firmhand.config.editing import update_entry
from tests.support import firmware_folders as kinds
from tests.support.corpus import corpus
from tests.support.firmware_folders import FIRMWARE, contents, lay_out
from tests.support.programs import need
from tests.support.toolchain import gcc

PRESET = "cmake --preset Debug && cmake --build build/Debug"


def board(folder, name="main"):
    return tomllib.loads((folder / "firmhand.toml").read_text("utf-8-sig"))["boards"][name]


@pytest.mark.parametrize(
    ("files", "chip", "elf", "command"),
    [
        (kinds.CUBE_MAKE, "STM32F103RCT6", "build/blinky.elf", "make"),
        (kinds.PLAIN_MAKE, "STM32F411xE", "out/app", "make"),
        (kinds.CMAKE_PRESETS, "STM32F103RCTX", "build/Debug/app.elf", PRESET),
        (
            kinds.WEST,
            "nRF52840",
            "build/blinky/zephyr/zephyr.elf",
            "west build -b nrf52840dk/nrf52840 -d build --sysbuild",
        ),
        (kinds.PLATFORMIO, "STM32F103RC", ".pio/build/release/firmware.elf", "pio run"),
        (
            kinds.CARGO,
            "nRF52840",
            "target/thumbv7em-none-eabihf/release/blink-rs",
            "cargo build --release",
        ),
        (kinds.CUBE_IDE, "STM32F412ZGTx", "Debug/my app.elf", "make -C Debug all"),
    ],
)
def test_each_kind_gives_its_chip_elf_and_build(init, folder, files, chip, elf, command):
    lay_out(folder, files)
    init("--no-actuators")
    found = board(folder)
    assert (found["chip"], found["elf"], found["build"]["command"]) == (chip, elf, command)
    before = contents(folder)
    assert "updated" not in init()
    assert contents(folder) == before


def test_a_real_cmake_project_is_built_by_the_command_and_then_has_its_elf(init, folder):
    need("cmake")
    toolchain = (
        f"set(CMAKE_SYSTEM_NAME Generic)\nset(CMAKE_C_COMPILER {gcc('gcc')})\n"
        'set(CMAKE_EXE_LINKER_FLAGS_INIT "-nostdlib -Wl,-emain")\n'
    )
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_executable(app main.c)\n"
    lay_out(
        folder / "my app",
        {"CMakeLists.txt": lists, "cmake/arm.cmake": toolchain, "main.c": "int main(){for(;;);}"},
    )
    assert "elf: no Arm firmware was found" in init("--no-actuators")
    subprocess.run(board(folder)["build"]["command"], shell=True, cwd=folder, check=True)
    init()
    assert board(folder)["elf"] == "my app/build/app"
    assert "# elf =" not in (folder / "firmhand.toml").read_text()


def test_keil_projects_are_listed_and_one_is_chosen_by_its_name(init, folder):
    (folder / "MDK-ARM").mkdir()
    for name in ("BH-F103.uvprojx", "py32f030_Project.uvprojx", "ms51_ISP_I2C.uvproj"):
        shutil.copy(corpus("keil") / name, folder / "MDK-ARM")
    said = init("--no-actuators")
    assert board(folder) == {"actuators": False}
    assert "is for the 8051" in said and "choose with --chip" in said
    name = next(each for each in said.replace("--build: ", "; ").split("; ") if "BH-F103" in each)
    init("--build", name.partition(" (")[0])
    assert board(folder)["chip"].startswith("STM32F103")
    assert board(folder)["build"]["keil_project"] == "MDK-ARM/BH-F103.uvprojx"
    assert board(folder)["elf"].endswith(".axf")


def test_of_several_chips_or_programs_none_is_taken(init, folder):
    files = {"Makefile": "", "STM32F103C8Tx_FLASH.ld": "", "STM32F401RETx_FLASH.ld": ""}
    lay_out(folder, {**files, "boot.elf": FIRMWARE, "app.elf": FIRMWARE})
    said = init("--no-actuators")
    assert board(folder).keys() == {"build", "actuators"}
    assert all(name in said for name in ("STM32F103C8Tx", "STM32F401RETx", "boot.elf", "app.elf"))


def test_the_linker_script_that_the_build_uses_names_the_chip(init, folder):
    files = {"STM32F103C8Tx_FLASH.ld": "", "STM32F103RCTX_FLASH.ld": ""}
    lay_out(folder, {**files, "Makefile": "LDSCRIPT = STM32F103RCTX_FLASH.ld"})
    init()
    assert board(folder)["chip"] == "STM32F103RCTX"


def test_platformios_own_description_outranks_the_boards_name(init, folder, tmp_path):
    lay_out(folder, {"platformio.ini": "[env:a]\nboard = nucleo_f103rc\n"})
    description = {"platforms/x/boards/nucleo_f103rc.json": '{"build": {"mcu": "esp32c3"}}'}
    lay_out(tmp_path / "platformio", description)
    assert "esp32c3 is no Cortex-M" in init()
    assert "chip" not in board(folder)


def test_an_unknown_chip_is_debugged_as_any_core_unless_it_was_typed(init, folder):
    lay_out(folder, {"Embed.toml": '[default.general]\nchip = "QQ99Z1"\n'})
    assert "unknown_chip" in init("--chip", "QQ99Z1", status=1)
    assert "firmhand pack install QQ99Z1" in init()
    assert board(folder)["chip"] == "cortex_m"


def test_a_damaged_file_is_named_and_hides_nothing_else(init, folder):
    lay_out(folder, {**kinds.CUBE_MAKE, "platformio.ini": "board = x", "Cargo.toml": "[[["})
    said = init()
    assert "platformio.ini was passed over" in said and "Cargo.toml was passed over" in said
    assert board(folder)["elf"] == "build/blinky.elf"


def test_a_folder_name_never_becomes_shell_syntax(init, folder):
    lay_out(folder, {"$(touch x)/Makefile": ""})
    assert "cannot be put in a command safely" in init()
    assert "build" not in board(folder)


def port(device, serial):
    return {"device": device, "description": "USB", "usb": {"serial": serial}}


def test_only_the_probes_own_port_is_taken_unasked(init, folder):
    probes = [{"id": "683123456", "description": "J-Link"}]
    stranger = port("COM3", "A17")
    assert "--console: COM3" in init(attached={"probes": probes, "ports": [stranger]})
    assert "console" not in board(folder)
    init(attached={"probes": probes, "ports": [stranger, port("COM4", "000683123456")]})
    assert (board(folder)["probe"], board(folder)["console"]) == ("683123456", "COM4")


def test_a_port_gets_its_lasting_name_only_with_a_serial_number(tmp_path):
    (tmp_path / "by-id").mkdir()
    (link := tmp_path / "by-id" / "usb-ST-if02").symlink_to(device := tmp_path / "ttyACM0")
    assert lasting_name(port(str(device), "066D"), link.parent) == str(link)
    assert lasting_name(port(str(device), ""), link.parent) == str(device)


def test_a_second_board_gets_the_probe_that_the_first_does_not_use(init, folder):
    attached = {"probes": [{"id": each, "description": "ST-Link"} for each in ("A1", "B2")]}
    attached["ports"] = []
    assert "choose with --probe: A1 (ST-Link); B2" in init(attached=attached)
    init("--probe", "A1", attached=attached)
    init("--board", "other", attached=attached)
    assert board(folder, "other")["probe"] == "B2"
    assert "which_board" in init("--baud", "9600", status=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "gbk"])
def test_an_existing_project_file_keeps_its_bytes_and_its_choices(init, folder, encoding):
    mine = '\ufeff# 我的\r\n[boards.dut]\r\nchip = "nrf52840"  # on purpose\r\n'
    lay_out(folder, kinds.CUBE_MAKE)
    (folder / "firmhand.toml").write_bytes(before := mine.encode(encoding, "ignore"))
    init(attached={"probes": [{"id": "A1", "description": ""}], "ports": []})
    saved = (folder / "firmhand.toml").read_bytes()
    text = saved.decode(encoding).removeprefix("\ufeff")
    assert saved.startswith(before) and text.count("\n") == text.count("\r\n")
    assert tomllib.loads(text)["boards"]["dut"].keys() == {"chip", "elf", "build"}


def test_with_nobody_to_ask_there_are_actuators_and_only_a_person_drops_them(init, folder):
    assert "firmhand allow edits" in init()
    assert "denied" in init("--no-actuators", status=1)
    assert board(folder)["actuators"] is True


def test_a_target_file_stays_the_description_of_its_board(init, folder):
    target = '[[dut]]\nalias = "rk"\n[dut.serial]\nip = "127.0.0.1"\nport = 1\n'
    lay_out(folder, {**kinds.CUBE_MAKE, ".target.toml": target})
    init("--client", "vscode")
    assert "boards" not in tomllib.loads((folder / "firmhand.toml").read_text())
    assert (folder / ".target.toml").read_text() == target
    assert '"linux"' in (folder / ".vscode/mcp.json").read_text()
    init("--actuators")
    assert board(folder, "rk") == {"actuators": True}


def test_a_folder_inside_a_project_belongs_to_it_unless_told_otherwise(init, folder):
    lay_out(folder, {"firmhand.toml": "", "app/a.elf": FIRMWARE})
    init("--elf", "a.elf", at=folder / "app")
    assert board(folder)["elf"] == "app/a.elf"
    init("--here", at=folder / "app")
    assert board(folder / "app")["elf"] == "a.elf"


def test_another_build_brings_its_own_elf_and_chip(init, folder):
    environments = "[env:a]\nboard = genericSTM32F103RC\n[env:b]\nboard = nrf52840_dk\n"
    lay_out(folder, {"platformio.ini": environments, "Makefile": ""})
    init("--build", "pio run -e a")
    init("--build", "pio run -e b")
    assert (board(folder)["chip"], board(folder)["elf"]) == (
        "nrf52840",
        ".pio/build/b/firmware.elf",
    )
    init("--build", "make")
    assert "elf" not in board(folder)


def test_a_program_outside_its_builds_folder_is_found(init, folder):
    lay_out(folder, {"gcc/Makefile": "", "out/app.elf": FIRMWARE})
    init()
    assert (board(folder)["elf"], board(folder)["build"]) == (
        "out/app.elf",
        {"command": "make -C gcc"},
    )


@pytest.mark.parametrize("name", ["a", "new"])
def test_boards_that_lie_apart_in_the_file_keep_their_keys(init, folder, name):
    text = (
        '[boards.a]\nbaud = 9600\n[instruments.i]\nkind = "scpi"\naddress = "COM9"\n'
        '[boards.b]\nbaud = 300\n[boards.a.switches.reset]\nrelay = "COM8"'
    )
    lay_out(folder, {"firmhand.toml": text, "Makefile": ""})
    init("--board", name, "--actuators")
    wanted = tomllib.loads(text)
    wanted["boards"].setdefault(name, {}).update(actuators=True, build={"command": "make"})
    assert tomllib.loads((folder / "firmhand.toml").read_text()) == wanted


def test_where_a_value_came_from_goes_with_it_and_the_users_comment_stays(init, folder):
    lay_out(folder, {**kinds.CUBE_MAKE, "firmhand.toml": "[boards.main]\nbaud = 300  # slow\n"})
    init()
    path = folder / "firmhand.toml"
    assert "# init: from blinky.ioc" in path.read_text()
    update_entry(path, "boards", "main", {"chip": "nrf52840", "baud": 600})
    assert 'baud = 600  # slow\nchip = "nrf52840"\n' in path.read_text()
