"""build_project and program_flash(build=true), with real make, CMake and cargo."""

import os
import subprocess

import pytest

from firmhand.config.build import BuildConfig
from firmhand.config.programs import programs_of, write_programs
from firmhand.drivers.programs import run_program
from firmhand.model.errors import FirmhandError
from firmhand.ops.policy.request import Caller
from tests.building.projects import (
    FLAGS,
    LINKING,
    MAIN,
    SHARED,
    edit,
    has_ended,
    make_project,
    places,
    write,
)
from tests.support.gdb_port import gdb_at, open_port
from tests.support.labs import board_table, eventually, shell_firmware
from tests.support.programs import need
from tests.support.toolchain import gcc


def builds(lab, command, sim=None, elf="fw/app.elf", build=None, **settings):
    chip = {} if sim else {"chip": "stm32f103rc"}
    build = {"command": command, **(build or {})}
    lab.write(board_table(sim=sim, elf=elf, build=build, **chip, **settings))
    lab.allowed = {"host", "flash"}
    return lab


@pytest.fixture
def source(lab):
    return make_project(lab.folder)


def test_make_gives_sizes_then_errors_and_loads_the_elf(lab, source):
    built = builds(lab, "make -C fw").build_project()
    sizes = subprocess.check_output([gcc("size"), lab.folder / "fw/app.elf"], text=True).split()
    text, data, zeros = map(int, sizes[6:9])
    assert built.data["flash"] == {"bytes": text + data, "of": 256 * 1024}
    assert built.data["ram"] == {"bytes": data + zeros, "of": None}
    assert "did not write" in lab.build_project().text
    assert "did not write" not in lab.build_project(rebuild=True).text

    edit(source, "int main", "int added;\nstatic int idle;\nint main")
    assert places(lab.build_project(), "warnings") == [("fw/src/main.c", 3)]
    assert "added" in lab.find_symbol(query="added").text

    edit(source, "board_putc(*text)", "board_putc(*txt)")
    failed = lab.build_project()
    assert not failed.ok and places(failed) == [("fw/src/main.c", 7)]
    assert "gcc" not in failed.text and "\x1b" not in failed.text and failed.data["flash"] is None
    assert "arm-none-eabi-gcc" in (lab.folder / failed.data["log"]).read_text()


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake(lab, generator):
    need("ninja", "ninja-build")
    lists = f"""cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER {gcc("gcc")})
set(CMAKE_C_COMPILER_FORCED ON)
project(app C)
add_compile_options({FLAGS})
add_link_options({FLAGS} {LINKING})
add_executable(app.elf src/main.c {SHARED})
"""
    write(lab.folder, {"CMakeLists.txt": lists, "src/main.c": MAIN.replace("board_putc", "gone")})
    command = f"{need('cmake')} -B out -G '{generator}' && cmake --build out"
    assert places(builds(lab, command, elf="out/app.elf").build_project()) == [("src/main.c", 5)]
    write(lab.folder, {"src/main.c": MAIN})
    assert lab.build_project(target="app.elf", rebuild=True).data["flash"]["bytes"] > 100


def test_cargo(lab):
    manifest = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
    main = 'fn main() {\n    let n: u8 = "one";\n    println!("{n}");\n}\n'
    write(lab.folder, {"fw/Cargo.toml": manifest, "fw/src/main.rs": main})
    command = f"cd fw && {need('cargo')} build --offline --color always"
    failed = builds(lab, command, elf=None).build_project()
    assert places(failed) == [("fw/src/main.rs", 2)]
    assert "E0308: mismatched types\n|   expected `u8`, found `&str`" in failed.text
    write(lab.folder, {"fw/src/main.rs": "fn main() {\n    let idle = 1;\n}\n"})
    built = lab.build_project(rebuild=True)
    assert built.ok and places(built, "warnings") == [("fw/src/main.rs", 2)]


def test_a_failure_that_nothing_explains_shows_its_last_lines(lab):
    failed = builds(lab, "seq 100; exit 3").build_project()
    assert "status 3" in failed.text and failed.data["last_lines"][-2:] == ["99", "100"]


def test_a_person_accepts_the_command_and_each_other_target(lab, source):
    builds(lab, "make -C fw", build={"other_targets": "docs"}).allowed = set()
    assert "`make -C fw`" in lab.refuses("permission_needed", "build_project").seen
    assert not (lab.folder / "fw/main.o").exists()
    accepted = programs_of(lab.bench.config.boards["dut"])
    write_programs(lab.folder, [("dut", text) for text in accepted])
    assert lab.build_project(target="docs").ok
    asked = lab.refuses("permission_needed", "build_project", target="erase")
    assert "`make -C fw erase`" in asked.seen and "other_targets" in asked.next_step


@pytest.mark.parametrize("target", ["a; touch x", "$(touch x)", "CC=touch", "-fx", "../x", "a\nb"])
def test_a_target_is_only_a_name(lab, target):
    builds(lab, "make").refuses("bad_argument", "build_project", target=target)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ('"C:\\my tools\\make.exe" -j4', '"C:\\my tools\\make.exe" -j4 t -B'),
        ("west build -b x", "west build -b x -t t --pristine=always"),
        ("cd a && pio run", "cd a && pio run -e t -t clean && pio run -e t"),
        ("cmake --build b/{target}", "cmake --build b/t --clean-first"),
        ("make | tee log", None),
        ("cmake --build b -- -j4", None),
        ("./build.sh", None),
    ],
)
def test_where_a_tool_takes_its_target(command, expected):
    config = BuildConfig(command=command, target="d" if "{" in command else None)
    if expected:
        assert config.command_line("t", rebuild=True) == expected
    else:
        with pytest.raises(FirmhandError, match="not known"):
            config.command_line("t", rebuild=True)


