"""Find every build in a folder. CMake and west have a file of their own."""

import configparser
import functools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from firmhand.agents.setup.builds import Build, Reader, by_command, run_in, word
from firmhand.agents.setup.cmake import cmake
from firmhand.agents.setup.folder import Folder, is_firmware, text_of
from firmhand.formats.keil.projects import read_targets
from firmhand.formats.keil.xml import read_xml
from firmhand.model.toml_text import toml_document

_ST_BOARD = re.compile(r"(?:stm32|_)((?:[cfghlu]\d|w[bl])\w\w[a-z][0-9a-z])(?![a-z]{2})", re.I)
_OTHER_BOARD = re.compile(r"nrf5\d{4}|rp2040|rp2350", re.I)


def _make(folder: Folder, makefile: Path) -> Iterator[Build]:
    text, place = text_of(makefile), makefile.parent
    if "CMAKE generated file" in text[:200] or (place.parent / ".cproject").is_file():
        return
    command = "make" if place == folder.root else f"make -C {word(folder.shown(place))}"
    values = re.findall(r"^(TARGET|BUILD_DIR)\s*[:?]?=\s*([\w./-]+)\s*$", text, re.MULTILINE)
    named = dict(values)
    if len(values) == len(named) == 2 and "$(BUILD_DIR)/$(TARGET).elf" in text:  # as CubeMX's
        elf = place / named["BUILD_DIR"] / f"{named['TARGET']}.elf"
        yield by_command(command, makefile, elf, names_its_elf=True)
    else:
        yield by_command(command, makefile, place)


def _keil(folder: Folder, project: Path) -> Iterator[Build]:
    for target in read_targets(project):
        path = folder.shown(project)
        if target.unsuitable:
            folder.notes.append(f'The target "{target.name}" of {path} {target.unsuitable}.')
            continue
        settings = {"keil_project": path, "target": target.name}
        name = f"{path}:{target.name}"
        yield Build(name, project, settings, target.output, True, target.device, None, target.pack)


def _cube_ide(folder: Folder, project: Path) -> Iterator[Build]:
    for configuration in read_xml(project, "cproject").iterfind(".//configuration[@artifactName]"):
        output = project.parent / configuration.attrib["name"]
        chips = [
            option.get("value")
            for option in configuration.iter("option")
            if option.get("superClass", "").endswith(".target_mcu")
        ]
        command = f"make -C {word(folder.shown(output))} all"
        is_ready = (output / "makefile").is_file()
        yield Build(
            command,
            project,
            {"command": command} if is_ready else {},
            output,
            chip=next(iter(chips), None),
            obstacle="" if is_ready else "Build once in the IDE, which writes the makefile.",
        )


def _platformio(folder: Folder, file: Path) -> Iterator[Build]:
    ini = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        ini.read_string(text_of(file))
    except configparser.Error as error:
        raise ValueError(error.message.splitlines()[0]) from None

    def names(section: str, key: str) -> list[str]:
        return re.findall(r"[^,\s]+", ini.get(section, key, fallback=""))

    @functools.cache
    def own(section: str, key: str) -> str | None:
        inherited = (own(parent, key) for parent in reversed(names(section, "extends")))
        return ini.get(section, key, fallback=None) or next(filter(None, inherited), None)

    @functools.cache
    def value(section: str, key: str) -> str:
        text = own(section, key) or own("env", key) or ""
        text = text.strip("\"'")
        return re.sub(r"\$\{([^.}]+)\.([^}]+)\}", lambda named: value(*named.groups()), text)

    place = file.parent
    command = "pio run" if place == folder.root else f"pio run -d {word(folder.shown(place))}"
    outputs = place / ini.get("platformio", "build_dir", fallback=".pio/build")
    every = [name.removeprefix("env:") for name in ini.sections() if name.startswith("env:")]
    for name in dict.fromkeys(names("platformio", "default_envs") or every):
        section = f"env:{name}"
        if value(section, "platform") != "native":
            speed = value(section, "monitor_speed")
            yield Build(
                f"{command} -e {word(name)}",
                file,
                {"command": command, "target": name},
                outputs / name / "firmware.elf",
                names_its_elf=True,
                chip=value(section, "board_build.mcu") or _chip_of(value(section, "board"), place),
                baud=int(speed) if speed.isdecimal() else None,
            )


def _chip_of(board: str, place: Path) -> str | None:
    """By PlatformIO's own description of the board, or else by a part number in its name."""
    core = Path(os.environ.get("PLATFORMIO_CORE_DIR") or Path.home() / ".platformio")
    for boards in (place / "boards", core / "boards", *sorted(core.glob("platforms/*/boards"))):
        if text := text_of(boards / f"{board}.json"):
            return str(json.loads(text)["build"]["mcu"])
    if found := _ST_BOARD.search(board):
        return f"STM32{found[1].upper()}"
    return found[0] if (found := _OTHER_BOARD.search(board)) else None


def cargo_settings(place: Path) -> Path:
    older = place / ".cargo" / "config"
    return older if older.is_file() else older.with_suffix(".toml")


def _cargo(folder: Folder, manifest: Path) -> Iterator[Build]:
    place, crate = manifest.parent, toml_document(text_of(manifest))
    build = toml_document(text_of(cargo_settings(place))).get("build", {})
    outputs = place / build.get("target-dir", "target")
    has_default = isinstance(build.get("target"), str)
    triples = [build["target"]] if has_default else [each.name for each in outputs.glob("thumb*")]
    programs = [each["name"] for each in crate.get("bin", [])]
    programs = programs or [each.stem for each in sorted(place.glob("src/bin/*.rs"))]
    if "package" in crate and "bin" not in crate and (place / "src" / "main.rs").is_file():
        programs.append(crate["package"]["name"])
    for triple in triples:
        for profile, flag in (("debug", ""), ("release", " --release")):
            output, is_named = outputs / triple / profile, len(programs) == 1
            if flag and not any(map(is_firmware, output.glob("*"))):
                continue
            command = f"cargo build{flag}" + ("" if has_default else f" --target {word(triple)}")
            yield by_command(
                run_in(folder, place, command),
                manifest,
                output / programs[0] if is_named else output,
                names_its_elf=is_named,
            )


def find_builds(folder: Folder) -> list[Build]:
    nesting: dict[str, Reader] = {
        "cmakelists.txt": cmake,
        "makefile": _make,
        "gnumakefile": _make,
        "cargo.toml": _cargo,
    }
    whole: dict[str, Reader] = {
        "platformio.ini": _platformio,
        ".cproject": _cube_ide,
        "*.uvproj*": _keil,
    }
    files = [(path, reader) for name, reader in whole.items() for path in folder.named(name)]
    files += [(path, nesting[path.name.lower()]) for path in folder.named(*nesting)]
    builds: list[Build] = []
    for path, reader in files:
        is_part = path.name.lower() in nesting and any(
            each.source.parent in path.parent.parents for each in builds
        )
        if not is_part and path.suffix.lower() != ".bak":
            with folder.reading(path):
                builds += list(reader(folder, path))
    return list({build.name: build for build in builds}.values())


def programs_of(folder: Folder, build: Build, builds: list[Build]) -> list[Path]:
    """Those that it has made. One in another build's more particular place is that one's."""
    if build.names_its_elf:
        return [build.output] if is_firmware(build.output) else []
    inner = [each.output for each in builds if build.output in each.output.parents]
    return [
        path
        for path in folder.programs
        if path.is_relative_to(build.output) and not any(map(path.is_relative_to, inner))
    ]
