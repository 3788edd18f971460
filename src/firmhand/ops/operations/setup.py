"""configure"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from firmhand.bench.svds import read_svd_file
from firmhand.config.editing import as_toml, update_entry
from firmhand.config.paths import PROJECT_FILE
from firmhand.config.project import FIRST_BOARD, BoardConfig
from firmhand.config.values import AnyCase, OneOrMany
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import GENERIC_CHIP, Backend
from firmhand.model.text import count, printable
from firmhand.ops.arguments import Count, Length, bad_argument, doc
from firmhand.ops.building.settings import build_settings, is_a_new_device, keil_notes
from firmhand.ops.call import Call, application_start
from firmhand.ops.mcu.chips import ChipName, chip_settings, look_up
from firmhand.ops.registry import Result, operation


@dataclass(frozen=True)
class Configured(Result):
    board: str
    settings: dict[str, Any]
    notes: list[str]

    def text(self) -> str:
        shown = dict(self.settings)
        if ram := shown.get("ram"):
            shown["ram"] = f"0x{ram['at']:08x}:0x{ram['length']:x}"
        settings = ", ".join(
            f"{key} = {value if isinstance(value, str) else as_toml(value)}"
            for key, value in shown.items()
            if value is not None
        )
        removed = ", ".join(f"no {key}" for key, value in shown.items() if value is None)
        settings = ", ".join(filter(None, [settings, removed]))
        return "\n".join([f"Saved {self.board} in {PROJECT_FILE}: {settings}", *self.notes])


@operation(Effect.CONTROL, edits_project=True)
def configure(
    call: Call,
    board: Annotated[str | None, doc("A new name adds a board.")] = None,
    *,
    chip: Annotated[ChipName | None, doc('A part number, or "cortex_m" for any core.')] = None,
    probe: Annotated[str | None, doc("An id from `discover`.")] = None,
    backend: Annotated[Backend | None, AnyCase, doc("Default pyocd.")] = None,
    elf: Annotated[
        list[str] | None, OneOrMany, doc("The ELF; or several, application last.")
    ] = None,
    image: Annotated[str | None, doc("What to flash, if not the ELF.")] = None,
    svd: Annotated[str | None, doc("If pyOCD has none for the chip.")] = None,
    pack: Annotated[str | None, doc("A CMSIS pack that has the chip.")] = None,
    flm: Annotated[list[str] | None, OneOrMany, doc("Its flash algorithms; needs `ram`.")] = None,
    ram: Annotated[str | None, doc("Such as 0x20000000:20K.")] = None,
    core: Annotated[Count | None, doc("Which one, in a multi-core chip.")] = None,
    build: Annotated[str | None, doc("A command, such as make.")] = None,
    keil_project: Annotated[str | None, doc("Sets chip, elf and build.")] = None,
    target: Annotated[str | None, doc("The Keil target.")] = None,
    uv4: Annotated[str | None, doc("Path of UV4.exe.")] = None,
    crystal_hz: Annotated[Length | None, doc("For clock checks.")] = None,
    console: Annotated[
        str | None, doc("A serial port, or tcp, telnet or rfc2217://HOST:PORT.")
    ] = None,
    baud: Annotated[Length | None, doc("Default 115200.")] = None,
    login_user: Annotated[str | None, doc("Makes it a Linux board.")] = None,
    login_password_env: Annotated[str | None, doc("A variable's name, never the password.")] = None,
    wire: Annotated[Literal["swd", "jtag"] | None, AnyCase, doc("Default swd.")] = None,
    clock_hz: Annotated[Length | None, doc("The SWD or JTAG clock.")] = None,
    actuators: Annotated[
        bool | None, doc("True if stopping the core can hurt: motors, heaters. Cannot be unset.")
    ] = None,
    instrument: Annotated[str | None, doc("A name, in place of `board`.")] = None,
    kind: Annotated[
        Literal["scpi", "sigrok", "pin-monitor"] | None, AnyCase, doc("The instrument's.")
    ] = None,
    address: Annotated[str | None, doc("Its VISA address, port or sigrok driver.")] = None,
) -> Configured:
    """Add or change a board or an instrument in firmhand.toml. An empty string removes a
    setting."""
    bench = call.bench
    if (instrument and board) or (not instrument and (kind or address)):
        raise bad_argument("`kind` and `address` go with `instrument`, and that with no `board`.")
    name = instrument or board or (bench.board(None).name if bench.boards else FIRST_BOARD)
    bench.claims.check(name, call.caller.name)
    before = bench.config.boards.get(name, BoardConfig())
    if before.actuators and actuators is False:
        raise FirmhandError(
            "denied",
            "`configure` never loosens a restriction, and `actuators` is one.",
            f"Tell your user, who can edit {PROJECT_FILE}.",
        )
    building = build_settings(call, before, build, keil_project, target, uv4)
    keil = building.keil
    is_defined = bool(pack or flm or ram)
    chip_is_from_keil = keil is not None and chip is None and is_a_new_device(call, before, keil)
    if keil and chip_is_from_keil:
        chip = keil.device
        if building.pack and not is_defined and not look_up(chip)[0].exact:
            pack = str(building.pack)
        elif not is_defined and before.pack and before.build and before.build.keil_project:
            pack = ""  # it was the previous device's
    try:
        of_chip, notes = chip_settings(call, before, chip, pack, flm, ram, backend)
    except FirmhandError as error:
        if not chip_is_from_keil or is_defined:
            raise
        # The project vouches for the name, so that it is not known stops nothing else.
        then = f"`chip` is {GENERIC_CHIP} until you set it to {chip} with its pack."
        of_chip = {"chip": GENERIC_CHIP, "pack": "" if before.pack else None}
        notes = [f"{error.seen} {printable(then)}"]
    notes += [*(keil_notes(keil, before) if keil else []), *building.notes]
    if keil and elf is None:
        elf = [*(str(bench.project / each) for each in before.elf[:-1]), str(keil.output)]
    if svd and call.path(svd).exists():
        device = read_svd_file(call.path(svd))
        notes.append(f"The SVD describes {count(len(device.peripherals), 'peripheral')}.")
    elves = [_in_project(call, each, notes) for each in elf or [] if each]
    given = {
        **of_chip,
        "core": core,
        "backend": backend,
        "probe": probe,
        "wire": wire,
        "clock_hz": clock_hz,
        "elf": None if elf is None else elves[0] if len(elves) == 1 else elves or "",
        "image": image and _in_project(call, image, notes),
        "svd": svd and _in_project(call, svd, notes),
        "build": building.table,
        "crystal_hz": crystal_hz,
        "console": console,
        "baud": baud,
        "login_user": login_user,
        "login_password_env": login_password_env,
        "actuators": actuators,
        "kind": kind,
        "address": address,
    }
    settings = {key: value for key, value in given.items() if value is not None}
    if not settings:
        raise bad_argument("Give at least one setting.", '`status` with show="config" lists them.')
    if name in bench.boards:
        application_start(call, bench.boards[name])  # noted before another `elf` hides it
    with bench.editing:
        update_entry(bench.project_file, "instruments" if instrument else "boards", name, settings)
    bench.refresh()
    call.policy.notice(bench.config)
    entry = bench.config.instruments[name] if instrument else bench.config.boards[name]
    saved = entry.model_dump(mode="json", include=set(settings))
    if len(saved.get("elf", ())) == 1:
        (saved["elf"],) = saved["elf"]
    if saved.get("build"):
        saved["build"] = building.table
    return Configured(name, saved, notes)


def _in_project(call: Call, text: str, notes: list[str]) -> str:
    path = call.path(text)
    if not path.is_file():
        notes.append(f"{printable(call.shown(path))} does not exist yet.")
    return call.shown(path)
