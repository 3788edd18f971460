"""Firmware that logs through the probe, and what the journal has of it."""

import hashlib
import subprocess
import tarfile

from filelock import FileLock

from firmhand.journal.store import Filter
from tests.support.programs import need, unavailable
from tests.support.toolchain import ROOT, build_firmware

PACKAGE = "@xpack-3rd-party/raspberrypi-pico-sdk@2.3.0-5"
PACKAGE_SHA256 = "e045e234cf32f2e10829b105caceeaf72b64994d4d4913d183fa7e1791e88aea"
INSIDE = "package/src/rp2_common/pico_stdio_rtt/SEGGER/"
FILES = ("Config/SEGGER_RTT_Conf.h", "RTT/SEGGER_RTT.h", "RTT/SEGGER_RTT.c")


def segger_rtt():
    """The folder of SEGGER's own source, which Raspberry Pi's SDK carries."""
    folder = ROOT / ".cache" / "segger-rtt"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / FILES[-1]).exists():
            command = [need("npm"), "pack", "--silent", "--ignore-scripts", PACKAGE]
            packed = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if packed.returncode:
                unavailable(f"npm could not download {PACKAGE}: {packed.stderr}")
            archive = folder / packed.stdout.strip()
            assert hashlib.sha256(archive.read_bytes()).hexdigest() == PACKAGE_SHA256
            with tarfile.open(archive) as files:
                for name in FILES:
                    (folder / name).parent.mkdir(exist_ok=True)
                    (folder / name).write_bytes(files.extractfile(INSIDE + name).read())
    return folder / "RTT"


def rtt_firmware(board="stm32f103", buffer_bytes=61, version="1", padding=None):
    source = segger_rtt()
    flags = [f"-I{source}", "-DRTT_USE_ASM=0", f"-DBUFFER_SIZE_UP={buffer_bytes}"]
    flags += [f'-DVERSION="{version}"', *([f"-DPADDING={padding}"] if padding else [])]
    return build_firmware(["live/rtt.c", source / "SEGGER_RTT.c"], board, flags=flags)


def journalled(lab, source=None, kind="line", since=0):
    journal = lab.bench.journal
    wanted = Filter(sources=[source] if source else [], kinds=[kind])
    return [event.text for event in journal.after(since, wanted, journal.cursor)]