STUBBORN = "setsid sh -c 'trap \"\" TERM; echo $$ > pid.new; mv pid.new pid; exec sleep 600' & wait"


def test_a_timeout_ends_the_whole_tree(lab):
    failed = builds(lab, STUBBORN, build={"timeout_s": 2}).build_project()
    assert "limit of 2 s" in failed.text and has_ended(lab.folder / "pid")


def test_a_program_that_ends_politely_has_still_timed_out(tmp_path):
    assert run_program("trap 'exit 0' TERM; sleep 600 & wait", tmp_path, 0.5).status is None


def test_one_build_at_a_time_leaves_the_probe_free_and_can_be_cancelled(lab, shell):
    builds(lab, f"echo >> runs; {STUBBORN}", shell)
    caller = Caller(allowed=frozenset(lab.allowed))
    first = lab.dispatcher.start("program_flash", {"build": True}, caller)
    eventually((lab.folder / "pid").exists)
    second = lab.dispatcher.start("build_project", {}, caller)
    assert lab.read_memory(at="0x20000000", length=4).ok
    for job in (second, first):
        job.cancelled.set()
        assert job.future.exception().code == "cancelled"
    assert has_ended(lab.folder / "pid") and (lab.folder / "runs").read_text() == "\n"


def test_the_edit_loop_never_passes_old_code_off_as_new(lab, source, start_sim):
    builds(lab, "make -C fw", sim := start_sim())
    assert lab.program_flash(build=True, expect="hello 1").ok
    edit(source, 'hello 1\\r\\n";', 'hello 2\\r\\n"')
    sim.control.clear_log()
    failed = lab.program_flash(build=True, expect="hello")
    assert not failed.ok and "main.c:4" in failed.text and "Nothing was flashed" in failed.text
    lab.refuses("stale_image", "program_flash")
    assert "`program_flash` refuses it" in lab.plan_flash().text
    assert lab.build_project(target="docs").ok
    lab.refuses("stale_image", "program_flash")
    assert not any(action.kind == "reset" for action in sim.control.log())
    assert "did not succeed" in lab.program_flash(image="fw/app.elf").text

    edit(source, '\\n" *text', '\\n"; *text')
    subprocess.run(["make", "-C", "fw"], cwd=lab.folder, check=True)
    assert "did not succeed" not in lab.plan_flash().text
    assert lab.program_flash(expect="hello 2").ok


def test_a_named_file_and_a_script_are_told_of_a_failed_build(lab, source, start_sim):
    builds(lab, "make -C fw app.hex", start_sim())
    assert "flash matches" in lab.program_flash(build=True).text
    edit(source, "hello 1", "hello 2")
    assert "NOT as since rebuilt" in lab.build_project().text
    assert "did not succeed" not in lab.program_flash(image="fw/app.hex").text
    edit(source, "int main", "int int main")
    assert not lab.build_project().ok
    assert "did not succeed" in lab.run_script(script="loadfile fw/app.elf").text
    (lab.folder / "fw/app.elf").unlink()  # as a linker does when it fails
    assert not lab.build_project().ok
    assert "did not succeed" in lab.program_flash(image="fw/app.hex").text


def test_gdb_is_told_that_it_has_loaded_what_a_failed_build_left(lab, source, start_sim):
    assert builds(lab, "make -C fw", start_sim()).build_project().ok
    with gdb_at(open_port(lab), lab.folder / "fw/app.elf") as gdb:
        assert "did not succeed" not in gdb("load", "monitor release")
        edit(source, "int main", "int int main")
        assert not lab.build_project().ok
        assert "did not succeed, so fw/app.elf may not be" in gdb("load", "stepi")
        assert "did not succeed" not in gdb(f"load {shell_firmware()}", "stepi")
    assert lab.timeline().text.count("did not succeed, so") == 1


def test_a_status_of_0_is_not_enough(lab, source):
    builds(lab, "absent-git describe; make -C fw 2>&1 | tee log", image="fw/app.hex")
    assert "there is no fw/app.hex" in lab.program_flash(build=True).text
    subprocess.run(["make", "-C", "fw", "app.hex"], cwd=lab.folder, check=True)
    os.utime(lab.folder / "fw/app.hex", (1, 1))
    assert lab.build_project().ok  # older, but the same code
    edit(source, "hello 1", "hello 2")
    assert "left fw/app.hex older than fw/app.elf" in lab.program_flash(build=True).text
    lab.refuses("stale_image", "program_flash")
    edit(source, "int main", "int int main")
    failed = lab.program_flash(build=True)
    assert failed.data["flash"] is None and "status was 0" in failed.text


def test_a_yes_flashes_the_image_that_was_asked_about(lab, source, start_sim):
    builds(lab, "echo >> runs && make -C fw", start_sim()).allowed = set()
    token = None
    for right in ("host", "flash"):
        asked = lab.refuses("permission_needed", "program_flash", build=True, answer=token)
        assert f"`{right}`" in asked.seen
        token = asked.details["token"]
    assert "The build ran" in asked.changed
    assert lab.program_flash(build=True, expect="hello 1", answer=token).ok
    assert (lab.folder / "runs").read_text() == "\n"
    lab.program_flash(build=True, answer=token)
    assert (lab.folder / "runs").read_text() == "\n\n"


def test_configure_stores_a_command(lab):
    lab.refuses("no_board", "build_project")
    lab.configure(chip="cortex_m")
    lab.refuses("no_build", "build_project")
    lab.configure(build="make -j4", target="app")
    assert lab.bench.config.boards["main"].build.programs == ["make -j4 app"]
    assert "{target}" in lab.refuses("bad_argument", "configure", build="./b {target}").seen
    lab.configure(build="")
    assert lab.bench.config.boards["main"].build is None
