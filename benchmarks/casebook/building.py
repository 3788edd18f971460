"""Build a case's firmware from a copy of its sources, in which nothing marks the bug."""

import hashlib

from filelock import FileLock

from tests.support.freertos import PORT, SOURCES, kernel_sources
from tests.support.toolchain import CACHE, COMMON, FIRMWARE, build_firmware

FLASH = 0x0800_0000
APPLICATION = 0x0800_4000
_SOURCES = FIRMWARE / "casebook"


def images(case):
    """Each ELF, by its name in the project."""
    edits = [*case.both, *case.bug]
    if case.program == "radio":
        folder = _written(_edited(edits, "radio", COMMON / "startup.c"))
        uart = {"microbit": "uart_nrf51.c"}.get(case.board, "uart_mps2.c")
        sources = [*folder.glob("*.c"), COMMON / "print.c", COMMON / "boards" / uart]
        return {"app.elf": build_firmware(sources, case.board, case.optimise, own_startup=True)}
    if case.group != "bootloader":
        return {"app.elf": _build(case, case.program, edits)}
    of_loader = [[n.removeprefix("boot/"), *e] for n, *e in edits if n.startswith("boot/")]
    moved = ["link.ld", f"ORIGIN = 0x{FLASH:08x}", f"ORIGIN = 0x{APPLICATION:08x}"]
    of_application = [moved, *(edit for edit in edits if not edit[0].startswith("boot/"))]
    return {
        "boot.elf": _build(case, "bootloader", of_loader),
        "app.elf": _build(case, case.program, of_application),
    }


def _build(case, program, edits):
    files = _edited(edits, program, *(_SOURCES / "platform").iterdir())
    headers = _written({name: text for name, text in files.items() if name.endswith(".h")})
    # Each in a folder of its own, so that cases share the objects of the files that they leave be.
    paths = {name: _written({name: text}) / name for name, text in sorted(files.items())}
    sources = [path for path in paths.values() if path.suffix in (".c", ".cpp")]
    flags = ["-fno-exceptions", f"-I{headers}"]
    if program == "tasks":
        kernel = kernel_sources()
        sources += [kernel / name for name in (*SOURCES, f"{PORT}/port.c")]
        flags += [f"-I{each}" for each in (kernel / "include", kernel / PORT)]
    script = paths["link.ld"]
    return build_firmware(
        sources, case.board, case.optimise, flags, "gcc", script, own_startup=True
    )


def _edited(edits, program, *others):
    files = {p.name: p.read_text("utf-8") for p in (*others, *(_SOURCES / program).iterdir())}
    for name, old, new in edits:
        assert files[name].count(old) == 1, f"{name} must hold {old!r} once"
        files[name] = files[name].replace(old, new)
    return files


def _written(files):
    folder = CACHE / hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:20] / "src"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name("lock")):
        if not folder.exists():
            (unfinished := folder.with_name("unfinished")).mkdir(exist_ok=True)
            for name, text in files.items():
                (unfinished / name).write_text(text, "utf-8")
            unfinished.rename(folder)
    return folder
