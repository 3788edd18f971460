"""Settle a board's settings from what was given, what was found and what a person answers."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from firmhand import system
from firmhand.agents.setup.builds import Build
from firmhand.agents.setup.chips import NOT_CORTEX_M, find_chips
from firmhand.agents.setup.devices import lasting_name, ports_of
from firmhand.agents.setup.folder import Folder
from firmhand.agents.setup.toolchains import find_builds, programs_of
from firmhand.client import Client
from firmhand.config.build import BuildConfig
from firmhand.config.project import BoardConfig
from firmhand.formats.keil.packs import installed_pack
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import GENERIC_CHIP, ChipMatch

_LISTED = 12
_GIVEN = "as given to `firmhand init`"
_CHOSEN = "as chosen"


class Person(Protocol):
    def choose(self, question: str, choices: list[str]) -> int | None: ...

    def drives_actuators(self) -> bool: ...


@dataclass
class Findings:
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # by key, what to do about it
    notes: list[str] = field(default_factory=list)

    def set(self, key: str, value: Any, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason


def _is_same(build: Build, stated: BuildConfig) -> bool:
    return bool(build.settings) and build.settings.items() <= stated.model_dump().items()


@dataclass
class Survey:
    project: Path
    before: BoardConfig
    others: list[BoardConfig]
    given: Mapping[str, Any]
    open_keys: set[str]  # those to look for
    daemon: Client
    person: Person | None
    found: Findings = field(default_factory=Findings)

    def run(self) -> Findings:
        for key, value in self.given.items():
            if key in ("probe", "console", "baud", "elf"):
                self.found.set(key, value, _GIVEN)
        builds = self._build() if self.open_keys or self.given.keys() & {"build"} else []
        if "elf" in self.open_keys:
            self._elf(builds)
        if "chip" in self.given:
            self._use_chip(self.given["chip"], _GIVEN, builds)
        elif "chip" in self.open_keys:
            self._chip(builds)
        if "probe" in self.open_keys:
            self._probe()
        if "console" in self.open_keys:
            self._console()
        for key in self.found.missing.keys() & self.before.model_fields_set - self.given.keys():
            self.found.set(key, "", "it was that of the former build")
        if self.before.build and "build" in self.found.settings:
            kept = self.before.build.model_dump(
                include={"encoding", "timeout_s"}, exclude_unset=True
            )
            self.found.settings["build"] = self.found.settings["build"] | kept
        if self.open_keys:
            self.found.notes += self._folder.notes
        return self.found

    @cached_property
    def _folder(self) -> Folder:
        return Folder(self.project)

    @cached_property
    def _builds(self) -> list[Build]:
        return find_builds(self._folder)

    @cached_property
    def _attached(self) -> Any:
        attached = self.daemon.call("discover").data
        self.found.notes += [f"Could not list {problem}" for problem in attached["problems"]]
        return attached

    def _pick(self, key: str, choices: Mapping[str, str], *, is_sure: bool = True) -> str | None:
        """`choices` describes each value. Unless there is just one, only a person picks."""
        if len(choices) == 1 and is_sure:
            return next(iter(choices))
        rows = [f"{value} ({about})" for value, about in choices.items()]
        if self.person and (index := self.person.choose(f"Which {key}?", rows)) is not None:
            return list(choices)[index]
        more = f"; and {len(rows) - _LISTED} more" if len(rows) > _LISTED else ""
        self.found.missing[key] = f"choose with --{key}: {'; '.join(rows[:_LISTED])}{more}"
        return None

    def _build(self) -> list[Build]:
        """Those still in question."""
        builds = {each.name: each for each in self._builds}
        if command := self.given.get("build"):
            self.found.set("build", {"command": command}, _GIVEN)
            if command not in builds:
                return []
            if self.before.build and not _is_same(builds[command], self.before.build):
                # Or the former build's program would be flashed, as if it were this one's.
                renewed = {"elf", *(["chip"] if builds[command].chip else [])}
                self.open_keys |= renewed - self.given.keys()
            return self._use_build(builds[command], _GIVEN)
        if stated := self.before.build:
            return [each for each in self._builds if _is_same(each, stated)]
        if not builds:
            self.found.missing["build"] = "no build files were found; give a command as --build"
            return []
        used = [each for each in self._builds if programs_of(self._folder, each, self._builds)]
        if len(builds) > 1 and len(used) == 1:
            reason = f"the only one of {len(builds)} builds that has made firmware"
            return self._use_build(used[0], reason)
        sources = {name: self._folder.shown(each.source) for name, each in builds.items()}
        if name := self._pick("build", sources):
            return self._use_build(builds[name], f"from {sources[name]}")
        return self._builds

    def _use_build(self, build: Build, reason: str) -> list[Build]:
        if build.settings:
            self.found.set("build", build.settings, reason)
        elif "build" not in self.given:
            self.found.missing["build"] = f"{build.obstacle} Then run `firmhand init` again"
        if build.baud and "baud" not in {*self.given, *self.before.model_fields_set}:
            self.found.set("baud", build.baud, f"from {self._folder.shown(build.source)}")
        return [build]

    def _elf(self, builds: list[Build]) -> None:
        folder, every = self._folder, self._builds
        made = [path for each in builds or every for path in programs_of(folder, each, every)]
        # A build may put its program where its files do not tell.
        claimed = {path for each in every for path in programs_of(folder, each, every)}
        strays = [path for path in folder.programs if path not in claimed]
        programs = made if builds and made else [*made, *strays]
        about = {folder.shown(path): f"{path.stat().st_size:,} bytes" for path in programs}
        is_named = len(builds) == 1 and builds[0].names_its_elf
        if is_named and not made:
            about[folder.shown(builds[0].output)] = "not built yet"
        if not about:
            self.found.missing["elf"] = "no Arm firmware was found; build it, or give --elf"
        elif elf := self._pick("elf", about, is_sure=len(builds) <= 1):
            sure = "what the build makes" if is_named or made else "the only firmware found"
            self.found.set("elf", elf, _CHOSEN if len(about) > 1 else sure)

    def _chip(self, builds: list[Build]) -> None:
        chips = find_chips(self._folder, builds)
        sources = {name: f"from {self._folder.shown(path)}" for name, path in chips.items()}
        if not chips:
            self.found.missing["chip"] = "no file names it; give its part number as --chip"
        elif chip := self._pick("chip", sources):
            self._use_chip(chip, sources[chip], builds)

    def _use_chip(self, chip: str, reason: str, builds: list[Build]) -> None:
        if NOT_CORTEX_M.match(chip):
            self.found.missing["chip"] = f"{chip} is no Cortex-M, so only its console can be used"
            self.open_keys.discard("probe")
            return
        answer = self.daemon.call("discover", kind="chips", query=chip)
        match = ChipMatch(**answer.data["chip"])
        self.found.set("chip", chip, reason)
        if match.exact or self.before.pack or self.before.flm or self.before.backend != "pyocd":
            return
        encoding = system.build_log_encoding(of_uv4=True)
        packs = (each.keil_pack for each in builds if each.chip == chip)
        if pack := installed_pack(next(packs, ""), system.find_uv4(), encoding):
            self.found.set("pack", self._folder.shown(pack), "as Keil has installed it")
        elif match.can_debug:
            self.found.notes.append(answer.text.splitlines()[0])
        elif "chip" in self.given:
            raise FirmhandError("unknown_chip", answer.text.splitlines()[0])
        else:
            self.found.set("chip", GENERIC_CHIP, f"in place of {chip}, {reason}")
            self.found.notes.append(
                f"{chip} is not known, so it can be debugged but not flashed. Run `firmhand pack "
                f"install {chip}`, then `firmhand init --chip {chip}`."
            )

    def _probe(self) -> None:
        taken = [board.probe.lower() for board in self.others if board.probe]
        probes = {
            probe["id"]: probe["description"]
            for probe in self._attached["probes"]
            if not any(each in probe["id"].lower() for each in taken)
        }
        if not probes:
            self.found.missing["probe"] = (
                "none was found; plug one in, or start a simulated one with `firmhand sim`"
            )
        elif probe := self._pick("probe", probes, is_sure=not self._has_unnamed_probe):
            self.found.set("probe", probe, probes[probe])

    @property
    def _has_unnamed_probe(self) -> bool:
        """Another board takes whichever is attached, so that one may be spoken for."""
        return any(board.chip and not board.probe for board in self.others)

    def _console(self) -> None:
        taken = {board.console_identity for board in self.others}
        free = [
            port
            for port in self._attached["ports"]
            if port["usb"]
            and taken.isdisjoint({os.path.realpath(port["device"]), port["device"].lower()})
        ]
        own = ports_of(self.found.settings.get("probe") or self.before.probe or "", free)
        ports = {lasting_name(port): port["description"] for port in own or free}
        if not ports:
            self.found.missing["console"] = (
                "no USB serial port was found; give --console a port, or the tcp://HOST:PORT of "
                "ser2net or a simulator"
            )
        # Any other port may be another device's, which opening it could reset.
        elif console := self._pick("console", ports, is_sure=bool(own)):
            self.found.set("console", console, "the probe's own port" if own else _CHOSEN)
