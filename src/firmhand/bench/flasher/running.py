"""Bring the files to the dev host, and run the tool on them."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from firmhand.bench.flasher.plan import File, LocalFile, ToolPlan, fill
from firmhand.bench.flasher.usb import UsbWatch
from firmhand.config.flasher import USB_PLACEHOLDERS
from firmhand.drivers.dev_host import LONG_STEP_S, DevHost
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError

Report = Callable[[str, float], None]

_CHUNK_BYTES = 1 << 20
_PERCENT = re.compile(r"(?<![\d.])(\d{1,3})(?:\.\d+)? ?%")
_DD_BYTES = re.compile(r"^(\d+) bytes")


@contextlib.contextmanager
def staged(
    plan: ToolPlan, host: DevHost, project: Path, deadline: Deadline, report: Report
) -> Iterator[dict[str, str]]:
    """Each file's path on the dev host, by placeholder. Copies are removed afterwards."""
    with contextlib.ExitStack() as stack:
        paths: dict[File, str] = {}
        for file in dict.fromkeys(plan.files.values()):
            if isinstance(file, str):
                host.require_file(file)
                paths[file] = file
            elif plan.config.host:
                folder = stack.enter_context(host.scratch_folder(plan.config.upload_dir))
                copy = folder / file.path.name
                host.upload(_content(file, deadline, report), copy, file.sha256)
                paths[file] = str(copy)
            else:
                _check_unchanged(file, project)
                paths[file] = str(file.path)
        by_placeholder = {name: paths[file] for name, file in plan.files.items()}
        for step in plan.steps:  # refused now, before the board is disturbed
            fill(plan.command(step), by_placeholder | dict.fromkeys(USB_PLACEHOLDERS, "1"))
        yield by_placeholder


def _content(file: LocalFile, deadline: Deadline, report: Report) -> Iterator[bytes]:
    wait = deadline.renewed(LONG_STEP_S)
    with file.path.open("rb") as source:
        while chunk := source.read(_CHUNK_BYTES):
            wait.check()
            report("uploading", min(source.tell() / file.size, 1))
            yield chunk


def _check_unchanged(file: LocalFile, project: Path) -> None:
    if LocalFile.read(file.path, project) != file:
        raise FirmhandError(
            "bad_image", f"{file.name} is changing.", "Call again when the build has finished."
        )


def run_tool(plan: ToolPlan, paths: dict[str, str], usb: UsbWatch, report: Report) -> list[str]:
    """Gives its last lines. Nothing cancels it: half an image is worse than either whole one."""
    size = plan.image.size if isinstance(plan.image, LocalFile) else 0

    def follow(line: str) -> None:
        if percent := _PERCENT.search(line):
            report("flashing", min(int(percent[1]) / 100, 1))
        elif size and (copied := _DD_BYTES.match(line)):
            report("flashing", min(int(copied[1]) / size, 1))

    if plan.entry != "off" and not plan.chooses_device:
        usb.check_alone(was_entered=plan.entry in ("maskrom", "recovery"))
    for step in plan.steps:
        command = plan.command(step)
        values = paths | (usb.values(Deadline(math.inf)) if plan.needs_device else {})
        if "{usb_serial}" in command:
            usb.check_serial()
        if step == "loader":
            values["image"] = values["loader"]
        report("flashing", 0)
        ended = usb.host.run(fill(command, values), LONG_STEP_S, on_line=follow)
        if not ended.ok:
            raise FirmhandError(
                "flash_failed",
                f"On {usb.host.name}, `{command}` {ended}",
                "Put right what it reports, and flash again.",
                changed="The board's storage may be partly written.",
            )
    return ended.last_lines
