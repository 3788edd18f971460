"""Firmware that shares nothing with firmware/common, built as users' projects are."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.programs import need, unavailable
from tests.support.toolchain import BOARDS, FIRMWARE, cached, compile_source, gcc

VENDOR = FIRMWARE / "cases" / "vendor"
RUST = FIRMWARE / "cases" / "rust"
BUILTINS = RUST / "compiler_builtins.rs"


@dataclass(frozen=True)
class Project:
    board: str
    flags: str
    compiler: str = "gcc"  # Clang links with lld
    sources: tuple = ("app.c",)
    strip: str = ""  # options for objcopy

    def build(self, case):
        target = ["-mthumb", *BOARDS[self.board][0].split()]
        options = [*target, "-ffunction-sections", "-fdata-sections", *self.flags.split()]
        objects = [
            compile_source(
                VENDOR / name,
                [*options, *([f"-DCHOSEN={case}"] if name == "app.c" else [])],
                self.compiler,
            )
            for name in ("startup.S", *self.sources)
        ]
        elf = self.link(objects, options)
        if self.strip:
            objcopy = ["sh", "-c", f'{gcc("objcopy")} {self.strip} "$0" "$2"', elf]
            return cached([need("env"), *objcopy], [elf], "stripped.elf")
        return elf

    def link(self, objects, options):
        script = VENDOR / "flash.ld"
        start = 0x08000000 if self.board == "stm32f103" else 0
        if self.compiler == "clang":
            folders = [_library(options, name).rpartition("/")[0] for name in ("libc", "libgcc")]
            command = [need("ld.lld", "lld"), f"--defsym=ROM_START={start}", "--gc-sections"]
            command += [*objects, *(f"-L{folder}" for folder in folders)]
            command += ["-lc_nano", "-lnosys", "-lgcc"]
        else:
            is_cpp = any(name.endswith(".cpp") for name in self.sources)
            command = [gcc("g++" if is_cpp else "gcc"), *options, "--specs=nosys.specs", *objects]
            command += [] if is_cpp else ["--specs=nano.specs"]  # which cannot throw
            command += ["-nostartfiles", f"-Wl,--gc-sections,--defsym=ROM_START={start}"]
        return cached([*command, f"-T{script}"], [script], "app.elf")


def _library(options, name):
    query = [gcc("gcc"), *(o for o in options if o.startswith("-m")), f"-print-file-name={name}.a"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()


class RustProject(Project):
    """Debian has no Rust library for Cortex-M, but has its source, so `core` is built here."""

    def build(self, case):
        rustc = need("/usr/bin/rustc", "rustc rust-src")
        core_source = Path("/usr/lib/rustlib/src/rust/library/core/src/lib.rs")
        if not core_source.exists():
            unavailable("Rust's source is missing: sudo apt-get install rust-src")
        command = [need("env"), "RUSTC_BOOTSTRAP=1", rustc, "--target=thumbv7m-none-eabi", "-g"]
        command += ["--edition=2021", "--crate-type=rlib", "--cap-lints=allow"]
        libraries = []
        for name, source in (("core", core_source), ("compiler_builtins", BUILTINS)):
            words = [*command, "-Copt-level=1", f"--crate-name={name}", source]
            library = cached(words, [source], f"lib{name}.rlib")
            command += [f"--extern={name}={library}", f"-L{library.parent}"]
            libraries.append(library)
        words = [*command, *self.flags.split(), f"--cfg={case}", RUST / "app.rs"]
        application = cached(words, [RUST / "app.rs"], "libapp.rlib")
        options = ["-mthumb", *BOARDS[self.board][0].split()]
        startup = compile_source(VENDOR / "startup.S", options, "gcc")
        return self.link([startup, application, *libraries], options)
