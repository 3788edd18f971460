"""Everything that differs by operating system."""

from firmhand.system.files import group_of, replace_file
from firmhand.system.fixes import KNOWN_TOOLS, how_to_install, how_to_open_probe
from firmhand.system.keyboard import ReadKeys, raw_keyboard
from firmhand.system.links import (
    has_modem_lines,
    keep_modem_lines_on_close,
    notice_silent_loss,
    serial_access_hint,
    usb_access_hint,
)
from firmhand.system.memory import loading_for_good, share_one_heap
from firmhand.system.processes import (
    end_family,
    end_program,
    no_window,
    start_logged,
    start_module,
    start_program,
)
from firmhand.system.tools import (
    build_log_encoding,
    find_uv4,
    jlink_library_place,
    locate_sigrok,
    sigrok_install_hint,
)

__all__ = [
    "KNOWN_TOOLS",
    "ReadKeys",
    "build_log_encoding",
    "end_family",
    "end_program",
    "find_uv4",
    "group_of",
    "has_modem_lines",
    "how_to_install",
    "how_to_open_probe",
    "jlink_library_place",
    "keep_modem_lines_on_close",
    "loading_for_good",
    "locate_sigrok",
    "no_window",
    "notice_silent_loss",
    "raw_keyboard",
    "replace_file",
    "serial_access_hint",
    "share_one_heap",
    "sigrok_install_hint",
    "start_logged",
    "start_module",
    "start_program",
    "usb_access_hint",
]
