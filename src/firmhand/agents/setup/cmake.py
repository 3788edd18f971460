"""CMake, with and without presets, and Zephyr's west on top of it."""

import functools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from firmhand.agents.setup.builds import Build, by_command, run_in, word
from firmhand.agents.setup.folder import Folder, text_of

_MAX_INCLUDES = 32


def cmake(folder: Folder, lists: Path) -> Iterator[Build]:
    if re.search(r"find_package\s*\(\s*Zephyr\b", text_of(lists), re.IGNORECASE):
        yield from _west(folder, lists)
        return
    place = lists.parent
    presets = dict(_presets(place))
    for name, output in presets.items():
        steps = f"cmake --preset {word(name)} && cmake --build {_from(place, output)}"
        yield by_command(run_in(folder, place, steps), lists, output)
    configured = _configured(folder, place)
    for output in configured:
        if output not in presets.values():
            yield by_command(f"cmake --build {word(folder.shown(output))}", lists, output)
    if presets or configured:
        return
    toolchains = [
        f" -DCMAKE_TOOLCHAIN_FILE={_from(place, path)}"
        for path in folder.named("*.cmake")
        if re.search(r"set\s*\(\s*CMAKE_SYSTEM_NAME\s+\"?Generic", text_of(path), re.IGNORECASE)
        and path.name not in text_of(lists)
    ]
    for option in toolchains or [""]:
        steps = f"cmake -B build{option} && cmake --build build"
        yield by_command(run_in(folder, place, steps), lists, place / "build")


def _from(place: Path, path: Path) -> str:
    return word(Path(os.path.relpath(path, place)).as_posix())


def _cached(output: Path, name: str) -> str | None:
    found = re.search(rf"^{name}:\w+=(.+)", text_of(output / "CMakeCache.txt"), re.MULTILINE)
    return found[1].strip() if found else None


def _configured(folder: Folder, place: Path) -> list[Path]:
    """Its build folders, without those that a build has made for its own parts."""
    every = folder.cmake_builds
    outer = [each for each in every if not any(other in each.parents for other in every)]
    return [
        each
        for each in outer
        if each.is_relative_to(place) or Path(_cached(each, "CMAKE_HOME_DIRECTORY") or "") == place
    ]


def _presets(place: Path) -> Iterator[tuple[str, Path]]:
    files = [place / "CMakePresets.json", place / "CMakeUserPresets.json"]
    presets: dict[str, dict[str, Any]] = {}
    for file in files:
        document = json.loads(text_of(file) or "{}")
        presets |= {each["name"]: each for each in document.get("configurePresets", [])}
        files += [file.parent / name for name in document.get("include", [])]
        del files[_MAX_INCLUDES:]

    @functools.cache  # presets that share their parents would be visited again by each way
    def inherited(name: str) -> str | None:
        parents = presets[name].get("inherits", [])
        folders = map(inherited, [parents] if isinstance(parents, str) else parents)
        return presets[name].get("binaryDir") or next(filter(None, folders), None)

    for name, preset in presets.items():
        if not preset.get("hidden"):
            output = inherited(name) or "."
            for macro, value in {
                "sourceDir": place,
                "sourceParentDir": place.parent,
                "sourceDirName": place.name,
                "presetName": name,
            }.items():
                output = output.replace(f"${{{macro}}}", str(value))
            yield name, Path(os.path.normpath(place / output))


def _west(folder: Folder, lists: Path) -> Iterator[Build]:
    place = lists.parent
    outputs = [
        *_configured(folder, place),
        *(
            each
            for each in folder.cmake_builds
            if each.parent == folder.root
            and not each.is_relative_to(place)
            and Path(_cached(each, "APP_DIR") or "") == place
        ),
    ]
    for output in outputs:
        # Sysbuild gives the application and its bootloader a folder each.
        domain = re.search(r"^default:\s*(\S+)", text_of(output / "domains.yaml"), re.MULTILINE)
        made = output / (domain[1] if domain else "") / "zephyr"
        options = dict(re.findall(r'^CONFIG_(\w+)="(.+)"', text_of(made / ".config"), re.MULTILINE))
        board = _cached(output, "CACHED_BOARD") or options.get("BOARD_TARGET")
        words = ["west build", *([f"-b {word(board)}"] if board else [])]
        words += [f"-d {word(folder.shown(output))}", *(["--sysbuild"] if domain else [])]
        yield by_command(
            " ".join(words + ([] if place == folder.root else [word(folder.shown(place))])),
            lists,
            made / f"{options.get('KERNEL_BIN_NAME', 'zephyr')}.elf",
            names_its_elf=True,
            chip=options.get("SOC") if options.get("ARCH", "arm") == "arm" else None,
            chip_source=made / ".config",
        )
    if not outputs:
        first = "Run `west build -b BOARD` once, which settles the board and the chip."
        yield Build(run_in(folder, place, "west build"), lists, {}, place / "build", obstacle=first)
