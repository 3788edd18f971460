"""The board's software: taken once from Debian's packages, of which none is installed."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from firmhand.sim.errors import SimulatorError
from firmhand.sim.linux.programs import run

_FORMAT = 1
_KERNEL_METAPACKAGE = "linux-image-cloud-amd64"
_PACKAGES = ("u-boot-qemu", "busybox-static", "bash-static")
_PLACES = {
    "rom": "usr/lib/u-boot/qemu-x86/u-boot.rom",
    "kernel": "boot/vmlinuz-*",
    "busybox": "**/bin/busybox",
    "bash": "**/bin/bash-static",
}


@dataclass(frozen=True)
class Parts:
    rom: Path
    kernel: Path
    busybox: Path
    bash: Path


def default_cache() -> Path:
    folder = os.environ.get("FIRMHAND_SIM_CACHE")
    return Path(folder) if folder else platformdirs.user_cache_path("firmhand", appauthor=False)


def fetch_parts(cache: Path) -> Parts:
    cache = cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / f"linux-{_FORMAT}"
    with FileLock(cache / "linux.lock"):
        if not all((folder / name).is_file() for name in _PLACES):
            folder.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as work:
                unpacked = _unpack_packages(Path(work))
                for name, pattern in _PLACES.items():
                    next(unpacked.glob(pattern)).replace(folder / name)
    return Parts(**{name: folder / name for name in _PLACES})


def _unpack_packages(work: Path) -> Path:
    if not shutil.which("apt-get"):
        raise SimulatorError("The Linux board is made of Debian's packages, so it needs Debian.")
    (work / "lists" / "partial").mkdir(parents=True)
    (work / "status").touch()
    # Lists of our own need no root, and hold the guest's architecture whatever the host's is.
    settings = {
        "Dir::State::lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::Cache": work,
        "APT::Architecture": "amd64",
        "APT::Architectures": "amd64",
        "Acquire::Languages": "none",
    }
    options = [f"--option={name}={value}" for name, value in settings.items()]
    run("apt-get", *options, "--quiet", "update", cwd=work)
    wanted = run("apt-cache", *options, "depends", _KERNEL_METAPACKAGE, cwd=work).decode()
    if not (kernel := re.search(r"Depends: (linux-image-\S+)", wanted)):
        raise SimulatorError(f"apt finds no kernel for the Linux board in {_KERNEL_METAPACKAGE}.")
    run("apt-get", *options, "--quiet", "download", kernel[1], *_PACKAGES, cwd=work)
    for package in work.glob("*.deb"):
        run("dpkg-deb", "--extract", package, "unpacked", cwd=work)
    return work / "unpacked"
